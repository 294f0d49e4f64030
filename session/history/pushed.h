/* Samples that a target took itself, and sent with names in place of addresses.
 *
 * Each distinct frame becomes code at an address that no process has, so that its stacks are
 * kept, named and saved like any other. It is unloaded when its last sample leaves history. */
#ifndef SESSION_HISTORY_PUSHED_H
#define SESSION_HISTORY_PUSHED_H

#include "decoders/sdk_marks.h"
#include "session/history/codemap.h"
#include "session/history/history.h"

/* Zero it and set the first two members. */
struct pushed {
    struct history *history;
    struct codemap *code;
    struct table last_used; /* address -> time */
    struct buffer frames;   /* uint64_t: the addresses of the batch under way */
};

void pushed_free(struct pushed *pushed);

/* Frames are numbered afresh in each batch. `now` is above 0. */
void pushed_begin_batch(struct pushed *pushed);
void pushed_add_frame(struct pushed *pushed, const struct sdk_mark *mark, int64_t now);

/* False if it is malformed. */
bool pushed_add_sample(struct pushed *pushed, const struct sdk_mark *mark, enum kind kind,
                       int64_t time);

/* Call it before the code map is pruned to the same horizon. */
void pushed_prune(struct pushed *pushed, int64_t horizon);

#endif
