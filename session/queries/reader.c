/* A reader: how far one consumer has come in one session. */
#include "session/queries/reader.h"

#include "core/util.h"
#include "session/history/times.h"
#include "session/queries/join.h"
#include "session/queries/linking.h"
#include "session/queries/pauses.h"
#include "session/schedule/sampled.h"

/* One step reads this much time, or this many transactions that ended within it. A reader that
 * is far from its end waits for a whole step to gather. */
#define STEP_TIME (2 * SECOND)
#define STEP_TRANSACTIONS 256
#define STEP_STACKS 16384

/* A recording may claim to span years. */
#define MAX_TIME_STEPS 4096

#define LONG_QUEUE (1 << 20)

struct reader reader_make(struct session *session, const struct query *query, enum kind kind,
                          bool by_transaction, int64_t from)
{
    return (struct reader){.tally = {.session = session, .query = query},
                           .needs = NEED_SAMPLES |
                                    (by_transaction || query->linked ? NEED_SPANS : 0) |
                                    (kind == KIND_CPU ? NEED_CPU : 0),
                           .by_transaction = by_transaction,
                           .cursor = MAX(from, session_oldest(session))};
}

static size_t queue_length(const struct reader *reader)
{
    return BUFFER_COUNT(&reader->queue, struct selected) - reader->next;
}

static const struct selected *queue_front(const struct reader *reader)
{
    return BUFFER_ITEMS(&reader->queue, struct selected) + reader->next;
}

void reader_free(struct reader *reader)
{
    while (queue_length(reader))
        reader_skip(reader);
    buffer_free(&reader->queue);
    tally_free(&reader->tally);
}

bool reader_is_far_behind(const struct reader *reader)
{
    return queue_length(reader) >= LONG_QUEUE;
}

bool reader_enqueue(struct reader *reader, struct selected selected)
{
    if (!BUFFER_PUSH(&reader->queue, selected))
        return false;
    selected_get(selected);
    return true;
}

const struct selected *reader_peek(const struct reader *reader, int64_t to)
{
    int64_t end = queue_length(reader) ? selected_time(*queue_front(reader)).end : TIME_LATEST;

    return end != TIME_LATEST && end <= to ? queue_front(reader) : NULL;
}

void reader_skip(struct reader *reader)
{
    selected_put(*queue_front(reader));
    if (++reader->next >= queue_length(reader)) {
        buffer_consume(&reader->queue, reader->next * sizeof(struct selected));
        reader->next = 0;
    }
}

static void add_hint(struct reader *reader)
{
    const char *hint = reader_session(reader)->target.hint;

    profile_add_hint(reader->tally.profile, hint ? hint : "");
}

/* Adds all that a transaction brings besides the samples that are still in history. */
static void account_for(struct reader *reader, const struct transaction *transaction)
{
    const struct session *session = reader_session(reader);
    struct profile *profile = reader->tally.profile;

    profile->link = linking_transaction(profile, session, transaction);
    transaction_unfold(transaction, reader->tally.query, profile);
    add_hint(reader);

    if (transaction->incomplete)
        profile->flags |= PROFILE_INCOMPLETE;
    if (transaction->too_early ||
        (transaction->dropped && transaction->start < session_oldest(session)))
        profile->flags |= PROFILE_BEFORE_HISTORY;
    if (transaction->end >= session->ended && (!transaction->marked || transaction->incomplete))
        profile->flags |= PROFILE_TARGET_ENDED;
    profile->transactions++;
    sampled_count_transaction(session, transaction, profile);
    profile_cover(profile, transaction->start + session->wall_offset,
                  transaction->end + session->wall_offset);
}

static bool is_attached(const struct selected *selected)
{
    return selected->transaction && !selected->transaction->key;
}

static bool read_transactions(struct reader *reader, int64_t to, size_t most)
{
    const struct selected *next = reader_peek(reader, to);
    struct transaction *batch[STEP_TRANSACTIONS];
    size_t count = 1;
    size_t whole = 0;

    if (!next)
        return false;

    /* An attached transaction may share a thread with any other, so it is joined alone. */
    most = MIN(MIN(most, STEP_TRANSACTIONS), queue_length(reader));
    to = MIN(to, selected_time(*next).end + STEP_TIME);
    while (count < most && !is_attached(next) && !is_attached(next + count) &&
           selected_time(next[count]).end <= to)
        count++;

    for (size_t i = 0; i < count; i++) {
        if ((batch[whole] = selected_borrow(next[i])))
            account_for(reader, batch[whole++]);
    }
    reader->tally.profile->losses.count[LOSS_TRANSACTIONS] += count - whole;
    join_transactions(&reader->tally, batch, whole, TIME_LATEST);
    while (count--)
        reader_skip(reader);
    transactions_tidy(&reader_session(reader)->transactions);
    return true;
}

static void read_stretch(struct reader *reader, int64_t until)
{
    struct session *session = reader_session(reader);
    const struct history *history = &session->history;
    int64_t start = reader->cursor;
    int64_t end = MIN(until, session_is_live(session) ? session->ended : history_latest(history));

    if (start == TIME_EARLIEST && history_chunk_count(history))
        start = history_chunk(history, 0)->start;
    if (start != TIME_EARLIEST && start < end)
        profile_cover(reader->tally.profile, start + session->wall_offset,
                      end + session->wall_offset);

    sampled_count_stretch(session, (struct time_range){reader->cursor, until},
                          reader->tally.profile);

    struct linking linking = linking_make(reader->tally.profile, session, reader->cursor, until);
    reader->tally.linking = linking.target ? &linking : NULL;
    reader->tally.profile->link = linking.target;
    join_range(&reader->tally, reader->cursor, until);
    pauses_add_to_timeline(&reader->tally, reader->cursor, until);
    reader->tally.linking = NULL;
    linking_free(&linking);
    reader->cursor = until;
}

