/* A sink: the thread that asks history for each window.
 *
 * It never touches the network, so windows are read before history lets go of them whatever the
 * backend does. */
#include "bridge/sinks/sink.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "bridge/sinks/sink_spec.h"
#include "bridge/switchboard.h"
#include "core/clock.h"
#include "core/heap.h"
#include "core/log.h"
#include "core/thread.h"
#include "core/util.h"
#include "proto/json.h"

#define ASK_AGAIN (100 * MILLISECOND)

/* After a window's end: how long it waits for targets that its query leaves out. */
#define WAIT_FOR_OTHERS SECOND

/* For a send() to notice that it was interrupted. */
#define LAST_WORD (200 * MILLISECOND)

struct sink {
    struct call call; /* first, so that it leads back here */
    struct sink_spec spec;
    void *state;
    uint64_t text_hash;
    struct engine *engine;
    atomic_bool collected; /* its last window */
    _Atomic int64_t period;
    struct courier *courier;
    pthread_t thread;
    bool started;
    bool stuck; /* its courier is in a call that cannot be interrupted, such as a DNS query */

    int stopped;         /* an eventfd, readable once the next two are set */
    _Atomic int64_t end; /* of its last window */
    _Atomic int64_t deadline;
    int interrupt;         /* an eventfd, for the courier */
    _Atomic uint64_t gaps; /* windows that could not be read in full */

    /* The rest is the thread's own. */
    struct switchboard board;
    struct answer *answer;
    int64_t cursor; /* where the next window begins */
    int64_t wall_offset;
    struct table running; /* the targets that ran at the end of the last window */
    bool has_gap;         /* the window under way does */
    bool had_gap;
};

static void note_gap(struct sink *sink, const char *reason)
{
    if (!sink->has_gap && !sink->had_gap)
        log_warning("sink %s: a part of history is left out: %s", sink->spec.name, reason);
    sink->gaps += !sink->has_gap;
    sink->has_gap = true;
}

/* Sleeps until `time`, until `fd` is readable, or until the sink is first told to stop. */
static void doze(const struct sink *sink, int fd, int64_t time)
{
    int64_t deadline = sink->deadline;
    struct pollfd fds[] = {{fd, POLLIN, 0},
                           {deadline == TIME_LATEST ? sink->stopped : -1, POLLIN, 0}};

    (void)poll(fds, COUNT_OF(fds), clock_timeout_ms(MIN(time, deadline)));
}

static void answered(struct call *call, struct answer *answer)
{
    struct sink *sink = (struct sink *)call;

    answer_destroy(sink->answer);
    sink->answer = answer;
}

/* The command's answer, whatever that says. NULL if none came by `limit`, or if shutdown could not
 * wait for it. */
static struct answer *await_answer(struct sink *sink, struct command *command, int64_t limit)
{
    struct error ignored;
    bool called = false;

    /* An engine that is behind takes no queries. History keeps, so there is time to wait. */
    while ((!called || sink->call.ticket) && clock_now() < MIN(limit, sink->deadline)) {
        called = called || switchboard_call(&sink->board, &sink->call, command, &ignored);
        doze(sink, sink->board.answers->fd, called ? limit : clock_now() + ASK_AGAIN);
        switchboard_route(&sink->board);
    }

    struct answer *answer = sink->answer;
    sink->answer = NULL;
    switchboard_cancel(&sink->board, &sink->call);
    return answer;
}

struct answer *sink_ask(struct sink *sink, struct command *command)
{
    struct query *query = &command->query;
    bool damaged = query->pids.failed || query->tags.failed || query->text.failed;
    struct answer *answer = damaged ? NULL : await_answer(sink, command, TIME_LATEST);

    query_free(query);
    if (answer && !answer->failure)
        return answer;
    if (answer)
        note_gap(sink, answer->message);
    else
        note_gap(sink, damaged ? "out of memory" : "the sink had to stop first");
    answer_destroy(answer);
    return NULL;
}

bool sink_query(const struct sink *sink, const struct window *window, struct query *query)
{
    struct error ignored;

    query->from = window->time.start;
    query->to = window->time.end;
    return sink_spec_query(&sink->spec, query, &ignored);
}

void sink_post(struct sink *sink, struct parcel *parcel)
{
    courier_post(sink->courier, parcel);
}

/* A tag that is no label of the target's speaks of its transactions, and may yet match one. */
static bool is_wanted(const struct query *query, const struct target_info *target)
{
    for (size_t i = 0; i < target->label_count; i++) {
        const char *wanted = tags_find(&query->tags, target->labels[i].key);

        if (wanted && strcmp(wanted, target->labels[i].value) != 0)
            return false;
    }
    return query_wants_pid(query, target->pid);
}

