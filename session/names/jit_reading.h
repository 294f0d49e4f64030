/* One pass over a perf map or a jitdump from its start, at a bounded cost.
 *
 * A file has a ration of bytes, which fills again in 64 s; a line counts as 64 bytes at least.
 * Holes cost nothing. A file that has been behind for 10 s is left what one poll takes.
 * Of a map that outgrows its ration, the newest lines are read and the others
 * passed over. A jitdump can only be read in order, so its reading lags. */
#ifndef SESSION_NAMES_JIT_READING_H
#define SESSION_NAMES_JIT_READING_H

#include <sys/stat.h>

#include "core/event.h"

enum jit_format {
    JIT_MAP,
    JIT_DUMP,
};

/* Full, if all but `most` is zero. It outlasts a file's readings. */
struct jit_ration {
    size_t most;
    size_t used;
    size_t this_poll; /* what one poll may still take */
    int64_t filled;
    int64_t lag;      /* for how long the file has been behind */
    uint64_t forgone; /* an estimate of the entries that it did not cover */
};

/* Zeroed is one that has not begun. */
struct jit_reading {
    struct perf_map *map; /* one of these two, once it has begun */
    struct jitdump *dump;
    off_t offset;
    size_t cost;
    size_t overlap; /* bytes before `offset` that `overlap_hash` covers */
    uint64_t overlap_hash;
    bool behind;     /* the next poll will read on where this one had to stop */
    bool partial;    /* it has outgrown its ration */
    bool line_taken; /* the unfinished line at its end */
};

/* Call it as each poll begins. `behind` is how the last one ended. */
void jit_ration_fill(struct jit_ration *ration, int64_t now, bool behind);

/* For how long a file whose last reading was this one should not be read again on suspicion. */
int64_t jit_reading_rest(const struct jit_reading *reading, const struct jit_ration *ration);

/* Ends what it was before. False when out of memory. */
bool jit_reading_begin(struct jit_reading *reading, enum jit_format format, struct event_sink sink);
void jit_reading_end(struct jit_reading *reading);

/* Reads on towards `goal` in the file `fd`, which `status` describes. False if the bytes last read
 * are no longer there. */
bool jit_reading_go_on(struct jit_reading *reading, int fd, const struct stat *status, off_t goal,
                       struct jit_ration *ration);

/* Takes a last line with no line feed as it is, unless it ends where a writer's buffer would. */
void jit_reading_finish_line(struct jit_reading *reading);

/* A file that is empty, or that ends within an entry, is likely still being written. */
bool jit_reading_is_at_clean_end(const struct jit_reading *reading);

#endif
