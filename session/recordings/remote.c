/* A remote target: a session that is fed with what another bridge recorded of it. */
#include "session/recordings/remote.h"

#include "core/util.h"
#include "session/history/times.h"
#include "session/recordings/restore.h"
#include "session/time_list.h"

/* Longer than a chunk, so that the last one can age; and no longer, as late batches go in the next.
 */
#define SEALING_TIME (3 * SECOND)

struct session *remote_create_session(const struct recorded_target *target,
                                      const struct remote_names *names, size_t memory, int64_t time)
{
    struct session *session = restore_begin(target, memory, time);

    codemap_destroy(session->code);
    session->code = session->marks.pushed.code = names->code;
    session->remote = true;
    session->remote_final = time;
    return session;
}

/* What is to be added to a time since the Unix epoch to get ours. */
static int64_t shift_of(const struct remote *remote)
{
    return -remote->session->wall_offset;
}

static size_t mark_count(const struct history *history)
{
    return BUFFER_COUNT(&history->marks, struct mark);
}

void remote_set_overdue(struct remote *remote, int64_t now)
{
    struct session *session = remote->session;
    struct mark open = {remote->until + shift_of(remote), TIME_LATEST, 1, LOSS_BATCHES};

    if (!remote->overdue && BUFFER_PUSH(&session->history.marks, open)) {
        session->history.losses.count[LOSS_BATCHES]++;
        remote->overdue = true;
        history_pass(&session->history, MIN(open.start + SEALING_TIME, now));
    }
    session->remote_final = now;
}

static void clear_overdue(struct remote *remote)
{
    struct history *history = &remote->session->history;
    struct mark *marks = BUFFER_ITEMS(&history->marks, struct mark);

    for (size_t i = mark_count(history); remote->overdue && i-- > 0;) {
        if (marks[i].end != TIME_LATEST)
            continue;
        history->marks.size -= sizeof *marks;
        memmove(&marks[i], &marks[i + 1], (mark_count(history) - i) * sizeof *marks);
        history->losses.count[LOSS_BATCHES]--;
        break;
    }
    remote->overdue = false;
}

void remote_skip(struct remote *remote, int64_t time)
{
    clear_overdue(remote);
    if (time <= remote->until)
        return;
    history_add_loss(&remote->session->history, LOSS_BATCHES, 1, remote->until + shift_of(remote),
                     time + shift_of(remote));
    remote->until = time;
}

void remote_end(struct remote *remote)
{
    clear_overdue(remote);
    session_end(remote->session, remote->until + shift_of(remote));
    remote->session = NULL;
}

static uint64_t hash_description(const struct target_info *info)
{
    uint64_t hash = hash_text(info->runtime, hash_text(info->sampler, hash_text(info->hint, 0)));

    for (size_t i = 0; i < info->label_count; i++)
        hash = hash_text(info->labels[i].value, hash_text(info->labels[i].key, hash));
    return hash;
}

/* Each batch says all of this anew, and any of it may have changed. */
static void take_description(struct remote *remote, const struct recorded_target *target)
{
    struct session *session = remote->session;
    const struct target_info *info = &target->info;
    uint64_t description = hash_description(info);

    if (description != remote->description) {
        target_free(&session->target);
        restore_target(&session->target, info);
        remote->description = description;
    }
    restore_sampling(session, target);
    buffer_clear(&session->untraced);
    for (size_t i = 0; i < MIN(info->untraced_count, TIME_LIST_MAX); i++) {
        struct time_range rest = {info->untraced[i].start + shift_of(remote),
                                  info->untraced[i].end + shift_of(remote)};

        if (rest.end > session_oldest(session))
            BUFFER_PUSH(&session->untraced, rest);
    }
}

static void take_threads(struct session *session, const struct recorded_target *target, int64_t end)
{
    for (size_t i = 0; i < BUFFER_COUNT(&target->threads, struct profile_thread); i++) {
        const struct profile_thread *thread =
            &BUFFER_ITEMS(&target->threads, struct profile_thread)[i];

        /* Nobody tells of a thread's end, so its name goes with the last batch that has it. */
        thread_names_set(&session->thread_names, thread->id, end, thread->name);
        thread_names_set(&session->thread_names, thread->id, end, "");
    }
}

static void take_ticks(struct history *history, const struct recorded_target *target, int64_t shift)
{
    for (size_t i = 0; i < times_count(&target->ticks); i++) {
        size_t count = times_count(&history->ticks);
        int64_t tick = times_at(&target->ticks, i) + shift;

        if (count && tick <= times_at(&history->ticks, count - 1))
            continue;
        /* They are freed with the records, so they must not pile up without any. */
        if (history->ticks.size < history->stacks.limit)
            BUFFER_PUSH(&history->ticks, tick);
    }
}

/* A loss that crosses the edge of a batch is told in full on both sides of it. */
static bool extend_mark(struct history *history, const struct mark *more)
{
    for (size_t i = mark_count(history); i > 0; i--) {
        struct mark *mark = &BUFFER_ITEMS(&history->marks, struct mark)[i - 1];

        if (mark->kind != more->kind)
            continue;
        if (mark->end != more->start)
            return false;
        mark->end = more->end;
        mark->count = MAX(mark->count, more->count);
        return true;
    }
    return false;
}

