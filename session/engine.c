/* The engine: the one thread that owns the hub. */
#include "session/engine_internal.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/ceiling.h"
#include "core/heap.h"
#include "core/log.h"
#include "core/thread.h"
#include "core/util.h"
#include "session/schedule/windows.h"
#include "session/system/identity.h"

#define MAX_UNREAD_ANSWERS (32 * MIB)
#define LINE_SHIFT 56 /* a ticket has its line in its top bits */
#define AWAITED_STEP (100 * MILLISECOND)
#define IDLE_STEP SECOND

static void take_batches(struct engine *engine, struct message *message)
{
    for (size_t i = 0; i < BUFFER_COUNT(&message->batches, struct recording); i++) {
        if (engine->remotes &&
            remotes_take(engine->remotes, &BUFFER_ITEMS(&message->batches, struct recording)[i],
                         message->time, engine->wall_offset))
            continue;
        if (!engine->fleet_overflowed)
            log_warning(
                "the fleet has more targets than fit, so some are left out; split its stream "
                "among readers");
        engine->fleet_overflowed = true;
    }
    engine_free_batches(&message->batches);
}

static void handle_fleet(struct engine *engine, bool open)
{
    if (open && !engine->remotes)
        engine->remotes = remotes_create(engine->hub, engine->limits);
    if (!open && engine->remotes)
        remotes_end(engine->remotes);
}

static void emit_batch(struct session *session, enum source_id source,
                       const struct event_batch *batch)
{
    for (size_t i = 0; i < BUFFER_COUNT(&batch->events, struct event); i++)
        session_emit(session, source, &BUFFER_ITEMS(&batch->events, struct event)[i]);
}

static void take_deliveries(struct engine *engine, struct buffer *deliveries)
{
    for (size_t i = 0; i < BUFFER_COUNT(deliveries, struct delivery); i++) {
        const struct delivery *delivery = &BUFFER_ITEMS(deliveries, struct delivery)[i];
        struct session *session = table_get_pointer(&engine->sessions, delivery->session);

        if (!session)
            continue;
        emit_batch(session, SOURCE_KERNEL, &delivery->batch);
        session_emit(session, SOURCE_KERNEL,
                     &(struct event){.type = EVENT_WATERMARK, .time = delivery->watermark});
    }
    engine_free_deliveries(deliveries);
}

static void begin_session(struct engine *engine, struct message *message)
{
    struct session *session =
        session_create(&message->target, message->demands, engine->limits.memory, message->time);

    session->transactions.most_open = engine->most_open;
    hub_add_session(engine->hub, session);
    for (int tries = 1; !table_put_pointer(&engine->sessions, message->inlet.session, session);
         tries++)
        heap_wait(tries);
}

/* A process's last marks may still be in its socket when word of its end comes. They are all here
 * once its clients have left, or have been read empty since. */
static void end_if_heard_out(struct engine *engine, uint64_t id, struct session *session)
{
    if (!session->exited ||
        (marks_has_clients(&session->marks) && session->marks.heard_until < session->exited))
        return;
    session_end(session, session->exited);
    table_remove(&engine->sessions, id);
}

static void handle_for_session(struct engine *engine, struct session *session,
                               const struct message *message)
{
    enum source_id source = message->inlet.source;
    struct error error;
    bool fine = true;

    if (message->type == MESSAGE_HOLD) {
        session->holders++;
    } else if (message->type == MESSAGE_END && session->holders) {
        session->holders--;
    } else if (message->type == MESSAGE_END) {
        session->exited = session->exited ? session->exited : message->time;
        end_if_heard_out(engine, message->inlet.session, session);
    } else if (message->type == MESSAGE_OPEN) {
        fine = session_open(session, source, message->time, &error);
    } else if (message->type == MESSAGE_BYTES) {
        fine = session_feed(session, source, message->bytes, message->size, &error);
    } else if (message->type == MESSAGE_EVENTS) {
        emit_batch(session, source, &message->batch);
    } else if (message->type == MESSAGE_QUIET) {
        session_quiet(session, source, message->time);
    } else {
        /* A target that is killed always leaves its streams cut short. */
        (void)session_close(session, source, message->time, &error);
    }
    if (!fine)
        log_error("cannot read the stream of process %u: %s", session->target.pid, error.text);
}

static uint64_t find_session(const struct engine *engine, const struct hello *hello)
{
    uint64_t newest = 0;
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&engine->sessions, &position));) {
        const struct target *target = &((const struct session *)table_pointer(slot->value))->target;

        if (target->owner == hello->owner && target->pid == hello->pid)
            newest = MAX(newest, slot->key);
    }
    return newest;
}

