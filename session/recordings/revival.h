/* Makes a session of a recorded target, which then answers queries as the live one did. Its samples
 * may come bit by bit, and history may age meanwhile. */
#ifndef SESSION_RECORDINGS_REVIVAL_H
#define SESSION_RECORDINGS_REVIVAL_H

#include "core/recording.h"
#include "session/session.h"

struct revival {
    struct session *session;              /* the caller's */
    const struct recorded_target *target; /* borrowed until the end */
    struct buffer ids;                    /* see restore_stacks() */
    size_t ticks;                         /* so many of the target's are in history */
};

/* Takes all but the target's samples. The session has ended, and its clock is Unix time. It may
 * take `memory` bytes, and counts what does not fit as lost. False when out of memory. */
bool revival_begin(struct revival *revival, const struct recorded_target *target, size_t memory);

/* `samples` holds struct recorded_sample. None that follow them start before `complete`. */
void revival_add(struct revival *revival, const struct buffer *samples, int64_t complete);

/* Everything is final from then on. False if memory ran out on the way. */
bool revival_end(struct revival *revival);

#endif
