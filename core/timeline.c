/* A timeline: weight and losses by time. */
#include "core/timeline.h"

#include "core/util.h"

/* Adds enough empty bars for `time` more, at the front or the back. */
static void widen(struct timeline *timeline, int64_t time, bool front)
{
    size_t count = timeline_count(timeline);
    size_t more = MIN((size_t)((time - 1) / timeline->step + 1), TIMELINE_MAX_BARS - count);

    if (!more || !buffer_extend(&timeline->bars, more * sizeof(struct bar)))
        return;
    if (front) {
        memmove(timeline_bar(timeline, more), timeline->bars.data, count * sizeof(struct bar));
        timeline->start -= (int64_t)more * timeline->step;
    }
    memset(timeline_bar(timeline, front ? 0 : count), 0, more * sizeof(struct bar));
}

void timeline_cover(struct timeline *timeline, int64_t start, int64_t end)
{
    if (!timeline_count(timeline))
        timeline->start = start - start % timeline->step;
    if (start < timeline->start)
        widen(timeline, timeline->start - start, true);

    int64_t covered = (int64_t)timeline_count(timeline) * timeline->step;
    if (end - timeline->start > covered)
        widen(timeline, end - timeline->start - covered, false);
}

void timeline_add(struct timeline *timeline, int64_t start, int64_t end, int64_t weight)
{
    end = MAX(end, start + 1);
    timeline_cover(timeline, start, end);
    if (!timeline_count(timeline))
        return;

    size_t last = timeline_count(timeline) - 1;
    size_t index = MIN((size_t)(MAX(start - timeline->start, 0) / timeline->step), last);
    for (; index < last; index++) {
        int64_t edge = timeline->start + (int64_t)(index + 1) * timeline->step;

        if (edge >= end)
            break;

        int64_t share = (int64_t)((double)weight * (double)(edge - start) / (double)(end - start));
        timeline_bar(timeline, index)->weight += share;
        weight -= share;
        start = edge;
    }
    timeline_bar(timeline, index)->weight += weight;
}

/* Adds to the member of each bar at `offset` the time that it shares with (start, end]. */
static void add_length(struct timeline *timeline, int64_t start, int64_t end, size_t offset)
{
    timeline_cover(timeline, start, end);
    for (size_t i = (size_t)(MAX(start - timeline->start, 0) / timeline->step);
         i < timeline_count(timeline); i++) {
        int64_t *sum = (void *)((char *)timeline_bar(timeline, i) + offset);
        int64_t edge = timeline->start + (int64_t)i * timeline->step;

        if (edge >= end)
            break;
        *sum += MIN(end, edge + timeline->step) - MAX(start, edge);
    }
}

void timeline_add_pause(struct timeline *timeline, int64_t start, int64_t end)
{
    add_length(timeline, start, end, offsetof(struct bar, paused));
}

void timeline_add_time(struct timeline *timeline, int64_t start, int64_t end, bool sampled)
{
    add_length(timeline, start, end,
               sampled ? offsetof(struct bar, sampled) : offsetof(struct bar, time));
}
