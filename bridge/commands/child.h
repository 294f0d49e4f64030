/* A command that we started. */
#ifndef BRIDGE_COMMANDS_CHILD_H
#define BRIDGE_COMMANDS_CHILD_H

#include <sys/types.h>

#include "core/error.h"

/* Zeroed is none. */
struct child {
    pid_t pid;
    int handle; /* a pidfd while it runs, where the kernel has them */
    bool ended;
    int status; /* as a shell reports it */
};

/* It gets our environment less our secrets, with `variables` ("NAME=value", up to a NULL) set.
 * `secrets` names more variables to leave out, up to a NULL, or is NULL.
 * `divert_output` sends its standard output to standard error, away from our data. */
bool child_start(struct child *child, char *const *words, const char *const *variables,
                 const char *const *secrets, bool divert_output, struct error *error);

/* Whether it has ended, and its status waits to be collected. */
bool child_has_status(const struct child *child);

/* Collects its status if it has ended. */
bool child_is_running(struct child *child);

/* A descriptor that is readable once it ends, or -1. */
int child_end_signal(const struct child *child);

void child_signal(struct child *child, int number);

#endif
