/* Puts the kernel's intervals into history. */
#include "session/history/intervals.h"

#include "core/clock.h"
#include "core/util.h"

#define CUT_INTERVAL (2 * SECOND)
#define MAX_OPEN 65536

static size_t open_count(const struct history *history)
{
    return BUFFER_COUNT(&history->open, struct record);
}

static struct record *open_at(const struct history *history, size_t index)
{
    return &BUFFER_ITEMS(&history->open, struct record)[index];
}

/* Adds the record's time up to `end`, and leaves it starting there. */
static void cut(struct history *history, struct record *record, int64_t end)
{
    while (record->start < end) {
        record->weight = MIN(end - record->start, 2 * CUT_INTERVAL);
        record->duration = (uint32_t)record->weight;
        history_add_tickless(history, record);
        record->start += record->duration;
    }
}

/* Returns the time up to which the thread's open interval is in history already. */
static int64_t remove_open(struct history *history, uint32_t thread)
{
    size_t position = table_get(&history->open_of, thread);

    if (!position)
        return TIME_EARLIEST;

    struct record *record = open_at(history, position - 1);
    int64_t start = record->start;
    stacks_put(&history->stacks, record->stack);
    history->open.size -= sizeof *record;
    *record = *open_at(history, open_count(history));
    (void)table_put(&history->open_of, record->thread, position);
    table_remove(&history->open_of, thread);
    return start;
}

void intervals_add(struct history *history, uint32_t thread, int64_t time,
                   const struct event_interval *interval)
{
    const struct event_sample *sample = &interval->sample;
    struct record record = {.thread = thread,
                            .stack = interval->stands_for ? stacks_get(&history->stacks, sample)
                                                          : STACK_OTHER,
                            .samples = interval->stands_for,
                            .kind = KIND_WALL,
                            .state = (uint8_t)sample->state};
    int64_t done = remove_open(history, thread);

    record.start = MAX(interval->since, done);
    if (interval->stands_for && record.stack == STACK_OTHER)
        history_add_loss(history, LOSS_STACKS, 1, record.start, time);
    if (interval->open && open_count(history) < MAX_OPEN &&
        buffer_reserve_item(&history->open, sizeof record) &&
        table_put(&history->open_of, thread, open_count(history) + 1)) {
        BUFFER_PUSH(&history->open, record);
        return;
    }
    if (interval->open)
        history_add_loss(history, LOSS_SAMPLES, 1, record.start, time);
    if (sample->weight < time - interval->since && time - record.start <= CUT_INTERVAL) {
        record.weight = sample->weight;
        record.duration = (uint32_t)(time - record.start);
        history_add_tickless(history, &record);
    } else {
        cut(history, &record, time);
    }
    stacks_put(&history->stacks, record.stack);
}

void intervals_advance(struct history *history, int64_t time)
{
    history->open_until = MAX(history->open_until, time);
    for (size_t i = 0; i < open_count(history) && time - history->open_cut >= CUT_INTERVAL; i++)
        cut(history, open_at(history, i), time - time % MICROSECOND);
    if (time - history->open_cut >= CUT_INTERVAL)
        history->open_cut = time;
}
