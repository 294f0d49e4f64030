/* The hub: all sessions and all consumers. */
#include "session/hub_internal.h"

#include <stdlib.h>

#include "core/ceiling.h"
#include "core/heap.h"
#include "core/limit.h"
#include "core/util.h"
#include "session/queries/attach.h"
#include "session/queries/description.h"

/* So that new bytes are taken in between, when thousands of answers fall due at once. */
#define ANSWERS_PER_STEP 16

struct hub *hub_create(struct hub_limits limits, struct outlet outlet)
{
    struct hub *hub = heap_calloc(1, sizeof *hub);

    if (hub) {
        hub->limits = limits;
        hub->outlet = outlet;
        hub->history_cut = hub->kept_cut = SIZE_MAX;
        TAILQ_INIT(&hub->active);
    }
    return hub;
}

void hub_destroy(struct hub *hub)
{
    size_t position = 0;

    if (!hub)
        return;
    for (struct table_slot *slot; (slot = table_next(&hub->by_ticket, &position));)
        consumer_destroy(table_pointer(slot->value));
    for (size_t i = 0; i < session_count(hub); i++)
        session_destroy(*session_at(hub, i));
    keeper_free(&hub->keeper);
    windows_free(&hub->windows);
    table_free(&hub->by_ticket);
    table_free(&hub->parked);
    buffer_free(&hub->sessions);
    free(hub);
}

void hub_set_limits(struct hub *hub, struct hub_limits limits)
{
    hub->limits = limits;
}

void hub_set_keeping(struct hub *hub, struct keep_rules rules, size_t memory)
{
    hub->keeper.rules = rules;
    hub->keep_memory = MIN(memory, ceiling_room() / 4);
}

void hub_set_wall_offset(struct hub *hub, int64_t offset)
{
    hub->wall_offset = offset;
    for (size_t i = 0; i < session_count(hub); i++) {
        if (session_is_live(*session_at(hub, i)))
            (*session_at(hub, i))->wall_offset = offset;
    }
}

void hub_add_session(struct hub *hub, struct session *session)
{
    struct consumer *consumer;

    for (int tries = 1; !buffer_push(&hub->sessions, &session, sizeof(struct session *)); tries++)
        heap_wait(tries);
    if (session_is_live(session))
        session->wall_offset = hub->wall_offset;
    TAILQ_FOREACH (consumer, &hub->active, link)
        consumer_meet(consumer, session);
}

static void remove_consumer(struct hub *hub, struct consumer *consumer)
{
    if (consumer->parked) {
        table_remove(&hub->parked, (uintptr_t)consumer->attached.transaction);
        transactions_drop(&consumer->attached.session->transactions,
                          consumer->attached.transaction);
    } else {
        TAILQ_REMOVE(&hub->active, consumer, link);
    }
    table_remove(&hub->by_ticket, consumer->command.ticket);
    consumer_destroy(consumer);
}

/* Tells consumers of the transactions that have ended since the last call. */
static void announce_ended(struct hub *hub, struct session *session)
{
    struct transactions *store = &session->transactions;

    for (size_t i = 0; i < BUFFER_COUNT(&store->just_ended, struct transaction *); i++) {
        struct selected ended = {session,
                                 BUFFER_ITEMS(&store->just_ended, struct transaction *)[i]};
        struct consumer *consumer;

        keeper_judge(&hub->keeper, session, ended.transaction);
        if (ended.transaction->kept && ended.transaction->dropped)
            transactions_rescue(store, ended.transaction);
        /* The consumers of a series are at the front. */
        for (consumer = TAILQ_FIRST(&hub->active); consumer && consumer_is_series(consumer);
             consumer = TAILQ_NEXT(consumer, link))
            consumer_offer(consumer, ended);

        consumer = table_get_pointer(&hub->parked, (uintptr_t)ended.transaction);
        if (consumer) {
            table_remove(&hub->parked, (uintptr_t)ended.transaction);
            consumer->parked = false;
            TAILQ_INSERT_TAIL(&hub->active, consumer, link);
        }
        transaction_put(store, ended.transaction);
    }
    buffer_clear(&store->just_ended);
}

