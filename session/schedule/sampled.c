/* Which of a session's time a profile of some kind is made of. */
#include "session/schedule/sampled.h"

#include "core/util.h"

enum kind sampled_by(const struct session *session, enum kind kind,
                     const struct transaction *transaction)
{
    if (kind != KIND_WALL)
        return kind;
    /* Where waits were not followed, a transaction still has its CPU samples. A stretch of time
     * must not mix the two. */
    return (!transaction || transaction->all_threads) && session->has_intervals &&
                   session->pushed_since[KIND_WALL - KIND_CPU] == TIME_LATEST
               ? KIND_WALL
               : KIND_CPU;
}

static struct time_range within_session(const struct session *session, struct time_range time)
{
    return (struct time_range){MAX(time.start, session->began), MIN(time.end, session->ended)};
}

bool sampled_misses(const struct session *session, enum kind kind,
                    const struct transaction *transaction)
{
    struct time_range time = {MIN(transaction->start, transaction->end - 1), transaction->end};

    time = within_session(session, time);
    if (!session->stints.told || transaction_is_open(transaction) || time.start >= time.end)
        return false;
    for (enum kind each = KIND_CPU; each < KIND_COUNT; each++) {
        if ((kind == KIND_DEFAULT || kind == each) &&
            stints_sum(&session->stints, sampled_by(session, each, transaction), time))
            return false;
    }
    return true;
}

/* A target that cannot give a kind must not make the others' time seem partly sampled. */
static bool has_part(const struct session *session, enum kind kind, struct time_range time)
{
    return session->stints.told && time.start < time.end &&
           ((session_kinds(session) & KIND_BIT(kind)) || session->stints.lanes[kind].size);
}

static struct time_range in_unix_time(const struct session *session, struct time_range time)
{
    return (struct time_range){time.start + session->wall_offset, time.end + session->wall_offset};
}

void sampled_count_stretch(const struct session *session, struct time_range time,
                           struct profile *profile)
{
    enum kind kind = sampled_by(session, profile->kind, NULL);

    time = within_session(session, time);
    if (!has_part(session, kind, time))
        return;
    coverage_count(&profile->coverage, time.end - time.start, 0);
    for (struct time_range part; stints_take(&session->stints, kind, &time, &part);)
        coverage_add(&profile->coverage, in_unix_time(session, part));
}

void sampled_count_transaction(const struct session *session, const struct transaction *transaction,
                               struct profile *profile)
{
    enum kind kind = sampled_by(session, profile->kind, transaction);
    struct time_range time =
        within_session(session, (struct time_range){transaction->start, transaction->end});

    profile->coverage.not_profiled += sampled_misses(session, profile->kind, transaction);
    if (!has_part(session, kind, time) || transaction_is_open(transaction))
        return;
    coverage_count(&profile->coverage, time.end - time.start,
                   stints_sum(&session->stints, kind, time));
}

void sampled_count_bars(const struct session *session, struct time_range time,
                        struct profile *profile)
{
    enum kind kind = sampled_by(session, profile->kind, NULL);

    if (profile->transactions && kind == KIND_WALL)
        kind = KIND_CPU;
    time = within_session(session, time);
    if (!has_part(session, kind, time))
        return;
    timeline_add_time(&profile->timeline, time.start + session->wall_offset,
                      time.end + session->wall_offset, false);
    for (struct time_range part; stints_take(&session->stints, kind, &time, &part);) {
        part = in_unix_time(session, part);
        timeline_add_time(&profile->timeline, part.start, part.end, true);
    }
}

void sampled_describe(const struct session *session, struct time_range time, struct arena *arena,
                      struct target_info *info)
{
    struct buffer stints = {0};

    for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++)
        stints_copy(&session->stints, kind, time, session->wall_offset, &stints);
    info->has_stints = session->stints.told;
    info->stints = arena_copy(arena, stints.data, stints.size);
    info->stint_count = info->stints ? BUFFER_COUNT(&stints, struct stint) : 0;
    arena->failed |= stints.failed;
    buffer_free(&stints);
}

void sampled_restore(struct session *session, const struct target_info *info)
{
    if (!info->has_stints)
        return;
    stints_begin(&session->stints, info->history.start - session->wall_offset);
    for (size_t i = 0; i < info->stint_count; i++) {
        struct stint stint = info->stints[i];

        stint.time.start -= session->wall_offset;
        stint.time.end -= session->wall_offset;
        stints_add(&session->stints, stint);
    }
}

void sampled_age(struct session *session)
{
    const struct transactions *store = &session->transactions;
    const struct transaction *firsts[] = {TAILQ_FIRST(&store->retired), TAILQ_FIRST(&store->ended),
                                          TAILQ_FIRST(&store->open)};
    int64_t needed = session->history.horizon;

    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        needed = firsts[i] ? MIN(needed, firsts[i]->start) : needed;
    stints_forget(&session->stints, needed);
}
