/* The steward: gives each target the plan and the labels that the rules choose, again whenever the
 * rules change, and keeps it within its budget. These are for the main thread.
 *
 * With no configuration file and no budget it has no thread, and remembers no target. */
#ifndef BRIDGE_STEWARD_H
#define BRIDGE_STEWARD_H

#include "bridge/settings/settings.h"
#include "session/engine.h"
#include "session/system/process.h"

struct steward;

/* Call it before the engine has a session. `settings` must last until they are replaced. */
struct steward *steward_start(struct engine *engine, const struct settings *settings,
                              struct error *error);

/* Applies these to all targets, present and later. */
void steward_replace(struct steward *steward, const struct settings *settings);

/* Whether no rule says `tap = no` for it. `context` is the steward, and any thread may call. */
bool steward_allows(void *context, const struct process *process);

/* No session may begin any more, but the engine must still run. Takes NULL too. */
void steward_stop(struct steward *steward);

#endif
