/* Packs ended transactions into a bundle, and reads them from it.
 *
 * Each is a `struct head`, which is not aligned, and then varints:
 *
 *     transaction:  flags and role, labels, [trace id], [span id], slice count, slices,
 *                   [child count, children]
 *     slice:        thread, start, end, [span]
 *     child:        flags and role, labels, [span id], start, end, number, parent
 *
 * Ids are their own bytes. Each time is written relative to the one before it. */
#include "session/transactions/bundle.h"

#include <stddef.h>

#include "core/heap.h"
#include "core/util.h"
#include "core/varint.h"

/* A bundle that reaches across history's horizon is unpacked, so this bounds how many are. */
#define LONGEST (2 * SECOND)

#define MOST_PARTS 256
#define MOST_BYTES_OF_A_PART 64
#define FULL_SIZE (UINT16_MAX - (MOST_PARTS + 2) * MOST_BYTES_OF_A_PART)

enum {
    HAS_TRACE_ID = 0x01,
    HAS_SPAN_ID = 0x02,
    HAS_CHILDREN = 0x04,
    IS_MARKED = 0x08,
    IS_FAILED = 0x10,
    IS_INCOMPLETE = 0x20,
    ROLE_SHIFT = 6,
};

struct head {
    uint16_t offset; /* in the bundle's bytes */
    uint16_t size;
    int32_t end; /* from the bundle's origin */
    uint32_t duration;
};

static size_t slice_count(const struct transaction *transaction)
{
    return BUFFER_COUNT(&transaction->slices, struct slice);
}

bool bundler_suits(const struct transaction *transaction)
{
    return transaction->key && !transaction->kept && !transaction->all_threads &&
           !transaction->too_early && transaction->end - transaction->start <= LONGEST &&
           slice_count(transaction) + transaction_child_count(transaction) <= MOST_PARTS &&
           (!transaction->extra || transaction->extra->folded_until == TIME_EARLIEST);
}

static void append_labels(struct bundler *bundler, struct labels *labels)
{
    struct buffer *all = &bundler->head->labels;
    uint64_t position = labels ? table_get(&bundler->positions, (uintptr_t)labels) : 0;

    if (labels && !position && buffer_append(all, &labels, sizeof(struct labels *))) {
        position = BUFFER_COUNT(all, struct labels *);
        (void)table_put(&bundler->positions, (uintptr_t)labels_get(labels), position);
    }
    varint_append(&bundler->bytes, position);
}

static struct labels *read_labels(struct cursor *in, const struct bundle *bundle)
{
    size_t position = cursor_varint(in);

    return position ? BUFFER_ITEMS(&bundle->labels, struct labels *)[position - 1] : NULL;
}

static void append_slices(struct bundler *bundler, const struct transaction *transaction)
{
    const struct slice *slices = BUFFER_ITEMS(&transaction->slices, struct slice);

    varint_append(&bundler->bytes, slice_count(transaction));
    for (size_t i = 0; i < slice_count(transaction); i++) {
        varint_append_near(&bundler->bytes, slices[i].thread, bundler->head->thread);
        varint_append_near(&bundler->bytes, slices[i].start,
                           i ? slices[i - 1].end : transaction->start);
        varint_append_near(&bundler->bytes, slices[i].end, slices[i].start);
        if (transaction->extra)
            varint_append(&bundler->bytes, slices[i].span);
    }
}

static bool read_slices(struct cursor *in, const struct bundle *bundle,
                        struct transaction *transaction)
{
    struct slice slice = {.end = transaction->start};

    for (size_t left = cursor_varint(in); left; left--) {
        slice.thread = (uint32_t)varint_read_near(in, bundle->thread);
        slice.start = varint_read_near(in, slice.end);
        slice.end = varint_read_near(in, slice.start);
        slice.span = transaction->extra ? (uint32_t)cursor_varint(in) : 0;
        BUFFER_PUSH(&transaction->slices, slice);
    }
    return !transaction->slices.failed;
}

static void append_children(struct bundler *bundler, const struct transaction *transaction)
{
    struct buffer *out = &bundler->bytes;

    varint_append(out, transaction_child_count(transaction));
    for (size_t i = 0; i < transaction_child_count(transaction); i++) {
        const struct child_span *child = transaction_child(transaction, i);
        bool has_id = id_is_set(child->span_id, sizeof child->span_id);

        varint_append(out, (unsigned)child->role << ROLE_SHIFT | (has_id ? HAS_SPAN_ID : 0));
        append_labels(bundler, child->labels);
        buffer_append(out, child->span_id, has_id ? sizeof child->span_id : 0);
        varint_append_near(out, child->start, transaction->start);
        varint_append_near(out, child->end, child->start);
        varint_append(out, child->number);
        varint_append(out, child->parent);
    }
}

