/* One record of a packed chunk, written by how it differs from those before it in its run. */
#ifndef SESSION_HISTORY_PACKED_RECORD_H
#define SESSION_HISTORY_PACKED_RECORD_H

#include "core/bits.h"
#include "session/history/record.h"

#define PACKED_RECENT_TAGS 7

/* What the writer and the reader of a run both know. To begin one, set `stacks`, `unit`, and the
 * start of `last` with what all its records share. */
struct packed_run {
    const struct buffer *stacks; /* uint32_t, sorted: all that its records have */
    uint32_t unit;               /* of its times, in nanoseconds */
    struct record last;
    int64_t unclaimed; /* of the last one's duration, by the weights of all that have its span */
    uint16_t many;     /* the last count of samples that was written out */
    uint8_t recent[PACKED_RECENT_TAGS]; /* tags, the latest first */
};

/* Whether it could follow one that ends at `last_end`, in a run with this unit. */
bool packed_record_fits(const struct record *record, int64_t last_end, uint32_t unit);

/* Each leaves the record in `run->last`. Only what was written may be read. */
void packed_record_write(struct packed_run *run, struct bit_writer *out,
                         const struct record *record);
void packed_record_read(struct packed_run *run, struct bit_reader *in);

#endif
