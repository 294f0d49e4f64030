/* The syntax of a configuration file: `name = value` lines, [headings] and comments. It knows no
 * setting. */
#ifndef BRIDGE_SETTINGS_CONFIG_FILE_H
#define BRIDGE_SETTINGS_CONFIG_FILE_H

#include "core/arena.h"
#include "core/buffer.h"
#include "core/error.h"

/* A heading such as [service cart] has the name "service" and the value "cart". */
struct config_entry {
    uint64_t line;
    const char *name;  /* in lower case, with - for _ */
    const char *value; /* without its quotes; NULL if the name stands alone */
    bool is_heading;
};

struct config_file {
    const char *path;
    struct buffer entries; /* struct config_entry */
    struct arena text;
};

/* `path` must outlive it. Free it after a failure too. */
bool config_file_read(struct config_file *file, const char *path, struct error *error);
void config_file_free(struct config_file *file);

/* Puts the place before the error's text, and returns false. */
static inline bool config_blame(const char *path, uint64_t line, struct error *error)
{
    return error_set(error, error->code, "%.200s:%llu: %s", path, (unsigned long long)line,
                     error->text);
}

#endif
