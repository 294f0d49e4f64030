/* The calls by which any thread posts to the engine. */
#include "session/engine_internal.h"

#include <poll.h>
#include <stdlib.h>

#include "core/ceiling.h"
#include "core/heap.h"
#include "core/limit.h"
#include "core/util.h"

static struct message *create_message(enum message_type type, struct inlet inlet, int64_t time,
                                      size_t size)
{
    struct message *message = heap_insist(sizeof *message + size);

    *message = (struct message){
        .letter.bytes = sizeof *message + size, .type = type, .inlet = inlet, .time = time};
    return message;
}

static void post(struct message *message)
{
    mailbox_post(&message->inlet.engine->inbox, &message->letter);
}

void engine_set_greeter(struct engine *engine, struct greeter greeter)
{
    engine->greeter = greeter;
}

void engine_set_limits(struct engine *engine, struct hub_limits limits)
{
    struct message *message =
        create_message(MESSAGE_LIMITS, (struct inlet){.engine = engine}, 0, 0);

    message->limits = limits;
    post(message);
}

void engine_time_intake(struct engine *engine)
{
    engine->times_intake = true;
}

int64_t engine_intake_time(const struct engine *engine)
{
    return engine->intake_time;
}

void engine_set_counts(struct engine *engine, size_t targets, size_t transactions)
{
    engine->most_targets = targets;
    engine->most_open = transactions;
}

bool engine_take_seat(struct engine *engine, struct error *error)
{
    size_t most = engine->most_targets;

    if (!ceiling_allows(CEILING_INTAKE))
        return error_set(error, ERROR_LIMIT, "--memory is used up; raise it");
    if (++engine->targets <= most)
        return true;
    engine->targets--;
    return error_set(error, ERROR_LIMIT, "there are %zu targets already; raise --max-targets",
                     most);
}

void engine_leave_seat(struct engine *engine)
{
    engine->targets--;
}

bool engine_is_awaited(const struct engine *engine)
{
    return engine->awaited;
}

int64_t engine_due(const struct engine *engine)
{
    return engine->due;
}

int64_t engine_quiet_due(const struct engine *engine)
{
    int64_t due = engine->streams_due;

    return MIN(due, TIME_LATEST - STREAM_DELIVERY_BOUND) + STREAM_DELIVERY_BOUND;
}

int engine_due_signal(const struct engine *engine)
{
    return engine->due_signal;
}

void engine_expect_targets(struct engine *engine, bool expected)
{
    struct message *message =
        create_message(MESSAGE_EXPECT, (struct inlet){.engine = engine}, 0, 0);

    message->expected = expected;
    post(message);
}

bool engine_pause(const struct engine *engine, int64_t brisk, int64_t slow, int interrupt)
{
    struct pollfd waits[] = {{interrupt, POLLIN, 0}, {engine->awaited_signal, POLLIN, 0}};
    int64_t start = clock_now();

    if (!engine->awaited)
        (void)poll(waits, 2, clock_timeout_ms(start + slow));
    return poll(waits, 1, clock_timeout_ms(start + brisk)) > 0;
}

bool engine_is_behind(const struct engine *engine)
{
    return mailbox_is_full(&engine->inbox, LIMIT_UNDECODED / 4);
}

bool engine_has_backlog(const struct engine *engine)
{
    return mailbox_is_full(&engine->inbox, LIMIT_UNDECODED / 16);
}

void engine_submit(struct engine *engine, struct command *command)
{
    struct message *message =
        create_message(MESSAGE_COMMAND, (struct inlet){.engine = engine}, clock_now(), 0);

    message->command = *command;
    message->letter.bytes +=
        command->query.text.bytes + command->query.threads.capacity + command->query.pids.capacity;
    command->query = (struct query){0};
    post(message);
}

uint64_t engine_begin_session(struct engine *engine, struct target *target, struct demands *demands,
                              int64_t time)
{
    struct inlet inlet = {.engine = engine, .session = ++engine->last_session};
    struct message *message = create_message(MESSAGE_BEGIN, inlet, time, 0);

    if (engine->greeter.begins)
        engine->greeter.begins(engine->greeter.context, inlet.session, target, demands);
    message->target = *target;
    message->demands = demands;
    post(message);
    return inlet.session;
}

void engine_relabel(struct engine *engine, uint64_t session, struct target *named)
{
    struct message *message =
        create_message(MESSAGE_LABELS, (struct inlet){.engine = engine, .session = session}, 0, 0);

    message->target = *named;
    *named = (struct target){0};
    post(message);
}

void engine_hold_session(struct engine *engine, uint64_t session)
{
    post(create_message(MESSAGE_HOLD, (struct inlet){.engine = engine, .session = session}, 0, 0));
}

void engine_end_session(struct engine *engine, uint64_t session)
{
    struct inlet inlet = {.engine = engine, .session = session};

    post(create_message(MESSAGE_END, inlet, clock_now(), 0));
}

