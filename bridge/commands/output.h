/* Where a command's one profile goes: the file that the user named, or standard output.
 *
 * It is opened before the work, so that a wrong path costs no recording. A file that was there
 * keeps its contents until there is a profile to replace them. */
#ifndef BRIDGE_COMMANDS_OUTPUT_H
#define BRIDGE_COMMANDS_OUTPUT_H

#include "bridge/settings/settings.h"
#include "core/answer.h"

struct output {
    const char *path; /* NULL for standard output */
    int fd;
    bool created;
    bool written;
};

/* Refuses to be the same file as `input`, a descriptor or -1. */
bool output_open(struct output *output, const char *path, int input, struct error *error);

/* Whether the query can be answered only once all is known, and so needs history to be kept. */
bool output_needs_history(const struct query *query);

/* Sets the error for an answer that failed, and returns false. `source` is what was asked. */
bool output_explain(const struct answer *answer, const char *source, struct error *error);

/* Writes the profile, and its notes to standard error where the format has no place for them. */
bool output_write(struct output *output, struct profile *profile, const struct format *format,
                  const struct format_options *options, struct error *error);

/* Removes a file that it created and never wrote. */
void output_close(struct output *output);

#endif
