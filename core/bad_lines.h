/* The lines of a file that could not be read. */
#ifndef CORE_BAD_LINES_H
#define CORE_BAD_LINES_H

#include "core/buffer.h"
#include "core/excerpt.h"

#define BAD_LINES_NAMED 8

/* Zeroed is none. */
struct bad_lines {
    uint64_t count;
    uint64_t numbers[BAD_LINES_NAMED]; /* of the first ones */
    char text[72];                     /* of the very first */
};

void bad_lines_add(struct bad_lines *lines, uint64_t number, struct excerpt text);

/* Appends "line 7 ('text') cannot be read" or the like. There is at least one. */
void bad_lines_write(const struct bad_lines *lines, struct buffer *out);

#endif
