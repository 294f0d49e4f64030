/* The one error type: a class for programs and one line for people. */
#ifndef CORE_ERROR_H
#define CORE_ERROR_H

#include <errno.h>
#include <stdbool.h>

enum error_code {
    ERROR_NONE,
    ERROR_FAILED,       /* the system or a peer said no */
    ERROR_INVALID,      /* the input is wrong */
    ERROR_NOT_FOUND,    /* no such target or transaction */
    ERROR_GONE,         /* it has left history */
    ERROR_LIMIT,        /* past a stated limit, or out of memory */
    ERROR_NOT_PROFILED, /* that kind was not being sampled then */
};

struct error {
    enum error_code code;
    char text[508]; /* what failed, on what, why, and what to do; one line of valid UTF-8 */
};

/* Fills in `error` and returns false, so that a failing function can end `return error_set()`.
 * The arguments may include error->text. Control characters in them are replaced. */
bool error_set(struct error *error, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

bool error_no_memory(struct error *error);
bool error_no_descriptors(struct error *error);

/* Whether `cause`, an errno, says that we or the system have no descriptor left. */
static inline bool error_lacks_descriptor(int cause)
{
    return cause == EMFILE || cause == ENFILE;
}

#endif
