/* Text and figures for the formats that are pictures. */
#ifndef PROTO_MARKUP_H
#define PROTO_MARKUP_H

#include "core/profile.h"

/* Appends clean text with XML's entities, which Graphviz reads too. */
void markup_write_text(struct buffer *out, const char *text);

/* Appends as in "1.25s (12.5%), 125 samples". */
void markup_write_share(struct buffer *out, const struct profile *profile, int64_t weight,
                        int64_t whole, uint64_t count);

/* Appends the frame's file and line, or else its module, as plain text. */
void markup_write_origin(struct buffer *out, const struct frame *frame);

/* Appends as in "title: 10.0s of cpu time", as plain text. */
void markup_write_heading(struct buffer *out, const struct profile *profile, const char *title);

#endif
