/* Which targets and transactions a query speaks of. */
#include "session/queries/selection.h"

#include <math.h>

#include "core/util.h"
#include "session/history/times.h"
#include "session/transactions/nested.h"
#include "session/transactions/shelf.h"

static size_t tag_count(const struct query *query)
{
    return BUFFER_COUNT(&query->tags, struct tag);
}

static const struct tag *tag_at(const struct query *query, size_t index)
{
    return &BUFFER_ITEMS(&query->tags, struct tag)[index];
}

/* The retired would skew any total, so they are given only to those who ask. */
static bool wants_retired(const struct query *query)
{
    return query->kept || query_has_id(query);
}

bool selection_reaches(const struct query *query, const struct session *session)
{
    return query_wants_pid(query, session->target.pid) &&
           (!query->owner || query->owner == session->target.owner) &&
           (!session_is_stripped(session) || wants_retired(query));
}

bool selection_wants_target(const struct query *query, const struct session *session)
{
    for (size_t i = 0; i < tag_count(query); i++) {
        const char *label = tags_find(&session->target.labels, tag_at(query, i)->key);

        if (label && strcmp(label, tag_at(query, i)->value) != 0)
            return false;
    }
    return selection_reaches(query, session);
}

bool selection_is_by_transaction(const struct query *query, const struct session *session)
{
    for (size_t i = 0; i < tag_count(query); i++) {
        if (!tags_find(&session->target.labels, tag_at(query, i)->key))
            return true;
    }
    return query_names_transactions(query);
}

static bool id_matches(const uint8_t *wanted, const uint8_t *id, size_t size)
{
    return memcmp(wanted, id, size) == 0 || !id_is_set(wanted, size);
}

static bool matches(const struct query *query, const struct session *session,
                    const struct transaction *transaction)
{
    const struct labels *labels = transaction->labels;

    if (!id_matches(query->trace_id, transaction->trace_id, sizeof query->trace_id) ||
        !id_matches(query->span_id, transaction->span_id, sizeof query->span_id) ||
        transaction->end - transaction->start < query->min_duration ||
        (query->kept && !transaction->kept) ||
        (query->name && strcmp(query->name, labels_find(labels, LABEL_NAME)) != 0) ||
        (query->status && !query_wants_status(query, labels_find(labels, LABEL_STATUS))))
        return false;
    for (size_t i = 0; i < tag_count(query); i++) {
        const struct tag *tag = tag_at(query, i);

        if (!tags_find(&session->target.labels, tag->key) &&
            strcmp(tag->value, labels_find(labels, tag->key)) != 0)
            return false;
    }
    return true;
}

bool selection_wants_transaction(const struct query *query, struct selected selected)
{
    if (selected.transaction)
        return matches(query, selected.session, selected.transaction);

    struct transaction outline = packed_outline(selected.packed);
    return matches(query, selected.session, &outline);
}

/* Live views ask for the last moment again and again, and must not pay for all of history. */
static struct transaction *first_to_matter(struct transaction_list *ended, int64_t from)
{
    struct transaction *first = TAILQ_FIRST(ended);

    if (first && first->last_end > from)
        return first;
    first = NULL;
    for (struct transaction *earlier = TAILQ_LAST(ended, transaction_list);
         earlier && earlier->last_end > from; earlier = TAILQ_PREV(earlier, transaction_list, link))
        first = earlier;
    return first;
}

/* Adds the transaction if it is wanted, or else its nested span if that is. */
static void consider(struct buffer *selection, const struct query *query, struct selected selected)
{
    if (selected.transaction->extra && id_is_set(query->span_id, sizeof query->span_id) &&
        memcmp(query->span_id, selected.transaction->span_id, sizeof query->span_id) != 0)
        selected.transaction = nested_borrow_excerpt(&selected.session->transactions,
                                                     selected.transaction, query->span_id);
    if (selected.transaction && selection_wants_transaction(query, selected))
        BUFFER_PUSH(selection, selected);
}

