/* A tap: all our dealings with one live .NET process. */
#include "session/tap.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/log.h"
#include "core/thread.h"
#include "core/util.h"
#include "session/dotnet_ipc.h"
#include "session/dotnet_socket.h"
#include "session/identity.h"
#include "session/mappings.h"
#include "session/pacing.h"
#include "session/thread_poller.h"

/* The most that the target's memory grows by, per stream, if we stall. */
#define STREAM_BUFFER_MB 32
#define RUNDOWN_BUFFER_MB 256

#define RUNDOWN_TIME (30 * SECOND)
#define RUNDOWN_INTERVAL (60 * SECOND)
#define STOP_TIME (2 * SECOND)
#define RETRY_INTERVAL (5 * SECOND)
#define TURN (100 * MILLISECOND)
#define UNAWAITED_TURN (400 * MILLISECOND)
#define STALLED_TURN (800 * MILLISECOND)

struct tap {
    const struct tap_options *options;
    struct process process;
    struct dotnet_ipc ipc;
    struct thread_poller threads;
    struct table mappings;
    struct demands *demands;
    uint64_t session;
    struct dotnet_stream streams[SOURCE_COUNT]; /* fd is -1 while closed */
    struct pacing pacing;
    int64_t next_poll;
    int64_t next_window;
    int64_t next_burst;
    int64_t next_rundown;
    int64_t last_turn;
    struct time_range stall; /* the last turn that took far too long */
    bool from_start;
    bool unnamed;   /* the first rundown follows the first burst's start, which it would hold up */
    bool sampling;  /* by the runtime's own sampler, in a session of our own */
    bool lending;   /* its stacks to the kernel's waits */
    bool on_demand; /* either of those, only in bursts */
    bool said_windows;

    pthread_t thread;
    int release; /* an eventfd */
    atomic_bool ended;
};

static struct inlet inlet_of(const struct tap *tap, enum source_id source)
{
    return (struct inlet){tap->options->engine, tap->session, source};
}

static void report_loss(const struct tap *tap, int64_t since)
{
    struct event event = {.type = EVENT_LOSS, .time = clock_now(), .loss = {LOSS_STREAM, 1, since}};
    struct event_batch batch = {0};

    BUFFER_PUSH(&batch.events, event);
    inlet_emit(inlet_of(tap, SOURCE_SYSTEM), &batch);
}

/* The source's inlet must be open. */
static bool start_stream(struct tap *tap, enum source_id source,
                         const struct dotnet_providers *providers, struct error *error)
{
    struct dotnet_stream *stream = &tap->streams[source];
    uint32_t buffer_mb = source == SOURCE_RUNDOWN ? RUNDOWN_BUFFER_MB : STREAM_BUFFER_MB;

    if (!dotnet_ipc_start(&tap->ipc, providers, buffer_mb, stream, error))
        return false;
    if (drain_add(tap->options->drain, stream->fd, inlet_of(tap, source), error))
        return true;
    (void)close(stream->fd);
    stream->fd = -1;
    return false;
}

static bool is_flowing(const struct tap *tap, enum source_id source)
{
    return tap->streams[source].fd >= 0 &&
           drain_wait(tap->options->drain, tap->streams[source].fd, 0) == STREAM_FLOWING;
}

/* Asks the runtime to stop the stream, so that it sends all that it holds. If it does not by the
 * deadline, closing the socket stops it too. */
static bool stop_stream(struct tap *tap, enum source_id source, int64_t deadline,
                        struct error *error)
{
    struct dotnet_stream *stream = &tap->streams[source];
    bool stopped = true;

    if (stream->fd < 0)
        return true;
    if (is_flowing(tap, source)) {
        stopped = dotnet_ipc_stop(&tap->ipc, stream, deadline, error);
        if (stopped)
            (void)drain_wait(tap->options->drain, stream->fd, clock_now() + SECOND);
    }
    drain_remove(tap->options->drain, stream->fd);
    (void)close(stream->fd);
    stream->fd = -1;
    return stopped;
}

static bool is_bursting(const struct tap *tap)
{
    return tap->streams[SOURCE_BURSTS].fd >= 0;
}

static void poll_system(struct tap *tap)
{
    bool sampled = !tap->on_demand || is_bursting(tap);
    struct event_batch batch = {0};

    if (atomic_exchange(&tap->demands->mappings, false))
        mappings_read(&tap->process, &tap->mappings, &batch);
    if (tap->sampling && clock_now() >= tap->next_poll)
        tap->next_poll = clock_now() + thread_poller_poll(&tap->threads, sampled, &batch);
    inlet_emit(inlet_of(tap, SOURCE_SYSTEM), &batch);
}

