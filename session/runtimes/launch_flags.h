/* What to add to a command that we launch so that the runtimes in it can be profiled, and how to
 * clear away the files that those flags make them write. */
#ifndef SESSION_RUNTIMES_LAUNCH_FLAGS_H
#define SESSION_RUNTIMES_LAUNCH_FLAGS_H

#include <sys/types.h>

#include "core/arena.h"
#include "core/error.h"
#include "session/runtimes/runtimes.h"
#include "session/system/process.h"

struct launch_flags {
    struct buffer words;           /* char *, ending in NULL: the command with its flags */
    struct buffer variables;       /* const char *: "NAME=value", with what our own had there */
    const struct runtime *runtime; /* that of the command itself, if its name tells; else NULL */
    const char *added;             /* the flags added for `runtime`, to tell the user; or "" */
    unsigned littering;            /* a bit for each file that the user did not ask for */
    bool alone;                    /* the programs that it starts are no targets; set it later */
    int64_t made;                  /* nanoseconds since the Unix epoch */
    struct arena text;
};

/* Free the flags after a failure too. */
bool launch_flags_make(struct launch_flags *flags, char *const *words, struct error *error);
void launch_flags_free(struct launch_flags *flags);

/* Removes the files that a process of the command wrote only because of our flags. `temporary` and
 * `working` are its /tmp and its working folder, or -1. */
void launch_flags_sweep(const struct launch_flags *flags, const struct runtime *runtime,
                        const struct process *process, int temporary, int working);

#endif