void inlet_open(struct inlet inlet, int64_t time)
{
    post(create_message(MESSAGE_OPEN, inlet, time, 0));
}

void inlet_quiet(struct inlet inlet, int64_t time)
{
    post(create_message(MESSAGE_QUIET, inlet, time, 0));
}

void inlet_close(struct inlet inlet)
{
    post(create_message(MESSAGE_CLOSE, inlet, clock_now(), 0));
}

bool inlet_feed(struct inlet inlet, const uint8_t *bytes, size_t size)
{
    const struct mailbox *inbox = &inlet.engine->inbox;

    if (mailbox_backlog(inbox) > LIMIT_UNDECODED ||
        (mailbox_is_full(inbox, LIMIT_UNDECODED) && !ceiling_allows(CEILING_INTAKE)))
        return false;

    struct message *message = create_message(MESSAGE_BYTES, inlet, 0, size);
    message->size = size;
    memcpy(message->bytes, bytes, size);
    post(message);
    return true;
}

void inlet_emit(struct inlet inlet, struct event_batch *batch)
{
    if (!batch->events.size) {
        batch_free(batch);
        return;
    }

    struct message *message = create_message(MESSAGE_EVENTS, inlet, 0, 0);
    message->batch = *batch;
    message->letter.bytes += batch_bytes(batch);
    *batch = (struct event_batch){0};
    post(message);
}

void engine_set_keeping(struct engine *engine, struct keep_rules rules, size_t memory)
{
    struct message *message = create_message(MESSAGE_KEEP, (struct inlet){.engine = engine}, 0, 0);

    message->rules = rules;
    message->keep_memory = memory;
    post(message);
}

static struct message *create_for_client(struct engine *engine, enum message_type type,
                                         uint64_t client, int64_t time, size_t size)
{
    struct message *message = create_message(type, (struct inlet){.engine = engine}, time, size);

    message->client = client;
    return message;
}

void engine_greet(struct engine *engine, uint64_t client, struct hello *hello)
{
    struct message *message = create_for_client(engine, MESSAGE_GREET, client, clock_now(), 0);

    if (engine->greeter.greets)
        engine->greeter.greets(engine->greeter.context, hello);
    message->hello = *hello;
    *hello = (struct hello){0};
    post(message);
}

void engine_mark(struct engine *engine, uint64_t client, const uint8_t *bytes, size_t size)
{
    struct message *message = create_for_client(engine, MESSAGE_MARKS, client, clock_now(), size);

    message->size = size;
    memcpy(message->bytes, bytes, size);
    post(message);
}

void engine_part(struct engine *engine, uint64_t client)
{
    post(create_for_client(engine, MESSAGE_PART, client, clock_now(), 0));
}

void engine_heard(struct engine *engine, int64_t time)
{
    post(create_for_client(engine, MESSAGE_HEARD, 0, time, 0));
}

void engine_free_deliveries(struct buffer *deliveries)
{
    for (size_t i = 0; i < BUFFER_COUNT(deliveries, struct delivery); i++)
        batch_free(&BUFFER_ITEMS(deliveries, struct delivery)[i].batch);
    buffer_free(deliveries);
}

void engine_deliver(struct engine *engine, struct buffer *deliveries)
{
    if (!deliveries->size) {
        buffer_free(deliveries);
        return;
    }

    struct message *message =
        create_message(MESSAGE_DELIVERIES, (struct inlet){.engine = engine}, 0, 0);
    for (size_t i = 0; i < BUFFER_COUNT(deliveries, struct delivery); i++)
        message->letter.bytes += batch_bytes(&BUFFER_ITEMS(deliveries, struct delivery)[i].batch);
    message->deliveries = *deliveries;
    *deliveries = (struct buffer){0};
    post(message);
}

static void post_fleet(struct engine *engine, bool expected)
{
    struct message *message = create_message(MESSAGE_FLEET, (struct inlet){.engine = engine}, 0, 0);

    message->expected = expected;
    post(message);
}

void engine_open_fleet(struct engine *engine)
{
    post_fleet(engine, true);
}

void engine_close_fleet(struct engine *engine)
{
    post_fleet(engine, false);
}

void engine_free_batches(struct buffer *batches)
{
    for (size_t i = 0; i < BUFFER_COUNT(batches, struct recording); i++)
        recording_free(&BUFFER_ITEMS(batches, struct recording)[i]);
    buffer_free(batches);
}

void engine_take_batches(struct engine *engine, struct buffer *batches)
{
    if (!batches->size) {
        buffer_free(batches);
        return;
    }

    struct message *message =
        create_message(MESSAGE_BATCHES, (struct inlet){.engine = engine}, clock_now(), 0);
    for (size_t i = 0; i < BUFFER_COUNT(batches, struct recording); i++)
        message->letter.bytes += recording_bytes(&BUFFER_ITEMS(batches, struct recording)[i]);
    message->batches = *batches;
    *batches = (struct buffer){0};
    post(message);
}
