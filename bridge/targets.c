/* The targets that a command line names, and the threads that tap them. */
#include "bridge/targets_internal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "bridge/settings/plan.h"
#include "bridge/settings/rules.h"
#include "core/heap.h"
#include "core/log.h"
#include "core/util.h"

/* Servers reload or stop gracefully on these, so they are only passed on. */
static const int commands_own[] = {SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH};

static bool catch_signals(struct targets *targets, struct error *error)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction before;
    sigset_t set;

    /* nohup ignores SIGHUP on our behalf, and blocking it brings it back. */
    targets->ignores_hangups =
        sigaction(SIGHUP, NULL, &before) != 0 || before.sa_handler == SIG_IGN;
    (void)sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i] != SIGHUP || !targets->ignores_hangups || targets->settings->reloads)
            (void)sigaddset(&set, numbers[i]);
    }
    for (size_t i = 0; targets->settings->launch && i < COUNT_OF(commands_own); i++)
        (void)sigaddset(&set, commands_own[i]);
    (void)pthread_sigmask(SIG_BLOCK, &set, NULL);
    targets->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return targets->signals >= 0 ||
           error_set(error, ERROR_FAILED, "cannot create a signalfd: %s", strerror(errno));
}

static enum sampler_choice choose_sampler(const struct settings *settings)
{
    if (settings->sampler && strcmp(settings->sampler, "perf") == 0)
        return SAMPLER_PERF;
    if (settings->sampler && strcmp(settings->sampler, "eventpipe") == 0)
        return SAMPLER_EVENTPIPE;
    return SAMPLER_CHEAPEST;
}

static struct tracker_options choose_for_kernel(const struct settings *settings)
{
    bool names_wall = settings->query.kind == KIND_WALL ||
                      (schedule_kinds(&settings->schedule) & KIND_BIT(KIND_WALL));
    bool only_rests = settings->schedule.count && !schedule_kinds(&settings->schedule);

    return (struct tracker_options){.labels = &settings->labels,
                                    .traces = settings->requests || settings->activity_sources.size,
                                    .may_change = settings->rules || only_rests,
                                    .at_any_cost =
                                        names_wall && choose_sampler(settings) != SAMPLER_PERF};
}

/* A launched command's SDK comes to us, unless it has been told of another bridge. */
static bool open_socket(struct targets *targets, struct error *error)
{
    const struct settings *settings = targets->settings;

    return !(settings->socket || settings->parent ||
             (settings->launch && !getenv("FLAMETAP_SOCKET"))) ||
           sdk_socket_open(&targets->socket, settings->socket, settings->socket_mode, error);
}

static bool open_door(struct targets *targets, struct error *error)
{
    const struct settings *settings = targets->settings;
    struct sdk_house house = {.engine = targets_engine(targets),
                              .roster = targets->roster,
                              .labels = &settings->labels,
                              .tag_values = settings->tag_values,
                              .limits = &settings->limits,
                              .ancestor = (pid_t)settings->parent,
                              .own_user = !settings->socket && !settings->parent};

    if (targets->socket.fd >= 0)
        targets->door = sdk_door_open(targets->socket.fd, house, targets->plan.period, error);
    return targets->socket.fd < 0 || targets->door;
}

static bool start(struct targets *targets, struct hub_limits limits, struct error *error)
{
    const struct settings *settings = targets->settings;
    struct tap_options *taps = &targets->options.taps;
    const struct buffer *sources = &settings->activity_sources;

    for (int requests = !sources->size; requests <= 1; requests++) {
        if (!dotnet_providers_spans(&taps->spans[requests], requests,
                                    BUFFER_ITEMS(sources, const char *),
                                    BUFFER_COUNT(sources, const char *), &targets->text, error))
            return false;
    }
    if (!catch_signals(targets, error) ||
        (settings->launch && !targets_prepare_launch(targets, error)) ||
        !open_socket(targets, error))
        return false;
    taps->engine = engine_start(limits, error);
    if (taps->engine)
        engine_set_counts(taps->engine, settings->limits.targets, settings->limits.transactions);
    targets->steward = taps->engine ? steward_start(taps->engine, settings, error) : NULL;
    targets->options.allows = steward_allows;
    targets->options.context = targets->steward;
    taps->drain = targets->steward ? drain_start(taps->engine, error) : NULL;
    targets->roster = taps->drain ? roster_start(&targets->options, error) : NULL;
    if (!targets->roster)
        return false;
    engine_expect_targets(taps->engine, settings->match || settings->config || settings->launch ||
                                            targets->socket.fd >= 0);
    engine_set_keeping(taps->engine, settings->keep, settings->keep_memory);
    return open_door(targets, error);
}

struct targets *targets_create(const struct settings *settings, struct hub_limits limits,
                               struct error *error)
{
    struct targets *targets = heap_malloc(sizeof *targets);

    if (!targets) {
        error_no_memory(error);
        return NULL;
    }
    *targets = (struct targets){
        .settings = settings,
        .latest = settings,
        .options = {{.on_demand = settings->on_demand, .labels = &settings->labels},
                    choose_for_kernel(settings),
                    choose_sampler(settings)},
        .signals = -1,
        .socket.fd = -1};
    targets->plan = plan_from_settings(settings);
    targets->options.taps.plan = targets->options.kernel.plan = &targets->plan;
    if (start(targets, limits, error))
        return targets;
    targets_destroy(targets);
    return NULL;
}

struct engine *targets_engine(const struct targets *targets)
{
    return targets->options.taps.engine;
}

