/* The plan of sampling that some settings ask for. */
#ifndef BRIDGE_SETTINGS_PLAN_H
#define BRIDGE_SETTINGS_PLAN_H

#include "bridge/settings/settings.h"
#include "session/schedule/planner.h"

struct plan plan_from_settings(const struct settings *settings);

/* For settings that have been read: refuses a --kind that the schedule never samples, and gives
 * `record` a kind that it does. */
bool plan_check(struct settings *settings, enum program program, struct error *error);

#endif
