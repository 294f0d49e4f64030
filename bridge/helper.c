/* flametap helper: the bridge that an SDK starts for its own process. */
#include "bridge/helper.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "bridge/commands/commands.h"
#include "bridge/settings/memory.h"
#include "bridge/targets.h"
#include "session/system/paths.h"
#include "session/system/process.h"

#define TURN (200 * MILLISECOND)
#define LONELY_TIME (5 * SECOND)

/* Puts something harmless in a descriptor's place. An empty root has no /dev/null. */
static void blank(int fd)
{
    int nothing = open("/dev/null", O_RDWR);

    if (nothing < 0)
        nothing = eventfd(0, EFD_NONBLOCK);
    if (nothing >= 0 && nothing != fd) {
        (void)dup2(nothing, fd);
        (void)close(nothing);
    }
}

/* Ctrl-C is for the application, and we must hold none of its sockets, pipes or mounts open. */
static void stand_apart(void)
{
    (void)setsid();
    (void)!chdir("/");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fd == STDIN_FILENO || fcntl(fd, F_GETFD) < 0)
            blank(fd);
    }
    closefrom(STDERR_FILENO + 1);
}

static bool announce(const struct settings *settings, const struct targets *targets,
                     struct error *error)
{
    printf("ready %s\n", targets_socket(targets));
    if (!command_flush(error) && error->code)
        return false;
    blank(STDOUT_FILENO);
    if (!settings->verbose)
        blank(STDERR_FILENO);
    return true;
}

static void attend(struct targets *targets, const struct process *parent,
                   const struct helper_port *port)
{
    for (int64_t needed = clock_now();
         process_is_alive(parent) && clock_now() - needed < LONELY_TIME;) {
        struct targets_state state = targets_poll(targets);

        if (state.interrupts)
            return;
        if (state.clients || port)
            needed = clock_now();
        if (port)
            port->serve(port->context, state.clients, TURN);
        else
            targets_wait(targets, &(struct child){0}, clock_now() + TURN);
    }
}

static bool check(const struct settings *settings, const struct helper_port *port,
                  struct error *error)
{
    if (!settings->parent)
        return error_set(error, ERROR_INVALID, "give the process to serve, as in --pid 812");
    if (settings->listen && !port)
        return error_set(
            error, ERROR_INVALID,
            "--listen: this build has no server; set FLAMETAP_HELPER to a whole flametap");
    if (settings->listen && !settings->token && !settings->access.token_file)
        return error_set(
            error, ERROR_INVALID,
            "--listen: a helper prints no link, so it needs FLAMETAP_TOKEN or --token-file");
    return true;
}

int helper_run(struct settings *settings, const struct helper_port *port)
{
    struct process parent;
    struct error error;

    if (!check(settings, port, &error) || !memory_check(settings, &error))
        return command_misused(&error);
    stand_apart();
    if (!proc_is_ours()) {
        error_set(&error, ERROR_FAILED,
                  "cannot profile without a /proc of our own PID namespace; mount one");
        return command_fail(&error);
    }
    if (!process_open(&parent, (pid_t)settings->parent, &error)) {
        error_set(&error, error.code, "cannot serve process %d: %s", parent.pid, error.text);
        return command_fail(&error);
    }

    struct targets *targets = targets_create(settings, memory_apply(settings), &error);
    bool ready = targets && (!port || port->open(port->context, targets_engine(targets), &error)) &&
                 announce(settings, targets, &error);
    if (ready)
        attend(targets, &parent, port);
    if (port)
        port->close(port->context);
    targets_destroy(targets);
    process_close(&parent);
    return ready ? 0 : command_refuse(&error);
}
