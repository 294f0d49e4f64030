/* All of a bridge's sinks. For the main thread. */
#ifndef BRIDGE_SINKS_H
#define BRIDGE_SINKS_H

#include "bridge/settings.h"
#include "session/engine.h"

/* Zero it, and call these in order. Close it after a failure too, and before the engine stops. */
struct sinks {
    struct buffer list; /* struct sink * */
    bool stopped;
};

/* Checks each --sink. Call it before any thread is started. */
bool sinks_read_settings(struct sinks *sinks, const struct settings *settings, struct error *error);

/* Call it once the command has been launched, which must inherit none of their connections. */
bool sinks_start(struct sinks *sinks, struct engine *engine, struct error *error);

/* Appends their counters as JSON. */
void sinks_write_status(void *sinks, struct buffer *out);

/* Begins the flush, without waiting. The targets should have been left. */
void sinks_stop(struct sinks *sinks);

/* Waits for the flush, for a few seconds at most. */
void sinks_close(struct sinks *sinks);

#endif