static bool is_released(const struct tap *tap)
{
    return poll(&(struct pollfd){tap->release, POLLIN, 0}, 1, 0) > 0;
}

/* The lasting stream already reports new methods, so none can fall between the two.
 * The rundown's inlet must be open. */
static void take_rundown(struct tap *tap)
{
    struct dotnet_providers providers = dotnet_providers_rundown();
    int64_t began = clock_now();
    struct error error;

    tap->ipc.cancel = tap->release;
    if ((!start_stream(tap, SOURCE_RUNDOWN, &providers, &error) ||
         !stop_stream(tap, SOURCE_RUNDOWN, began + RUNDOWN_TIME, &error)) &&
        !is_released(tap) && is_flowing(tap, SOURCE_SAMPLES)) {
        log_line("cannot read the method names of process %d yet: %s", tap->process.pid,
                 error.text);
        report_loss(tap, began);
        tap->demands->rundown = true;
    }
    tap->ipc.cancel = -1;
    tap->next_rundown = clock_now() + RUNDOWN_INTERVAL;
    inlet_close(inlet_of(tap, SOURCE_RUNDOWN));
}

static bool open_window(struct tap *tap, struct error *error)
{
    if (!inlet_open(inlet_of(tap, SOURCE_SPANS), clock_now()))
        return error_no_memory(error);
    tap->pacing =
        (struct pacing){tap->options->request_limit, clock_now(), tap->demands->transactions};
    if (start_stream(tap, SOURCE_SPANS, &tap->options->spans, error))
        return true;
    inlet_close(inlet_of(tap, SOURCE_SPANS));
    return false;
}

static bool take_damage(struct tap *tap, enum source_id source)
{
    return atomic_fetch_and(&tap->demands->damaged, ~(1u << source)) >> source & 1;
}

static void pace_requests(struct tap *tap)
{
    struct error error;
    int64_t rest = RETRY_INTERVAL;

    if (tap->streams[SOURCE_SPANS].fd < 0) {
        if (clock_now() >= tap->next_window && !open_window(tap, &error))
            tap->next_window = clock_now() + RETRY_INTERVAL;
        return;
    }
    if (take_damage(tap, SOURCE_SPANS)) {
        /* The session has counted the loss. */
    } else if (is_flowing(tap, SOURCE_SPANS)) {
        rest = pacing_rest(&tap->pacing, tap->demands->transactions, clock_now());
        if (!rest)
            return;
        if (!tap->said_windows)
            log_line("process %d has over %" PRIu64 " requests a second, so they are traced in "
                     "windows; see --request-limit",
                     tap->process.pid, tap->pacing.limit);
        tap->said_windows = true;
    } else if (drain_wait(tap->options->drain, tap->streams[SOURCE_SAMPLES].fd,
                          clock_now() + SECOND) != STREAM_FLOWING) {
        /* The target is on its way out. */
        return;
    } else {
        report_loss(tap, clock_now() - SECOND - TURN);
    }
    (void)stop_stream(tap, SOURCE_SPANS, clock_now() + STOP_TIME, &error);
    inlet_close(inlet_of(tap, SOURCE_SPANS));
    tap->next_window = clock_now() + rest;
}

static void begin_burst(struct tap *tap)
{
    struct dotnet_providers providers = dotnet_providers_burst();
    int64_t began = clock_now();
    struct error error;

    if (!inlet_open(inlet_of(tap, SOURCE_BURSTS), began))
        return;
    if (start_stream(tap, SOURCE_BURSTS, &providers, &error)) {
        if (tap->unnamed && inlet_open(inlet_of(tap, SOURCE_RUNDOWN), began))
            take_rundown(tap);
        tap->unnamed = false;
        return;
    }
    inlet_close(inlet_of(tap, SOURCE_BURSTS));
    tap->next_burst = clock_now() + RETRY_INTERVAL;
    if (!is_flowing(tap, SOURCE_SAMPLES))
        return;
    log_line("cannot start the sampler of process %d: %s", tap->process.pid, error.text);
    report_loss(tap, began);
}

/* A burst outlasts its transactions by a turn or two. Stopping it keeps the runtime from starting
 * another for up to a turn, so a busy service would otherwise be mostly unsampled. */
