/* A session's transactions, within a byte budget of their own. */
#include "session/transactions/transactions.h"

#include <stdlib.h>

#include "core/ceiling.h"
#include "core/heap.h"
#include "core/util.h"
#include "session/transactions/shelf.h"

void transactions_init(struct transactions *store, size_t budget)
{
    *store = (struct transactions){.dropped_until = TIME_EARLIEST,
                                   .leaving_until = TIME_EARLIEST,
                                   .budget = budget,
                                   .most_open = SIZE_MAX};
    TAILQ_INIT(&store->open);
    TAILQ_INIT(&store->ended);
    TAILQ_INIT(&store->retired);
    TAILQ_INIT(&store->shelf);
}

struct transaction *transactions_lend(struct transactions *store, struct transaction *transaction)
{
    if (buffer_push(&store->lent, &transaction, sizeof(struct transaction *)))
        return transaction;
    transaction_put(store, transaction);
    return NULL;
}

void transactions_tidy(struct transactions *store)
{
    for (size_t i = 0; i < BUFFER_COUNT(&store->lent, struct transaction *); i++)
        transaction_put(store, BUFFER_ITEMS(&store->lent, struct transaction *)[i]);
    buffer_free(&store->lent);
}

void transactions_free(struct transactions *store)
{
    for (size_t i = 0; i < BUFFER_COUNT(&store->just_ended, struct transaction *); i++)
        transaction_put(store, BUFFER_ITEMS(&store->just_ended, struct transaction *)[i]);
    while (!TAILQ_EMPTY(&store->open))
        transactions_drop(store, TAILQ_FIRST(&store->open));
    while (!TAILQ_EMPTY(&store->ended))
        transactions_drop(store, TAILQ_FIRST(&store->ended));
    while (!TAILQ_EMPTY(&store->retired))
        transactions_drop(store, TAILQ_FIRST(&store->retired));
    shelf_age(store, TIME_LATEST);
    transactions_tidy(store);
    buffer_free(&store->just_ended);
    table_free(&store->by_span_id);
    table_free(&store->by_key);
    label_pool_free(&store->labels);
}

size_t transactions_bytes(const struct transactions *store)
{
    return store->bytes + store->labels.bytes + table_bytes(&store->by_key) +
           table_bytes(&store->by_span_id) + table_bytes(&store->labels.by_hash);
}

void transaction_charge(struct transactions *store, struct transaction *transaction)
{
    const struct transaction_extra *extra = transaction->extra;
    size_t bytes = sizeof *transaction + transaction->slices.capacity;

    if (extra) {
        bytes += sizeof *extra + extra->children.capacity;
        for (size_t i = 0; i < COUNT_OF(extra->folded); i++)
            bytes += extra->folded[i] ? profile_bytes(extra->folded[i]) : 0;
    }
    if (transaction->dropped)
        bytes = 0;

    bool apart = transaction->retired || (transaction->kept && extra && extra->folded[0]);
    size_t kept_bytes = apart ? bytes : 0;
    bytes -= kept_bytes;
    /* These stay in the budget too, and would otherwise come to fill it. */
    kept_bytes += kept_bytes ? labels_size(transaction->labels) : 0;
    store->bytes += bytes - transaction->bytes;
    store->kept_bytes += kept_bytes - transaction->kept_bytes;
    transaction->bytes = (uint32_t)bytes;
    transaction->kept_bytes = (uint32_t)kept_bytes;
}

bool transactions_make_room(struct transactions *store, const struct transaction *spared)
{
    while (transactions_bytes(store) > store->budget) {
        struct transaction *oldest = TAILQ_FIRST(&store->ended);

        if (shelf_drop_first(store, oldest ? oldest->end : TIME_LATEST))
            continue;
        if (!oldest || oldest == spared)
            return false;
        transactions_retire(store, oldest);
    }
    return ceiling_allows(CEILING_INTAKE);
}

