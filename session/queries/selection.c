/* Which targets and transactions a query speaks of, and how they are described. */
#include "session/queries/selection.h"

#include <math.h>

#include "core/util.h"
#include "session/history/times.h"
#include "session/schedule/sampled.h"
#include "session/schedule/windows.h"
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

static struct tag copy_tag(struct arena *arena, struct tag tag)
{
    return (struct tag){arena_text(arena, tag.key), arena_text(arena, tag.value)};
}

/* What lies within the transaction of (start, end]. */
static struct part clip(const struct transaction *transaction, int64_t duration, int64_t start,
                        int64_t end)
{
    int64_t offset = MIN(MAX(start - transaction->start, 0), duration);

    return (struct part){.offset = offset,
                         .duration = MIN(MAX(end - transaction->start, offset), duration) - offset,
                         .name = ""};
}

/* Plus one, or 0 if it has no such child. */
static uint32_t position_of(const struct transaction *transaction, uint32_t number)
{
    const struct child_span *child =
        transaction->extra ? transaction_numbered_child(transaction, number) : NULL;

    return child ? (uint32_t)(child - transaction_child(transaction, 0)) + 1 : 0;
}

static void add_parts(struct transaction_info *info, struct arena *arena,
                      const struct transaction *transaction)
{
    const struct buffer *children = transaction->extra ? &transaction->extra->children : NULL;
    size_t slice_count = BUFFER_COUNT(&transaction->slices, struct slice);
    size_t span_count = children ? BUFFER_COUNT(children, struct child_span) : 0;
    struct part *parts = arena_alloc(arena, (slice_count + span_count) * sizeof *parts);

    if (!parts)
        return;
    info->slices = parts;
    info->slice_count = slice_count;
    for (size_t i = 0; i < slice_count; i++, parts++) {
        const struct slice *slice = &BUFFER_ITEMS(&transaction->slices, struct slice)[i];

        *parts = clip(transaction, info->duration, slice->start, slice->end);
        parts->thread = slice->thread;
        parts->within = position_of(transaction, slice->span);
    }
    info->spans = parts;
    info->span_count = span_count;
    for (size_t i = 0; i < span_count; i++, parts++) {
        const struct child_span *child = &BUFFER_ITEMS(children, struct child_span)[i];

        *parts = clip(transaction, info->duration, child->start, child->end);
        parts->name = arena_text(arena, labels_find(child->labels, LABEL_NAME));
        parts->within = position_of(transaction, child->parent);
        memcpy(parts->span_id, child->span_id, sizeof parts->span_id);
    }
}

struct transaction_info selection_transaction_info(struct arena *arena, struct selected selected,
                                                   int64_t now, bool with_parts)
{
    const struct transaction *transaction = selected.transaction;
    const struct target *target = &selected.session->target;
    const char *service = tags_find(&target->labels, "service");
    bool open = transaction_is_open(transaction);
    struct transaction_info info = {
        .pid = target->pid,
        .host = arena_text(arena, target->host),
        .service = arena_text(arena, service ? service : ""),
        .name = arena_text(arena, labels_find(transaction->labels, LABEL_NAME)),
        .status = arena_text(arena, labels_find(transaction->labels, LABEL_STATUS)),
        .start = transaction->start + selected.session->wall_offset,
        .duration = MAX((open ? now : transaction->end) - transaction->start, 0),
        .open = open,
        .incomplete = transaction->incomplete,
        .failed = transaction->failed,
        .not_profiled = sampled_misses(selected.session, KIND_DEFAULT, transaction),
        .kept = transaction->kept};
    struct tag tags[QUERY_MAX_TAGS];
    size_t position = 0;

    memcpy(info.trace_id, transaction->trace_id, sizeof info.trace_id);
    memcpy(info.span_id, transaction->span_id, sizeof info.span_id);
    for (struct tag tag; labels_next_tag(transaction->labels, &position, &tag);)
        tags[info.tag_count++] = copy_tag(arena, tag);
    info.tags = arena_copy(arena, tags, info.tag_count * sizeof *tags);
    if (with_parts)
        add_parts(&info, arena, transaction);
    return info;
}

void selection_describe_transaction(struct answer *answer, struct selected selected, int64_t now)
{
    struct transaction_info info = selection_transaction_info(&answer->arena, selected, now, false);

    BUFFER_PUSH(&answer->transactions, info);
}

static const char *describe_requests(const struct session *session)
{
    if (session_was_withheld(session, TIME_EARLIEST))
        return "some";
    if (session->untraced.size)
        return "windows";
    return session->sources[SOURCE_SPANS].final != TIME_EARLIEST || session->marks.has_transactions
               ? "all"
               : "off";
}

struct target_info selection_target_info(struct arena *arena, const struct session *session,
                                         int64_t now)
{
    const struct target *target = &session->target;
    const char *service = tags_find(&target->labels, "service");
    int64_t offset = session->wall_offset;
    int64_t end = MIN(session->ended, now);
    struct tag *labels = arena_alloc(arena, target->labels.size);
    struct time_range *rests = arena_copy(arena, session->untraced.data, session->untraced.size);
    struct target_info info = {
        .pid = target->pid,
        .host = arena_text(arena, target->host),
        .service = arena_text(arena, service ? service : ""),
        .runtime = arena_text(arena, target->runtime),
        .sampler = arena_text(arena, target->sampler),
        .hint = arena_text(arena, target->hint ? target->hint : ""),
        .state = session_has_ended(session) ? "ended" : "running",
        .requests = describe_requests(session),
        .budget = session->demands ? meter_report(&session->demands->meter, arena, offset) : NULL,
        .started = target->started,
        .on_demand = session_is_on_demand(session),
        .history = {session_oldest(session) + offset, end + offset},
        .untraced = rests,
        .untraced_count = rests ? BUFFER_COUNT(&session->untraced, struct time_range) : 0,
        .samples = session->history.samples,
        .transactions = session->transactions.begun,
        .memory = session_bytes(session),
        .labels = labels,
        .label_count = labels ? BUFFER_COUNT(&target->labels, struct tag) : 0,
        .counted = target->counted,
        .kinds = session_kinds(session),
        .losses = session->history.losses};

    sampled_describe(session, (struct time_range){session_oldest(session), end}, arena, &info);
    windows_describe(session, now, arena, &info);
    for (size_t i = 0; labels && i < info.label_count; i++)
        labels[i] = copy_tag(arena, BUFFER_ITEMS(&target->labels, struct tag)[i]);
    for (size_t i = 0; rests && i < info.untraced_count; i++)
        rests[i] = (struct time_range){rests[i].start + offset, MIN(rests[i].end, end) + offset};
    return info;
}
