/* Stacks of addresses, each kept once. */
#include "session/history/stacks.h"

#include <stdlib.h>

#include "core/ceiling.h"
#include "core/heap.h"

static size_t stack_size(uint32_t depth)
{
    return sizeof(struct stack) + depth * sizeof(uint64_t);
}

void stacks_free(struct stacks *stacks)
{
    for (uint32_t id = 1; id <= BUFFER_COUNT(&stacks->by_id, struct stack *); id++)
        free(stacks_borrow(stacks, id));
    table_free(&stacks->ids);
    buffer_free(&stacks->by_id);
    buffer_free(&stacks->free_ids);
}

size_t stacks_bytes(const struct stacks *stacks)
{
    return stacks->bytes + table_bytes(&stacks->ids) + stacks->by_id.size + stacks->free_ids.size;
}

/* Makes sure that a free id waits at the end of `free_ids`. */
static bool provide_id(struct stacks *stacks)
{
    struct stack *none = NULL;
    uint32_t id = (uint32_t)BUFFER_COUNT(&stacks->by_id, struct stack *) + 1;

    return stacks->free_ids.size || (buffer_push(&stacks->by_id, &none, sizeof(struct stack *)) &&
                                     BUFFER_PUSH(&stacks->free_ids, id));
}

static uint32_t add(struct stacks *stacks, uint64_t hash, const struct event_sample *sample)
{
    if (stacks_bytes(stacks) > stacks->limit || !ceiling_allows(CEILING_INTAKE) ||
        !provide_id(stacks))
        return STACK_OTHER;

    size_t last = BUFFER_COUNT(&stacks->free_ids, uint32_t) - 1;
    uint32_t id = BUFFER_ITEMS(&stacks->free_ids, uint32_t)[last];
    struct stack *stack = heap_malloc(stack_size(sample->depth));
    if (!stack || !table_put(&stacks->ids, hash, id)) {
        free(stack);
        return STACK_OTHER;
    }
    *stack = (struct stack){.hash = hash, .depth = sample->depth, .truncated = sample->truncated};
    if (sample->depth)
        memcpy(stack->frames, sample->frames, sample->depth * sizeof *sample->frames);
    stacks->free_ids.size -= sizeof id;
    stacks->bytes += stack_size(sample->depth);
    BUFFER_ITEMS(&stacks->by_id, struct stack *)[id - 1] = stack;
    return id;
}

uint32_t stacks_get(struct stacks *stacks, const struct event_sample *sample)
{
    uint64_t hash = hash_bytes(sample->frames, sample->depth * sizeof *sample->frames, 0) ^
                    (uint64_t)sample->truncated;
    uint32_t id = (uint32_t)table_get(&stacks->ids, hash);

    if (id == STACK_OTHER)
        id = add(stacks, hash, sample);
    stacks_hold(stacks, id);
    return id;
}

void stacks_hold(struct stacks *stacks, uint32_t id)
{
    if (id != STACK_OTHER)
        stacks_borrow(stacks, id)->references++;
}

void stacks_put(struct stacks *stacks, uint32_t id)
{
    struct stack *stack = id == STACK_OTHER ? NULL : stacks_borrow(stacks, id);

    if (!stack || --stack->references)
        return;
    table_remove(&stacks->ids, stack->hash);
    stacks->bytes -= stack_size(stack->depth);
    free(stack);
    BUFFER_ITEMS(&stacks->by_id, struct stack *)[id - 1] = NULL;
    BUFFER_PUSH(&stacks->free_ids, id);
}