struct transaction *transactions_begin(struct transactions *store, int64_t time,
                                       const struct event_span *span)
{
    uint64_t key = span->context.count ? span->context.keys[0] : 0;
    bool fits = store->open_count < store->most_open && transactions_make_room(store, NULL);
    struct transaction *transaction = fits ? heap_malloc(sizeof *transaction) : NULL;

    if (!transaction || (key && !table_put_pointer(&store->by_key, key, transaction))) {
        free(transaction);
        return NULL;
    }
    *transaction = (struct transaction){.start = time,
                                        .end = TIME_LATEST,
                                        .key = key,
                                        .references = 1,
                                        .role = (uint8_t)span->role};
    memcpy(transaction->trace_id, span->trace_id, sizeof transaction->trace_id);
    memcpy(transaction->span_id, span->span_id, sizeof transaction->span_id);
    (void)labels_update(&store->labels, &transaction->labels, span);
    TAILQ_INSERT_TAIL(&store->open, transaction, link);
    store->open_count++;
    store->begun++;
    transaction_charge(store, transaction);
    return transaction;
}

static void forget_key(struct transactions *store, const struct transaction *transaction,
                       uint64_t key)
{
    if (table_get_pointer(&store->by_key, key) == transaction)
        table_remove(&store->by_key, key);
}

static uint64_t span_key(const uint8_t span_id[8])
{
    uint64_t key;

    memcpy(&key, span_id, sizeof key);
    return key;
}

void transactions_index(struct transactions *store, struct transaction *transaction,
                        const uint8_t span_id[8])
{
    if (span_key(span_id))
        (void)table_put_pointer(&store->by_span_id, span_key(span_id), transaction);
}

struct transaction *transactions_find(const struct transactions *store, const uint8_t span_id[8])
{
    return table_get_pointer(&store->by_span_id, span_key(span_id));
}

static void forget_span(struct transactions *store, const struct transaction *transaction,
                        uint64_t key, const uint8_t span_id[8])
{
    forget_key(store, transaction, key);
    if (transactions_find(store, span_id) == transaction)
        table_remove(&store->by_span_id, span_key(span_id));
}

void transactions_end(struct transactions *store, struct transaction *transaction, int64_t time)
{
    if (!transaction_is_open(transaction) || transaction->dropped)
        return;
    transaction->end = MAX(time, transaction->start);
    store->longest = MAX(store->longest, transaction->end - transaction->start);

    const struct transaction *last = TAILQ_LAST(&store->ended, transaction_list);
    transaction->last_end = last ? MAX(last->last_end, transaction->end) : transaction->end;
    TAILQ_REMOVE(&store->open, transaction, link);
    store->open_count--;
    TAILQ_INSERT_TAIL(&store->ended, transaction, link);
    if (!store->next_to_shelve)
        store->next_to_shelve = transaction;
    store->sampled -= transaction->sampled;
    /* An SDK says nothing of a transaction after its end. */
    if (transaction->marked)
        forget_key(store, transaction, transaction->key);
    buffer_trim(&transaction->slices);
    transaction_charge(store, transaction);
    if (buffer_push(&store->just_ended, &transaction, sizeof(struct transaction *)))
        transaction_get(transaction);
}

static void unlist_ended(struct transactions *store, struct transaction *transaction)
{
    if (store->next_to_shelve == transaction)
        store->next_to_shelve = TAILQ_NEXT(transaction, link);
    TAILQ_REMOVE(&store->ended, transaction, link);
}

void transactions_drop(struct transactions *store, struct transaction *transaction)
{
    if (transaction->dropped)
        return;
    if (!transaction_is_open(transaction) && !transaction->retired)
        store->dropped_until = MAX(store->dropped_until, transaction->end);
    transactions_remove(store, transaction);
}

