/* A consumer: one command, attached to the sessions that it speaks of. */
#include "session/queries/consumer_internal.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/idle.h"
#include "core/limit.h"
#include "core/units.h"
#include "core/util.h"
#include "session/queries/description.h"

static struct reader *find_reader(const struct consumer *consumer, const struct session *session)
{
    for (size_t i = 0; i < reader_count(consumer); i++) {
        if (reader_session(reader_at(consumer, i)) == session)
            return reader_at(consumer, i);
    }
    return NULL;
}

bool consumer_is_series(const struct consumer *consumer)
{
    return consumer->command.type == COMMAND_FOLLOW || consumer->command.type == COMMAND_WATCH;
}

struct consumer *consumer_create(struct command *command, struct outlet outlet, int64_t now,
                                 int64_t wall_offset)
{
    struct consumer *consumer = heap_calloc(1, sizeof *consumer);

    if (!consumer) {
        query_free(&command->query);
        return NULL;
    }
    consumer->command = *command;
    consumer->outlet = outlet;
    consumer->kind = command->query.kind;

    const struct query *query = &consumer->command.query;
    consumer->to = query->to ? query->to - wall_offset : now;
    consumer->from = consumer_is_series(consumer) ? now : TIME_EARLIEST;
    if (query->from || query->last)
        consumer->from = query->from ? query->from - wall_offset : consumer->to - query->last;
    if (command->type == COMMAND_FOLLOW)
        consumer->to = MAX(now, consumer->from + command->interval);
    else if (command->type != COMMAND_PROFILE && command->type != COMMAND_TRANSACTIONS &&
             command->type != COMMAND_BATCH)
        consumer->to = TIME_LATEST;
    return consumer;
}

void consumer_destroy(struct consumer *consumer)
{
    for (size_t i = 0; i < reader_count(consumer); i++)
        reader_free(reader_at(consumer, i));
    if (consumer->attached.transaction)
        transaction_put(&consumer->attached.session->transactions, consumer->attached.transaction);
    recorder_destroy(consumer->recorder);
    buffer_free(&consumer->readers);
    profile_destroy(consumer->profile);
    query_free(&consumer->command.query);
    free(consumer);
}

void consumer_remove_reader(struct consumer *consumer, struct reader *reader)
{
    reader_free(reader);
    consumer->readers.size -= sizeof *reader;
    *reader = BUFFER_ITEMS(&consumer->readers, struct reader)[reader_count(consumer)];
}

void consumer_enqueue(struct consumer *consumer, struct selected selected)
{
    struct reader *reader = find_reader(consumer, selected.session);
    bool series = consumer_is_series(consumer);

    if ((series && reader_is_far_behind(reader)) || !reader_enqueue(reader, selected)) {
        consumer->dropped++;
        consumer->crowded_out |= !series;
    }
}

void consumer_meet(struct consumer *consumer, struct session *session)
{
    const struct query *query = &consumer->command.query;
    enum command_type type = consumer->command.type;
    bool by_transaction = type == COMMAND_WATCH || type == COMMAND_TRANSACTIONS ||
                          selection_is_by_transaction(query, session);

    if ((consumer->selected && (by_transaction || type == COMMAND_ATTACH)) ||
        !selection_wants_target(query, session))
        return;
    if (consumer->kind == KIND_DEFAULT)
        consumer->kind = by_transaction ? KIND_WALL : KIND_CPU;

    struct reader reader =
        reader_make(session, query, consumer->kind, by_transaction, consumer->from);
    if (!BUFFER_PUSH(&consumer->readers, reader))
        return;
    consumer->had_target |= !session_has_ended(session);

    /* A series that is back-dated begins with what has ended already. */
    if (consumer_is_series(consumer) && by_transaction) {
        struct buffer past = {0};

        selection_gather(&past, query, session, consumer->from, TIME_LATEST, false);
        consumer->crowded_out |= session_was_crowded(session, consumer->from);
        for (size_t i = 0; i < BUFFER_COUNT(&past, struct selected); i++)
            consumer_enqueue(consumer, BUFFER_ITEMS(&past, struct selected)[i]);
        buffer_free(&past);
    }
}

