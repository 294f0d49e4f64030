/* A tap: all our dealings with one live .NET process. */
#include "session/dotnet/tap.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/heap.h"
#include "core/log.h"
#include "core/thread.h"
#include "core/util.h"
#include "session/dotnet/dotnet_socket.h"
#include "session/dotnet/tap_internal.h"
#include "session/system/identity.h"

#define UNAWAITED_TURN (400 * MILLISECOND)
#define STALLED_TURN (800 * MILLISECOND)
#define NEWS_SIZE 512

/* False once the tap is released. */
static bool await_turn(struct tap *tap)
{
    int64_t left = MAX(tap->next_switch - clock_now(), 0);
    int64_t slow = tap->on_demand && tap_is_bursting(tap) ? TAP_TURN : UNAWAITED_TURN;

    if (engine_pause(tap->options->engine, MIN(TAP_TURN, left), MIN(slow, left),
                     tap->follower.signal))
        (void)eventfd_read(tap->follower.signal, &(eventfd_t){0});
    if (clock_now() - tap->last_turn > STALLED_TURN)
        tap->stall = (struct time_range){tap->last_turn, clock_now()};
    tap->last_turn = clock_now();
    return !tap_is_released(tap);
}

static void leave_target(struct tap *tap)
{
    int64_t deadline = clock_now() + TAP_STOP_TIME;
    struct error ignored;

    (void)tap_stop_stream(tap, SOURCE_SPANS, deadline, &ignored);
    (void)tap_stop_stream(tap, SOURCE_BURSTS, deadline, &ignored);
    (void)tap_stop_stream(tap, SOURCE_EVENTS, deadline, &ignored);
    (void)tap_stop_stream(tap, SOURCE_SAMPLES, deadline, &ignored);
    tap_end_windows(tap);
    if (!tap->session)
        return;
    /* The kernel's samples may go on, and must not wait for us. */
    for (enum source_id source = SOURCE_SAMPLES; !tap->sampling && source <= SOURCE_SPANS; source++)
        inlet_close(tap_inlet(tap, source));
    engine_end_session(tap->options->engine, tap->session);
}

/* A runtime that exits flushes its streams in turn, and no longer takes commands. */
static void hear_out(const struct tap *tap)
{
    int64_t deadline = clock_now() + SECOND;

    for (enum source_id source = SOURCE_BURSTS; source <= SOURCE_EVENTS; source++) {
        if (tap->streams[source].fd >= 0)
            (void)drain_wait(tap->options->drain, tap->streams[source].fd, deadline);
    }
}

static void *run(void *argument)
{
    struct tap *tap = argument;
    enum stream_state state = STREAM_FLOWING;
    struct error ignored;

    tap->attached = true;
    tap->demands->mappings = true;
    tap_poll_system(tap);
    if (tap->from_start || tap->unnamed)
        inlet_close(tap_inlet(tap, SOURCE_RUNDOWN));
    else
        tap_take_rundown(tap);
    while (await_turn(tap)) {
        state = drain_wait(tap->options->drain, tap->streams[SOURCE_SAMPLES].fd, 0);
        if (state == STREAM_ENDED && tap_resume_after_stall(tap))
            state = STREAM_FLOWING;
        if (state != STREAM_FLOWING || tap_take_damage(tap, SOURCE_SAMPLES))
            break;
        (void)tap_follow_agenda(tap, &ignored);
        tap_poll_system(tap);
        tap_pace_requests(tap);
        if (tap_take_damage(tap, SOURCE_RUNDOWN))
            tap->demands->rundown = true;
        if (clock_now() >= tap->next_rundown && atomic_exchange(&tap->demands->rundown, false)) {
            inlet_open(tap_inlet(tap, SOURCE_RUNDOWN), clock_now());
            tap_take_rundown(tap);
        }
    }
    if (state == STREAM_ENDED)
        hear_out(tap);
    if (state == STREAM_ABANDONED) {
        log_line("left process %d, because its events came faster than they could be read",
                 tap->process.pid);
        tap_report_loss(tap, clock_now() - TAP_TURN);
    } else if (state == STREAM_ENDED && tap->sampling) {
        log_line("process %d has ended", tap->process.pid);
    }
    leave_target(tap);
    tap->ended = true;
    return NULL;
}

static void tell_runtime(const struct tap *tap, struct event_runtime runtime)
{
    struct event_batch batch = {0};

    batch_add(&batch, &(struct event){EVENT_RUNTIME, 0, clock_now(), .runtime = runtime});
    inlet_emit(tap_inlet(tap, SOURCE_SYSTEM), &batch);
}

