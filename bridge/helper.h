/* A helper: the bridge that an SDK starts for its own process. */
#ifndef BRIDGE_HELPER_H
#define BRIDGE_HELPER_H

#include "bridge/settings/settings.h"
#include "session/engine.h"

/* What serves --listen. The small build has none. */
struct helper_port {
    bool (*open)(void *context, struct engine *engine, struct error *error);
    void (*serve)(void *context, size_t sdk_clients, int64_t duration);
    void (*close)(void *context);
    void *context;
};

/* `port` may be NULL. Returns the exit status. */
int helper_run(struct settings *settings, const struct helper_port *port);

#endif
