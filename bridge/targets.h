/* The targets that a command line names, and the threads that tap them. For the main thread. */
#ifndef BRIDGE_TARGETS_H
#define BRIDGE_TARGETS_H

#include "bridge/commands/child.h"
#include "bridge/settings/settings.h"
#include "session/engine.h"

struct targets;

struct targets_state {
    size_t tapped;        /* ever */
    size_t running;       /* of those */
    size_t clients;       /* SDKs that are connected */
    unsigned interrupts;  /* signals that asked us to stop */
    unsigned hangups;     /* signals that asked for the settings to be read again */
    struct child command; /* the launched one, if any */
};

/* Starts the engine. Call it before any other thread is started:
 * it may fork, and it blocks the signals that targets_poll() reports. */
struct targets *targets_create(const struct settings *settings, struct hub_limits limits,
                               struct error *error);

struct engine *targets_engine(const struct targets *targets);

/* The name on which SDKs are served, or "". */
const char *targets_socket(const struct targets *targets);

/* Attaches to the processes that were named or that match. */
bool targets_attach(struct targets *targets, struct error *error);

/* Applies what can change of settings that were read again. They must last until the next call, or
 * until the targets are destroyed. */
void targets_reload(struct targets *targets, const struct settings *fresh,
                    struct hub_limits limits);

/* Starts the command, if there is one. It and each process that descends from it is a target.
 * The other arguments are those of child_start(). */
bool targets_launch(struct targets *targets, const char *const *secrets, bool divert_output,
                    struct error *error);

/* Call it several times a second. It passes our signals on to the launched command. */
struct targets_state targets_poll(struct targets *targets);

/* Sleeps until `deadline`, a signal, or the end of the command or of `other`. */
void targets_wait(const struct targets *targets, const struct child *other, int64_t deadline);

/* The error for a launched command in which nothing was tapped. */
void targets_explain_none(const struct targets *targets, struct error *error);

/* Leaves every target, which ends its session. */
void targets_detach(struct targets *targets);

/* After detaching: asks the launched command to end unless it has been, and waits for that or for
 * one more signal. A script may end without passing the signal on, so the processes that it
 * leaves are then asked too. Those left by a command that ended by itself run on. */
void targets_finish_command(struct targets *targets);

/* Stops the engine too. */
void targets_destroy(struct targets *targets);

#endif
