/* An event sink that writes a line for each event of a perf map or a jitdump, and fails the test
 * if an event breaks the contract of core/event.h. */
#ifndef TESTS_UNIT_DECODERS_CODE_TRANSCRIPT_H
#define TESTS_UNIT_DECODERS_CODE_TRANSCRIPT_H

#include "core/buffer.h"
#include "core/event.h"

/* Lines read "[@TIME ]START+SIZE NAME[ OFFSET=FILE:LINE...]", with "from START" as the name of a
 * move, or "malformed". */
struct event_sink code_transcript(struct buffer *lines);

/* Returns `text`, and fails the test unless it is clean and fits an event. */
const char *checked_text(const char *text);

#endif
