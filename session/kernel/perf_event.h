/* Opens the kernel's perf events, and says why it will not. Any thread may call. */
#ifndef SESSION_KERNEL_PERF_EVENT_H
#define SESSION_KERNEL_PERF_EVENT_H

#include "session/system/process.h"

struct perf_wish {
    int64_t period; /* nanoseconds on a CPU between samples */
    uint32_t every; /* if not 0, it samples one in this many context switches instead */
    uint32_t copy;  /* bytes of stack in a sample, a multiple of 8 */
    size_t ring;    /* the most bytes for a ring of its own, if it has one */
    bool resting;   /* it takes no samples, and still reports threads and mappings */
    bool switches;  /* it reports each context switch */
    bool kernel;    /* samples in the kernel too */
    bool inherited; /* by the thread's later threads and processes */
    bool from_exec; /* it starts only in a process that runs a new program */
};

/* Samples one thread on one CPU, or on any if that is -1. Returns -1 and errno on failure. */
int perf_event_sample(const struct perf_wish *wish, pid_t thread, int cpu);

/* An event of our own that counts nothing, and only owns a ring for others. */
int perf_event_anchor(int cpu);

/* Sets `error` to the reason for `cause`, an errno, and the cure. `process` is whom we tried to
 * sample, or NULL for ourselves. It reads well after "cannot sample process N: ". */
bool perf_event_explain(int cause, const struct process *process, struct error *error);

#endif