bool consumer_check(const struct consumer *consumer, int64_t wall_offset, struct error *error)
{
    const struct query *query = &consumer->command.query;
    int64_t oldest = TIME_LATEST;

    if (consumer->command.type == COMMAND_BATCH)
        return true;
    if (consumer_is_series(consumer) && (query_has_percentile(query) || query->to))
        return error_set(
            error, ERROR_INVALID,
            "percentile and to need an end, which a stream lacks; ask for one profile");
    if (query->pids.size && !reader_count(consumer))
        return error_set(error, ERROR_NOT_FOUND, "no target has pid %u; /v1/targets lists them",
                         BUFFER_ITEMS(&query->pids, uint32_t)[0]);
    if (consumer->from >= consumer->to && !consumer_is_series(consumer))
        return error_set(error, ERROR_INVALID, "from is in the future; give to as well");
    for (size_t i = 0; i < reader_count(consumer); i++)
        oldest = MIN(oldest, session_oldest(reader_session(reader_at(consumer, i))));
    if (query->to && !query->kept && reader_count(consumer) && consumer->to <= oldest)
        return error_set(error, ERROR_GONE,
                         "that time is not in history, which begins at %s; a longer --history and "
                         "more --memory keep more",
                         units_write_time(oldest + wall_offset).text);
    if (query->step && consumer->command.type != COMMAND_WATCH &&
        (consumer->to - MAX(consumer->from, oldest)) / query->step > TIMELINE_MAX_BARS / 2)
        return error_set(error, ERROR_INVALID,
                         "step: that makes more than %d bars; give a longer one",
                         TIMELINE_MAX_BARS / 2);
    return true;
}

void consumer_offer(struct consumer *consumer, struct selected ended)
{
    const struct reader *reader =
        consumer_is_series(consumer) ? find_reader(consumer, ended.session) : NULL;

    if (reader && reader->by_transaction &&
        selection_wants_transaction(&consumer->command.query, ended) &&
        (ended.transaction->end > consumer->from || consumer->command.type == COMMAND_FOLLOW))
        consumer_enqueue(consumer, ended);
}

bool consumer_begin_profile(struct consumer *consumer)
{
    const struct query *query = &consumer->command.query;
    size_t limit = query->linked ? LIMIT_LINKED_PROFILE : LIMIT_PROFILE;

    if (query->max_stacks)
        limit = LIMIT_COARSENED_PROFILE;
    if (consumer->command.type == COMMAND_RECORD || query->alone)
        limit = LIMIT_ONLY_PROFILE;
    if (!consumer->profile)
        consumer->profile = profile_create(KIND_CPU, limit);
    if (!consumer->profile)
        return false;
    consumer->profile->in_order = query->in_order;
    consumer->profile->linked = query->linked;
    consumer->profile->max_stacks = query->max_stacks;
    consumer->profile->timeline.step = query->step;
    /* The kind may have been open until the first target came. */
    if (consumer->kind != KIND_DEFAULT)
        consumer->profile->kind = consumer->kind;
    if (kind_is_of_events(consumer->kind))
        consumer->profile->counted = kind_counted(consumer->kind);
    return true;
}

void consumer_finish_reader(struct consumer *consumer, struct reader *reader)
{
    const struct query *query = &consumer->command.query;
    const struct session *session = reader_session(reader);
    bool one = consumer->command.type == COMMAND_ATTACH ||
               consumer->command.type == COMMAND_WATCH || query_has_id(query);
    int64_t oldest =
        MAX(session_oldest(session),
            reader->by_transaction ? session->transactions.dropped_until : TIME_EARLIEST);

    reader_finish(reader, consumer->from, consumer->to);
    if (!one && reader->by_transaction &&
        session_was_windowed(session, consumer->from, consumer->to))
        consumer->profile->flags |= PROFILE_WINDOWED;
    if (!one && !query->kept && reader->by_transaction &&
        session_was_withheld(session, consumer->from))
        consumer->profile->flags |= PROFILE_WITHHELD;
    if (!one && !query->kept && !query->alone && consumer->crowded_out)
        consumer->profile->flags |= PROFILE_CROWDED_OUT;
    if (consumer->command.type == COMMAND_PROFILE && reader->by_transaction &&
        !consumer->profile->transactions)
        consumer->profile->flags |= PROFILE_NO_TRANSACTION;
    if (!one && !query->kept && (query->from || query->last) && consumer->from < oldest &&
        consumer->command.type == COMMAND_PROFILE)
        consumer->profile->flags |= PROFILE_BEFORE_HISTORY;
    if (query->alone && consumer->command.type == COMMAND_PROFILE && consumer->from < oldest &&
        (session->history.horizon != TIME_EARLIEST || oldest > session_oldest(session)))
        consumer->profile->flags |= PROFILE_ONLY_END;
}

static bool hides_idle(const struct consumer *consumer)
{
    return consumer->profile->kind == KIND_WALL && !consumer->profile->transactions &&
           query_hides_idle(&consumer->command.query);
}

