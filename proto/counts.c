/* Turns a profile's weights into whole counts. */
#include "proto/counts.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/util.h"

static int order_stacks(const void *left, const void *right)
{
    const struct counted_stack *a = left;
    const struct counted_stack *b = right;

    for (uint32_t i = 0; i < MIN(a->stack->depth, b->stack->depth); i++) {
        const struct frame *one = profile_frame(a->profile, a->stack->frames[i]);
        const struct frame *other = profile_frame(a->profile, b->stack->frames[i]);

        if (one != other) {
            int order = strcmp(one->name, other->name);

            return order ? order : COMPARE(one->kind, other->kind);
        }
    }
    return COMPARE(a->stack->depth, b->stack->depth);
}

static void sort_stacks(struct counts *counts, const struct profile *profile, size_t count)
{
    for (size_t i = 0; i < profile_row_count(profile); i++) {
        const struct profile_row *row = profile_row(profile, i);
        struct counted_stack *stack = &counts->stacks[row->stack];

        *stack = (struct counted_stack){profile, profile_stack(profile, row->stack), row->stack,
                                        stack->weight + row->weight.time,
                                        stack->count + row->weight.samples};
    }
    for (size_t i = 0; i < count; i++) {
        if (counts->stacks[i].stack)
            counts->stacks[counts->stack_count++] = counts->stacks[i];
    }
    qsort(counts->stacks, counts->stack_count, sizeof *counts->stacks, order_stacks);
}

static uint64_t take(int64_t *carried, int64_t weight, int64_t period)
{
    int64_t sum = *carried + weight;

    *carried = sum % period;
    return (uint64_t)(sum / period);
}

/* The weight that one count stands for, or 0 to count the recorded samples. */
static int64_t divisor(const struct profile *profile, int64_t period)
{
    if (!profile_is_of_time(profile) || kind_is_of_events(profile->kind))
        return 1;
    return period || !counted_is_set(&profile->counted) ? period : 1;
}

bool counts_make(struct counts *counts, const struct profile *profile, int64_t period)
{
    size_t count = BUFFER_COUNT(&profile->stacks, struct profile_stack);
    int64_t *carried_into = heap_calloc(count, sizeof *carried_into);

    *counts =
        (struct counts){.stacks = heap_calloc(count, sizeof *counts->stacks),
                        .rows = heap_calloc(profile_row_count(profile) + 1, sizeof *counts->rows)};
    if (!carried_into || !counts->stacks || !counts->rows) {
        free(carried_into);
        counts_free(counts);
        return false;
    }
    sort_stacks(counts, profile, count);
    period = divisor(profile, period);

    int64_t carried = period / 2;
    for (size_t i = 0; period && i < counts->stack_count; i++) {
        carried_into[counts->stacks[i].index] = carried;
        counts->stacks[i].count = take(&carried, counts->stacks[i].weight, period);
    }
    for (size_t i = 0; i < profile_row_count(profile); i++) {
        const struct profile_row *row = profile_row(profile, i);

        counts->rows[i] = period ? take(&carried_into[row->stack], row->weight.time, period)
                                 : row->weight.samples;
        counts->total += counts->rows[i];
    }
    free(carried_into);
    return true;
}

void counts_free(struct counts *counts)
{
    free(counts->stacks);
    free(counts->rows);
    *counts = (struct counts){0};
}

uint64_t counts_total(const struct profile *profile, int64_t period)
{
    struct weight total = profile_total(profile);

    period = divisor(profile, period);
    return period ? (uint64_t)((total.time + period / 2) / period) : total.samples;
}