static void list_targets(struct hub *hub, const struct command *command, int64_t now)
{
    struct answer *answer = answer_create(command->ticket);

    for (size_t i = 0; i < session_count(hub); i++) {
        const struct session *session = *session_at(hub, i);
        struct buffer matching = {0};
        bool wanted = selection_wants_target(&command->query, session);

        if (wanted && selection_is_by_transaction(&command->query, session)) {
            selection_gather(&matching, &command->query, *session_at(hub, i), TIME_EARLIEST,
                             TIME_LATEST, true);
            wanted = matching.size > 0;
            buffer_free(&matching);
        }
        if (wanted) {
            struct target_info info = description_of_target(&answer->arena, session, now);

            BUFFER_PUSH(&answer->targets, info);
        }
    }
    answer->last = answer->list = true;
    outlet_deliver(hub->outlet, answer);
}

static bool start_attached(struct hub *hub, struct consumer *consumer, int64_t now,
                           struct error *error)
{
    if (!attach_begin(consumer, session_count(hub) ? session_at(hub, 0) : NULL, session_count(hub),
                      now, error))
        return false;
    TAILQ_REMOVE(&hub->active, consumer, link);
    consumer->parked = true;
    if (!table_put_pointer(&hub->parked, (uintptr_t)consumer->attached.transaction, consumer))
        return error_no_memory(error);

    struct answer *answer = answer_create(consumer->command.ticket);
    description_add_transaction(answer, consumer->attached, now);
    outlet_deliver(hub->outlet, answer);
    return true;
}

static size_t count_recordings(const struct hub *hub)
{
    const struct consumer *consumer;
    size_t count = 0;

    TAILQ_FOREACH (consumer, &hub->active, link)
        count += consumer->command.query.with_history;
    return count;
}

static bool start_consumer(struct hub *hub, struct consumer *consumer, int64_t now,
                           struct error *error)
{
    if (hub->by_ticket.count >= LIMIT_CONSUMERS)
        return error_set(error, ERROR_LIMIT, "%d queries and transactions are open already",
                         LIMIT_CONSUMERS);
    if (!ceiling_allows(CEILING_QUERIES))
        return error_set(error, ERROR_LIMIT, "--memory is used up; ask again soon, or raise it");
    if (consumer->command.query.with_history && count_recordings(hub) > LIMIT_RECORDINGS)
        return error_set(error, ERROR_LIMIT, "%d recordings are being made already; ask again soon",
                         LIMIT_RECORDINGS);
    if (!table_put_pointer(&hub->by_ticket, consumer->command.ticket, consumer))
        return error_no_memory(error);
    if (consumer->command.type == COMMAND_ATTACH)
        return start_attached(hub, consumer, now, error);
    for (size_t i = 0; i < session_count(hub); i++)
        consumer_meet(consumer, *session_at(hub, i));
    return consumer_check(consumer, hub->wall_offset, error);
}

static void add_consumer(struct hub *hub, struct command *command, int64_t now)
{
    struct error error;

    /* A new series takes what has ended from the store, and must not be offered it as well. */
    for (size_t i = 0; i < session_count(hub); i++)
        announce_ended(hub, *session_at(hub, i));

    struct consumer *consumer = consumer_create(command, hub->outlet, now, hub->wall_offset);
    if (!consumer) {
        error_no_memory(&error);
        outlet_fail(hub->outlet, command->ticket, &error);
        return;
    }
    if (consumer_is_series(consumer))
        TAILQ_INSERT_HEAD(&hub->active, consumer, link);
    else
        TAILQ_INSERT_TAIL(&hub->active, consumer, link);
    if (!start_consumer(hub, consumer, now, &error)) {
        outlet_fail(hub->outlet, command->ticket, &error);
        remove_consumer(hub, consumer);
    } else if (command->confirm) {
        outlet_deliver(hub->outlet, answer_create(command->ticket));
    }
}

