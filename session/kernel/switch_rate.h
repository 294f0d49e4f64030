/* How often a process's threads are given a CPU, from the kernel's own counts. */
#ifndef SESSION_KERNEL_SWITCH_RATE_H
#define SESSION_KERNEL_SWITCH_RATE_H

#include "session/system/process.h"

/* Zero it. */
struct switch_rate {
    double rate; /* in a nanosecond, between the last two readings */
    uint64_t count;
    int64_t read_at;
    int64_t next_reading;
};

/* Takes a reading if one is due: each second, or more rarely if there are many threads. */
void switch_rate_update(struct switch_rate *rate, const struct process *process, int64_t now);

#endif
