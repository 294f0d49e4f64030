/* Sets the log (core/log.h) up as the settings say. */
#ifndef BRIDGE_SETTINGS_LOGGING_H
#define BRIDGE_SETTINGS_LOGGING_H

#include "bridge/settings/settings.h"

/* Call it before anything is opened. The settings may have been read only in part. */
void logging_begin(const struct settings *settings, enum program program);

/* For settings that have been read again. */
void logging_apply(const struct settings *settings, enum program program);

#endif
