/* What targets.c, which starts and stops the tapping, shares with targets_launch.c, which runs the
 * launched command. */
#ifndef BRIDGE_TARGETS_INTERNAL_H
#define BRIDGE_TARGETS_INTERNAL_H

#include "bridge/server/sdk_door.h"
#include "bridge/server/sdk_socket.h"
#include "bridge/steward.h"
#include "bridge/targets.h"
#include "session/dotnet/port.h"
#include "session/roster.h"

struct targets {
    const struct settings *settings;
    struct plan plan;
    const struct settings *latest; /* after any reload */
    const char *pattern;           /* of all that is to match, or NULL */
    struct steward *steward;
    struct roster_options options;
    struct roster *roster;
    struct arena text;
    int signals;
    bool ignores_hangups;
    struct targets_state state;
    struct sdk_socket socket;
    struct sdk_door *door;

    struct launch_flags flags;
    struct port *port;
    struct error no_port; /* why there is none */
    bool kernel_launch;
    struct error no_kernel; /* why the command is not sampled by the kernel */
    struct buffer launched; /* struct process: what was left of the command when we detached */
};

/* It may fork, so it comes before any thread is started. */
bool targets_prepare_launch(struct targets *targets, struct error *error);

#endif