/* Leaves the targets that belong to the window. */
static void choose_targets(struct sink *sink, struct buffer *targets, const struct window *window)
{
    struct target_info *items = BUFFER_ITEMS(targets, struct target_info);
    struct query query = {0};
    struct table running = {0};
    size_t kept = 0;

    (void)sink_query(sink, window, &query);
    for (size_t i = 0; i < BUFFER_COUNT(targets, struct target_info); i++) {
        const struct target_info *target = &items[i];
        bool ended = strcmp(target->state, "running") != 0;
        uint64_t key = hash_text(target->host, target->pid);

        if (!is_wanted(&query, target) || (ended && target->history.end <= window->time.start))
            continue;
        if (table_get(&sink->running, key) && target->history.start > window->time.start)
            note_gap(sink, "it left memory before it was read; give more --memory, or a shorter "
                           "interval");
        table_remove(&sink->running, key);
        if (target->history.start >= window->time.end)
            continue;
        if (!ended)
            (void)table_put(&running, key, 1);
        items[kept++] = *target;
    }
    targets->size = kept * sizeof *items;
    table_free(&sink->running);
    sink->running = running;
    query_free(&query);
}

/* A process becomes a target a moment after it began, with the samples of that moment. So a
 * window's targets are all known only once its last instant is final. That goes for targets that
 * the sink does not want too, since their children may be wanted, but they cannot hold it up. */
static void await_end(struct sink *sink, int64_t end)
{
    struct window instant = {.time = {end - 1, end}};
    struct command all = {.type = COMMAND_PROFILE, .query = {.from = end - 1, .to = end}};
    struct command own = {.type = COMMAND_PROFILE};
    struct answer *answer = await_answer(sink, &all, end - sink->wall_offset + WAIT_FOR_OTHERS);

    if (!answer && sink_query(sink, &instant, &own.query))
        answer = await_answer(sink, &own, TIME_LATEST);
    query_free(&own.query);
    answer_destroy(answer);
}

static void collect(struct sink *sink, int64_t end, bool last)
{
    int64_t offset = clock_wall_offset();

    /* As the engine does: with the clock's jitter, windows would overlap. */
    if (llabs(offset - sink->wall_offset) > MILLISECOND)
        sink->wall_offset = offset;

    struct window window = {.time = {sink->cursor + sink->wall_offset, end + sink->wall_offset},
                            .period = sink->period,
                            .last = last};
    await_end(sink, window.time.end);

    struct answer *list = sink_ask(sink, &(struct command){.type = COMMAND_TARGETS});
    if (list) {
        choose_targets(sink, &list->targets, &window);
        window.targets = BUFFER_ITEMS(&list->targets, struct target_info);
        window.target_count = BUFFER_COUNT(&list->targets, struct target_info);
        sink->spec.kind->collect(sink->state, sink, &window);
    }
    answer_destroy(list);
    sink->cursor = end;
    sink->had_gap = sink->has_gap;
    sink->has_gap = false;
}

static void *run(void *argument)
{
    struct sink *sink = argument;

    for (bool last = false; !last;) {
        int64_t end = sink->cursor + sink->spec.interval;

        while (clock_now() < end && sink->deadline == TIME_LATEST)
            doze(sink, -1, end);
        last = sink->deadline != TIME_LATEST && sink->end <= end;
        collect(sink, last ? MAX(sink->end, sink->cursor + 1) : end, last);
    }
    courier_close(sink->courier, sink->deadline);
    sink->collected = true;
    return NULL;
}

static bool set_up(struct sink *sink, const char *text, int64_t history, struct error *error)
{
    if (sink->stopped < 0 || sink->interrupt < 0)
        return error_set(error, ERROR_LIMIT, "out of descriptors");
    if (!sink_spec_read(&sink->spec, text, history, error))
        return false;
    if (sink->spec.period)
        sink->period = sink->spec.period;
    sink->state = heap_calloc(1, sink->spec.kind->state_size);
    return sink->state ? sink->spec.kind->open(sink->state, &sink->spec, error)
                       : error_no_memory(error);
}

struct sink *sink_create(const char *text, int64_t history, int64_t period, struct error *error)
{
    struct sink *sink = heap_malloc(sizeof *sink);

    if (!sink) {
        error_no_memory(error);
        return NULL;
    }
    *sink = (struct sink){.call.answered = answered,
                          .period = period,
                          .text_hash = hash_text(text, 0),
                          .stopped = eventfd(0, EFD_CLOEXEC),
                          .deadline = TIME_LATEST,
                          .interrupt = eventfd(0, EFD_CLOEXEC),
                          .cursor = clock_now()};
    if (set_up(sink, text, history, error))
        return sink;
    error_set(error, error->code, "--sink%s%s: %s", sink->spec.kind ? " " : "",
              sink->spec.kind ? sink->spec.kind->name : "", error->text);
    sink_destroy(sink);
    return NULL;
}

