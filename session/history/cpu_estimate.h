/* Estimates CPU records from wall records and each thread's own CPU time.
 *
 * A wall sampler cannot tell busy native code from a blocked thread, nor running from waiting for
 * a CPU. So for each polling interval, the CPU time that the kernel charged to a thread is shared
 * among that thread's samples: first those in managed code, then those in native code, and last
 * those in functions known to block. No sample gets more than the time that it stands for. */
#ifndef SESSION_HISTORY_CPU_ESTIMATE_H
#define SESSION_HISTORY_CPU_ESTIMATE_H

#include "core/buffer.h"
#include "core/event.h"
#include "core/table.h"
#include "session/history/codemap.h"
#include "session/history/history.h"

struct cpu_estimate {
    int64_t done;           /* CPU records are complete up to here */
    struct buffer readings; /* those of polls that wait for their samples, oldest first */
    struct table credit;    /* thread -> CPU time that no sample has taken yet */
    struct buffer accounts; /* scratch */
    struct buffer records;  /* scratch */
};

void cpu_estimate_init(struct cpu_estimate *estimate);
void cpu_estimate_free(struct cpu_estimate *estimate);

/* Takes an EVENT_THREAD_TIME or an EVENT_THREAD_POLL. */
void cpu_estimate_add(struct cpu_estimate *estimate, const struct event *event);

void cpu_estimate_forget_thread(struct cpu_estimate *estimate, uint32_t thread);

/* Whether a sample counts as CPU time where no thread's CPU time is known. */
bool cpu_estimate_is_managed(const struct history *history, struct codemap *code, uint32_t stack,
                             enum sample_state state, int64_t time);

/* Adds the CPU records of every poll up to `final`, the time to which samples and names are
 * complete. TIME_LATEST ends the estimate: after the last poll, managed code counts as CPU. */
void cpu_estimate_advance(struct cpu_estimate *estimate, struct history *history,
                          struct codemap *code, int64_t final);

#endif
