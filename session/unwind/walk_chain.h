/* The chain of return addresses that the kernel found by following frame pointers: where a walk may
 * join it, and how far it can be believed. The kernel checks nothing, so after a function that
 * keeps no frame pointer the chain may skip callers, or be garbage. */
#ifndef SESSION_UNWIND_WALK_CHAIN_H
#define SESSION_UNWIND_WALK_CHAIN_H

#include "session/unwind/walk.h"

struct walk_chain {
    const struct perf_user_state *state;
    uint32_t count;
    bool is_cut;   /* the kernel stopped at its limit */
    uint32_t next; /* the entry that was read from the record at `link` */
    uint64_t link;
    uint64_t entries[EVENT_MAX_DEPTH];
};

/* The word at `address`, if it is in the copy. */
static inline bool walk_read(const struct perf_user_state *state, uint64_t address, uint64_t *word)
{
    struct cursor copy = state->copy;

    cursor_skip(&copy, address - state->sp);
    *word = cursor_u64(&copy);
    return !copy.failed;
}

/* Takes the user's frames out of `stack`. `state` is borrowed. */
void walk_chain_take(struct walk_chain *chain, const struct perf_user_state *state,
                     struct perf_stack *stack);

/* Whether the kernel came to the frame pointer `bp`; if so, `next` is what it read there. Ask in
 * the order of the walk. */
bool walk_chain_reaches(struct walk_chain *chain, uint64_t bp);

/* Appends the entries from `next` on. `gapless` says that the first is the direct caller of the
 * stack's last frame. What comes after a gap stays only if it looks like a true stack. */
struct unwind_outcome walk_chain_join(const struct walk_chain *chain,
                                      const struct walk_guide *guide, bool gapless,
                                      struct perf_stack *stack);

/* Appends all the entries, believable or not. */
struct unwind_outcome walk_chain_judge(const struct walk_chain *chain,
                                       const struct walk_guide *guide, struct perf_stack *stack);

#endif
