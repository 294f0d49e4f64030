/* Settings, each declared once with its reader, its default and its help. */
#ifndef BRIDGE_SETTINGS_SETTINGS_TABLE_H
#define BRIDGE_SETTINGS_SETTINGS_TABLE_H

#include "bridge/settings/settings.h"

#define TAPPING (PROGRAM_SERVE | PROGRAM_RECORD)
#define SERVING (PROGRAM_SERVE | PROGRAM_DEMO)
#define WRITING (PROGRAM_RECORD | PROGRAM_CONVERT)
#define SAMPLING (TAPPING | PROGRAM_HELPER)
#define LISTENING_TO_SDKS (PROGRAM_SERVE | PROGRAM_HELPER)
#define READING (PROGRAM_CONVERT | PROGRAM_VIEW)

#define MAX_SETTINGS 128

enum setting_trait {
    REPEATS = 1,
    LIVE = 2,       /* a reload applies it; docs/configuration.md has the same list */
    PER_TARGET = 4, /* a rule may give it */
};

struct setting;
typedef bool reader(struct settings *settings, const struct setting *setting, const char *text,
                    struct error *error);

struct setting {
    const char *name;
    const char *value; /* what --help calls its value; NULL for a switch */
    unsigned programs;
    unsigned traits;
    reader *read;
    size_t member;
    const char *fallback; /* read if nothing else is given */
    const char *help;
};

extern const struct setting settings_table[];
extern const size_t settings_count;

/* NULL if none of these programs has it. */
const struct setting *settings_find(unsigned programs, const char *name);

/* Whether it names processes to tap. */
bool setting_is_target(const struct setting *setting);

#endif