const char *targets_socket(const struct targets *targets)
{
    return targets->socket.name;
}

/* The roster may still be reading the last pattern, so none is freed. */
static void update_pattern(struct targets *targets)
{
    struct buffer text = {0};

    rules_write_pattern(targets->latest, &text);
    if (!text.size)
        targets->pattern = NULL;
    else if (!text.failed &&
             (!targets->pattern || strcmp(targets->pattern, buffer_borrow_text(&text)) != 0))
        targets->pattern = arena_copy(&targets->text, buffer_borrow_text(&text), text.size + 1);
    buffer_free(&text);
}

bool targets_attach(struct targets *targets, struct error *error)
{
    const struct settings *settings = targets->settings;

    for (size_t i = 0; i < BUFFER_COUNT(&settings->pids, pid_t); i++) {
        if (!roster_attach(targets->roster, BUFFER_ITEMS(&settings->pids, pid_t)[i], false, error))
            return false;
    }
    if (!settings->config)
        return !settings->match || roster_match(targets->roster, settings->match, error);
    update_pattern(targets);
    if (targets->pattern && !roster_match(targets->roster, targets->pattern, error))
        log_line("%s", error->text);
    roster_set_pattern(targets->roster, targets->pattern);
    return true;
}

static bool names_pid(const struct settings *settings, pid_t pid)
{
    for (size_t i = 0; i < BUFFER_COUNT(&settings->pids, pid_t); i++) {
        if (BUFFER_ITEMS(&settings->pids, pid_t)[i] == pid)
            return true;
    }
    return false;
}

void targets_reload(struct targets *targets, const struct settings *fresh, struct hub_limits limits)
{
    const struct settings *before = targets->latest;
    struct error error;

    targets->latest = fresh;
    steward_replace(targets->steward, fresh);
    engine_set_limits(targets_engine(targets), limits);
    engine_set_keeping(targets_engine(targets), fresh->keep, fresh->keep_memory);
    if (targets->door)
        sdk_door_set_period(targets->door, settings_period(fresh));
    update_pattern(targets);
    roster_set_pattern(targets->roster, targets->pattern);
    /* One that was named before may have ended, and its pid be another's by now. */
    for (size_t i = 0; i < BUFFER_COUNT(&fresh->pids, pid_t); i++) {
        pid_t pid = BUFFER_ITEMS(&fresh->pids, pid_t)[i];

        if (!names_pid(before, pid) && !roster_attach(targets->roster, pid, false, &error))
            log_warning("%s", error.text);
    }
}

static void count_targets(struct targets *targets)
{
    struct tracker_count count = roster_count(targets->roster);

    targets->state.tapped = MAX(targets->state.tapped, count.sessions);
    targets->state.clients = targets->door ? sdk_door_count(targets->door) : 0;
    targets->state.running = count.running;
}

struct targets_state targets_poll(struct targets *targets)
{
    struct signalfd_siginfo signal;

    while (read(targets->signals, &signal, sizeof signal) == sizeof signal) {
        /* The kernel's own says that the terminal has closed. */
        if (signal.ssi_signo == SIGHUP && targets->settings->reloads &&
            (signal.ssi_code != SI_KERNEL || targets->ignores_hangups)) {
            targets->state.hangups++;
            continue;
        }
        targets->state.interrupts +=
            signal.ssi_signo == SIGINT || signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGHUP;
        /* Ctrl-C has reached the command by itself. */
        if (signal.ssi_code != SI_KERNEL)
            child_signal(&targets->state.command, (int)signal.ssi_signo);
    }
    /* We may not yet have heard that the command began. And its CPU time can be read only until its
     * status is collected. */
    bool ended = child_has_status(&targets->state.command);
    if (targets->roster && targets->kernel_launch && (ended || !targets->state.tapped))
        roster_flush(targets->roster);
    if (ended)
        (void)child_is_running(&targets->state.command);
    if (targets->roster)
        count_targets(targets);
    log_own_up(clock_now());
    return targets->state;
}

void targets_wait(const struct targets *targets, const struct child *other, int64_t deadline)
{
    struct pollfd waits[] = {{targets->signals, POLLIN, 0},
                             {child_end_signal(&targets->state.command), POLLIN, 0},
                             {child_end_signal(other), POLLIN, 0}};

    (void)poll(waits, COUNT_OF(waits), clock_timeout_ms(deadline));
}

void targets_detach(struct targets *targets)
{
    if (targets->port)
        port_leave(targets->port);
    sdk_door_close(targets->door);
    targets->door = NULL;
    sdk_socket_close(&targets->socket);
    if (!targets->roster)
        return;
    if (targets->state.command.pid)
        roster_list_launched(targets->roster, &targets->launched);
    count_targets(targets);
    roster_stop(targets->roster);
    targets->roster = NULL;
    engine_expect_targets(targets_engine(targets), false);
}

void targets_destroy(struct targets *targets)
{
    if (!targets)
        return;
    targets_detach(targets);
    port_destroy(targets->port);
    if (targets->options.taps.drain)
        drain_stop(targets->options.taps.drain);
    steward_stop(targets->steward);
    if (targets_engine(targets))
        engine_stop(targets_engine(targets));
    if (targets->signals >= 0)
        (void)close(targets->signals);
    for (size_t i = 0; i < BUFFER_COUNT(&targets->launched, struct process); i++)
        process_close(&BUFFER_ITEMS(&targets->launched, struct process)[i]);
    buffer_free(&targets->launched);
    launch_flags_free(&targets->flags);
    arena_free(&targets->text);
    free(targets);
}