void consumer_deliver(struct consumer *consumer, struct answer *answer, bool last)
{
    const struct query *query = &consumer->command.query;

    if (answer) {
        if (consumer->profile)
            profile_finish(consumer->profile, !query->focus);
        if (consumer->profile && hides_idle(consumer))
            idle_hide(consumer->profile);
        if (consumer->profile && query->focus && !consumer_is_series(consumer) &&
            !profile_row_count(consumer->profile))
            consumer->profile->flags |= PROFILE_NO_FOCUS;
        answer->profile = consumer->profile;
        answer->last = last;
        answer->update = !last;
        answer->dropped = consumer->dropped;
        consumer->dropped = 0;
        consumer->crowded_out = false;
    } else {
        profile_destroy(consumer->profile);
        consumer->dropped++;
    }
    consumer->profile = NULL;
    outlet_deliver(consumer->outlet, answer);
}

enum progress consumer_fail(struct consumer *consumer, const struct error *error)
{
    outlet_fail(consumer->outlet, consumer->command.ticket, error);
    return PROGRESS_DONE;
}

enum progress consumer_fail_for_memory(struct consumer *consumer)
{
    struct error error;

    error_no_memory(&error);
    return consumer_fail(consumer, &error);
}

bool consumer_all_targets_ended(const struct consumer *consumer)
{
    if (consumer->more_targets && !consumer->command.query.pids.size)
        return false;
    for (size_t i = 0; i < reader_count(consumer); i++) {
        if (!session_has_ended(reader_session(reader_at(consumer, i))))
            return false;
    }
    return reader_count(consumer) || consumer->had_target;
}

/* Whether no target can yet come that has a part in the profile under way. */
static bool has_passed(const struct consumer *consumer, int64_t now)
{
    return MIN(now, consumer->targets_known) >= consumer->to;
}

enum progress consumer_read_profile(struct consumer *consumer, int64_t now)
{
    bool reached = has_passed(consumer, now) || consumer->command.type == COMMAND_ATTACH ||
                   (consumer->to != TIME_LATEST && consumer_all_targets_ended(consumer));
    bool worked = false;

    for (size_t i = 0; i < reader_count(consumer); i++) {
        struct reader *reader = reader_at(consumer, i);
        bool chosen = reader->by_transaction && consumer->selected;

        worked |= reader_step(reader, chosen ? TIME_LATEST : consumer->to, SIZE_MAX);
        reached &= chosen ? !reader->queue.size : reader_has_reached(reader, consumer->to);
    }
    for (size_t i = 0; consumer->command.query.with_history && i < reader_count(consumer); i++)
        reached &=
            session_final(reader_session(reader_at(consumer, i)), RECORDER_NEEDS) >= consumer->to;
    if (!reached || (consumer->command.type == COMMAND_PROFILE && !consumer->selected))
        return worked ? PROGRESS_WORKING : PROGRESS_WAITING;
    for (size_t i = 0; i < reader_count(consumer); i++)
        consumer_finish_reader(consumer, reader_at(consumer, i));
    return PROGRESS_DONE;
}

/* Whether history has lost `time`, a Unix time, in every target. */
static bool has_left_history(const struct consumer *consumer, int64_t time)
{
    for (size_t i = 0; i < reader_count(consumer); i++) {
        const struct session *session = reader_session(reader_at(consumer, i));

        if (time - session->wall_offset > session->history.horizon)
            return false;
    }
    return true;
}

/* A profile of transactions covers the time from the first one's start to the last one's end. */
static enum progress begin_recording(struct consumer *consumer)
{
    struct profile *profile = consumer->profile;
    struct error error;

    if (profile->transactions && has_left_history(consumer, profile->end)) {
        error_set(&error, ERROR_GONE,
                  "a recording is made of history, which no longer has that time; ask for a kept "
                  "transaction in another format");
        return consumer_fail(consumer, &error);
    }
    if (reader_count(consumer) > LIMIT_RECORDED_TARGETS) {
        error_set(&error, ERROR_LIMIT, "a recording has at most %d targets; choose some by a label",
                  LIMIT_RECORDED_TARGETS);
        return consumer_fail(consumer, &error);
    }
    consumer->recorder = recorder_create();
    if (!consumer->recorder)
        return consumer_fail_for_memory(consumer);
    for (size_t i = 0; i < reader_count(consumer); i++) {
        struct session *session = reader_session(reader_at(consumer, i));

        if (reader_at(consumer, i)->by_transaction)
            recorder_add(consumer->recorder, session, profile->start - session->wall_offset,
                         MIN(profile->end - session->wall_offset, consumer->to));
        else
            recorder_add(consumer->recorder, session, consumer->from, consumer->to);
        if (consumer->command.type == COMMAND_RECORD && session->history.horizon != TIME_EARLIEST)
            profile_add_hint(profile, "it did not all fit in memory, so only its end is saved");
        else if (profile->transactions &&
                 profile->start - session->wall_offset < session->history.horizon)
            profile->flags |= PROFILE_BEFORE_HISTORY;
    }
    return PROGRESS_WORKING;
}