static void settle_if_named(struct reader *reader)
{
    if (session_is_live(reader_session(reader)))
        tally_settle(&reader->tally);
}

bool reader_step(struct reader *reader, int64_t to, size_t most)
{
    const struct session *session = reader_session(reader);
    int64_t until = MIN(to, session_final_for(session, reader->needs, reader->marked_key));

    if (reader->by_transaction) {
        if (!read_transactions(reader, until, most))
            return false;
    } else if (until <= reader->cursor || (until < to && until - reader->cursor < STEP_TIME)) {
        return false;
    } else {
        int64_t latest = history_latest(&session->history);
        int64_t step =
            MAX(STEP_TIME, latest / MAX_TIME_STEPS - session_oldest(session) / MAX_TIME_STEPS);
        bool long_way =
            session_is_live(session) && until - reader->cursor > step && reader->cursor < latest;

        read_stretch(reader, long_way ? reader->cursor + step : until);
    }
    /* A JIT may write its names out late, so the kernel's samples are named as late as can be. */
    if (session_has_ended(session))
        tally_name(&reader->tally);
    else if (!session->kernel_sampled || reader->tally.index.count > STEP_STACKS)
        settle_if_named(reader);
    return true;
}

void reader_fold(struct reader *reader, int64_t horizon)
{
    const struct session *session = reader_session(reader);
    struct profile *profile = reader->tally.profile;

    while (reader->by_transaction && read_transactions(reader, horizon, SIZE_MAX))
        continue;
    if (!reader->by_transaction && reader->cursor < horizon)
        read_stretch(reader, horizon);
    /* Waits borrow stacks within one tally, and a recording's must not depend on its pieces. */
    if (session->restored == TIME_LATEST)
        settle_if_named(reader);
    if (profile->start || profile->end)
        history_count_losses(&session->history, profile->start - session->wall_offset, horizon,
                             horizon, &profile->losses);
}

bool reader_has_reached(const struct reader *reader, int64_t to)
{
    if (!reader->by_transaction)
        return reader->cursor >= to;
    return session_final(reader_session(reader), reader->needs) >= to && !reader_peek(reader, to);
}

void reader_set_flags(struct reader *reader, int64_t from, int64_t to)
{
    const struct session *session = reader_session(reader);
    struct profile *profile = reader->tally.profile;

    if (!reader->by_transaction)
        add_hint(reader);

    if (!kind_is_of_events(profile->kind))
        profile->counted = session->target.counted;
    else if (!(session_kinds(session) & KIND_BIT(profile->kind)) &&
             !kind_counts(profile->kind, &session->target.counted))
        profile->flags |= PROFILE_NO_SUCH_KIND;
    if (!session_is_live(session) && !session->kernel_sampled)
        profile->flags |= PROFILE_SAVED_TRACE;
    if (session->kernel_sampled && !session->has_intervals && profile->kind == KIND_WALL &&
        !reader->by_transaction && !session->unsampled && !counted_is_set(&profile->counted) &&
        session->pushed_since[KIND_WALL - KIND_CPU] >= to)
        profile->flags |= PROFILE_NO_WAITS;
    if (!session->kernel_sampled && profile->kind == KIND_CPU)
        profile->flags |=
            session_is_live(session) ? PROFILE_CPU_FROM_THREADS : PROFILE_CPU_FROM_STATE;
    if (!reader->by_transaction && session_is_live(session) && session->ended > from &&
        session->ended < to)
        profile->flags |= PROFILE_TARGET_ENDED;
}

static void add_losses_to_timeline(struct reader *reader, int64_t from, int64_t to)
{
    const struct session *session = reader_session(reader);
    struct timeline *timeline = &reader->tally.profile->timeline;

    sampled_count_bars(session, (struct time_range){MAX(from, session_oldest(session)), to},
                       reader->tally.profile);
    from = MAX(from, session_oldest(session)) + session->wall_offset;
    to = MIN(to, session->ended) + session->wall_offset;
    if (from < to)
        timeline_cover(timeline, from, to);
    for (size_t i = 0; session->history.marks.size && i < timeline_count(timeline); i++) {
        int64_t start = timeline->start + (int64_t)i * timeline->step - session->wall_offset;
        struct losses losses = {0};

        history_count_losses(&session->history, start, start + timeline->step, TIME_LATEST,
                             &losses);
        for (int loss = 0; loss < LOSS_COUNT; loss++)
            timeline_bar(timeline, i)->losses += losses.count[loss];
    }
}

void reader_finish(struct reader *reader, int64_t from, int64_t to)
{
    const struct session *session = reader_session(reader);
    struct profile *profile = reader->tally.profile;
    struct losses losses = {0};

    tally_settle(&reader->tally);
    reader_set_flags(reader, from, to);
    if (reader->by_transaction && profile->transactions) {
        from = profile->start - session->wall_offset;
        to = profile->end - session->wall_offset;
    }
    if (reader->by_transaction)
        pauses_add_to_timeline(&reader->tally, from, to);
    if (profile->timeline.step)
        add_losses_to_timeline(reader, from, to);
    history_count_losses(&session->history, from, to, TIME_LATEST, &losses);
    /* A name that was dropped or malformed is missing from then on. */
    losses.count[LOSS_NAMES] = session->history.losses.count[LOSS_NAMES];
    losses.count[LOSS_MAP] = session->history.losses.count[LOSS_MAP];
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        profile->losses.count[loss] += losses.count[loss];
}
