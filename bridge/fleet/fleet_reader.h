/* --fleet: a thread for each feed, which hands its batches to the engine. For the main thread. */
#ifndef BRIDGE_FLEET_FLEET_READER_H
#define BRIDGE_FLEET_FLEET_READER_H

#include "bridge/settings/settings.h"
#include "session/engine.h"

struct fleet_readers;

/* One for each --fleet, of which there may be none. It checks them, and connects to nothing. */
struct fleet_readers *fleet_readers_create(const struct settings *settings, struct error *error);

bool fleet_readers_start(struct fleet_readers *readers, struct engine *engine, struct error *error);

/* Whether each has read what its streams held at first, or has found that it cannot yet.
 * If a server refused it instead, which waiting will not mend, `error` is set. */
bool fleet_readers_are_ready(const struct fleet_readers *readers, struct error *error);

/* Ends the sessions of all remote targets. Call it before the engine stops. */
void fleet_readers_stop(struct fleet_readers *readers);

void fleet_readers_destroy(struct fleet_readers *readers);

#endif