void transactions_remove(struct transactions *store, struct transaction *transaction)
{
    if (transaction_is_open(transaction)) {
        TAILQ_REMOVE(&store->open, transaction, link);
        store->open_count--;
        /* Nobody else would end it, and a query may be waiting for that. */
        transaction->end = transaction->start;
        transaction->incomplete = true;
        store->sampled -= transaction->sampled;
    } else if (transaction->retired) {
        TAILQ_REMOVE(&store->retired, transaction, link);
    } else {
        unlist_ended(store, transaction);
    }
    if (!transaction->key && transaction->extra)
        transaction_unchain(store, transaction->extra);
    forget_span(store, transaction, transaction->key, transaction->span_id);
    for (size_t i = 0; transaction->extra && i < transaction_child_count(transaction); i++) {
        const struct child_span *child = transaction_child(transaction, i);

        forget_span(store, transaction, child->key, child->span_id);
    }
    transaction->dropped = true;
    transaction_charge(store, transaction);
    transaction_put(store, transaction);
}

struct transaction *transactions_insert(struct transactions *store, struct transaction *transaction,
                                        struct transaction *after)
{
    struct transaction *next = after ? TAILQ_NEXT(after, link) : TAILQ_FIRST(&store->ended);

    transaction->last_end = after ? MAX(after->last_end, transaction->end) : transaction->end;
    while (next && next->last_end < transaction->last_end)
        next = TAILQ_NEXT(next, link);
    if (next)
        TAILQ_INSERT_BEFORE(next, transaction, link);
    else
        TAILQ_INSERT_TAIL(&store->ended, transaction, link);
    store->longest = MAX(store->longest, transaction->end - transaction->start);
    transaction->dropped = false;
    buffer_trim(&transaction->slices);
    transaction_charge(store, transaction);
    return transaction;
}

static void add_retired(struct transactions *store, struct transaction *transaction)
{
    TAILQ_INSERT_TAIL(&store->retired, transaction, link);
    transaction->retired = true;
    transaction_charge(store, transaction);
}

void transactions_retire(struct transactions *store, struct transaction *transaction)
{
    if (!transaction->kept) {
        transactions_drop(store, transaction);
        return;
    }
    unlist_ended(store, transaction);
    store->dropped_until = MAX(store->dropped_until, transaction->end);
    add_retired(store, transaction);
}

struct transaction *transactions_first_to_go(const struct transactions *store)
{
    struct transaction *ended = TAILQ_FIRST(&store->ended);

    if (!TAILQ_EMPTY(&store->retired))
        return TAILQ_FIRST(&store->retired);
    return store->kept_bytes && ended && ended->end <= store->leaving_until ? ended : NULL;
}

void transactions_rescue(struct transactions *store, struct transaction *transaction)
{
    transaction->dropped = false;
    if (transaction->marked)
        transactions_index(store, transaction, transaction->span_id);
    add_retired(store, transaction_get(transaction));
}

bool transactions_drop_stuck(struct transactions *store, int64_t began_before)
{
    struct transaction *oldest = TAILQ_FIRST(&store->open);

    while (oldest && !oldest->key)
        oldest = TAILQ_NEXT(oldest, link);
    if (!oldest || oldest->start >= began_before)
        return false;
    transactions_drop(store, oldest);
    return true;
}

struct transaction *transaction_get(struct transaction *transaction)
{
    transaction->references++;
    return transaction;
}

void transaction_put(struct transactions *store, struct transaction *transaction)
{
    if (--transaction->references)
        return;
    for (size_t i = 0; i < transaction_child_count(transaction); i++)
        labels_put(&store->labels, transaction_child(transaction, i)->labels);
    if (transaction->extra) {
        buffer_free(&transaction->extra->children);
        for (size_t i = 0; i < COUNT_OF(transaction->extra->folded); i++)
            profile_destroy(transaction->extra->folded[i]);
        free(transaction->extra);
    }
    labels_put(&store->labels, transaction->labels);
    buffer_free(&transaction->slices);
    free(transaction);
}

bool transaction_enter(struct transactions *store, struct transaction *transaction, uint32_t thread,
                       int64_t time)
{
    return transaction_enter_child(store, transaction, 0, thread, time);
}

