/* The files that a process has mapped as code, as events. One thread at a time may use it. */
#ifndef SESSION_SYSTEM_MAPPINGS_H
#define SESSION_SYSTEM_MAPPINGS_H

#include "session/engine.h"
#include "session/system/process.h"

/* Adds an EVENT_MAPPING for each mapping that is not in `reported`, and an EVENT_CODE for each
 * method in it that its runtime would never name. `reported` starts out zeroed. */
void mappings_read(const struct process *process, struct table *reported,
                   struct event_batch *batch);

#endif