static bool read_children(struct cursor *in, const struct bundle *bundle,
                          struct transaction *transaction)
{
    for (size_t left = cursor_varint(in); left; left--) {
        uint64_t flags = cursor_varint(in);
        struct child_span child = {.key = PACKED_KEY,
                                   .role = (enum span_role)(flags >> ROLE_SHIFT)};

        child.labels = read_labels(in, bundle);
        if (flags & HAS_SPAN_ID)
            cursor_copy(in, child.span_id, sizeof child.span_id);
        child.start = varint_read_near(in, transaction->start);
        child.end = varint_read_near(in, child.start);
        child.number = (uint32_t)cursor_varint(in);
        child.parent = (uint32_t)cursor_varint(in);
        if (!BUFFER_PUSH(&transaction->extra->children, child))
            return false;
        labels_get(child.labels);
    }
    return true;
}

static unsigned flags_of(const struct transaction *transaction)
{
    return (id_is_set(transaction->trace_id, sizeof transaction->trace_id) ? HAS_TRACE_ID : 0) |
           (id_is_set(transaction->span_id, sizeof transaction->span_id) ? HAS_SPAN_ID : 0) |
           (transaction->extra ? HAS_CHILDREN : 0) | (transaction->marked ? IS_MARKED : 0) |
           (transaction->failed ? IS_FAILED : 0) | (transaction->incomplete ? IS_INCOMPLETE : 0) |
           (unsigned)transaction->role << ROLE_SHIFT;
}

static bool begin_bundle(struct bundler *bundler, const struct transaction *first)
{
    bundler->head = heap_malloc(sizeof *bundler->head);
    if (bundler->head)
        *bundler->head = (struct bundle){
            .start = first->start,
            .end = first->end,
            .origin = first->end,
            .thread = first->slices.size ? BUFFER_ITEMS(&first->slices, struct slice)->thread : 0,
            .references = 1};
    return bundler->head;
}

bool bundler_add(struct bundler *bundler, const struct transaction *transaction)
{
    struct buffer *out = &bundler->bytes;
    size_t offset = out->size;
    unsigned flags = flags_of(transaction);

    if (!bundler->head && !begin_bundle(bundler, transaction))
        return false;

    struct bundle *bundle = bundler->head;
    uint64_t lateness = (uint64_t)transaction->end - (uint64_t)bundle->origin + LONGEST;
    if (offset > FULL_SIZE || lateness > 2 * LONGEST || !buffer_extend(out, sizeof(struct head)))
        return false;
    varint_append(out, flags);
    append_labels(bundler, transaction->labels);
    buffer_append(out, transaction->trace_id,
                  flags & HAS_TRACE_ID ? sizeof transaction->trace_id : 0);
    buffer_append(out, transaction->span_id, flags & HAS_SPAN_ID ? sizeof transaction->span_id : 0);
    append_slices(bundler, transaction);
    if (flags & HAS_CHILDREN)
        append_children(bundler, transaction);

    struct head head = {(uint16_t)offset, (uint16_t)(out->size - offset),
                        (int32_t)(transaction->end - bundle->origin),
                        (uint32_t)(transaction->end - transaction->start)};
    memcpy(out->data + offset, &head, sizeof head);
    bundle->start = MIN(bundle->start, transaction->start);
    bundle->end = MAX(bundle->end, transaction->end);
    return true;
}

struct bundle *bundler_finish(struct bundler *bundler, struct transactions *store)
{
    const struct buffer *bytes = &bundler->bytes;
    struct bundle *bundle = NULL;

    if (bytes->size && !bytes->failed && !bundler->head->labels.failed)
        bundle = heap_realloc(bundler->head, sizeof *bundle + bytes->size);
    if (bundle) {
        memcpy(bundle->bytes, bytes->data, bundle->size = bytes->size);
        buffer_trim(&bundle->labels);
    } else if (bundler->head) {
        bundle_put(store, bundler->head);
    }
    buffer_free(&bundler->bytes);
    table_free(&bundler->positions);
    bundler->head = NULL;
    return bundle;
}

