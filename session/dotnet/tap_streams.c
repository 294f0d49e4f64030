/* Opens, rests and closes the streams of a tap. */
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "core/log.h"
#include "core/util.h"
#include "session/dotnet/tap_internal.h"
#include "session/system/mappings.h"

/* The most that the target's memory grows by, per stream, if we stall. */
#define STREAM_BUFFER_MB 32
#define RUNDOWN_BUFFER_MB 256

#define RUNDOWN_TIME (30 * SECOND)
#define RUNDOWN_INTERVAL (60 * SECOND)

void tap_report_loss(const struct tap *tap, int64_t since)
{
    struct event event = {.type = EVENT_LOSS, .time = clock_now(), .loss = {LOSS_STREAM, 1, since}};
    struct event_batch batch = {0};

    BUFFER_PUSH(&batch.events, event);
    inlet_emit(tap_inlet(tap, SOURCE_SYSTEM), &batch);
}

bool tap_start_stream(struct tap *tap, enum source_id source,
                      const struct dotnet_providers *providers, struct error *error)
{
    struct dotnet_stream *stream = &tap->streams[source];
    uint32_t buffer_mb = source == SOURCE_RUNDOWN ? RUNDOWN_BUFFER_MB : STREAM_BUFFER_MB;

    if (!dotnet_ipc_start(&tap->ipc, providers, buffer_mb, stream, error))
        return false;
    if (drain_add(tap->options->drain, stream->fd, tap_inlet(tap, source), error))
        return true;
    (void)close(stream->fd);
    stream->fd = -1;
    return false;
}

bool tap_is_flowing(const struct tap *tap, enum source_id source)
{
    return tap->streams[source].fd >= 0 &&
           drain_wait(tap->options->drain, tap->streams[source].fd, 0) == STREAM_FLOWING;
}

bool tap_is_being_left(const struct tap *tap)
{
    return drain_wait(tap->options->drain, tap->streams[SOURCE_SAMPLES].fd, clock_now() + SECOND) !=
           STREAM_FLOWING;
}

bool tap_stop_stream(struct tap *tap, enum source_id source, int64_t deadline, struct error *error)
{
    struct dotnet_stream *stream = &tap->streams[source];
    bool stopped = true;

    if (stream->fd < 0)
        return true;
    if (tap_is_flowing(tap, source)) {
        stopped = dotnet_ipc_stop(&tap->ipc, stream, deadline, error);
        if (stopped)
            (void)drain_wait(tap->options->drain, stream->fd, clock_now() + SECOND);
    }
    drain_remove(tap->options->drain, stream->fd);
    (void)close(stream->fd);
    stream->fd = -1;
    return stopped;
}

void tap_poll_system(struct tap *tap)
{
    bool sampled = !tap->on_demand || !tap->may_burst || tap_is_bursting(tap);
    struct event_batch batch = {0};

    if (atomic_exchange(&tap->demands->mappings, false))
        mappings_read(&tap->process, &tap->mappings, &batch);
    if (tap->sampling && clock_now() >= tap->next_poll)
        tap->next_poll = clock_now() + thread_poller_poll(&tap->threads, sampled, &batch);
    inlet_emit(tap_inlet(tap, SOURCE_SYSTEM), &batch);
}

bool tap_is_released(const struct tap *tap)
{
    return poll(&(struct pollfd){tap->release, POLLIN, 0}, 1, 0) > 0;
}

void tap_take_rundown(struct tap *tap)
{
    struct dotnet_providers providers = dotnet_providers_rundown();
    int64_t began = clock_now();
    struct error error;

    tap->ipc.cancel = tap->release;
    if ((!tap_start_stream(tap, SOURCE_RUNDOWN, &providers, &error) ||
         !tap_stop_stream(tap, SOURCE_RUNDOWN, began + RUNDOWN_TIME, &error)) &&
        !tap_is_released(tap) && tap_is_flowing(tap, SOURCE_SAMPLES)) {
        log_warning("cannot read the method names of process %d yet: %s", tap->process.pid,
                    error.text);
        tap_report_loss(tap, began);
        tap->demands->rundown = true;
    }
    tap->ipc.cancel = -1;
    tap->next_rundown = clock_now() + RUNDOWN_INTERVAL;
    inlet_close(tap_inlet(tap, SOURCE_RUNDOWN));
}

