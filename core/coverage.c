/* Coverage: which time was sampled. */
#include "core/coverage.h"

#include <string.h>

#include "core/util.h"

#define MAX_RANGES 4096
#define LONGEST (INT64_C(1) << 62)

static void add_range(struct buffer *list, struct time_range range)
{
    struct time_range *ranges = BUFFER_ITEMS(list, struct time_range);
    size_t count = BUFFER_COUNT(list, struct time_range);
    size_t end = count;

    while (end && ranges[end - 1].start > range.end)
        end--;

    size_t first = end;
    while (first && ranges[first - 1].end >= range.start)
        first--;
    if (first == end && count < MAX_RANGES) {
        if (!BUFFER_PUSH(list, range))
            return;
        ranges = BUFFER_ITEMS(list, struct time_range);
        memmove(&ranges[first + 1], &ranges[first], (count - first) * sizeof range);
        ranges[first] = range;
        return;
    }
    if (first == end) {
        first -= first > 0;
        end = first + 1;
    }
    ranges[first] = (struct time_range){MIN(ranges[first].start, range.start),
                                        MAX(ranges[end - 1].end, range.end)};
    memmove(&ranges[first + 1], &ranges[end], (count - end) * sizeof range);
    list->size -= (end - first - 1) * sizeof range;
}

void coverage_count(struct coverage *coverage, int64_t time, int64_t sampled)
{
    coverage->time += MIN(time, LONGEST - coverage->time);
    coverage->sampled += MIN(sampled, LONGEST - coverage->sampled);
}

void coverage_add(struct coverage *coverage, struct time_range range)
{
    coverage_count(coverage, 0, range.end - range.start);
    add_range(&coverage->ranges, range);
}

void coverage_merge(struct coverage *coverage, const struct coverage *other)
{
    coverage_count(coverage, other->time, other->sampled);
    coverage->not_profiled += other->not_profiled;
    for (size_t i = 0; i < BUFFER_COUNT(&other->ranges, struct time_range); i++)
        add_range(&coverage->ranges, BUFFER_ITEMS(&other->ranges, struct time_range)[i]);
}