void bundle_put(struct transactions *store, struct bundle *bundle)
{
    size_t position = 0;

    if (--bundle->references)
        return;
    for (struct table_slot *slot; (slot = table_next(&bundle->revived, &position));)
        transaction_put(store, table_pointer(slot->value));
    for (size_t i = 0; i < BUFFER_COUNT(&bundle->labels, struct labels *); i++)
        labels_put(&store->labels, BUFFER_ITEMS(&bundle->labels, struct labels *)[i]);
    table_free(&bundle->revived);
    buffer_free(&bundle->labels);
    free(bundle);
}

size_t bundle_bytes(const struct bundle *bundle)
{
    return sizeof *bundle + bundle->size + bundle->labels.size;
}

static struct head head_of(const struct packed *packed)
{
    struct head head;

    memcpy(&head, packed, sizeof head);
    return head;
}

static struct cursor body_of(const struct packed *packed)
{
    return cursor_over((const uint8_t *)packed + sizeof(struct head),
                       head_of(packed).size - sizeof(struct head));
}

const struct packed *bundle_next(const struct bundle *bundle, const struct packed *last)
{
    size_t offset = last ? (size_t)head_of(last).offset + head_of(last).size : 0;

    return offset < bundle->size ? (const void *)(bundle->bytes + offset) : NULL;
}

struct bundle *packed_bundle(const struct packed *packed)
{
    return (void *)((uint8_t *)packed - head_of(packed).offset - offsetof(struct bundle, bytes));
}

struct time_range packed_time(const struct packed *packed)
{
    int64_t end = packed_bundle(packed)->origin + head_of(packed).end;

    return (struct time_range){end - head_of(packed).duration, end};
}

/* Returns its flags. */
static uint64_t read_outline(struct cursor *in, const struct packed *packed,
                             struct transaction *outline)
{
    struct time_range time = packed_time(packed);
    uint64_t flags = cursor_varint(in);

    *outline = (struct transaction){.start = time.start,
                                    .end = time.end,
                                    .key = PACKED_KEY,
                                    .labels = read_labels(in, packed_bundle(packed)),
                                    .references = 1,
                                    .role = (uint8_t)(flags >> ROLE_SHIFT),
                                    .incomplete = flags & IS_INCOMPLETE,
                                    .dropped = true,
                                    .marked = flags & IS_MARKED,
                                    .failed = flags & IS_FAILED};
    if (flags & HAS_TRACE_ID)
        cursor_copy(in, outline->trace_id, sizeof outline->trace_id);
    if (flags & HAS_SPAN_ID)
        cursor_copy(in, outline->span_id, sizeof outline->span_id);
    return flags;
}

struct transaction packed_outline(const struct packed *packed)
{
    struct cursor in = body_of(packed);
    struct transaction outline;

    (void)read_outline(&in, packed, &outline);
    return outline;
}

bool packed_may_have(const struct packed *packed, const uint8_t span_id[8])
{
    struct cursor body = body_of(packed);

    return memmem(body.at, cursor_left(&body), span_id, 8) != NULL;
}

struct transaction *packed_unpack(struct transactions *store, const struct packed *packed)
{
    const struct bundle *bundle = packed_bundle(packed);
    struct transaction *transaction = heap_malloc(sizeof *transaction);
    struct cursor in = body_of(packed);

    if (!transaction)
        return NULL;

    bool has_children = read_outline(&in, packed, transaction) & HAS_CHILDREN;
    labels_get(transaction->labels);
    if ((!has_children || transaction_extend(transaction)) &&
        read_slices(&in, bundle, transaction) &&
        (!has_children || read_children(&in, bundle, transaction)))
        return transaction;
    transaction_put(store, transaction);
    return NULL;
}

struct transaction *bundle_revive(struct transactions *store, const struct packed *packed)
{
    struct bundle *bundle = packed_bundle(packed);
    struct transaction *transaction = packed_unpack(store, packed);

    if (transaction && bundle->references > 1 &&
        table_put_pointer(&bundle->revived, head_of(packed).offset, transaction))
        transaction_get(transaction);
    return transaction;
}

struct transaction *packed_borrow(struct transactions *store, const struct packed *packed)
{
    struct transaction *transaction =
        table_get_pointer(&packed_bundle(packed)->revived, head_of(packed).offset);

    if (transaction)
        return transactions_lend(store, transaction_get(transaction));
    transaction = packed_unpack(store, packed);
    return transaction ? transactions_lend(store, transaction) : NULL;
}
