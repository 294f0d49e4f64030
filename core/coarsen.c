/* Cuts the lightest stacks of a profile short. */
#include "core/coarsen.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/util.h"

#define OTHER 0 /* both the frame and the stack */

struct ranked {
    int64_t time;
    uint32_t stack;
    uint32_t replacement;
};

static int order_heaviest_first(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;

    return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->stack, b->stack);
}

static int order_by_stack(const void *left, const void *right)
{
    return COMPARE(((const struct ranked *)left)->stack, ((const struct ranked *)right)->stack);
}

static uint64_t extend_path(uint64_t path, uint32_t frame)
{
    return hash_bytes(&frame, sizeof frame, path);
}

static void keep(struct table *paths, const struct profile_stack *stack)
{
    uint64_t path = 0;

    for (uint32_t i = 0; i < stack->depth; i++) {
        path = extend_path(path, stack->frames[i]);
        (void)table_put(paths, path, 1);
    }
}

/* The stack that stands for a light one. Once `stack_limit` is reached, no more are made. */
static uint32_t cut(struct profile *profile, struct table *paths, uint32_t index,
                    size_t stack_limit)
{
    const struct profile_stack *stack = profile_stack(profile, index);
    uint32_t frames[EVENT_MAX_DEPTH + 1];
    uint32_t depth = 0;
    uint64_t path = 0;

    while (depth < stack->depth && table_get(paths, extend_path(path, stack->frames[depth]))) {
        frames[depth] = stack->frames[depth];
        path = extend_path(path, frames[depth++]);
    }
    if (depth == 0)
        return OTHER;
    if (depth < stack->depth)
        frames[depth++] = OTHER;
    profile->limit =
        BUFFER_COUNT(&profile->stacks, struct profile_stack) < stack_limit ? SIZE_MAX : 0;
    return profile_add_stack(profile, frames, depth);
}

static void replace_stacks(struct profile *profile, const struct ranked *by_stack)
{
    struct buffer rows = profile->rows;
    struct profile_row other = {0};

    profile->rows = (struct buffer){0};
    profile->limit = SIZE_MAX;
    if (!BUFFER_PUSH(&profile->rows, other)) {
        profile->rows = rows;
        return;
    }
    for (size_t i = 0; i < BUFFER_COUNT(&rows, struct profile_row); i++) {
        struct profile_row row = BUFFER_ITEMS(&rows, struct profile_row)[i];

        row.stack = by_stack[row.stack].replacement;
        if (row.stack == OTHER)
            weight_add(&profile_row(profile, 0)->weight, row.weight);
        else
            profile_add(profile, row);
    }
    buffer_free(&rows);
    profile->flags |= PROFILE_COARSE;
}

void coarsen(struct profile *profile)
{
    size_t count = BUFFER_COUNT(&profile->stacks, struct profile_stack);
    size_t most = profile->max_stacks;
    struct ranked *ranks = most && count - 1 > most ? heap_calloc(count, sizeof *ranks) : NULL;
    struct table paths = {0};

    if (!ranks)
        return;
    for (uint32_t i = 0; i < count; i++)
        ranks[i].stack = ranks[i].replacement = i;
    for (size_t i = 0; i < profile_row_count(profile); i++)
        ranks[profile_row(profile, i)->stack].time += profile_row(profile, i)->weight.time;
    qsort(ranks, count, sizeof *ranks, order_heaviest_first);

    /* A quarter is left for the cut ones, among which is the bare [other]. */
    size_t whole = most * 3 / 4;
    for (size_t i = 0; i < whole; i++)
        keep(&paths, profile_stack(profile, ranks[i].stack));
    for (size_t i = whole; i < count; i++)
        ranks[i].replacement = cut(profile, &paths, ranks[i].stack, count + most - whole - 1);
    qsort(ranks, count, sizeof *ranks, order_by_stack);
    replace_stacks(profile, ranks);
    profile_finish(profile, false);
    table_free(&paths);
    free(ranks);
}