static void follow_demand(struct tap *tap)
{
    struct bursts *bursts = &tap->demands->bursts;
    bool wanted = clock_now() >= tap->next_burst && bursts_are_wanted(bursts);
    bool broken = take_damage(tap, SOURCE_BURSTS) || !is_flowing(tap, SOURCE_BURSTS);
    struct error ignored;

    if (is_bursting(tap) ? wanted && !broken : !wanted)
        return;
    /* A poll's CPU time is either all sampled, or not at all. */
    tap->next_poll = 0;
    poll_system(tap);
    if (!is_bursting(tap)) {
        begin_burst(tap);
        return;
    }
    (void)stop_stream(tap, SOURCE_BURSTS, clock_now() + STOP_TIME, &ignored);
    inlet_close(inlet_of(tap, SOURCE_BURSTS));
}

/* False once the tap is released. */
static bool await_turn(struct tap *tap)
{
    int signal = tap->on_demand ? tap->demands->bursts.signal : tap->release;
    eventfd_t count;

    if (engine_pause(tap->options->engine, TURN, is_bursting(tap) ? TURN : UNAWAITED_TURN,
                     signal) &&
        tap->on_demand)
        (void)eventfd_read(signal, &count);
    if (clock_now() - tap->last_turn > STALLED_TURN)
        tap->stall = (struct time_range){tap->last_turn, clock_now()};
    tap->last_turn = clock_now();
    return !is_released(tap);
}

static bool start_lasting_stream(struct tap *tap, struct error *error)
{
    struct dotnet_providers providers =
        dotnet_providers_samples((tap->sampling || tap->lending) && !tap->on_demand);

    return start_stream(tap, SOURCE_SAMPLES, &providers, error);
}

/* While we are frozen, the SDK cuts the streams that are full, or its process could not exit. */
static bool resume_after_stall(struct tap *tap)
{
    struct time_range stall = tap->stall;
    struct error ignored;

    tap->stall.end = TIME_EARLIEST;
    if (stall.end < clock_now() - RETRY_INTERVAL || !process_is_alive(&tap->process) ||
        !inlet_open(inlet_of(tap, SOURCE_RUNDOWN), stall.start))
        return false;
    (void)stop_stream(tap, SOURCE_SAMPLES, clock_now(), &ignored);
    inlet_close(inlet_of(tap, SOURCE_SAMPLES));
    if (!inlet_open(inlet_of(tap, SOURCE_SAMPLES), clock_now()) ||
        !start_lasting_stream(tap, &ignored))
        return false;
    report_loss(tap, stall.start);
    take_rundown(tap);
    return true;
}

static void leave_target(struct tap *tap)
{
    int64_t deadline = clock_now() + STOP_TIME;
    struct error ignored;

    (void)stop_stream(tap, SOURCE_SPANS, deadline, &ignored);
    (void)stop_stream(tap, SOURCE_BURSTS, deadline, &ignored);
    (void)stop_stream(tap, SOURCE_SAMPLES, deadline, &ignored);
    if (!tap->session)
        return;
    /* The kernel's samples may go on, and must not wait for us. */
    for (enum source_id source = SOURCE_SAMPLES; !tap->sampling && source <= SOURCE_SPANS; source++)
        inlet_close(inlet_of(tap, source));
    engine_end_session(tap->options->engine, tap->session);
}

