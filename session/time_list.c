/* A bounded list of stretches of time. */
#include "session/time_list.h"

#include "core/clock.h"
#include "core/util.h"

static struct time_range *last_of(const struct buffer *list)
{
    size_t count = BUFFER_COUNT(list, struct time_range);

    return count ? &BUFFER_ITEMS(list, struct time_range)[count - 1] : NULL;
}

static void push(struct buffer *list, struct time_range range)
{
    if (BUFFER_COUNT(list, struct time_range) >= TIME_LIST_MAX)
        buffer_consume(list, sizeof range);
    BUFFER_PUSH(list, range);
}

struct time_range *time_list_borrow_open(const struct buffer *list)
{
    struct time_range *last = last_of(list);

    return last && last->end == TIME_LATEST ? last : NULL;
}

void time_list_begin(struct buffer *list, int64_t time)
{
    push(list, (struct time_range){time, TIME_LATEST});
}

void time_list_end(struct buffer *list, int64_t time)
{
    struct time_range *open = time_list_borrow_open(list);

    if (open)
        open->end = MAX(time, open->start);
}

void time_list_add(struct buffer *list, struct time_range range)
{
    struct time_range *last = last_of(list);

    if (last && range.start <= last->end)
        last->end = MAX(last->end, range.end);
    else if (range.start < range.end)
        push(list, range);
}
