/* Cuts a finished profile in two. */
#include "core/split.h"

#include "core/util.h"

static void split_row(struct profile_row row, int64_t middle, int64_t period,
                      struct profile halves[2])
{
    /* A row with no time of its own is shared evenly. */
    int64_t before = row.start ? MAX(middle - row.start, 0) : row.weight.time / 2;
    struct profile_row first = row;

    first.weight.time = MIN((before + period - 1) / period * period, row.weight.time);
    if (first.weight.time < row.weight.time)
        first.weight.samples = (uint64_t)((double)row.weight.samples * (double)first.weight.time /
                                              (double)row.weight.time +
                                          0.5);
    row.weight.time -= first.weight.time;
    row.weight.samples -= first.weight.samples;
    row.start += row.start ? first.weight.time : 0;
    if (first.weight.time || first.weight.samples)
        BUFFER_PUSH(&halves[0].rows, first);
    if (row.weight.time)
        BUFFER_PUSH(&halves[1].rows, row);
}

bool split(const struct profile *whole, int64_t period, struct profile halves[2])
{
    size_t count = profile_row_count(whole);
    bool by_time = whole->in_order && whole->end - whole->start > period;

    if (!by_time && count < 2)
        return false;
    halves[0] = *whole;
    halves[0].rows = (struct buffer){0};
    halves[1] = halves[0];
    if (by_time)
        halves[0].end = halves[1].start = whole->start + (whole->end - whole->start) / 2;
    for (size_t i = 0; i < count; i++) {
        if (by_time)
            split_row(*profile_row(whole, i), halves[0].end, period, halves);
        else
            BUFFER_PUSH(&halves[i >= count / 2].rows, *profile_row(whole, i));
    }
    if (!halves[0].rows.failed && !halves[1].rows.failed)
        return true;
    buffer_free(&halves[0].rows);
    buffer_free(&halves[1].rows);
    return false;
}
