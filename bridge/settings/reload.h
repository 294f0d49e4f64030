/* What SIGHUP does to `serve`: reads its settings again, and applies them without ending a session
 * or a connection. For the main thread. */
#ifndef BRIDGE_SETTINGS_RELOAD_H
#define BRIDGE_SETTINGS_RELOAD_H

#include "bridge/server/front.h"
#include "bridge/settings/config.h"
#include "bridge/sinks/sinks.h"
#include "bridge/targets.h"

/* Set the first four. */
struct reload {
    const struct settings *first; /* those that it began with, of which some stay in force */
    struct targets *targets;
    struct front *front;
    struct sinks *sinks;
    unsigned done;       /* the signals that it has answered */
    struct config *last; /* that it applied; destroy it after the targets */
};

/* `hangups` counts the signals so far. If that has grown, it applies all or nothing, and logs
 * which. */
void reload_follow(struct reload *reload, unsigned hangups);

#endif