static enum progress step_recording(struct consumer *consumer)
{
    if (recorder_step(consumer->recorder))
        return PROGRESS_WORKING;
    consumer->profile->recording = recorder_take(consumer->recorder);
    if (!consumer->profile->recording)
        return consumer_fail_for_memory(consumer);
    consumer_deliver(consumer, answer_create(consumer->command.ticket), true);
    return PROGRESS_DONE;
}

static enum progress step_batch(struct consumer *consumer)
{
    for (size_t i = 0; i < reader_count(consumer); i++) {
        if (session_final(reader_session(reader_at(consumer, i)), RECORDER_NEEDS) < consumer->to)
            return PROGRESS_WAITING;
    }
    consumer->recorder = consumer_begin_profile(consumer) ? recorder_create() : NULL;
    if (!consumer->recorder)
        return consumer_fail_for_memory(consumer);
    for (size_t i = 0; i < reader_count(consumer); i++)
        recorder_add_batch(consumer->recorder, reader_session(reader_at(consumer, i)),
                           &consumer->command.query, consumer->from, consumer->to);
    return PROGRESS_WORKING;
}

static enum progress step_once(struct consumer *consumer, int64_t now)
{
    enum command_type type = consumer->command.type;
    enum progress progress = PROGRESS_WAITING;

    if ((type == COMMAND_PROFILE || type == COMMAND_TRANSACTIONS) && !consumer->selected &&
        (has_passed(consumer, now) || consumer_all_targets_ended(consumer)))
        progress = consumer_select_transactions(consumer, now);
    if (progress == PROGRESS_DONE || type == COMMAND_TRANSACTIONS)
        return progress;
    if (!consumer_begin_profile(consumer))
        return consumer_fail_for_memory(consumer);
    progress = consumer_read_profile(consumer, now);
    if (progress != PROGRESS_DONE)
        return progress;
    if (consumer->command.query.with_history)
        return begin_recording(consumer);

    struct answer *answer = answer_create(consumer->command.ticket);
    if (consumer->attached.transaction)
        description_add_transaction(answer, consumer->attached, now);
    consumer_deliver(consumer, answer, true);
    return PROGRESS_DONE;
}

int64_t consumer_due(const struct consumer *consumer)
{
    int64_t due = consumer->to;

    for (size_t i = 0; due == TIME_LATEST && i < reader_count(consumer); i++) {
        const struct selected *next = reader_peek(reader_at(consumer, i), TIME_LATEST);

        if (next)
            due = selected_time(*next).end;
    }
    return due;
}

int64_t consumer_watched_due(const struct consumer *consumer)
{
    int64_t due = TIME_LATEST;

    for (size_t i = 0; consumer->command.type == COMMAND_WATCH && i < reader_count(consumer); i++) {
        const struct spans *spans = &reader_session(reader_at(consumer, i))->spans;

        due = spans->waiting.size ? MIN(due, spans->earliest) : due;
    }
    return due;
}

enum progress consumer_step(struct consumer *consumer, int64_t now)
{
    if (consumer->command.type == COMMAND_WATCH)
        return consumer_step_watch(consumer, now);
    if (consumer->command.type == COMMAND_FOLLOW)
        return consumer_step_follow(consumer, now);
    if (consumer->recorder)
        return step_recording(consumer);
    if (consumer->command.type == COMMAND_BATCH)
        return step_batch(consumer);
    return outlet_is_full(consumer->outlet, consumer->command.ticket) ? PROGRESS_WAITING
                                                                      : step_once(consumer, now);
}

void consumer_fold(struct consumer *consumer, struct session *session, int64_t horizon)
{
    enum command_type type = consumer->command.type;

    if (type != COMMAND_WATCH && type != COMMAND_TRANSACTIONS && find_reader(consumer, session) &&
        consumer_begin_profile(consumer))
        reader_fold(find_reader(consumer, session), MIN(horizon, consumer->to));
}

void consumer_forget(struct consumer *consumer, struct session *session)
{
    consumer_fold(consumer, session, TIME_LATEST);

    struct reader *reader = find_reader(consumer, session);
    if (!reader)
        return;
    if (consumer->profile)
        reader_set_flags(reader, consumer->from, consumer->to);
    consumer_remove_reader(consumer, reader);
}
