/* A profile as Sentry wants it: single samples, each at an instant and on a thread. */
#include "proto/sentry_samples.h"

#include "core/clock.h"
#include "core/util.h"
#include "proto/counts.h"

/* For time that was not sampled at any rate. */
#define USUAL_PERIOD (10 * MILLISECOND)

/* A gap of less than this part of a sample is not worth marking. */
#define GAP_SHARE 100

static int64_t period_of(const struct profile *profile, const struct format_options *options)
{
    return options->period || !counted_is_set(&profile->counted) ? options->period : USUAL_PERIOD;
}

uint64_t sentry_samples_count(const struct profile *profile, const struct format_options *options)
{
    return counts_total(profile, period_of(profile, options));
}

uint32_t sentry_samples_busiest(const struct profile *profile)
{
    struct table times = {0};
    uint32_t busiest = 0;

    for (size_t i = 0; i < profile_row_count(profile); i++) {
        const struct profile_row *row = profile_row(profile, i);
        uint64_t time = table_get(&times, row->thread) + (uint64_t)row->weight.time + 1;

        if (row->thread && table_put(&times, row->thread, time) &&
            time > table_get(&times, busiest))
            busiest = row->thread;
    }
    table_free(&times);
    return busiest;
}

/* Here a row's link is its target's. Rows that sum several moments come last. */
static int order_rows(const void *left, const void *right)
{
    const struct profile_row *a = left;
    const struct profile_row *b = right;

    if (a->link != b->link)
        return COMPARE(a->link, b->link);
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    return a->start != b->start ? COMPARE((uint64_t)a->start - 1, (uint64_t)b->start - 1)
                                : COMPARE(a->stack, b->stack);
}

static int order_by_time(const void *left, const void *right)
{
    const struct sentry_sample *a = left;
    const struct sentry_sample *b = right;

    if (a->owner != b->owner)
        return COMPARE(a->owner, b->owner);
    if (a->time != b->time)
        return COMPARE(a->time, b->time);
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->stack, b->stack);
}

static int order_by_thread(const void *left, const void *right)
{
    const struct sentry_sample *a = left;
    const struct sentry_sample *b = right;

    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : order_by_time(left, right);
}

static bool ran_on_one_thread_at_a_time(const struct profile *profile)
{
    int64_t duration = profile->end - profile->start;

    return profile->transactions == 1 && profile_total(profile).time <= duration + duration / 10;
}

static void sort_rows(struct buffer *rows, const struct profile *profile, uint32_t active)
{
    bool as_one = active != SENTRY_NOBODY;
    bool serial = ran_on_one_thread_at_a_time(profile);

    for (size_t i = 0; i < profile_row_count(profile); i++) {
        struct profile_row row = *profile_row(profile, i);

        row.link = as_one ? 1 : links_at(profile, row.link)->owner;
        row.thread = as_one && (serial || !row.thread) ? active : row.thread;
        BUFFER_PUSH(rows, row);
    }
    buffer_sort(rows, sizeof(struct profile_row), order_rows);
}

/* A file's own clock means nothing to Sentry, so its profile is taken to have just ended. */
static void end_at(struct buffer *samples, int64_t now)
{
    struct sentry_sample *items = BUFFER_ITEMS(samples, struct sentry_sample);
    size_t count = BUFFER_COUNT(samples, struct sentry_sample);
    int64_t first = 0;
    int64_t last = 0;

    for (size_t i = 0; i < count; i++) {
        first = MIN(first, items[i].time);
        last = MAX(last, items[i].time);
    }
    /* No time may be left negative, however long before its clock's zero it was. */
    for (size_t i = 0; i < count; i++)
        items[i].time += MAX(now - last, -first);
}

