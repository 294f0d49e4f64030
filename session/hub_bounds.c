/* Keeps all sessions together within the hub's limits of time and memory. */
#include "session/hub_internal.h"

#include "core/ceiling.h"
#include "core/util.h"
#include "session/aging.h"

#define EVICTION_SPREAD (100 * MILLISECOND)
#define TRIMS_PER_STEP 256
#define MOST_UNSORTED_CHUNKS 512

/* Whatever else takes memory, history and the kept may each have one such part of the limit. */
#define LEAST_PART 10

#define SPARE_PART_OF_STACKS 4

/* Only its kept transactions stay, and the session for as long as they do. False while an attached
 * transaction of it has not been answered. */
static bool remove_session(struct hub *hub, size_t index)
{
    struct session *session = *session_at(hub, index);
    struct consumer *consumer;

    TAILQ_FOREACH (consumer, &hub->active, link) {
        if (consumer->attached.session == session)
            return false;
    }
    if (!aging_fold_kept(session))
        return true;
    TAILQ_FOREACH (consumer, &hub->active, link)
        consumer_forget(consumer, session);
    vitals_add_losses(&hub->departed, session);
    aging_strip(session);
    if (!TAILQ_EMPTY(&session->transactions.retired))
        return true;
    session_destroy(session);
    hub->sessions.size -= sizeof(struct session *);
    memmove(session_at(hub, index), session_at(hub, index + 1),
            (session_count(hub) - index) * sizeof(struct session *));
    return true;
}

static void fold_consumers(void *context, struct session *session, int64_t horizon)
{
    struct consumer *consumer;

    TAILQ_FOREACH (consumer, &((struct hub *)context)->active, link)
        consumer_fold(consumer, session, horizon);
}

/* The time up to which the session would next lose its history, or TIME_LATEST. */
static int64_t next_to_age(const struct session *session, int64_t now)
{
    int64_t time = aging_next_horizon(session);

    if (session->restored != TIME_LATEST)
        return time <= session->restored && time < session->ended ? time : TIME_LATEST;
    /* What is not final yet is still needed to estimate CPU time, or to meet its marks. */
    if (session_is_live(session) && now - time < 60 * SECOND &&
        (time > session_final(session, NEED_CPU) || time > marks_final(&session->marks)))
        time = TIME_LATEST;
    /* A saved trace has each thread's events in runs, so older ones may be still to come. */
    if (!session_is_live(session) && session->sources[SOURCE_SAMPLES].decoder &&
        time > session->sources[SOURCE_SAMPLES].watermark &&
        history_chunk_count(&session->history) < MOST_UNSORTED_CHUNKS)
        time = TIME_LATEST;
    return MIN(time, session->ended);
}

/* A step looks at every session, so with thousands of them it must free more than one chunk. */
static void evict_until(struct hub *hub, int64_t limit, int64_t now)
{
    for (size_t i = 0; i < session_count(hub); i++) {
        struct session *session = *session_at(hub, i);
        int64_t time = session_is_stripped(session) ? TIME_LATEST : next_to_age(session, now);

        if (time <= limit && time != session->ended)
            aging_evict(session, fold_consumers, hub);
    }
}

size_t hub_history_bytes(const struct hub *hub)
{
    size_t bytes = hub->fleet.bytes;

    for (size_t i = 0; i < session_count(hub); i++)
        bytes += session_is_stripped(*session_at(hub, i)) ? 0 : session_bytes(*session_at(hub, i));
    return bytes;
}

void hub_give_back(struct hub *hub, size_t bytes)
{
    size_t least = hub->limits.memory / LEAST_PART;
    size_t history = hub_history_bytes(hub);

    hub->history_cut = bytes ? MAX(history - MIN(bytes, history), least) : SIZE_MAX;
    hub->kept_cut = bytes && history <= least && !ceiling_allows(CEILING_BULK) ? least : SIZE_MAX;
}

/* Its stacks have a share of their own, and new ones matter more than old samples. */
static bool is_short_of_stacks(const struct session *session)
{
    const struct stacks *stacks = &session->history.stacks;

    return session_is_live(session) && !session_has_ended(session) &&
           stacks_bytes(stacks) > stacks->limit - stacks->limit / SPARE_PART_OF_STACKS;
}

/* Frees the oldest thing that any session has, if it is too old or memory is short. */
static bool age(struct hub *hub, int64_t now, bool consumers_working)
{
    int64_t oldest = TIME_LATEST;
    size_t chosen = 0;
    bool timeless = false;
    const struct consumer *consumer;

    TAILQ_FOREACH (consumer, &hub->active, link) {
        if (consumer->recorder)
            return false;
        /* What is to be saved in the end stays for as long as there is room. */
        timeless |=
            consumer->command.type == COMMAND_RECORD && consumer->command.query.with_history;
    }
    for (size_t i = 0; i < session_count(hub); i++) {
        struct session *session = *session_at(hub, i);

        if (session_is_stripped(session))
            continue;

        int64_t time = next_to_age(session, now);
        if (time != TIME_LATEST && is_short_of_stacks(session)) {
            aging_evict(session, fold_consumers, hub);
            return true;
        }
        if (time < oldest) {
            oldest = time;
            chosen = i;
        }
    }

    bool crowded = hub_history_bytes(hub) > MIN(hub->limits.memory, hub->history_cut);
    if (oldest == TIME_LATEST || ((timeless || now - oldest < hub->limits.history) && !crowded))
        return false;

    if (oldest != (*session_at(hub, chosen))->ended) {
        int64_t limit = oldest + EVICTION_SPREAD;

        evict_until(hub, crowded ? limit : MIN(limit, now - hub->limits.history), now);
        return true;
    }
    return !consumers_working && remove_session(hub, chosen);
}

/* Drops the oldest transaction if the kept ones take too much memory. */
static bool trim_kept(struct hub *hub)
{
    int64_t oldest = TIME_LATEST;
    size_t chosen = 0;
    size_t bytes = 0;

    for (size_t i = 0; i < session_count(hub); i++) {
        const struct session *session = *session_at(hub, i);
        const struct transaction *first = transactions_first_to_go(&session->transactions);

        bytes += session->transactions.kept_bytes +
                 (session_is_stripped(session)
                      ? sizeof *session + session->target.text.bytes + session_bytes(session)
                      : 0);
        if (first && first->end < oldest) {
            oldest = first->end;
            chosen = i;
        }
    }
    if (oldest == TIME_LATEST || bytes <= MIN(hub->keep_memory, hub->kept_cut))
        return false;

    struct session *session = *session_at(hub, chosen);
    transactions_drop(&session->transactions, transactions_first_to_go(&session->transactions));
    if (session_is_stripped(session) && TAILQ_EMPTY(&session->transactions.retired))
        (void)remove_session(hub, chosen);
    return true;
}

bool hub_keep_bounds(struct hub *hub, int64_t now, bool consumers_working)
{
    int trims = 0;

    while (trims < TRIMS_PER_STEP && trim_kept(hub))
        trims++;

    bool working = trims == TRIMS_PER_STEP;
    working |= age(hub, now, working || consumers_working);
    for (size_t i = 0; i < session_count(hub); i++)
        working |= aging_pack(*session_at(hub, i), now);
    return working;
}
