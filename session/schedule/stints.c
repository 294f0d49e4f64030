/* Stints: when each kind was sampled in a session. */
#include "session/schedule/stints.h"

#include "core/clock.h"
#include "core/heap.h"
#include "core/limit.h"
#include "core/util.h"

static size_t count_of(const struct buffer *lane)
{
    return BUFFER_COUNT(lane, struct stint);
}

static struct stint *stint_at(const struct buffer *lane, size_t index)
{
    return &BUFFER_ITEMS(lane, struct stint)[index];
}

void stints_free(struct stints *stints)
{
    for (size_t i = 0; i < COUNT_OF(stints->lanes); i++)
        buffer_free(&stints->lanes[i]);
}

void stints_begin(struct stints *stints, int64_t since)
{
    if (!stints->told)
        stints->since = since;
    stints->told = true;
}

static void end_open(struct stints *stints, enum kind kind, int64_t time)
{
    struct buffer *list = &stints->lanes[kind];
    struct stint *last = list->size ? stint_at(list, count_of(list) - 1) : NULL;

    if (!last || last->time.end != TIME_LATEST)
        return;
    last->time.end = time;
    if (time <= last->time.start)
        list->size -= sizeof *last;
}

void stints_add(struct stints *stints, struct stint stint)
{
    struct buffer *list = &stints->lanes[stint.kind];

    end_open(stints, stint.kind, stint.time.start);

    struct stint *last = list->size ? stint_at(list, count_of(list) - 1) : NULL;
    if (last && stint.time.start <= last->time.end && stint.period == last->period) {
        last->time.end = MAX(last->time.end, stint.time.end);
        return;
    }
    if (last)
        stint.time.start = MAX(stint.time.start, last->time.end);
    if (stint.time.start >= stint.time.end)
        return;
    if (count_of(list) == LIMIT_STINTS)
        stints_forget(stints, stint_at(list, LIMIT_STINTS / 8)->time.end);
    /* Without it, a window that has no end would never count as sampled. */
    for (int tries = 1; !BUFFER_PUSH(list, stint); tries++)
        heap_wait(tries);
}

void stints_switch(struct stints *stints, int64_t began, int64_t time,
                   const struct event_window *window)
{
    stints_begin(stints, began);
    time = MAX(time, began);
    for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++) {
        if (window->about & window->sampled & KIND_BIT(kind))
            stints_add(stints, (struct stint){{time, TIME_LATEST}, window->period, kind});
        else if (window->about & KIND_BIT(kind))
            end_open(stints, kind, time);
    }
}

unsigned stints_open(const struct stints *stints)
{
    unsigned kinds = 0;

    for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++) {
        const struct buffer *list = &stints->lanes[kind];

        if (list->size && stint_at(list, count_of(list) - 1)->time.end == TIME_LATEST)
            kinds |= KIND_BIT(kind);
    }
    return kinds;
}

/* The position of the first that ends after `time`. */
static size_t first_after(const struct buffer *lane, int64_t time)
{
    size_t low = 0;

    for (size_t high = count_of(lane); low < high;) {
        size_t middle = (low + high) / 2;

        if (stint_at(lane, middle)->time.end <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void stints_forget(struct stints *stints, int64_t time)
{
    for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++) {
        struct buffer *list = &stints->lanes[kind];
        size_t old = first_after(list, time);

        if (!old)
            continue;
        stints->since = MAX(stints->since, stint_at(list, old - 1)->time.end);
        buffer_consume(list, old * sizeof(struct stint));
    }
}

bool stints_take(const struct stints *stints, enum kind kind, struct time_range *left,
                 struct time_range *part)
{
    const struct buffer *list = &stints->lanes[kind];
    struct time_range found = {left->start, stints->told ? stints->since : TIME_LATEST};
    size_t index = first_after(list, left->start);

    if (found.start >= found.end && index < count_of(list))
        found = stint_at(list, index)->time;
    /* A change of rate is no break. */
    for (; found.end < left->end && index < count_of(list) &&
           stint_at(list, index)->time.start <= found.end;
         index++)
        found.end = MAX(found.end, stint_at(list, index)->time.end);
    *part = (struct time_range){MAX(found.start, left->start), MIN(found.end, left->end)};
    if (part->start >= part->end)
        return false;
    left->start = part->end;
    return true;
}

int64_t stints_sum(const struct stints *stints, enum kind kind, struct time_range time)
{
    int64_t sum = 0;

    for (struct time_range part; stints_take(stints, kind, &time, &part);)
        sum += part.end - part.start;
    return sum;
}

void stints_copy(const struct stints *stints, enum kind kind, struct time_range time,
                 int64_t offset, struct buffer *out)
{
    const struct buffer *list = &stints->lanes[kind];
    struct stint unknown = {{time.start + offset, MIN(stints->since, time.end) + offset}, 0, kind};

    if (stints->told && unknown.time.start < unknown.time.end)
        BUFFER_PUSH(out, unknown);
    time.start = MAX(time.start, stints->since);
    for (size_t i = first_after(list, time.start);
         i < count_of(list) && MAX(stint_at(list, i)->time.start, time.start) < time.end; i++) {
        struct stint stint = *stint_at(list, i);

        stint.time = (struct time_range){MAX(stint.time.start, time.start) + offset,
                                         MIN(stint.time.end, time.end) + offset};
        BUFFER_PUSH(out, stint);
    }
}
