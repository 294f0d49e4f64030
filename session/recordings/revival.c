/* Makes a session of a recorded target. */
#include "session/recordings/revival.h"

#include "core/util.h"
#include "session/history/times.h"
#include "session/recordings/restore.h"

#define SAMPLES_AHEAD 16

bool revival_begin(struct revival *revival, const struct recorded_target *target, size_t memory)
{
    const struct target_info *info = &target->info;
    struct session *session = restore_begin(target, memory, info->history.start);

    *revival = (struct revival){.session = session, .target = target};
    restore_sampling(session, target);
    session->history.losses = info->losses;
    session_end(session, info->history.end);
    session->restored = TIME_EARLIEST;
    buffer_append(&session->untraced, info->untraced,
                  info->untraced_count * sizeof *info->untraced);

    restore_names(session, target);
    for (size_t i = 0; i < BUFFER_COUNT(&target->transactions, struct recorded_transaction); i++)
        restore_transaction(session,
                            &BUFFER_ITEMS(&target->transactions, struct recorded_transaction)[i]);
    /* These references are never put back. */
    restore_stacks(&session->history, target, NULL, info->history, &revival->ids);
    if (!revival->ids.failed)
        return true;
    buffer_free(&revival->ids);
    session_destroy(session);
    revival->session = NULL;
    return false;
}

/* With the first after `time`, which bounds a sample that ends then. */
static void add_ticks(struct revival *revival, int64_t time)
{
    const struct buffer *ticks = &revival->target->ticks;
    size_t end = MIN(times_up_to(ticks, time) + 1, times_count(ticks));

    if (end > revival->ticks)
        buffer_append(&revival->session->history.ticks,
                      BUFFER_ITEMS(ticks, int64_t) + revival->ticks,
                      (end - revival->ticks) * sizeof(int64_t));
    revival->ticks = MAX(revival->ticks, end);
}

void revival_add(struct revival *revival, const struct buffer *samples, int64_t complete)
{
    struct history *history = &revival->session->history;
    const struct recorded_sample *items = BUFFER_ITEMS(samples, struct recorded_sample);
    const uint32_t *ids = BUFFER_ITEMS(&revival->ids, uint32_t);
    size_t count = BUFFER_COUNT(samples, struct recorded_sample);

    for (size_t i = 0; i < count; i++) {
        uint32_t ahead = ids[items[MIN(i + SAMPLES_AHEAD, count - 1)].stack];
        struct record record = restore_record(&items[i], ids);

        /* History writes to each sample's stack, and would mostly be waiting for that memory. */
        if (ahead != STACK_OTHER)
            __builtin_prefetch(stacks_borrow(&history->stacks, ahead), 1);
        history_add_tickless(history, &record);
    }
    add_ticks(revival, MAX(complete, history->last_tick));
    revival->session->restored = MIN(complete, revival->session->ended);
}

bool revival_end(struct revival *revival)
{
    const struct buffer *losses = &revival->target->losses;
    struct history *history = &revival->session->history;

    add_ticks(revival, TIME_LATEST);
    for (size_t i = 0; i < BUFFER_COUNT(losses, struct recorded_loss); i++) {
        const struct recorded_loss *loss = &BUFFER_ITEMS(losses, struct recorded_loss)[i];
        struct mark mark = {loss->time.start, loss->time.end, loss->count, loss->kind};

        BUFFER_PUSH(&history->marks, mark);
    }
    revival->session->restored = TIME_LATEST;
    buffer_free(&revival->ids);
    return !history->ticks.failed && !history->marks.failed;
}