/* `news` is for the log, once the streams are open: a script may take it as its cue. */
static bool begin_session(struct tap *tap, char news[NEWS_SIZE], struct error *error)
{
    struct target target = {.sampler = "eventpipe"};
    char runtime[64] = ".NET ";
    size_t length = strlen(runtime);

    if (!dotnet_ipc_version(&tap->ipc, runtime + length, sizeof runtime - length, error))
        return false;
    runtime[length - 1] = runtime[length] ? ' ' : '\0';
    identity_read(&target, &tap->process, tap->options->labels);
    target.runtime = arena_text(&target.text, runtime);
    (void)snprintf(news, NEWS_SIZE, "tapping %s (process %d, %s) with the %s sampler",
                   tags_find(&target.labels, "service") ? tags_find(&target.labels, "service")
                                                        : "it",
                   tap->process.pid, runtime,
                   tap->sampling  ? target.sampler
                   : tap->lending ? "perf sampler, and for the stacks of waits the eventpipe"
                                  : "perf");
    tap->demands->kinds = KINDS_OF_EVENTS;
    if (tap->sampling) {
        tap->demands->agenda = agenda_create(tap->options->plan, clock_now());
        tap->session = engine_begin_session(tap->options->engine, &target,
                                            demands_get(tap->demands), clock_now());
    } else {
        tell_runtime(tap, (struct event_runtime){runtime, ""});
        target_free(&target);
    }
    inlet_open(tap_inlet(tap, SOURCE_SAMPLES), clock_now());
    /* Queries wait for the first rundown, so that no profile goes out without its names. */
    if (tap->sampling && !tap->from_start)
        inlet_open(tap_inlet(tap, SOURCE_RUNDOWN), TIME_EARLIEST);
    return true;
}

static bool start(struct tap *tap, pid_t pid, struct error *error)
{
    char news[NEWS_SIZE];

    if (tap->release < 0 || tap->wake < 0)
        return error_set(error, ERROR_FAILED, "cannot create an eventfd: %s", strerror(errno));
    if (!process_open(&tap->process, pid, error) ||
        (tap->on_demand && !bursts_follow(&tap->demands->bursts, error)))
        return false;
    tap->ipc.socket_file = dotnet_socket_find(&tap->process, error);
    if (tap->ipc.socket_file < 0 || !begin_session(tap, news, error))
        return false;
    tap_poll_system(tap);
    tap_begin_windows(tap);
    if (!tap_start_lasting_stream(tap, error) || !tap_follow_agenda(tap, error) ||
        !tap_open_window(tap, error))
        return false;
    log_line("%s", news);
    return thread_start(&tap->thread, "tap", run, tap, error);
}

static void destroy(struct tap *tap)
{
    if (tap->ipc.socket_file >= 0)
        (void)close(tap->ipc.socket_file);
    if (tap->release >= 0)
        (void)close(tap->release);
    if (tap->wake >= 0)
        (void)close(tap->wake);
    thread_poller_free(&tap->threads);
    table_free(&tap->mappings);
    process_close(&tap->process);
    demands_put(tap->demands);
    free(tap);
}

struct tap *tap_attach(const struct tap_options *options, pid_t pid, bool from_start,
                       const struct claim *claim, struct error *error)
{
    struct tap *tap = heap_malloc(sizeof *tap);

    if (!tap && claim) {
        inlet_close((struct inlet){options->engine, claim->session, SOURCE_RUNDOWN});
        engine_end_session(options->engine, claim->session);
        demands_put(claim->demands);
    }
    if (!tap) {
        error_no_memory(error);
        return NULL;
    }
    *tap = (struct tap){.options = options,
                        .process.folder = -1,
                        .ipc = {.process = &tap->process,
                                .watchdog = drain_watchdog(options->drain),
                                .socket_file = -1,
                                .cancel = -1},
                        .threads.process = &tap->process,
                        .demands = claim ? claim->demands : demands_create(),
                        .session = claim ? claim->session : 0,
                        .sampling = !claim,
                        .lending = claim && claim->lends_stacks,
                        .from_start = from_start,
                        .last_turn = clock_now(),
                        .stall.end = TIME_EARLIEST,
                        .release = eventfd(0, EFD_CLOEXEC),
                        .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    tap->on_demand = options->on_demand && (tap->sampling || tap->lending);
    tap->unnamed = tap->on_demand && tap->sampling && !from_start;
    for (enum source_id source = 0; source < SOURCE_COUNT; source++)
        tap->streams[source].fd = -1;
    if (start(tap, pid, error))
        return tap;
    if (claim) {
        tap->demands->kinds = 0;
        error_set(error, error->code,
                  "its methods have no names, and its requests are not traced: %s", error->text);
        tell_runtime(tap, (struct event_runtime){"", error->text});
    } else {
        error_set(error, error->code, "cannot attach to process %d: %s", pid, error->text);
    }
    leave_target(tap);
    destroy(tap);
    return NULL;
}

bool tap_has_ended(const struct tap *tap)
{
    return tap->ended;
}

bool tap_is_on(const struct tap *tap, pid_t pid)
{
    return tap->process.pid == pid && !tap->ended && process_is_alive(&tap->process);
}

void tap_ask_for_names(struct tap *tap)
{
    tap->demands->rundown = true;
}

void tap_release(struct tap *tap)
{
    (void)eventfd_write(tap->release, 1);
    (void)eventfd_write(tap->follower.signal, 1);
}

void tap_detach(struct tap *tap)
{
    tap_release(tap);
    (void)pthread_join(tap->thread, NULL);
    destroy(tap);
}