void sentry_samples_make(struct buffer *samples, const struct profile *profile,
                         const struct format_options *options, uint32_t active)
{
    int64_t period = period_of(profile, options);
    int64_t carried = period / 2;
    int64_t free_from = 0;
    struct buffer rows = {0};

    sort_rows(&rows, profile, active);
    for (size_t i = 0; i < BUFFER_COUNT(&rows, struct profile_row); i++) {
        const struct profile_row *row = &BUFFER_ITEMS(&rows, struct profile_row)[i];
        int64_t count =
            period ? (carried + row->weight.time) / period : (int64_t)row->weight.samples;
        int64_t length = period ? period : MAX(row->weight.time / MAX(count, 1), MICROSECOND);

        if (i == 0 || row->link != row[-1].link || row->thread != row[-1].thread)
            free_from = profile->start;

        /* A sample is taken wherever the thread's time reaches another whole period. That is its
         * middle, and Sentry wants its start. */
        int64_t start = MAX(row->start, free_from);
        int64_t first = MAX(start + (period ? period / 2 - carried : 0), profile->start);
        for (int64_t j = 0; j < count; j++) {
            struct sentry_sample sample = {first + j * length, length, row->link, row->thread,
                                           row->stack};

            BUFFER_PUSH(samples, sample);
        }
        free_from = start + (period ? row->weight.time : count * length);
        carried = period ? (carried + row->weight.time) % period : 0;
    }
    samples->failed |= rows.failed;
    buffer_free(&rows);
    if (!profile_is_dated(profile))
        end_at(samples, options->now);
    buffer_sort(samples, sizeof(struct sentry_sample), order_by_time);
}

/* Moves lone samples to `spare`, and returns a thread that had several, or `spare`. */
static uint32_t gather_lone(struct buffer *samples, uint32_t spare)
{
    struct sentry_sample *items = BUFFER_ITEMS(samples, struct sentry_sample);
    size_t count = BUFFER_COUNT(samples, struct sentry_sample);
    uint32_t crowded = spare;

    buffer_sort(samples, sizeof *items, order_by_thread);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && items[end].thread == items[first].thread)
            end++;
        if (end - first == 1)
            items[first].thread = spare;
        else
            crowded = items[first].thread;
    }
    return crowded;
}

/* Sorts the samples by thread, and moves each to after the one before it. Those that would then
 * last beyond `limit` are squeezed, but keep an instant of their own. */
static void lay_out(struct buffer *samples, int64_t limit)
{
    struct sentry_sample *items = BUFFER_ITEMS(samples, struct sentry_sample);
    size_t count = BUFFER_COUNT(samples, struct sentry_sample);

    buffer_sort(samples, sizeof *items, order_by_thread);
    for (size_t i = 1; i < count; i++) {
        if (items[i - 1].thread == items[i].thread)
            items[i].time = MAX(items[i].time, items[i - 1].time + items[i - 1].length);
    }
    for (size_t i = count; i-- > 0;) {
        bool last = i + 1 == count || items[i + 1].thread != items[i].thread;
        int64_t end = last ? limit : items[i + 1].time;

        items[i].time = MIN(items[i].time, end - MICROSECOND);
        items[i].length = MIN(MAX(items[i].length, MICROSECOND), end - items[i].time);
    }
}

/* Adds a sample wherever one ends with none to follow. That at a thread's end is idle like the
 * others, unless `repeat`. */
static void mark_ends(struct buffer *samples, bool repeat)
{
    size_t count = BUFFER_COUNT(samples, struct sentry_sample);

    for (size_t i = 0; i < count; i++) {
        const struct sentry_sample *sample = &BUFFER_ITEMS(samples, struct sentry_sample)[i];
        bool last = i + 1 == count || sample[1].thread != sample->thread;
        struct sentry_sample end = {sample->time + sample->length, 0, sample->owner, sample->thread,
                                    last && repeat ? sample->stack : SENTRY_IDLE};

        if (last || sample[1].time > end.time + MAX(sample->length / GAP_SHARE, MICROSECOND))
            BUFFER_PUSH(samples, end);
    }
    buffer_sort(samples, sizeof(struct sentry_sample), order_by_time);
}

void sentry_samples_end_profile(struct buffer *samples, int64_t limit)
{
    lay_out(samples, limit);
    mark_ends(samples, true);
}

void sentry_samples_end_chunk(struct buffer *samples, int64_t limit)
{
    if (BUFFER_COUNT(samples, struct sentry_sample) == 1) {
        struct sentry_sample *only = BUFFER_ITEMS(samples, struct sentry_sample);

        only->length /= 2;

        struct sentry_sample half = *only;
        BUFFER_PUSH(samples, half);
    }
    /* Thread 0 may itself be left with one. */
    (void)gather_lone(samples, gather_lone(samples, 0));
    lay_out(samples, limit);
    mark_ends(samples, false);
}
