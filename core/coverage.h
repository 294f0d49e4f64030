/* Coverage: which time was sampled, as targets and profiles tell it. Times are since the Unix
 * epoch. */
#ifndef CORE_COVERAGE_H
#define CORE_COVERAGE_H

#include "core/buffer.h"
#include "core/query.h"

/* (start, end] */
struct time_range {
    int64_t start;
    int64_t end;
};

/* A stretch for which one kind was sampled at one rate. */
struct stint {
    struct time_range time;
    int64_t period; /* 0 for a kind that is not sampled by the clock */
    enum kind kind;
};

/* What a target is to sample at some moment. Zeroed, it is none at all, not even a rest. */
struct plan_window {
    unsigned kinds; /* none in a rest. Where it has wall, it has cpu too. */
    int64_t until;  /* TIME_LATEST if no change is planned */
    bool demanded;  /* by a client, in place of the schedule */
    bool held;      /* it is a rest that the budget calls for */
};

/* A profile's. Zeroed, all of its time was sampled. Free `ranges`. */
struct coverage {
    int64_t time;          /* that it is of, summed over its targets or its transactions */
    int64_t sampled;       /* of that */
    uint64_t not_profiled; /* transactions of which no moment was; they bring no rows */
    struct buffer ranges;  /* struct time_range: when any target was; in order, and apart */
};

/* Adds to its `time` and its `sampled`. Each stops at 146 years, so that made-up ones cannot
 * overflow. */
void coverage_count(struct coverage *coverage, int64_t time, int64_t sampled);

/* Counts (start, end] as sampled. Past a few thousand ranges, a neighbour grows instead. */
void coverage_add(struct coverage *coverage, struct time_range range);

void coverage_merge(struct coverage *coverage, const struct coverage *other);

/* From 0 to 1. Divide a total by it to estimate what continuous sampling would have given. */
static inline double coverage_share(const struct coverage *coverage)
{
    return coverage->time ? (double)coverage->sampled / (double)coverage->time : 1;
}

#endif
