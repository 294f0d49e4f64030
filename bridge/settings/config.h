/* The settings of `serve` with those of its configuration file. For the main thread. */
#ifndef BRIDGE_SETTINGS_CONFIG_H
#define BRIDGE_SETTINGS_CONFIG_H

#include "bridge/settings/rules.h"

struct config {
    struct settings settings;
    struct config_file file; /* empty if there is no --config */
    struct rules *rules;
};

/* Reads the command line of `given` again, the environment and the file, and checks all that can be
 * checked without serving. An error about something in the file begins with its name and line. */
struct config *config_load(const struct settings *given, struct error *error);

/* Takes NULL too. */
void config_destroy(struct config *config);

/* If the error begins with an option whose value came from the file, it is made to say where.
 * Returns false. */
bool config_locate(const struct settings *settings, struct error *error);

/* Whether the two were given the same for this setting. */
bool config_agrees(const struct settings *one, const struct settings *other,
                   const struct setting *setting);

#endif
