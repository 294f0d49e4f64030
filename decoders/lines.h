/* Splits UTF-8 text into lines, however it was saved.
 *
 * A line ends at LF, CRLF or CR. It is passed on without a byte-order mark or blanks at its end.
 * Comments, which begin with #, are counted and not passed on; blank lines are, as empty ones.
 * The lines are the same however the bytes are split. */
#ifndef DECODERS_LINES_H
#define DECODERS_LINES_H

#include "core/bad_lines.h"
#include "core/limit.h"
#include "core/util.h"

#define LINES_LONGEST ((size_t)LIMIT_LINE)

/* Set the members up to `bad`, and zero the rest. */
struct lines {
    void (*take)(void *context, uint64_t number, struct excerpt line);
    /* May be NULL. It may itself read whole lines that end in LF and hold no CR, and take them off
     * `text`. It returns how many. */
    size_t (*skim)(void *context, struct excerpt *text);
    /* May be NULL. It is shown each comment. */
    void (*note_comment)(void *context, uint64_t number, struct excerpt line);
    void *context;
    struct bad_lines *bad; /* gets those that are too long */

    uint64_t count;
    struct buffer held; /* the start of an unfinished line */
    bool after_return;
};

void lines_feed(struct lines *lines, const uint8_t *bytes, size_t size);

/* Frees it. An unfinished line is passed on only if the text is `whole`. */
void lines_finish(struct lines *lines, bool whole);

#endif
