/* The tree of a transaction's child spans. */
#include "session/transactions/transactions.h"

#include <stdlib.h>

#include "core/util.h"

struct child_span *transaction_find_child(const struct transaction *transaction, uint64_t key)
{
    for (size_t i = transaction_child_count(transaction); i > 0; i--) {
        if (transaction_child(transaction, i - 1)->key == key &&
            transaction_child(transaction, i - 1)->end == TIME_LATEST)
            return transaction_child(transaction, i - 1);
    }
    return NULL;
}

static int order_by_number(const void *number, const void *child)
{
    return COMPARE(*(const uint32_t *)number, ((const struct child_span *)child)->number);
}

struct child_span *transaction_numbered_child(const struct transaction *transaction,
                                              uint32_t number)
{
    size_t count = transaction_child_count(transaction);

    return number && count ? bsearch(&number, transaction_child(transaction, 0), count,
                                     sizeof(struct child_span), order_by_number)
                           : NULL;
}

bool transaction_is_within(const struct transaction *transaction, uint32_t inner, uint32_t outer)
{
    for (const struct child_span *child;
         inner > outer && (child = transaction_numbered_child(transaction, inner));)
        inner = child->parent;
    return inner == outer;
}

static struct child_span *find_shortest_ended(const struct transaction *transaction)
{
    struct child_span *shortest = NULL;

    for (size_t i = 0; i < transaction_child_count(transaction); i++) {
        struct child_span *child = transaction_child(transaction, i);

        if (child->end != TIME_LATEST &&
            (!shortest || child->end - child->start <= shortest->end - shortest->start))
            shortest = child;
    }
    return shortest;
}

/* Those that then differ in nothing become one, so that spans without end need few slices. */
static void give_slices_to_parent(struct buffer *buffer, const struct child_span *child)
{
    struct slice *slices = BUFFER_ITEMS(buffer, struct slice);
    size_t count = BUFFER_COUNT(buffer, struct slice);
    size_t kept = count;

    while (kept && slices[kept - 1].start >= child->start)
        kept--;
    for (size_t i = kept; i < count; i++) {
        struct slice slice = slices[i];
        struct slice *last = kept ? &slices[kept - 1] : NULL;

        if (slice.span == child->number)
            slice.span = child->parent;
        if (last && last->end == slice.start && last->thread == slice.thread &&
            last->span == slice.span)
            last->end = slice.end;
        else
            slices[kept++] = slice;
    }
    buffer->size = kept * sizeof *slices;
}

bool transaction_shed_child(struct transactions *store, struct transaction *transaction)
{
    size_t count = transaction_child_count(transaction);
    struct child_span *place =
        count == TRANSACTION_MAX_CHILDREN ? find_shortest_ended(transaction) : NULL;

    if (!place)
        return false;

    struct child_span shed = *place;
    for (; place != transaction_child(transaction, count - 1); place++) {
        *place = place[1];
        if (place->parent == shed.number)
            place->parent = shed.parent;
    }
    transaction->extra->children.size -= sizeof shed;
    give_slices_to_parent(&transaction->slices, &shed);
    transaction_release_child(store, transaction, &shed);
    return true;
}
