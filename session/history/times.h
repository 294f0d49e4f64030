/* A buffer of times, sorted. */
#ifndef SESSION_HISTORY_TIMES_H
#define SESSION_HISTORY_TIMES_H

#include "core/buffer.h"
#include "core/util.h"

static inline size_t times_count(const struct buffer *times)
{
    return BUFFER_COUNT(times, int64_t);
}

static inline int64_t times_at(const struct buffer *times, size_t index)
{
    return BUFFER_ITEMS(times, int64_t)[index];
}

/* How many are at or before `time`. */
static inline size_t times_up_to(const struct buffer *times, int64_t time)
{
    size_t low = 0;

    for (size_t high = times_count(times); low < high;) {
        size_t middle = (low + high) / 2;

        if (times_at(times, middle) <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline int times_order(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static inline void times_sort(struct buffer *times)
{
    buffer_sort(times, sizeof(int64_t), times_order);
}

#endif
