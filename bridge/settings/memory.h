/* What --memory means: a ceiling for the process, and a share of it for history. */
#ifndef BRIDGE_SETTINGS_MEMORY_H
#define BRIDGE_SETTINGS_MEMORY_H

#include "bridge/settings/settings.h"
#include "session/hub.h"

/* Fails with the least value that works, if --memory is less. */
bool memory_check(const struct settings *settings, struct error *error);

/* Sets the ceiling from settings that have passed the check, and gives history's limits. */
struct hub_limits memory_apply(const struct settings *settings);

#endif