/* NULL for none. */
static const struct dotnet_providers *wanted_spans(const struct tap *tap)
{
    /* GCC 12 reads an atomic that is used as an index with a plain load. */
    bool requests = tap->demands->requests;
    const struct dotnet_providers *spans = &tap->options->spans[requests];

    return spans->count && !tap->demands->meter.gap ? spans : NULL;
}

bool tap_open_window(struct tap *tap, struct error *error)
{
    tap->spans = wanted_spans(tap);
    if (!tap->spans)
        return true;
    inlet_open(tap_inlet(tap, SOURCE_SPANS), clock_now());
    tap->pacing = (struct pacing){.since = clock_now(), .counted = tap->demands->transactions};
    tap->demands->meter.walks_spans = !dotnet_ipc_spares_walks(&tap->ipc);
    meter_count(&tap->demands->meter, METERED_SPAN_WINDOWS, 1);
    if (tap_start_stream(tap, SOURCE_SPANS, tap->spans, error))
        return true;
    inlet_close(tap_inlet(tap, SOURCE_SPANS));
    return false;
}

bool tap_take_damage(struct tap *tap, enum source_id source)
{
    return atomic_fetch_and(&tap->demands->damaged, ~(1u << source)) >> source & 1;
}

void tap_pace_requests(struct tap *tap)
{
    struct error error;
    int64_t rest = TAP_RETRY;

    if (tap->streams[SOURCE_SPANS].fd < 0) {
        if (clock_now() >= tap->next_window && !tap_open_window(tap, &error))
            tap->next_window = clock_now() + TAP_RETRY;
        return;
    }
    if (tap_take_damage(tap, SOURCE_SPANS)) {
        /* The session has counted the loss. */
    } else if (tap->spans != wanted_spans(tap)) {
        rest = 0;
    } else if (tap_is_flowing(tap, SOURCE_SPANS)) {
        tap->pacing.limit = agenda_plan(tap->demands->agenda).request_limit;
        rest = pacing_rest(&tap->pacing, tap->demands->transactions, clock_now());
        if (!rest)
            return;
        if (!tap->said_windows)
            log_line("process %d has over %" PRIu64 " requests a second, so they are traced in "
                     "windows; see --request-limit",
                     tap->process.pid, tap->pacing.limit);
        tap->said_windows = true;
    } else if (tap_is_being_left(tap)) {
        return;
    } else {
        tap_report_loss(tap, clock_now() - SECOND - TAP_TURN);
    }
    (void)tap_stop_stream(tap, SOURCE_SPANS, clock_now() + TAP_STOP_TIME, &error);
    inlet_close(tap_inlet(tap, SOURCE_SPANS));
    tap->next_window = clock_now() + rest;
}

bool tap_start_lasting_stream(struct tap *tap, struct error *error)
{
    struct dotnet_providers providers = dotnet_providers_names();

    return tap_start_stream(tap, SOURCE_SAMPLES, &providers, error);
}

bool tap_resume_after_stall(struct tap *tap)
{
    struct time_range stall = tap->stall;
    struct error ignored;

    tap->stall.end = TIME_EARLIEST;
    if (stall.end < clock_now() - TAP_RETRY || !process_is_alive(&tap->process))
        return false;
    inlet_open(tap_inlet(tap, SOURCE_RUNDOWN), stall.start);
    (void)tap_stop_stream(tap, SOURCE_SAMPLES, clock_now(), &ignored);
    inlet_close(tap_inlet(tap, SOURCE_SAMPLES));
    inlet_open(tap_inlet(tap, SOURCE_SAMPLES), clock_now());
    if (!tap_start_lasting_stream(tap, &ignored))
        return false;
    tap_reopen_windows(tap);
    tap_report_loss(tap, stall.start);
    tap_take_rundown(tap);
    return true;
}
