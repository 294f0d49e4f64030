/* Turns one thread's context switches into intervals of running, being blocked and being queued.
 *
 * The interval under way at the end of a round is sent as open, and costs nothing more for as long
 * as it lasts. Where switches come very fast, short intervals with no stack are summed instead of
 * being sent one by one. Zeroed, it does not yet know what its thread is doing. */
#ifndef SESSION_KERNEL_SWITCHES_H
#define SESSION_KERNEL_SWITCHES_H

#include "session/batch.h"

#define SWITCH_STATES 3

struct switches {
    int64_t since; /* 0 before it has begun */
    enum sample_state state;
    bool known; /* its state */
    bool told;  /* the session has it as it is */
    bool open;  /* the session has it at all */

    /* The stack of this wait, or while it runs, of the one that it is about to begin. */
    struct buffer frames; /* uint64_t */
    bool truncated;
    uint16_t stands_for; /* this many waits; 0 if there is no stack */

    int64_t summed_since;
    int64_t sums[SWITCH_STATES];
};

/* Where the events go. */
struct switches_out {
    struct event_batch *batch;
    uint32_t thread;
    bool summing;
};

void switches_free(struct switches *switches);

/* From `time` on, rounded up to a microsecond, the thread is in `state`: SAMPLE_ON_CPU,
 * SAMPLE_BLOCKED or SAMPLE_QUEUED. If its state was not known, it is taken to have been the
 * opposite. */
void switches_take(struct switches *switches, enum sample_state state, int64_t time,
                   struct switches_out out);

void switches_set_stack(struct switches *switches, const struct event_sample *sample,
                        uint16_t stands_for);

/* Sends all that it holds. Its state must be known. */
void switches_end_round(struct switches *switches, int64_t time, struct switches_out out);

/* The thread has ended, or we have lost track of it until `resume`. */
void switches_stop(struct switches *switches, int64_t time, int64_t resume,
                   struct switches_out out);

#endif