/* A short process may be gone before its hello is read. It gets a session for its marks alone. */
static uint64_t begin_late_session(struct engine *engine, const struct hello *hello, int64_t time)
{
    struct process gone = {
        .folder = -1, .pid = (pid_t)hello->pid, .user = (uid_t)(hello->owner - 1)};
    struct message beginning = {.inlet.session = ++engine->last_session,
                                .time = time,
                                .target = {.runtime = "",
                                           .sampler = NO_SAMPLER,
                                           .hint = "it ended before it could be sampled"},
                                .demands = demands_create()};
    struct error ignored;

    identity_read(&beginning.target, &gone, hello->labels);
    beginning.target.started = 0;
    begin_session(engine, &beginning);

    struct session *session = table_get_pointer(&engine->sessions, beginning.inlet.session);
    (void)session_open(session, SOURCE_KERNEL, time, &ignored);
    session->exited = time;
    return beginning.inlet.session;
}

/* A client stays with its first session, whatever program its process goes on to run. */
static void greet(struct engine *engine, struct message *message)
{
    uint64_t id = table_get(&engine->clients, message->client);

    if (!id) {
        id =
            message->hello.session ? message->hello.session : find_session(engine, &message->hello);
        if (!table_get(&engine->sessions, id))
            id = begin_late_session(engine, &message->hello, message->time);
    }

    struct session *session = table_get_pointer(&engine->sessions, id);
    if (session && table_put(&engine->clients, message->client, id)) {
        marks_greet(session, message->client, &message->hello, message->time);
        windows_meet_sdk(session, clock_now());
    }
    hello_free(&message->hello);
}

/* A session that is missed, because another one ends, hears the next time. */
static void hear(struct engine *engine, int64_t time)
{
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&engine->sessions, &position));) {
        struct session *session = table_pointer(slot->value);

        session->marks.heard_until = time;
        end_if_heard_out(engine, slot->key, session);
    }
}

static void handle_for_client(struct engine *engine, struct message *message)
{
    uint64_t id = table_get(&engine->clients, message->client);
    struct session *session = table_get_pointer(&engine->sessions, id);

    if (message->type == MESSAGE_GREET) {
        greet(engine, message);
    } else if (message->type == MESSAGE_HEARD) {
        hear(engine, message->time);
    } else if (message->type == MESSAGE_PART) {
        if (session) {
            marks_part(session, message->client, session->exited ? session->exited : message->time);
            end_if_heard_out(engine, id, session);
        }
        table_remove(&engine->clients, message->client);
    } else if (session) {
        marks_feed(session, message->client, message->bytes, message->size, message->time);
    }
}

static void relabel(struct session *session, struct target *named)
{
    if (session && session->target.text.bytes <= TARGET_MAX_TEXT) {
        session->target.labels.size = 0;
        target_add_labels(&session->target, &named->labels);
    }
    target_free(named);
}

static void set_limits(struct engine *engine, struct hub_limits limits)
{
    engine->limits = limits;
    hub_set_limits(engine->hub, limits);
    if (engine->remotes)
        remotes_set_limits(engine->remotes, limits);
}

static void handle_mail(struct engine *engine)
{
    for (struct letter *letter = mailbox_take(&engine->inbox), *next; letter; letter = next) {
        struct message *message = (struct message *)letter;
        struct session *session = table_get_pointer(&engine->sessions, message->inlet.session);

        next = letter->next;
        if (message->type == MESSAGE_COMMAND)
            hub_submit(engine->hub, &message->command, message->time);
        else if (message->type == MESSAGE_BEGIN)
            begin_session(engine, message);
        else if (message->type == MESSAGE_DELIVERIES)
            take_deliveries(engine, &message->deliveries);
        else if (message->type == MESSAGE_EXPECT)
            hub_expect_targets(engine->hub, message->expected);
        else if (message->type == MESSAGE_FLEET)
            handle_fleet(engine, message->expected);
        else if (message->type == MESSAGE_BATCHES)
            take_batches(engine, message);
        else if (message->type == MESSAGE_LABELS)
            relabel(session, &message->target);
        else if (message->type == MESSAGE_LIMITS)
            set_limits(engine, message->limits);
        else if (message->type == MESSAGE_KEEP)
            hub_set_keeping(engine->hub, message->rules, message->keep_memory);
        else if (message->client || message->type == MESSAGE_HEARD)
            handle_for_client(engine, message);
        else if (session)
            handle_for_session(engine, session, message);
        if (message->type == MESSAGE_EVENTS)
            batch_free(&message->batch);
        free(message);
    }
}

static void take_in(struct engine *engine)
{
    int64_t before = engine->times_intake ? clock_cpu(CLOCK_THREAD_CPUTIME_ID) : -1;

    handle_mail(engine);
    if (before >= 0)
        engine->intake_time += clock_cpu(CLOCK_THREAD_CPUTIME_ID) - before;
}

/* Follows steps of the wall clock, but not its jitter: a time should read the same twice. */
static void follow_wall_clock(struct engine *engine)
{
    int64_t offset = clock_wall_offset();

    if (llabs(offset - engine->wall_offset) > MILLISECOND) {
        engine->wall_offset = offset;
        hub_set_wall_offset(engine->hub, offset);
    }
}

static void set_awaited(struct engine *engine, bool awaited)
{
    if (awaited && !engine->awaited)
        (void)eventfd_write(engine->awaited_signal, 1);
    if (!awaited && engine->awaited)
        (void)eventfd_read(engine->awaited_signal, &(eventfd_t){0});
    engine->awaited = awaited;
}

