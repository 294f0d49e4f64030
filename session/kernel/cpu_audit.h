/* Compares the CPU time that a process has used with the time that its samples stand for.
 *
 * Each thread starts a fresh period, so one that ends within it is never sampled. Nor is the
 * kernel, without the privilege. A reading of the CPU time is always ahead of the samples, so it
 * is kept until they have caught up with it. */
#ifndef SESSION_KERNEL_CPU_AUDIT_H
#define SESSION_KERNEL_CPU_AUDIT_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed is right for a process that has used nothing yet. */
struct cpu_audit {
    int64_t read_at; /* 0 if no reading waits */
    int64_t used;
    int64_t counted; /* up to `read_at`: before we came, in samples, or reported as missed */
    int64_t counted_later;
};

/* Time is accounted for: by a sample at `time`. */
void cpu_audit_count(struct cpu_audit *audit, int64_t time, int64_t weight);

/* Takes a reading. None may be waiting. */
void cpu_audit_read(struct cpu_audit *audit, int64_t time, int64_t used);

/* Once the samples are `complete` up to the reading: returns the time that they have missed, if
 * that is more than `tolerance`, and counts it. Samples may also exceed the CPU time, as when the
 * host takes the CPU away; all but `most_credit` of that is forgotten. */
int64_t cpu_audit_settle(struct cpu_audit *audit, int64_t complete, int64_t tolerance,
                         int64_t most_credit);

static inline int64_t cpu_audit_total(const struct cpu_audit *audit)
{
    return audit->counted + audit->counted_later;
}

#endif
