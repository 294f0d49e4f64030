/* All of a bridge's sinks. For the main thread. */
#ifndef BRIDGE_SINKS_SINKS_H
#define BRIDGE_SINKS_SINKS_H

#include "bridge/settings/settings.h"
#include "core/limit.h"
#include "session/engine.h"

/* Zero it, and call these in order. Close it after a failure too, and before the engine stops. */
struct sinks {
    struct buffer list;    /* struct sink * */
    struct buffer leaving; /* the same: those that were replaced, while they flush */
    bool stopped;
};

bool sinks_check_count(const struct settings *settings, struct error *error);

/* Checks each --sink. */
bool sinks_read_settings(struct sinks *sinks, const struct settings *settings, struct error *error);

/* The variables that their credentials= name, up to a NULL. The text is the sinks'. */
void sinks_list_secrets(const struct sinks *sinks, const char *names[LIMIT_SINKS + 1]);

/* Call it once the command has been launched, which must inherit none of their connections. */
bool sinks_start(struct sinks *sinks, struct engine *engine, struct error *error);

/* Goes on with those of `next`, which has only read its settings, and is to be closed after this.
 * One that both have goes on as it was. On failure nothing has changed. */
bool sinks_replace(struct sinks *sinks, struct sinks *next, struct engine *engine,
                   struct error *error);

/* Lets go of those that were replaced, once they have flushed. Call it now and then. */
void sinks_tend(struct sinks *sinks);

/* Appends their counters as JSON. */
void sinks_write_status(const struct sinks *sinks, struct buffer *out);

/* Begins the flush, without waiting. The targets should have been left. */
void sinks_stop(struct sinks *sinks);

/* Waits for the flush, for a few seconds at most. */
void sinks_close(struct sinks *sinks);

#endif
