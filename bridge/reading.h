/* What bridge/input.c gives the reader of one format. */
#ifndef BRIDGE_READING_H
#define BRIDGE_READING_H

#include "bridge/input.h"
#include "core/limit.h"
#include "core/util.h"

/* For a session's distinct stacks, its names and its transactions. */
#define READING_MEMORY ((size_t)LIMIT_FILE_STACKS)

struct reading {
    struct input *input;
    struct hub *hub;
    void (*begun)(void *context, enum kind kind); /* never NULL; see input_read() */
    void *context;
    struct buffer bytes; /* at first the file's head */
};

/* Appends the rest of the file to `bytes`. */
bool reading_take_all(struct reading *reading, size_t limit, struct error *error);

/* Other tools' formats, in bridge/importing.c. The text is of any format of decoders/stack_text.h.
 */
bool importing_read_text(struct reading *reading, struct error *error);
bool importing_read_pprof(struct reading *reading, struct error *error);

#endif
