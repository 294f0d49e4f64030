/* The lines of frames that have been read, each with its site and with the line that last came
 * after it. A function mostly has the same caller again, so most lines are known by one comparison.
 */
#ifndef DECODERS_KNOWN_LINES_H
#define DECODERS_KNOWN_LINES_H

#include "core/import.h"

struct known_line {
    struct known_line *next; /* may be NULL */
    uint32_t site;
    uint32_t size;
    char text[];
};

/* Zeroed is empty. It is bounded, and forgets all when it is full. */
struct known_lines {
    struct table by_hash;
    struct arena arena;
    struct known_line *last; /* set it to NULL where a stack ends */
};

void known_lines_free(struct known_lines *known);

/* NULL if it is not known. */
struct known_line *known_lines_find(const struct known_lines *known, struct excerpt line);
struct known_line *known_lines_add(struct known_lines *known, struct excerpt line, uint32_t site);

/* Makes `line`, which may be NULL, the last. */
void known_lines_follow(struct known_lines *known, struct known_line *line);

/* Pushes the frames at the start of `text` that are those that came after the last one before.
 * Takes them off `text`, and returns how many lines they are. */
size_t known_lines_skim(struct known_lines *known, struct import *import, struct excerpt *text);

#endif
