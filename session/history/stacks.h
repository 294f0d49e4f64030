/* Stacks of addresses, each kept once and freed with its last reference. */
#ifndef SESSION_HISTORY_STACKS_H
#define SESSION_HISTORY_STACKS_H

#include "core/buffer.h"
#include "core/event.h"
#include "core/table.h"

/* Stands for every stack that did not fit. It has no frames and needs no references. */
#define STACK_OTHER 0

struct stack {
    uint64_t hash;
    uint32_t references;
    uint32_t chunk; /* history's own: the last chunk that took a reference */
    uint32_t depth;
    bool truncated;
    uint64_t frames[]; /* leaf first */
};

/* Zero it and set `limit`. */
struct stacks {
    size_t limit; /* bytes */
    size_t bytes;
    struct table ids;       /* hash -> id */
    struct buffer by_id;    /* struct stack *, for id - 1 */
    struct buffer free_ids; /* uint32_t */
};

void stacks_free(struct stacks *stacks);
size_t stacks_bytes(const struct stacks *stacks);

/* The id of this sample's stack, with a reference for the caller. */
uint32_t stacks_get(struct stacks *stacks, const struct event_sample *sample);
void stacks_hold(struct stacks *stacks, uint32_t id);
void stacks_put(struct stacks *stacks, uint32_t id);

/* `id` is not STACK_OTHER. */
static inline struct stack *stacks_borrow(const struct stacks *stacks, uint32_t id)
{
    return BUFFER_ITEMS(&stacks->by_id, struct stack *)[id - 1];
}

#endif