static void take_losses(struct remote *remote, const struct recorded_target *target,
                        struct time_range time)
{
    struct history *history = &remote->session->history;
    const struct losses *reported = &target->info.losses;
    struct losses totals = history->losses;

    for (size_t i = 0; i < BUFFER_COUNT(&target->losses, struct recorded_loss); i++) {
        const struct recorded_loss *loss = &BUFFER_ITEMS(&target->losses, struct recorded_loss)[i];
        struct mark mark = {MAX(loss->time.start + shift_of(remote), time.start),
                            MIN(loss->time.end + shift_of(remote), time.end), loss->count,
                            loss->kind};

        if (mark.start < mark.end && mark.kind != LOSS_LATE && !extend_mark(history, &mark))
            history_add_loss(history, mark.kind, mark.count, mark.start, mark.end);
    }

    /* What came late to its own bridge belongs to a batch that had left already. */
    if (reported->count[LOSS_LATE] > remote->reported.count[LOSS_LATE] &&
        time.start > remote->session->began)
        history_add_loss(history, LOSS_LATE,
                         reported->count[LOSS_LATE] - remote->reported.count[LOSS_LATE],
                         time.start - (time.end - time.start), time.end);
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        history->losses.count[loss] =
            totals.count[loss] + reported->count[loss] - remote->reported.count[loss];
    remote->reported = *reported;
}

/* Leaves the part of the record in `time`. The parts of one record add up to all of it. */
static bool clip(const struct session *session, struct record *record, struct time_range time)
{
    const struct buffer *ticks = &session->history.ticks;
    int64_t start = MAX(record->start, time.start);
    int64_t end = MIN(record_end(record), time.end);

    if (start >= end || end - start == record->duration)
        return start < end;
    if (record->samples && !session->has_intervals)
        record->samples =
            (uint16_t)MIN(times_up_to(ticks, end) - times_up_to(ticks, start), record->samples);
    record->weight =
        record_share(record, end - record->start) - record_share(record, start - record->start);
    record->start = start;
    record->duration = (uint32_t)(end - start);
    return true;
}

static void take_records(struct session *session, const struct recorded_target *target,
                         const uint32_t *stacks, struct time_range time)
{
    for (size_t i = 0; i < BUFFER_COUNT(&target->samples, struct recorded_sample); i++) {
        const struct recorded_sample *sample =
            &BUFFER_ITEMS(&target->samples, struct recorded_sample)[i];
        struct record record = restore_record(sample, stacks);

        record.start -= session->wall_offset;
        if (record.weight > EVENT_HEAVIEST)
            history_add_loss(&session->history, LOSS_MALFORMED, 1, time.start, time.end);
        else if (clip(session, &record, time))
            history_add_tickless(&session->history, &record);
    }
}

static void take_samples(struct session *session, const struct recorded_target *target,
                         struct remote_names *names, struct time_range time)
{
    struct history *history = &session->history;
    struct buffer numbers = {0};
    struct buffer stacks = {0};

    history->losses.count[LOSS_NAMES] += remote_names_find(names, &target->sites, &numbers);
    if (!numbers.failed)
        restore_stacks(history, target, BUFFER_ITEMS(&numbers, size_t), time, &stacks);
    if (!numbers.failed && !stacks.failed)
        take_records(session, target, BUFFER_ITEMS(&stacks, uint32_t), time);
    else
        history_add_loss(history, LOSS_SAMPLES,
                         BUFFER_COUNT(&target->samples, struct recorded_sample), time.start,
                         time.end);
    for (size_t i = 0; i < BUFFER_COUNT(&stacks, uint32_t); i++)
        stacks_put(&history->stacks, BUFFER_ITEMS(&stacks, uint32_t)[i]);
    buffer_free(&numbers);
    buffer_free(&stacks);
}

static void take_transactions(struct session *session, const struct recorded_target *target,
                              struct time_range time)
{
    for (size_t i = 0; i < BUFFER_COUNT(&target->transactions, struct recorded_transaction); i++) {
        struct recorded_transaction next =
            BUFFER_ITEMS(&target->transactions, struct recorded_transaction)[i];

        next.info.start -= session->wall_offset;

        int64_t end = next.info.start + next.info.duration;
        if (end > time.start && end <= time.end)
            restore_transaction(session, &next);
    }
}

void remote_append(struct remote *remote, const struct recorded_target *target,
                   struct remote_names *names)
{
    struct session *session = remote->session;

    remote_skip(remote, target->info.history.start);

    struct time_range time = {remote->until + shift_of(remote),
                              target->info.history.end + shift_of(remote)};
    take_description(remote, target);
    take_threads(session, target, time.end);
    take_ticks(&session->history, target, shift_of(remote));
    take_losses(remote, target, time);
    take_samples(session, target, names, time);
    history_pass(&session->history, time.end);
    take_transactions(session, target, time);
    remote->until = target->info.history.end;
    session->remote_final = time.end;
}