bool sink_is_like(const struct sink *one, const struct sink *other)
{
    return one->text_hash == other->text_hash;
}

const char *sink_named_variable(const struct sink *sink)
{
    return sink->spec.variable == sink->spec.kind->variable ? NULL : sink->spec.variable;
}

int64_t sink_period(const struct sink *sink)
{
    return sink->period;
}

void sink_set_period(struct sink *sink, int64_t period)
{
    sink->period = period;
}

void sink_set_beginning(struct sink *sink, int64_t time)
{
    sink->cursor = time;
}

static void leave_engine(struct sink *sink)
{
    switchboard_close(&sink->board);
    engine_leave_line(sink->engine, sink->board.last_ticket);
}

bool sink_start(struct sink *sink, struct engine *engine, struct error *error)
{
    if (!switchboard_open(&sink->board, engine, error))
        return false;
    sink->engine = engine;
    sink->courier = courier_start(&sink->spec, sink->state, sink->interrupt, error);
    sink->started = sink->courier && thread_start(&sink->thread, "sink", run, sink, error);
    if (sink->courier && !sink->started)
        courier_close(sink->courier, clock_now());
    if (!sink->started)
        leave_engine(sink);
    return sink->started;
}

void sink_stop(struct sink *sink, int64_t end)
{
    sink->end = end;
    sink->deadline = sink->end + sink->spec.flush_time;
    (void)eventfd_write(sink->stopped, 1);
}

bool sink_has_flushed(struct sink *sink)
{
    return !sink->started || (sink->collected && (clock_now() >= sink->deadline ||
                                                  courier_wait(sink->courier, clock_now())));
}

void sink_wait(struct sink *sink)
{
    if (!sink->started)
        return;
    (void)pthread_join(sink->thread, NULL);
    sink->started = false;
    leave_engine(sink);
    if (!courier_wait(sink->courier, sink->deadline)) {
        (void)eventfd_write(sink->interrupt, 1);
        sink->stuck = !courier_wait(sink->courier, clock_now() + LAST_WORD);
    }

    struct courier_counts counts = courier_count(sink->courier);
    uint64_t dropped = counts.dropped.samples + counts.queued.samples;
    if (dropped || counts.refused.samples || sink->gaps)
        log_warning("sink %s: %" PRIu64 " samples were sent, %" PRIu64 " dropped and %" PRIu64
                    " refused; %" PRIu64 " windows had gaps",
                    sink->spec.name, counts.sent.samples, dropped, counts.refused.samples,
                    (uint64_t)sink->gaps);
}

bool sink_is_stuck(struct sink *sink)
{
    return sink->stuck = sink->stuck && !courier_wait(sink->courier, clock_now());
}

void sink_destroy(struct sink *sink)
{
    /* What a stuck thread uses must stay, and the process is about to end. */
    if (!sink || sink->stuck)
        return;
    courier_destroy(sink->courier);
    if (sink->spec.kind && sink->state)
        sink->spec.kind->close(sink->state);
    free(sink->state);
    sink_spec_free(&sink->spec);
    table_free(&sink->running);
    (void)close(sink->stopped);
    (void)close(sink->interrupt);
    free(sink);
}

static void write_amount(struct buffer *out, const char *name, struct amount amount)
{
    buffer_printf(out, ",\"%s\":{\"parcels\":%" PRIu64 ",\"samples\":%" PRIu64 "}", name,
                  amount.parcels, amount.samples);
}

struct sink_report sink_report(struct sink *sink)
{
    return (struct sink_report){sink->spec.name, courier_count(sink->courier), sink->gaps};
}

void sink_write_status(struct sink *sink, struct buffer *out)
{
    struct courier_counts counts = courier_count(sink->courier);

    buffer_append_text(out, "{\"name\":");
    json_write_text(out, sink->spec.name);
    write_amount(out, "sent", counts.sent);
    write_amount(out, "queued", counts.queued);
    write_amount(out, "dropped", counts.dropped);
    write_amount(out, "refused", counts.refused);
    buffer_printf(out, ",\"queued_bytes\":%" PRIu64 ",\"retries\":%" PRIu64 ",\"gaps\":%" PRIu64,
                  counts.queued_bytes, counts.retries, (uint64_t)sink->gaps);
    buffer_append_text(out, ",\"trouble\":");
    json_write_text(out, counts.trouble.code ? counts.trouble.text : "");
    buffer_append_byte(out, '}');
}
