/* A timeline: weight and losses by time, in bars of one width. Times are since the Unix epoch.
 *
 * Bars begin at multiples of the step, so timelines of ranges that meet can be added up. It grows
 * to hold what it is given. Past its limit, time counts for the bar at the nearer end. */
#ifndef CORE_TIMELINE_H
#define CORE_TIMELINE_H

#include "core/buffer.h"

#define TIMELINE_MAX_BARS 10000

/* It covers (start, start + step]. */
struct bar {
    int64_t weight;
    uint64_t losses;
    int64_t paused; /* time for which a runtime collected garbage, summed over targets */
    int64_t time;   /* these two as in struct coverage */
    int64_t sampled;
};

/* Zero it and set `step`. Free `bars`. */
struct timeline {
    int64_t step;
    int64_t start;
    struct buffer bars; /* struct bar */
};

/* Gives it bars for all of (start, end]. */
void timeline_cover(struct timeline *timeline, int64_t start, int64_t end);

/* Spreads `weight` evenly over (start, end], and keeps its total exact. */
void timeline_add(struct timeline *timeline, int64_t start, int64_t end, int64_t weight);

/* Adds (start, end] to the pauses. */
void timeline_add_pause(struct timeline *timeline, int64_t start, int64_t end);

/* Adds (start, end] to the time that the bars are of, or to the part of it that was sampled. */
void timeline_add_time(struct timeline *timeline, int64_t start, int64_t end, bool sampled);

static inline size_t timeline_count(const struct timeline *timeline)
{
    return BUFFER_COUNT(&timeline->bars, struct bar);
}

static inline struct bar *timeline_bar(const struct timeline *timeline, size_t index)
{
    return &BUFFER_ITEMS(&timeline->bars, struct bar)[index];
}

#endif
