/* A nested span as a transaction of its own. */
#include "session/transactions/nested.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/util.h"

static bool copy_parts(struct transaction *excerpt, const struct transaction *whole,
                       uint32_t number)
{
    for (size_t i = 0; i < BUFFER_COUNT(&whole->slices, struct slice); i++) {
        const struct slice *slice = &BUFFER_ITEMS(&whole->slices, struct slice)[i];

        if (transaction_is_within(whole, slice->span, number))
            buffer_append(&excerpt->slices, slice, sizeof *slice);
    }
    for (size_t i = 0; i < transaction_child_count(whole); i++) {
        const struct child_span *child = transaction_child(whole, i);

        if (transaction_is_within(whole, child->parent, number) &&
            buffer_append(&excerpt->extra->children, child, sizeof *child))
            labels_get(child->labels);
    }
    return !excerpt->slices.failed && !excerpt->extra->children.failed;
}

static const struct child_span *find_child(const struct transaction *whole,
                                           const uint8_t span_id[8])
{
    for (size_t i = 0; i < transaction_child_count(whole); i++) {
        const struct child_span *child = transaction_child(whole, i);

        if (memcmp(child->span_id, span_id, sizeof child->span_id) == 0)
            return child;
    }
    return NULL;
}

bool nested_is_open(const struct transaction *whole, const uint8_t span_id[8])
{
    const struct child_span *child = transaction_is_open(whole) ? find_child(whole, span_id) : NULL;

    return child && child->end == TIME_LATEST;
}

struct transaction *nested_borrow_excerpt(struct transactions *store,
                                          const struct transaction *whole, const uint8_t span_id[8])
{
    const struct child_span *child = find_child(whole, span_id);
    struct transaction *excerpt = child ? heap_malloc(sizeof *excerpt) : NULL;
    if (!excerpt)
        return NULL;
    *excerpt = (struct transaction){.start = child->start,
                                    .end = MAX(MIN(child->end, whole->end), child->start),
                                    .key = whole->key,
                                    .labels = labels_get(child->labels),
                                    .references = 1,
                                    .incomplete = whole->incomplete,
                                    .marked = whole->marked,
                                    .kept = whole->kept,
                                    .dropped = true};
    memcpy(excerpt->trace_id, whole->trace_id, sizeof excerpt->trace_id);
    memcpy(excerpt->span_id, span_id, sizeof excerpt->span_id);
    if (transaction_extend(excerpt) && copy_parts(excerpt, whole, child->number)) {
        excerpt->extra->folded_until = whole->extra->folded_until;
        return transactions_lend(store, excerpt);
    }
    transaction_put(store, excerpt);
    return NULL;
}
