/* Joins and judges the kernel's chain. */
#include "session/unwind/walk_chain.h"

#include "core/util.h"
#include "decoders/x86_64.h"

struct verdict {
    struct unwind_outcome outcome;
    bool trusted;       /* no caller is missing so far */
    uint32_t sure;      /* the stack's depth when that ceased to be so */
    bool rooted;        /* it came to a thread's first frame */
    bool has_garbage;   /* after the gap */
    bool has_tableless; /* after the gap */
};

void walk_chain_take(struct walk_chain *chain, const struct perf_user_state *state,
                     struct perf_stack *stack)
{
    chain->state = state;
    chain->count = stack->depth - stack->kernel_depth;
    chain->is_cut = stack->depth == PERF_MAX_STACK_DEPTH || stack->depth == EVENT_MAX_DEPTH;
    chain->next = 1;
    chain->link = state->bp;
    for (uint32_t i = 0; i < chain->count; i++) {
        uint64_t *entry = &stack->frames[stack->kernel_depth + i];

        /* Garbage must not pass for a stand-in. It is no code either way. */
        chain->entries[i] = *entry = MIN(*entry, EVENT_STAND_IN - 1);
    }
    stack->depth = stack->kernel_depth;
}

bool walk_chain_reaches(struct walk_chain *chain, uint64_t bp)
{
    uint64_t word;
    bool in_copy = walk_read(chain->state, bp, &word);

    while (chain->link != bp && chain->next < chain->count && (!in_copy || chain->link < bp) &&
           walk_read(chain->state, chain->link, &word)) {
        chain->link = word;
        chain->next++;
    }
    return chain->link == bp && chain->next < chain->count;
}

static void distrust(struct verdict *verdict, uint32_t depth, bool wanted_more)
{
    if (!verdict->trusted)
        return;
    verdict->trusted = false;
    verdict->sure = depth;
    verdict->outcome.wanted_more = wanted_more;
}

/* For the frame that was just appended. */
static void weigh(struct verdict *verdict, const struct walk_guide *guide,
                  const struct perf_stack *stack)
{
    uint64_t address = stack->frames[stack->depth - 1] - (stack->depth > 1);
    struct frame_rule rule;
    enum walk_ground ground = guide->find(guide->context, address, &rule);

    if (ground == GROUND_NONE) {
        distrust(verdict, stack->depth - 1, false);
        verdict->has_garbage = true;
    } else if (ground != GROUND_TABLE) {
        verdict->has_tableless |= !verdict->trusted;
    } else if (!machine_has_record(&rule)) {
        verdict->rooted = rule.ip.base == BASE_NONE || guide->is_start(guide->context, address);
        if (!verdict->rooted)
            distrust(verdict, stack->depth, true);
    }
}

static struct verdict follow(const struct walk_chain *chain, uint32_t first,
                             const struct walk_guide *guide, bool gapless, struct perf_stack *stack)
{
    struct verdict verdict = {.trusted = gapless, .sure = stack->depth};
    uint32_t next = first;

    while (next < chain->count && (chain->entries[next] || !next) && !verdict.rooted) {
        if (stack->depth == EVENT_MAX_DEPTH) {
            distrust(&verdict, stack->depth, false);
            break;
        }
        stack->frames[stack->depth++] = chain->entries[next++];
        weigh(&verdict, guide, stack);
    }
    if (!verdict.rooted && next == chain->count && chain->is_cut)
        distrust(&verdict, stack->depth, true);
    /* The kernel does not say whether the frame pointer that it stopped at was null. It is taken
     * to be, unless that was the very first. */
    verdict.outcome.whole = verdict.trusted && (verdict.rooted || next > 1);
    return verdict;
}

struct unwind_outcome walk_chain_join(const struct walk_chain *chain,
                                      const struct walk_guide *guide, bool gapless,
                                      struct perf_stack *stack)
{
    struct verdict verdict = follow(chain, chain->next, guide, gapless, stack);
    /* A runtime with stacks of its own has no root that we could know. */
    bool is_compiled = verdict.has_tableless && !verdict.has_garbage && !guide->has_trampolines;

    if (!verdict.trusted && !verdict.rooted && !is_compiled)
        stack->depth = verdict.sure;
    return verdict.outcome;
}

struct unwind_outcome walk_chain_judge(const struct walk_chain *chain,
                                       const struct walk_guide *guide, struct perf_stack *stack)
{
    struct verdict verdict = follow(chain, 0, guide, true, stack);

    /* Those that were not followed still lie where they were taken from. */
    if (!verdict.outcome.whole && !verdict.rooted)
        stack->depth = stack->kernel_depth + chain->count;
    return verdict.outcome;
}