void hub_submit(struct hub *hub, struct command *command, int64_t now)
{
    struct consumer *earlier = table_get_pointer(&hub->by_ticket, command->ticket);

    if (command->type == COMMAND_TARGETS) {
        list_targets(hub, command, now);
    } else if (command->type == COMMAND_DEMAND || command->type == COMMAND_WINDOWS) {
        struct error error;

        if (!windows_submit(&hub->windows, &hub->sessions, command, now, &error))
            outlet_fail(hub->outlet, command->ticket, &error);
    } else if (command->type == COMMAND_CANCEL) {
        if (earlier)
            remove_consumer(hub, earlier);
        else
            windows_cancel(&hub->windows, command->ticket);
    } else if (command->type == COMMAND_STOP) {
        if (earlier && earlier->command.type == COMMAND_ATTACH)
            attach_end(earlier, &command->query, now);
        else if (earlier && earlier->command.type == COMMAND_RECORD)
            earlier->to =
                MIN(earlier->to, command->query.to ? command->query.to - hub->wall_offset : now);
    } else {
        add_consumer(hub, command, now);
        return;
    }
    query_free(&command->query);
}

static bool step_consumers(struct hub *hub, int64_t now)
{
    bool working = false;
    int answers = 0;

    for (struct consumer *consumer = TAILQ_FIRST(&hub->active), *next; consumer; consumer = next) {
        consumer->more_targets = hub->more_targets || hub->fleet.open;
        consumer->targets_known = hub->fleet.open ? hub->fleet.reported : TIME_LATEST;

        enum progress progress = consumer_step(consumer, now);
        next = TAILQ_NEXT(consumer, link);
        working |= progress == PROGRESS_WORKING;
        if (progress != PROGRESS_DONE)
            continue;
        remove_consumer(hub, consumer);
        if (++answers == ANSWERS_PER_STEP)
            return true;
    }
    return working;
}

bool hub_is_awaited(const struct hub *hub)
{
    return !TAILQ_EMPTY(&hub->active);
}

struct dues hub_dues(const struct hub *hub)
{
    const struct consumer *consumer;
    struct dues all = {TIME_LATEST, TIME_LATEST};

    TAILQ_FOREACH (consumer, &hub->active, link) {
        struct dues its = {consumer_due(consumer), consumer_watched_due(consumer)};

        all = (struct dues){MIN(all.history, its.history), MIN(all.streams, its.streams)};
    }
    all.streams = MIN(all.streams, all.history);
    return all;
}

void hub_expect_targets(struct hub *hub, bool expected)
{
    hub->more_targets = expected;
}

void hub_set_fleet(struct hub *hub, struct hub_fleet fleet)
{
    hub->fleet = fleet;
}

struct vitals hub_vitals(const struct hub *hub, int64_t now)
{
    struct vitals vitals = {.taken = now,
                            .consumers = hub->by_ticket.count,
                            .history_bytes = hub_history_bytes(hub),
                            .losses = hub->departed};

    for (size_t i = 0; i < session_count(hub); i++)
        vitals_add_session(&vitals, *session_at(hub, i), now);
    return vitals;
}

int64_t hub_next_window(const struct hub *hub)
{
    return hub->windows.due;
}

static void step_windows(struct hub *hub, int64_t now)
{
    for (struct command demand; windows_take_demand(&hub->windows, &hub->sessions, now, &demand);) {
        list_targets(hub, &demand, now);
        query_free(&demand.query);
    }
    windows_step(&hub->windows, hub->outlet, now, hub->wall_offset);
}

bool hub_step(struct hub *hub, int64_t now)
{
    for (size_t i = 0; i < session_count(hub); i++) {
        windows_follow(*session_at(hub, i), now);
        session_settle(*session_at(hub, i));
        announce_ended(hub, *session_at(hub, i));
    }
    step_windows(hub, now);

    bool working = step_consumers(hub, now);
    return hub_keep_bounds(hub, now, working) || working;
}
