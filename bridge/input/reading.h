/* What bridge/input/input.c gives the reader of one format. */
#ifndef BRIDGE_INPUT_READING_H
#define BRIDGE_INPUT_READING_H

#include "bridge/input/input.h"
#include "core/cursor.h"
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
    bool passed;         /* reading_pass() has been through the file */
};

/* Goes through the file from its start. `take` moves the cursor past some whole parts, or leaves it
 * if there is none. `left` is what it did not take in the end. It may be done again: a pipe is held
 * for that. No more than `limit` bytes are ever held. */
bool reading_pass(struct reading *reading, size_t limit,
                  bool (*take)(void *context, struct cursor *bytes, struct error *error),
                  void *context, size_t *left, struct error *error);

/* Lets the hub's consumers take what has been read, and its history age. */
void reading_settle(struct reading *reading);

/* In trace.c and replay.c. */
bool trace_read(struct reading *reading, struct error *error);
bool replay_read(struct reading *reading, struct error *error);

/* Other tools' formats, in importing.c. The text is of any format of decoders/stack_text.h. */
bool importing_read_text(struct reading *reading, struct error *error);
bool importing_read_pprof(struct reading *reading, struct error *error);

#endif
