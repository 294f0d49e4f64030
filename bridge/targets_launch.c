/* Starts the command that is to be profiled, and sees it out. */
#include "bridge/targets_internal.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/log.h"
#include "core/util.h"
#include "session/dotnet/dotnet_socket.h"

/* At this period the runtime's sampler costs next to nothing. A longer one would delay answers. */
#define LONGEST_SAMPLING_MS 10

/* Any command may start a .NET runtime, so each gets a port if it can. */
bool targets_prepare_launch(struct targets *targets, struct error *error)
{
    struct buffer environment = {0};

    for (char **entry = environ; *entry; entry++)
        buffer_append(&environment, *entry, strlen(*entry) + 1);

    const char *off = dotnet_socket_off_switch(&environment);
    buffer_free(&environment);
    if (off)
        error_set(&targets->no_port, ERROR_FAILED,
                  "cannot profile %s: diagnostics are turned off by %s=0; unset it",
                  targets->settings->launch[0], off);
    else
        targets->port = port_create(&targets->no_port);

    bool made = launch_flags_make(&targets->flags, targets->settings->launch, error);
    targets->flags.alone = targets->settings->alone;
    return made;
}

static void runtime_arrived(void *context, pid_t pid)
{
    const struct targets *targets = context;
    struct error error;

    if (!roster_attach(targets->roster, pid, true, &error))
        log_line("%s", error.text);
}

static void runtime_passed(void *context, pid_t pid)
{
    roster_ask_for_names(((const struct targets *)context)->roster, pid);
}

static void add_dotnet_variables(struct targets *targets, struct buffer *variables)
{
    const char *other_ports = getenv("DOTNET_DiagnosticPorts");
    struct buffer text = {0};

    buffer_printf(&text, "DOTNET_DiagnosticPorts=%s%s%s", port_path(targets->port),
                  other_ports && *other_ports ? ";" : "", other_ports ? other_ports : "");
    buffer_append(variables, &(const char *){arena_text(&targets->text, buffer_borrow_text(&text))},
                  sizeof(char *));
    buffer_clear(&text);
    /* The runtime reads this as hexadecimal milliseconds, and only as it starts. */
    buffer_printf(&text, "DOTNET_EventPipeThreadSamplingRate=%" PRIx64,
                  MIN(MAX(targets->plan.period / MILLISECOND, 1), LONGEST_SAMPLING_MS));
    if (!getenv("DOTNET_EventPipeThreadSamplingRate"))
        buffer_append(variables,
                      &(const char *){arena_text(&targets->text, buffer_borrow_text(&text))},
                      sizeof(char *));
    variables->failed |= text.failed || targets->text.failed;
    buffer_free(&text);
}

static bool adds_flags(const struct targets *targets)
{
    return targets->kernel_launch && !targets->settings->as_is;
}

struct launch {
    struct targets *targets;
    const char *const *secrets;
    bool divert_output;
};

static pid_t start_command(void *context, struct error *error)
{
    const struct launch *launch = context;
    struct targets *targets = launch->targets;
    const struct launch_flags *flags = &targets->flags;
    char *const *words =
        adds_flags(targets) ? BUFFER_ITEMS(&flags->words, char *) : targets->settings->launch;
    struct buffer variables = {0};
    char socket_variable[32 + SDK_SOCKET_NAME_SIZE];

    (void)snprintf(socket_variable, sizeof socket_variable, "FLAMETAP_SOCKET=%s",
                   targets->socket.name);
    if (adds_flags(targets))
        buffer_append(&variables, flags->variables.data, flags->variables.size);
    if (targets->door)
        buffer_append(&variables, &(const char *){socket_variable}, sizeof(char *));
    if (targets->port)
        add_dotnet_variables(targets, &variables);
    if (buffer_append(&variables, &(const char *){NULL}, sizeof(char *)))
        (void)child_start(&targets->state.command, words, BUFFER_ITEMS(&variables, const char *),
                          launch->secrets, launch->divert_output, error);
    else
        error_no_memory(error);
    buffer_free(&variables);
    return targets->state.command.pid;
}

/* Without the kernel's sampler, only a command that may start .NET is worth starting. */
static bool may_launch_without_kernel(const struct targets *targets, struct error *error)
{
    const struct runtime *runtime = targets->flags.runtime;

    if (targets->options.sampler == SAMPLER_PERF ||
        (runtime && runtime->channel != CHANNEL_EVENTPIPE))
        return error_set(error, ERROR_FAILED, "cannot sample %s: %s", targets->settings->launch[0],
                         targets->no_kernel.text);
    *error = targets->no_port;
    return targets->port != NULL;
}

bool targets_launch(struct targets *targets, const char *const *secrets, bool divert_output,
                    struct error *error)
{
    struct launch launch = {targets, secrets, divert_output};

    if (!targets->settings->launch)
        return true;
    targets->kernel_launch = roster_has_kernel(targets->roster, &targets->no_kernel);
    if (!adds_flags(targets))
        targets->flags.littering = 0;
    else if (targets->flags.added[0])
        log_line("starting %s with %s", targets->settings->launch[0], targets->flags.added);

    bool started =
        targets->kernel_launch
            ? roster_launch(targets->roster, &targets->flags, start_command, &launch, error)
            : may_launch_without_kernel(targets, error) && start_command(&launch, error);
    struct port_guests guests = {runtime_arrived, runtime_passed, targets};
    return started &&
           (!targets->port || port_serve(targets->port, targets->state.command.pid, guests, error));
}

void targets_explain_none(const struct targets *targets, struct error *error)
{
    if (targets->kernel_launch)
        error_set(error, ERROR_FAILED,
                  "the kernel would not sample %s, as happens to a program that changes its user; "
                  "run Flametap as that user or as root",
                  targets->settings->launch[0]);
    else
        error_set(error, ERROR_FAILED,
                  "%s started no .NET runtime that could be tapped; check that it runs one with "
                  "diagnostics on, and that a script does not end before it (no other program can "
                  "be sampled: %s)",
                  targets->settings->launch[0], targets->no_kernel.text);
}

void targets_finish_command(struct targets *targets)
{
    struct child *command = &targets->state.command;
    unsigned interrupts = targets->state.interrupts;
    bool stopping = interrupts || child_is_running(command);

    if (!interrupts)
        child_signal(command, SIGTERM);
    while (child_is_running(command) && targets_poll(targets).interrupts == interrupts)
        targets_wait(targets, command, clock_now() + 100 * MILLISECOND);
    for (size_t i = 0; i < BUFFER_COUNT(&targets->launched, struct process) && command->ended;
         i++) {
        const struct process *left = &BUFFER_ITEMS(&targets->launched, struct process)[i];

        if (process_is_alive(left) && stopping)
            (void)process_signal(left, SIGTERM);
        else if (process_is_alive(left))
            log_line("process %d outlives the command, and runs on untapped", left->pid);
    }
}
