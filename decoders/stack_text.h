/* The text formats of other tools. A new one is one file, and one row in stack_text.c. */
#ifndef DECODERS_STACK_TEXT_H
#define DECODERS_STACK_TEXT_H

#include "core/import.h"
#include "decoders/lines.h"

struct stack_text {
    const char *name;
    /* How much a line that is not blank speaks for this format. A file of it averages at least 1,
     * and no other format's does. */
    unsigned (*score)(struct excerpt line);
    size_t state_size; /* the state starts out zeroed */
    /* Takes each line of decoders/lines.h, and is false if it cannot read it. */
    bool (*read)(void *state, struct import *import, struct excerpt line);
    void (*finish)(void *state, struct import *import);
    /* A short cut, which may be NULL; see struct lines. */
    size_t (*skim)(void *state, struct import *import, struct excerpt *text);
    /* May be NULL. Whether a comment may be data whose first name begins with #. */
    bool (*doubts_comment)(struct excerpt line);
};

extern const struct stack_text dtrace_text;
extern const struct stack_text folded_text;
extern const struct stack_text perf_script_text;

/* The format of a file that begins with these bytes. If there is
 * none, it returns NULL, and `bad` has the lines that no format knows. */
const struct stack_text *stack_text_find(const uint8_t *bytes, size_t size, struct bad_lines *bad);

struct stack_reader;

/* NULL when out of memory. */
struct stack_reader *stack_reader_create(const struct stack_text *format, struct import *import);
void stack_reader_feed(struct stack_reader *reader, const uint8_t *bytes, size_t size);

/* Emits the last sample, and destroys the reader. For `whole`, see lines_finish(). */
void stack_reader_finish(struct stack_reader *reader, bool whole);

#endif