static void set_dues(struct engine *engine, struct dues dues)
{
    engine->streams_due = dues.streams;
    if (atomic_exchange(&engine->due, dues.history) != dues.history)
        (void)eventfd_write(engine->due_signal, 1);
}

static void *run(void *argument)
{
    struct engine *engine = argument;
    struct pollfd inbox = {.fd = engine->inbox.fd, .events = POLLIN};

    while (!engine->stopping) {
        follow_wall_clock(engine);
        take_in(engine);
        if (engine->remotes)
            remotes_step(engine->remotes, clock_now(), engine->wall_offset);

        size_t excess;
        if (ceiling_tend(clock_now(), &excess))
            hub_give_back(engine->hub, excess);

        bool working = hub_step(engine->hub, clock_now());
        set_awaited(engine, hub_is_awaited(engine->hub));
        set_dues(engine, hub_dues(engine->hub));
        if (vitals_are_due(&engine->board, clock_now()))
            vitals_publish(&engine->board, hub_vitals(engine->hub, clock_now()));
        if (!working)
            (void)poll(
                &inbox, 1,
                clock_timeout_ms(MIN(clock_now() + (engine->awaited ? AWAITED_STEP : IDLE_STEP),
                                     hub_next_window(engine->hub))));
    }
    return NULL;
}

struct vitals engine_vitals(struct engine *engine)
{
    struct vitals vitals = vitals_read(&engine->board);

    vitals.unread_bytes = mailbox_backlog(&engine->inbox);
    return vitals;
}

static struct mailbox *line_of(struct engine *engine, uint64_t ticket)
{
    return &engine->lines[ticket >> LINE_SHIFT];
}

static void deliver(void *engine, struct answer *answer)
{
    answer->letter.bytes = answer_bytes(answer);
    mailbox_post(line_of(engine, answer->ticket), &answer->letter);
}

static bool is_full(void *engine, uint64_t ticket)
{
    return mailbox_is_full(line_of(engine, ticket), MAX_UNREAD_ANSWERS);
}

struct mailbox *engine_open_line(struct engine *engine, uint64_t *ticket, struct error *error)
{
    if (engine->left_count) {
        *ticket = engine->left_lines[--engine->left_count];
        return line_of(engine, *ticket);
    }
    if (engine->line_count == MAX_LINES) {
        error_set(error, ERROR_LIMIT, "at most %d listeners and sinks can share history",
                  MAX_LINES);
        return NULL;
    }
    if (!mailbox_open(&engine->lines[engine->line_count], error))
        return NULL;
    *ticket = (uint64_t)engine->line_count << LINE_SHIFT;
    return &engine->lines[engine->line_count++];
}

void engine_leave_line(struct engine *engine, uint64_t last_ticket)
{
    engine->left_lines[engine->left_count++] = last_ticket;
}

static void close_line(struct mailbox *line)
{
    for (struct letter *letter = mailbox_take(line), *next; letter; letter = next) {
        next = letter->next;
        answer_destroy((struct answer *)letter);
    }
    mailbox_close(line);
}

struct engine *engine_start(struct hub_limits limits, struct error *error)
{
    struct engine *engine = heap_calloc(1, sizeof *engine);

    if (!engine) {
        error_no_memory(error);
        return NULL;
    }
    engine->limits = limits;
    engine->due = TIME_LATEST;
    engine->streams_due = TIME_LATEST;
    engine->board = (struct vitals_board){PTHREAD_MUTEX_INITIALIZER, {.taken = clock_now()}};
    engine->most_targets = engine->most_open = SIZE_MAX;
    if (mailbox_open(&engine->inbox, error)) {
        engine->hub = hub_create(limits, (struct outlet){deliver, is_full, engine});
        engine->awaited_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        engine->due_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (!engine->hub || engine->awaited_signal < 0 || engine->due_signal < 0)
            error_set(error, ERROR_LIMIT, "cannot keep history: out of memory or of descriptors");
        else if (thread_start(&engine->thread, "history", run, engine, error))
            return engine;
        (void)close(engine->awaited_signal);
        (void)close(engine->due_signal);
        hub_destroy(engine->hub);
        mailbox_close(&engine->inbox);
    }
    free(engine);
    return NULL;
}

void engine_stop(struct engine *engine)
{
    engine->stopping = true;
    /* Any message wakes it; this one is about no session. */
    inlet_quiet((struct inlet){.engine = engine}, 0);
    (void)pthread_join(engine->thread, NULL);
    handle_mail(engine);
    hub_destroy(engine->hub);
    remotes_destroy(engine->remotes);
    for (size_t i = 0; i < engine->line_count; i++)
        close_line(&engine->lines[i]);
    table_free(&engine->clients);
    table_free(&engine->sessions);
    (void)close(engine->awaited_signal);
    (void)close(engine->due_signal);
    mailbox_close(&engine->inbox);
    free(engine);
}
