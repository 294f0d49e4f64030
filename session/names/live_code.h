/* The code that is live in one perf map or jitdump, and the changes to it whose time has not come.
 *
 * Changes take effect in the order in which they were added. New code ends all the code that it
 * overlaps. A zeroed store is empty. */
#ifndef SESSION_NAMES_LIVE_CODE_H
#define SESSION_NAMES_LIVE_CODE_H

#include "core/limit.h"
#include "core/ranges.h"
#include "core/util.h"
#include "session/names/jit_file.h"

#define LIVE_CODE_MAX_BYTES ((size_t)LIMIT_LIVE_CODE) /* more code is dropped */
#define LIVE_CODE_MAX_WAITING (16 * MIB) /* beyond it, the oldest changes take effect early */

struct live_code {
    struct ranges ranges;
    size_t bytes; /* of what the ranges point to */
    struct buffer waiting;
    size_t first_waiting;
    size_t waiting_bytes;
    uint64_t serials;
    uint16_t generation;
    uint64_t version; /* changes whenever the live code does */
    uint64_t dropped;
};

/* Makes a load or a move take effect now, after all that waits. `time` may be TIME_EARLIEST. */
void live_code_apply(struct live_code *live, const struct event_code *code, int64_t time);

/* Keeps a copy of a load or a move until live_code_advance() reaches `time`. */
void live_code_defer(struct live_code *live, const struct event_code *code, int64_t time);
void live_code_advance(struct live_code *live, int64_t time);

static inline bool live_code_is_waiting(const struct live_code *live)
{
    return live->waiting.size > 0;
}

/* Marks all code, with what waits, as doubtful. It stays until live_code_sweep(), which removes
 * what has not been repeated by then. */
void live_code_doubt(struct live_code *live);
void live_code_sweep(struct live_code *live);

/* Removes the code that is outside `usable`, if it was so at the last call too and has not been
 * repeated since. Returns how much is inside. */
size_t live_code_prune(struct live_code *live, const struct ranges *usable);

/* The result is borrowed until the store next changes. */
bool live_code_find(const struct live_code *live, uint64_t address, struct jit_code *code);

/* Leaves a zeroed store. */
void live_code_free(struct live_code *live);

#endif
