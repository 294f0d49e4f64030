/* flametap record: one profile of live targets, with no server. */
#include "bridge/commands/commands.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "bridge/commands/output.h"
#include "bridge/commands/progress.h"
#include "bridge/commands/script.h"
#include "bridge/targets.h"
#include "core/limit.h"
#include "core/log.h"
#include "core/units.h"
#include "core/util.h"
#include "session/system/process.h"
#include "session/system/process_list.h"

/* The recording keeps up with history, which only has to outlast names that come late: a slow
 * rundown, or the last buffer of a jitdump. */
static const struct hub_limits limits = {.history = 60 * SECOND, .memory = LIMIT_RECORD_HISTORY};

/* A query that picks from the whole of it is asked at the end. */
static const struct hub_limits whole_limits = {.history = INT64_MAX,
                                               .memory = LIMIT_RECORD_HISTORY};

#define TURN (100 * MILLISECOND)
#define MAX_NAMED_CHILDREN 8
#define SHELL_NOT_EXECUTABLE 126
#define SHELL_NOT_FOUND 127

struct run {
    struct settings *settings;
    struct mailbox *answers;
    uint64_t ticket;
    struct targets *targets;
    struct output output;
    struct script client; /* of --while */
    struct targets_state state;
    int64_t start; /* after any delay */
    int64_t deadline;
    bool wants_lines;
    bool asks_at_end; /* and until then the settings keep the query */
};

/* Hands over the query of the settings. */
static void submit(struct run *run, enum command_type type)
{
    struct command command = {.type = type, .ticket = run->ticket, .query = run->settings->query};

    run->settings->query = (struct query){0};
    engine_submit(targets_engine(run->targets), &command);
}

/* Narrows the query to the time of the recording. A launched command's is all of history. */
static void confine(const struct run *run, int64_t end)
{
    struct query *query = &run->settings->query;

    query->alone = true;
    query->to = query->to ? MIN(query->to, end) : end;
    if (run->settings->delay || !run->settings->launch) {
        query->from = MAX(query->last ? query->to - query->last : query->from,
                          run->start + clock_wall_offset());
        query->last = 0;
    }
}

static bool begin(struct run *run, struct error *error)
{
    struct settings *settings = run->settings;
    bool divert = !run->output.path;

    run->answers = engine_open_line(targets_engine(run->targets), &run->ticket, error);
    if (!run->answers || !targets_attach(run->targets, error))
        return false;

    run->ticket++;
    run->wants_lines = settings->query.lines;
    run->start = clock_now() + settings->delay;
    run->deadline = settings->duration ? run->start + settings->duration : TIME_LATEST;
    if (!run->asks_at_end && (settings->delay || settings->duration))
        settings->query.from = run->start + clock_wall_offset();
    if (!run->asks_at_end)
        submit(run, COMMAND_RECORD);
    return targets_launch(run->targets, NULL, divert, error) &&
           (!settings->while_command ||
            script_start(&run->client, settings->while_command, divert, error));
}

static bool targets_are_over(const struct settings *settings, struct targets_state state)
{
    /* A match may be restarting, and is waited for if something else will end the recording. */
    if (!state.command.pid && settings->match && (settings->duration || settings->while_command))
        return false;
    return state.command.pid ? state.command.ended : !state.running;
}

static void wait_for_end(struct run *run)
{
    const struct settings *settings = run->settings;
    struct progress_line progress = progress_begin();
    int64_t start = run->start;
    int64_t deadline = run->deadline;

    for (;;) {
        struct targets_state state = run->state = targets_poll(run->targets);

        if (clock_now() >= deadline || state.interrupts || targets_are_over(settings, state) ||
            (run->client.shell.pid && !child_is_running(&run->client.shell)))
            break;
        /* A command of ours has the terminal to itself. */
        if (!state.command.pid && !run->client.shell.pid && clock_now() >= start)
            progress_show(&progress, "recording: %.1fs%s%s; Ctrl-C stops",
                          (double)(clock_now() - start) / 1e9, settings->duration ? " of " : "",
                          settings->duration ? units_write_duration(settings->duration).text : "");
        targets_wait(run->targets, &run->client.shell, MIN(deadline, clock_now() + TURN));
    }
    progress_end(&progress);
}

/* One more signal gives up waiting for a target that does not answer. */
static struct answer *collect(struct run *run)
{
    struct letter *letter = NULL;

    confine(run, MIN(run->deadline, clock_now()) + clock_wall_offset());
    submit(run, run->asks_at_end ? COMMAND_PROFILE : COMMAND_STOP);
    while (!(letter = mailbox_take(run->answers))) {
        (void)poll(&(struct pollfd){run->answers->fd, POLLIN, 0}, 1, TURN / MILLISECOND);
        if (targets_poll(run->targets).interrupts > run->state.interrupts)
            targets_detach(run->targets);
    }
    return (struct answer *)letter;
}

static void explain_too_soon(const struct run *run, struct error *error)
{
    const char *cause = run->state.interrupts ? "a signal came" : "the target ended";

    if (run->client.shell.ended && !run->state.interrupts)
        cause = "the command of --while, which starts at once, ended";
    error_set(error, ERROR_FAILED,
              "nothing was recorded: %s during the --delay of %s; give a shorter delay", cause,
              units_write_duration(run->settings->delay).text);
}

