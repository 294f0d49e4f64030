/* The two kinds of line in the output of `perf script`: a sample's header, and a frame. */
#ifndef DECODERS_PERF_SCRIPT_LINES_H
#define DECODERS_PERF_SCRIPT_LINES_H

#include "core/import.h"

/* With the space or the tab before it. */
#define PERF_ADDRESS_WIDTH 17

/* COMM PID/TID [CPU] MISC TOD TIME: PERIOD EVENT: TRACE FRAME, of which -F picks any. */
struct perf_header {
    struct import_sample sample; /* its weight is the period */
    bool has_ids;
    bool has_time;
    bool has_period;
    struct excerpt event; /* without its colon */
    struct excerpt rest;  /* all after the last field above */
    struct excerpt frame; /* where no call chain was recorded */
};

/* ADDRESS SYMBOL+OFFSET (FILE), of which only the address is always there. */
struct perf_frame {
    uint64_t address;
    struct excerpt symbol;
    struct excerpt file;
};

/* Any text reads as a header, if only as one that is all COMM. */
struct perf_header perf_header_read(struct excerpt line);

/* Whether it has fields that other text is unlikely to have by chance. */
static inline bool perf_header_is_sure(const struct perf_header *header)
{
    return header->has_time || (header->has_ids && excerpt_size(header->event));
}

bool perf_frame_read(struct excerpt line, struct perf_frame *frame);

#endif