static void consider_packed(struct buffer *selection, const struct query *query,
                            struct selected selected)
{
    if (!id_is_set(query->span_id, sizeof query->span_id)) {
        if (selection_wants_transaction(query, selected))
            BUFFER_PUSH(selection, selected);
    } else if (packed_may_have(selected.packed, query->span_id)) {
        struct selected whole = {selected.session, selected_borrow(selected)};

        if (whole.transaction)
            consider(selection, query, whole);
        else
            selection->failed = true;
    }
}

static void gather_retired(struct buffer *selection, const struct query *query,
                           struct session *session, int64_t from, int64_t to)
{
    for (struct transaction *retired = first_to_matter(&session->transactions.retired, from);
         retired; retired = TAILQ_NEXT(retired, link)) {
        if (retired->end > from && retired->end <= to)
            consider(selection, query, (struct selected){session, retired});
    }
}

/* Merges those on the shelf with those in the list. */
static void gather_ended(struct buffer *selection, const struct query *query,
                         struct session *session, int64_t from, int64_t to)
{
    struct transaction *listed = first_to_matter(&session->transactions.ended, from);
    struct shelf_walk walk = shelf_walk(&session->transactions, from, to);

    for (const struct packed *packed = shelf_next(&walk); listed || packed;) {
        if (packed && (!listed || packed_time(packed).end < listed->end)) {
            if (packed_time(packed).end <= to)
                consider_packed(selection, query, (struct selected){session, NULL, packed});
            packed = shelf_next(&walk);
        } else {
            if (listed->end > from && listed->end <= to)
                consider(selection, query, (struct selected){session, listed});
            listed = TAILQ_NEXT(listed, link);
        }
    }
}

void selection_gather(struct buffer *selection, const struct query *query, struct session *session,
                      int64_t from, int64_t to, bool open)
{
    struct transactions *store = &session->transactions;

    if (wants_retired(query))
        gather_retired(selection, query, session, from, to);
    gather_ended(selection, query, session, from, to);
    for (struct transaction *unended = open ? TAILQ_FIRST(&store->open) : NULL; unended;
         unended = TAILQ_NEXT(unended, link))
        consider(selection, query, (struct selected){session, unended});
}

void selection_gather_all(struct buffer *selection, struct session *session, int64_t from,
                          int64_t to)
{
    struct query all = {0};

    gather_retired(selection, &all, session, from, to);
    gather_ended(selection, &all, session, from, to);
}

void selection_look_up(struct buffer *selection, const struct query *query, struct session *session)
{
    struct transaction *transaction = transactions_find(&session->transactions, query->span_id);

    if (transaction)
        consider(selection, query, (struct selected){session, transaction});
}

static int64_t duration_of(struct selected selected)
{
    struct time_range time = selected_time(selected);

    return time.end - time.start;
}

void selection_keep_percentiles(struct buffer *selection, const struct query *query)
{
    struct selected *items = BUFFER_ITEMS(selection, struct selected);
    size_t count = BUFFER_COUNT(selection, struct selected);
    struct buffer durations = {0};

    if (!query_has_percentile(query) || !count)
        return;
    for (size_t i = 0; i < count; i++)
        buffer_append(&durations, &(int64_t){duration_of(items[i])}, sizeof(int64_t));
    selection->failed |= durations.failed;
    if (!durations.failed) {
        double upper = query->max_percentile > 0 ? query->max_percentile : 100;
        size_t first =
            MIN((size_t)floor((double)count * query->percentile / 100 + 1e-9), count - 1);
        size_t end = MAX((size_t)ceil((double)count * upper / 100 - 1e-9), first + 1);
        size_t kept = 0;

        times_sort(&durations);
        for (size_t i = 0; i < count; i++) {
            if (duration_of(items[i]) >= times_at(&durations, first) &&
                duration_of(items[i]) <= times_at(&durations, MIN(end, count) - 1))
                items[kept++] = items[i];
        }
        selection->size = kept * sizeof *items;
    }
    buffer_free(&durations);
}