/* Appends the pids and names of the descendants of `target` that run another program. */
static void list_strangers(const struct process *target, struct buffer *out)
{
    struct buffer pids = {0};
    struct buffer name = {0};
    struct error ignored;
    size_t count = 0;

    (void)process_list_all(&pids, &ignored);
    for (size_t i = 0; i < BUFFER_COUNT(&pids, pid_t) && count < MAX_NAMED_CHILDREN; i++) {
        pid_t pid = BUFFER_ITEMS(&pids, pid_t)[i];
        struct process child;

        if (!process_descends_from(pid, target->pid) || process_descends_from(pid, getpid()) ||
            !process_open(&child, pid, &ignored))
            continue;
        if (process_program(&child) != process_program(target) &&
            proc_read(child.folder, "comm", &name)) {
            const char *text = buffer_borrow_text(&name);

            buffer_printf(out, "%s%d (%.*s)", count++ ? ", " : "", pid, (int)strcspn(text, "\n"),
                          text);
        }
        process_close(&child);
    }
    buffer_free(&name);
    buffer_free(&pids);
}

static void explain_empty(const struct settings *settings, enum kind kind)
{
    struct buffer children = {0};
    struct error ignored;
    bool explained = false;

    for (size_t i = 0; i < BUFFER_COUNT(&settings->pids, pid_t); i++) {
        struct process target;

        if (!process_open(&target, BUFFER_ITEMS(&settings->pids, pid_t)[i], &ignored))
            continue;
        buffer_clear(&children);
        list_strangers(&target, &children);
        if (children.size)
            log_warning(
                "the profile is empty, but process %d has children that run other programs, "
                "which are not followed; give --pid one of these: %s",
                target.pid, buffer_borrow_text(&children));
        explained |= children.size > 0;
        process_close(&target);
    }
    buffer_free(&children);
    if (!explained)
        log_warning("the profile is empty%s",
                    kind == KIND_CPU
                        ? ": the target was idle, or ran for less than one period of --rate"
                        : "");
}

static bool has_lines(const struct profile *profile)
{
    for (uint32_t i = 0; i < BUFFER_COUNT(&profile->frames, struct frame); i++) {
        if (profile_frame(profile, i)->place.line)
            return true;
    }
    return false;
}

/* Whether the recording lost its targets, as opposed to one of many, or a command that is done. */
static bool was_cut_short(struct targets_state state)
{
    return !state.running &&
           (!state.command.pid || (state.command.status > 128 && !state.interrupts));
}

static bool write_profile(struct run *run, struct profile *profile, struct error *error)
{
    const struct settings *settings = run->settings;
    struct format_options options = settings->options;

    options.period = settings_period(settings);
    options.source = "flametap record";
    /* A worker that was born later has no earlier history, and lacks nothing. */
    if (run->asks_at_end)
        profile->flags &= ~(unsigned)PROFILE_BEFORE_HISTORY;
    if (!was_cut_short(run->state))
        profile->flags &= ~(unsigned)PROFILE_TARGET_ENDED;
    /* Each target's hint has been logged, so only a file that keeps them needs them again. */
    if (!settings->format->has_notes && !settings->format->wants_history)
        buffer_clear(&profile->hints);
    if (!output_write(&run->output, profile, settings->format, &options, error))
        return false;
    if (!profile_total(profile).time && coverage_share(&profile->coverage) > 0 &&
        !(profile->flags & (PROFILE_NO_FOCUS | PROFILE_NO_TRANSACTION)))
        explain_empty(settings, profile->kind);
    else if (run->wants_lines && !has_lines(profile))
        log_line("note: --lines found no source lines: only a jitdump has them, such as Node "
                 "writes with --perf-prof");
    return true;
}

static bool finish(struct run *run, struct error *error)
{
    bool too_soon = clock_now() < run->start;
    struct answer *answer = collect(run);
    bool written = false;

    if (!targets_poll(run->targets).tapped)
        targets_explain_none(run->targets, error);
    else if (too_soon)
        explain_too_soon(run, error);
    else if (run->client.shell.status == SHELL_NOT_FOUND ||
             run->client.shell.status == SHELL_NOT_EXECUTABLE)
        error_set(error, ERROR_FAILED,
                  "the shell could not run the command of --while; check its name and PATH");
    else if (answer && answer->failure)
        output_explain(answer, "the recording", error);
    else if (!answer || !answer->profile)
        error_no_memory(error);
    else
        written = write_profile(run, answer->profile, error);
    if (written && run->client.shell.status)
        log_warning("the command of --while ended with status %d", run->client.shell.status);
    answer_destroy(answer);
    return written;
}

/* A signal is a usual way to end a recording, so a command that it ended has not failed. */
static int status_after_signal(int status)
{
    return status == 128 + SIGINT || status == 128 + SIGTERM || status == 128 + SIGHUP ? 0 : status;
}

int record_main(struct settings *settings)
{
    struct run run = {.settings = settings, .asks_at_end = output_needs_history(&settings->query)};
    struct error error;
    bool done = false;

    if (query_names_transactions(&settings->query) && !settings->requests &&
        !settings->activity_sources.size && !settings->launch) {
        error_set(&error, ERROR_INVALID,
                  "there are no transactions to choose from; add --requests or --activity-source, "
                  "or launch a command that has an SDK");
        return command_misused(&error);
    }
    if (output_open(&run.output, settings->output, -1, &error))
        run.targets = targets_create(settings, run.asks_at_end ? whole_limits : limits, &error);
    if (run.targets && begin(&run, &error)) {
        wait_for_end(&run);
        done = finish(&run, &error);
    }
    output_close(&run.output);

    int status = done ? run.state.command.status : command_refuse(&error);
    script_end(&run.client);
    if (run.targets) {
        targets_detach(run.targets);
        targets_finish_command(run.targets);
    }
    if (done && run.state.interrupts)
        status = status_after_signal(targets_poll(run.targets).command.status);
    targets_destroy(run.targets);
    return status;
}
