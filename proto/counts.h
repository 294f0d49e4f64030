/* Turns a profile's weights into whole counts, once, so that all formats agree on every stack.
 *
 * What rounding leaves over is carried from stack to stack in sorted order. Stacks with a common
 * root are next to each other, so every subtree is right to within one count, and so is the total.
 */
#ifndef PROTO_COUNTS_H
#define PROTO_COUNTS_H

#include "core/profile.h"

struct counted_stack {
    const struct profile *profile;
    const struct profile_stack *stack;
    uint32_t index; /* of the stack */
    int64_t weight;
    uint64_t count;
};

struct counts {
    struct counted_stack *stacks; /* those that rows use, sorted by name from the root on */
    size_t stack_count;
    uint64_t *rows; /* the count of each row */
    uint64_t total;
};

/* With a `period` of 0 it counts the recorded samples. Events, bytes and the nanoseconds of
 * contention are their own counts. False, and empty, when out of memory. */
bool counts_make(struct counts *counts, const struct profile *profile, int64_t period);
void counts_free(struct counts *counts);

/* What counts_make() would give as the total. */
uint64_t counts_total(const struct profile *profile, int64_t period);

#endif
