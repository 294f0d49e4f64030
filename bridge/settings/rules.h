/* Rules: the parts of a configuration file that give some targets settings of their own. */
#ifndef BRIDGE_SETTINGS_RULES_H
#define BRIDGE_SETTINGS_RULES_H

#include "bridge/settings/config_file.h"
#include "bridge/settings/settings.h"

struct rules;

/* Reads all from the file's first heading on. `file` must outlive them. */
struct rules *rules_read(const struct config_file *file, struct error *error);

/* Takes NULL too. */
void rules_destroy(struct rules *rules);

/* Whether both say the same, wherever in their files. Each may be NULL. */
bool rules_agree(const struct rules *one, const struct rules *other);

/* Appends one regular expression for --match and all rules with `tap = yes`, or nothing. */
void rules_write_pattern(const struct settings *settings, struct buffer *pattern);

/* What holds for one target. */
struct ruling {
    /* Its `labels` are those of the rules alone, the first of a key winning. It borrows all else
     * but `text`. */
    struct settings settings;
    bool steered; /* a rule has set more than its labels */
    bool tap;
};

/* Applies the rules of `settings` that choose a target, in order. `labels` are struct tag, and
 * `command` is its command line. Any thread may call this. */
void rules_apply(const struct settings *settings, const struct buffer *labels, const char *command,
                 struct ruling *ruling);
void ruling_free(struct ruling *ruling);

#endif
