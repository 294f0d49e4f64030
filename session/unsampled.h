/* The targets for which we run no sampler: all that is known of them is what their SDKs send.
 * Any thread may call these. */
#ifndef SESSION_UNSAMPLED_H
#define SESSION_UNSAMPLED_H

#include "session/engine.h"
#include "session/system/process.h"

/* Set the first four members and zero the rest. */
struct unsampled {
    struct engine *engine;
    const struct buffer *labels; /* struct tag: the user's */
    const struct plan *plan;     /* which their SDKs are told to follow */
    pthread_mutex_t lock;
    struct buffer members;
};

/* Ends their sessions. */
void unsampled_free(struct unsampled *unsampled);

/* Begins a session for it. `hint` says why it has no sampler, or is "". */
bool unsampled_add(struct unsampled *unsampled, pid_t pid, const char *runtime, const char *hint,
                   struct error *error);

bool unsampled_has(struct unsampled *unsampled, const struct process *process);

/* Ends the sessions of those that have ended, and returns how many are left. */
size_t unsampled_sweep(struct unsampled *unsampled);

#endif
