/* A file's bytes as they were before it was compressed with gzip or LZ4. Text that begins with the
 * byte-order mark of UTF-16 or UTF-32 comes out as UTF-8. */
#ifndef BRIDGE_INPUT_INFLOW_H
#define BRIDGE_INPUT_INFLOW_H

#include "core/buffer.h"
#include "core/error.h"

struct inflow;

/* `path` may be "-" for standard input. `most_unpacked` is 0 for no limit. Nothing is read yet.
 * NULL on failure. */
struct inflow *inflow_open(const char *path, uint64_t most_unpacked, struct error *error);
void inflow_close(struct inflow *inflow);

/* For messages. */
const char *inflow_name(const struct inflow *inflow);
int inflow_descriptor(const struct inflow *inflow);

/* Appends some more bytes: enough to tell a format by, unless they are the last. False at the end,
 * or on a failure. It shows its progress on a terminal. */
bool inflow_read(struct inflow *inflow, struct buffer *bytes);

/* Only a regular file can be read again from its start. A failure shows in the next read. */
bool inflow_can_rewind(const struct inflow *inflow);
void inflow_rewind(struct inflow *inflow);

/* Whether all went well so far. Errors read well after "cannot read FILE: ". */
bool inflow_check(struct inflow *inflow, struct error *error);

/* Appends all of a file that may hold `most` bytes, in whole megabytes. The error names it. */
bool inflow_read_file(const char *path, size_t most, struct buffer *bytes, struct error *error);

/* Whether it is standard input, a pipe or anything else that is there and is no regular file. */
bool inflow_is_irregular(const char *path);

#endif
