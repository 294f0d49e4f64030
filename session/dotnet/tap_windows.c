/* Switches a tap's samplers as its agenda says. */
#include "core/log.h"
#include "core/util.h"
#include "session/dotnet/tap_internal.h"

static unsigned kinds_of(enum source_id source)
{
    return source == SOURCE_BURSTS ? KINDS_OF_TIME : KINDS_OF_EVENTS;
}

/* Where the kernel samples, it tells of time itself. */
static void tell_window(struct tap *tap, enum source_id source, unsigned kinds, int64_t time)
{
    struct event event = {EVENT_WINDOW, 0, time, .window = {kinds_of(source), kinds, 0}};
    struct event_batch batch = {0};

    if (source == SOURCE_BURSTS && !tap->sampling)
        return;
    BUFFER_PUSH(&batch.events, event);
    inlet_emit(tap_inlet(tap, SOURCE_SYSTEM), &batch);
}

/* A poll's CPU time is either all sampled, or not at all. */
static void poll_now(struct tap *tap)
{
    tap->next_poll = 0;
    tap_poll_system(tap);
}

/* On demand, a window of time is one in which bursts may come, and is told apart from them. */
static bool is_told_with_stream(const struct tap *tap, enum source_id source)
{
    return source != SOURCE_BURSTS || !tap->on_demand;
}

static bool switch_on(struct tap *tap, enum source_id source, unsigned kinds, struct error *error)
{
    struct dotnet_providers providers =
        source == SOURCE_BURSTS ? dotnet_providers_burst() : dotnet_providers_kinds(kinds);

    poll_now(tap);

    int64_t began = clock_now();
    inlet_open(tap_inlet(tap, source), began);
    if (!tap_start_stream(tap, source, &providers, error)) {
        inlet_close(tap_inlet(tap, source));
        return false;
    }
    tap->switched[source].kinds = kinds;
    /* A session that samples from its beginning has no rest while we attach. */
    if (is_told_with_stream(tap, source))
        tell_window(tap, source, kinds,
                    tap->attached || !tap->sampling ? began : TIME_EARLIEST / 2);
    if (tap->unnamed && tap->attached) {
        inlet_open(tap_inlet(tap, SOURCE_RUNDOWN), began);
        tap_take_rundown(tap);
    }
    tap->unnamed = false;
    return true;
}

/* The runtime stops sampling as it hears of it, though it answers only after its next flush. The
 * next window waits for that answer. */
static void switch_off(struct tap *tap, enum source_id source)
{
    struct error ignored;

    poll_now(tap);
    tap->switched[source].kinds = 0;
    if (is_told_with_stream(tap, source))
        tell_window(tap, source, 0, clock_now());
    (void)tap_stop_stream(tap, source, clock_now() + TAP_STOP_TIME, &ignored);
    inlet_close(tap_inlet(tap, source));
}

/* True if the stream had to go, though it may still be wanted. */
static bool take_breakage(struct tap *tap, enum source_id source)
{
    bool stalled = tap->stall.end > clock_now() - TAP_RETRY;

    /* The session has counted what damage lost. */
    if (!tap_take_damage(tap, source)) {
        if (tap_is_flowing(tap, source) || tap_is_being_left(tap))
            return false;
        tap_report_loss(tap, stalled ? tap->stall.start : clock_now() - SECOND - TAP_TURN);
    }
    tap->switched[source].next_try = stalled ? 0 : clock_now() + TAP_RETRY;
    return true;
}

static unsigned wanted_of(struct tap *tap, enum source_id source, unsigned window)
{
    /* Wall time has the collector's pauses in it. */
    if (source == SOURCE_EVENTS)
        return dotnet_providers_kinds(window).count ? window & ~KIND_BIT(KIND_CPU) : 0;

    /* One sampler gives both kinds of time. */
    bool wanted =
        tap->sampling ? window & KINDS_OF_TIME : tap->lending && window & KIND_BIT(KIND_WALL);
    unsigned kinds = wanted ? KINDS_OF_TIME : 0;
    if (tap->on_demand && tap->may_burst != (kinds != 0)) {
        poll_now(tap);
        tell_window(tap, source, kinds, tap->attached ? clock_now() : TIME_EARLIEST / 2);
    }
    tap->may_burst = kinds != 0;
    return tap->on_demand && !bursts_are_wanted(&tap->demands->bursts) ? 0 : kinds;
}

static void put_off(struct tap *tap, enum source_id source, const struct error *error)
{
    tap->switched[source].next_try = clock_now() + TAP_RETRY;
    if (!tap->attached || !tap_is_flowing(tap, SOURCE_SAMPLES))
        return;
    log_error("cannot start the sampler of process %d: %s", tap->process.pid, error->text);
    tap_report_loss(tap, tap->last_turn);
}

bool tap_follow_agenda(struct tap *tap, struct error *error)
{
    static const enum source_id sources[] = {SOURCE_BURSTS, SOURCE_EVENTS};
    struct plan_window window = agenda_turn(tap->demands->agenda, &tap->follower, clock_now());
    unsigned wanted[COUNT_OF(sources)];
    bool stopped = false;
    bool fine = true;

    if (!tap->attached)
        tell_window(tap, SOURCE_BURSTS, 0, TIME_EARLIEST / 2);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        unsigned running = tap->switched[sources[i]].kinds;

        wanted[i] = wanted_of(tap, sources[i], window.kinds);
        if (running && (running != wanted[i] || take_breakage(tap, sources[i]))) {
            switch_off(tap, sources[i]);
            stopped = true;
        }
    }
    agenda_report(tap->demands->agenda, &tap->follower, window.kinds);
    /* Stopping takes time, in which the window may have changed again. */
    tap->next_switch = stopped ? 0 : window.until;
    for (size_t i = 0; i < COUNT_OF(sources) && !stopped; i++) {
        if (wanted[i] && !tap->switched[sources[i]].kinds &&
            clock_now() >= tap->switched[sources[i]].next_try &&
            !switch_on(tap, sources[i], wanted[i], error)) {
            put_off(tap, sources[i], error);
            fine = false;
        }
    }
    return fine;
}

void tap_reopen_windows(struct tap *tap)
{
    struct error ignored;

    for (enum source_id source = SOURCE_BURSTS; source <= SOURCE_EVENTS; source++) {
        if (tap->switched[source].kinds)
            switch_off(tap, source);
    }
    (void)tap_follow_agenda(tap, &ignored);
}

void tap_begin_windows(struct tap *tap)
{
    tap->follower =
        (struct follower){.signal = tap->on_demand ? tap->demands->bursts.signal : tap->wake,
                          .kinds = tap->sampling ? KINDS_ALL : KINDS_ALL & ~KIND_BIT(KIND_CPU)};
    agenda_join(tap->demands->agenda, &tap->follower);
    tap->following = true;
}

void tap_end_windows(struct tap *tap)
{
    if (!tap->following)
        return;
    /* The kernel's samples may go on without us. A target that ends is sampled to its end. */
    if (!tap->sampling && tap->switched[SOURCE_EVENTS].kinds)
        tell_window(tap, SOURCE_EVENTS, 0, clock_now());
    agenda_leave(tap->demands->agenda, &tap->follower);
}