bool transaction_enter_child(struct transactions *store, struct transaction *transaction,
                             uint32_t number, uint32_t thread, int64_t time)
{
    struct slice slice = {time, TIME_LATEST, thread, number};
    bool fits = BUFFER_COUNT(&transaction->slices, struct slice) < TRANSACTION_MAX_SLICES &&
                transactions_make_room(store, transaction) &&
                BUFFER_PUSH(&transaction->slices, slice);

    /* A slice that came late moves back to its place. */
    struct slice *slices = BUFFER_ITEMS(&transaction->slices, struct slice);
    for (size_t i = BUFFER_COUNT(&transaction->slices, struct slice) - 1;
         fits && i > 0 && slices[i - 1].start > time; i--) {
        slices[i] = slices[i - 1];
        slices[i - 1] = slice;
    }
    transaction->incomplete |= !fits;
    transaction_charge(store, transaction);
    return fits;
}

void transaction_leave(struct transaction *transaction, uint32_t thread, int64_t time)
{
    for (size_t i = BUFFER_COUNT(&transaction->slices, struct slice); i > 0; i--) {
        struct slice *slice = &BUFFER_ITEMS(&transaction->slices, struct slice)[i - 1];

        if (slice->thread == thread) {
            slice->end = MIN(slice->end, MAX(time, slice->start));
            return;
        }
    }
}

struct transaction_extra *transaction_extend(struct transaction *transaction)
{
    if (!transaction->extra && (transaction->extra = heap_calloc(1, sizeof *transaction->extra)))
        transaction->extra->folded_until = TIME_EARLIEST;
    return transaction->extra;
}

bool transaction_begin_child(struct transactions *store, struct transaction *transaction,
                             int64_t time, const struct event_span *span)
{
    struct child_span child = {
        .start = time, .end = TIME_LATEST, .key = span->context.keys[0], .role = span->role};
    bool fits = transaction_child_count(transaction) < TRANSACTION_MAX_CHILDREN &&
                transactions_make_room(store, transaction) && transaction_extend(transaction) &&
                buffer_reserve_item(&transaction->extra->children, sizeof child) &&
                table_put_pointer(&store->by_key, child.key, transaction);

    if (fits) {
        for (uint32_t i = 1; i < span->context.count && !child.parent; i++) {
            const struct child_span *parent =
                transaction_find_child(transaction, span->context.keys[i]);

            child.parent = parent ? parent->number : 0;
        }
        child.number = ++transaction->extra->children_begun;
        memcpy(child.span_id, span->span_id, sizeof child.span_id);
        (void)labels_update(&store->labels, &child.labels, span);
        BUFFER_PUSH(&transaction->extra->children, child);
    }
    transaction->incomplete |= !fits;
    transaction_charge(store, transaction);
    return fits;
}

void transaction_release_child(struct transactions *store, const struct transaction *transaction,
                               const struct child_span *child)
{
    forget_span(store, transaction, child->key, child->span_id);
    labels_put(&store->labels, child->labels);
}

void transaction_prune(struct transactions *store, struct transaction *transaction, int64_t horizon)
{
    struct slice *slices = BUFFER_ITEMS(&transaction->slices, struct slice);
    size_t kept = 0;

    for (size_t i = 0; i < BUFFER_COUNT(&transaction->slices, struct slice); i++) {
        if (slices[i].end > horizon)
            slices[kept++] = slices[i];
    }
    transaction->slices.size = kept * sizeof *slices;

    kept = 0;
    for (size_t i = 0; i < transaction_child_count(transaction); i++) {
        struct child_span child = *transaction_child(transaction, i);

        if (child.end > horizon)
            *transaction_child(transaction, kept++) = child;
        else
            transaction_release_child(store, transaction, &child);
    }
    if (transaction->extra)
        transaction->extra->children.size = kept * sizeof(struct child_span);
    transaction_charge(store, transaction);
}