static void *run(void *argument)
{
    struct tap *tap = argument;
    enum stream_state state = STREAM_FLOWING;

    tap->demands->mappings = true;
    poll_system(tap);
    if (tap->from_start || tap->unnamed)
        inlet_close(inlet_of(tap, SOURCE_RUNDOWN));
    else
        take_rundown(tap);
    while (await_turn(tap)) {
        state = drain_wait(tap->options->drain, tap->streams[SOURCE_SAMPLES].fd, 0);
        if (state == STREAM_ENDED && resume_after_stall(tap))
            state = STREAM_FLOWING;
        if (state != STREAM_FLOWING || take_damage(tap, SOURCE_SAMPLES))
            break;
        if (tap->on_demand)
            follow_demand(tap);
        poll_system(tap);
        if (tap->options->spans.count)
            pace_requests(tap);
        if (take_damage(tap, SOURCE_RUNDOWN))
            tap->demands->rundown = true;
        if (clock_now() >= tap->next_rundown && atomic_exchange(&tap->demands->rundown, false) &&
            inlet_open(inlet_of(tap, SOURCE_RUNDOWN), clock_now()))
            take_rundown(tap);
    }
    if (state == STREAM_ABANDONED) {
        log_line("left process %d, because its events came faster than they could be read",
                 tap->process.pid);
        report_loss(tap, clock_now() - TURN);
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
    inlet_emit(inlet_of(tap, SOURCE_SYSTEM), &batch);
}

static bool begin_session(struct tap *tap, struct error *error)
{
    struct target target = {.sampler = "eventpipe"};
    char runtime[64] = ".NET ";
    size_t length = strlen(runtime);

    if (!dotnet_ipc_version(&tap->ipc, runtime + length, sizeof runtime - length, error))
        return false;
    runtime[length - 1] = runtime[length] ? ' ' : '\0';
    identity_read(&target, &tap->process, tap->options->labels);
    target.runtime = arena_text(&target.text, runtime);
    log_line("tapping %s (process %d, %s) with the %s sampler",
             tags_find(&target.labels, "service") ? tags_find(&target.labels, "service") : "it",
             tap->process.pid, runtime,
             tap->sampling  ? target.sampler
             : tap->lending ? "perf sampler, and for the stacks of waits the eventpipe"
                            : "perf");
    if (tap->sampling) {
        tap->session = engine_begin_session(tap->options->engine, &target,
                                            demands_get(tap->demands), clock_now());
    } else {
        tell_runtime(tap, (struct event_runtime){runtime, ""});
        target_free(&target);
    }
    /* Queries wait for the first rundown, so that no profile goes out without its names. */
    if (!tap->session || !inlet_open(inlet_of(tap, SOURCE_SAMPLES), clock_now()) ||
        (tap->sampling && !tap->from_start &&
         !inlet_open(inlet_of(tap, SOURCE_RUNDOWN), TIME_EARLIEST)))
        return error_no_memory(error);
    return true;
}

static bool start(struct tap *tap, pid_t pid, struct error *error)
{
    if (tap->release < 0)
        return error_set(error, ERROR_FAILED, "cannot create an eventfd: %s", strerror(errno));
    if (!tap->demands)
        return error_no_memory(error);
    if (!process_open(&tap->process, pid, error) ||
        (tap->on_demand && !bursts_follow(&tap->demands->bursts, error)))
        return false;
    tap->ipc.socket_file = dotnet_socket_find(&tap->process, error);
    if (tap->ipc.socket_file < 0 || !begin_session(tap, error))
        return false;
    poll_system(tap);
    if (!start_lasting_stream(tap, error) ||
        (tap->options->spans.count && !open_window(tap, error)))
        return false;
    return thread_start(&tap->thread, "tap", run, tap, error);
}

static void destroy(struct tap *tap)
{
    if (tap->ipc.socket_file >= 0)
        (void)close(tap->ipc.socket_file);
    if (tap->release >= 0)
        (void)close(tap->release);
    thread_poller_free(&tap->threads);
    table_free(&tap->mappings);
    process_close(&tap->process);
    demands_put(tap->demands);
    free(tap);
}

struct tap *tap_attach(const struct tap_options *options, pid_t pid, bool from_start,
                       const struct claim *claim, struct error *error)
{
    struct tap *tap = malloc(sizeof *tap);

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
                        .ipc = {.process = &tap->process, .socket_file = -1, .cancel = -1},
                        .threads.process = &tap->process,
                        .demands = claim ? claim->demands : demands_create(),
                        .session = claim ? claim->session : 0,
                        .sampling = !claim,
                        .lending = claim && claim->lends_stacks,
                        .from_start = from_start,
                        .last_turn = clock_now(),
                        .stall.end = TIME_EARLIEST,
                        .release = eventfd(0, EFD_CLOEXEC)};
    tap->on_demand = options->on_demand && (tap->sampling || tap->lending);
    tap->unnamed = tap->on_demand && tap->sampling && !from_start;
    for (enum source_id source = 0; source < SOURCE_COUNT; source++)
        tap->streams[source].fd = -1;
    if (start(tap, pid, error))
        return tap;
    if (claim) {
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

void tap_release(struct tap *tap)
{
    (void)eventfd_write(tap->release, 1);
    if (tap->on_demand)
        (void)eventfd_write(tap->demands->bursts.signal, 1);
}

void tap_detach(struct tap *tap)
{
    tap_release(tap);
    (void)pthread_join(tap->thread, NULL);
    destroy(tap);
}
