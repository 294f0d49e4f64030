/* Looks at a sleeping thread through /proc, without stopping it or waking it. That takes the right
 * to trace it. */
#ifndef SESSION_KERNEL_PEEK_H
#define SESSION_KERNEL_PEEK_H

#include "decoders/perf_records.h"
#include "session/system/process.h"

enum peek_result {
    PEEK_SLEEPING,
    PEEK_RUNNING, /* or gone */
    PEEK_DENIED,
};

/* Whether it is on a CPU or wants one. Anybody may ask that. */
bool peek_is_running(const struct process *process, uint32_t thread);

/* For PEEK_SLEEPING, fills in `state`, whose copy of the stack lies in `room`. The thread may have
 * woken meanwhile, which only its context switches can tell. */
enum peek_result peek_at_stack(const struct process *process, uint32_t thread, struct buffer *room,
                               struct perf_user_state *state);

#endif
