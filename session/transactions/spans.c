/* Turns span events and thread switches into transactions and their slices. */
#include "session/transactions/spans.h"

#include "core/cursor.h"
#include "core/util.h"

/* Past this, order is given up for room: the waiting events are applied at once. */
#define MAX_WAITING (8 * MIB)

/* When open transactions fill the budget, those this old give way to new ones. */
#define STUCK_TIME (60 * SECOND)

struct waiting {
    int64_t time;
    uint32_t offset; /* of its payload; also its place in the order of arrival */
    uint32_t size;
    uint32_t thread;
    enum event_type type;
};

static void leave(struct spans *spans, uint32_t thread, int64_t time)
{
    struct transaction *transaction = table_get_pointer(&spans->running, thread);

    if (!transaction)
        return;
    transaction_leave(transaction, thread, time);
    table_remove(&spans->running, thread);
    transaction_put(spans->store, transaction);
}

static void leave_all(struct spans *spans, int64_t time)
{
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&spans->running, &position));) {
        transaction_leave(table_pointer(slot->value), (uint32_t)slot->key, time);
        transaction_put(spans->store, table_pointer(slot->value));
    }
    table_free(&spans->running);
}

void spans_free(struct spans *spans)
{
    leave_all(spans, TIME_LATEST);
    buffer_free(&spans->waiting);
    buffer_free(&spans->payloads);
    buffer_free(&spans->spare);
}

static void lose(struct spans *spans, enum loss kind, int64_t time)
{
    history_add_loss(spans->history, kind, 1, time, time);
}

struct found_span spans_find(const struct spans *spans, uint64_t key)
{
    struct transaction *transaction = table_get_pointer(&spans->store->by_key, key);

    if (!transaction || transaction->key == key)
        return (struct found_span){transaction, NULL};
    struct child_span *child = transaction_find_child(transaction, key);
    return (struct found_span){child ? transaction : NULL, child};
}

/* The context's transaction, and its innermost child that is still open. */
static struct found_span find_innermost(const struct spans *spans,
                                        const struct span_context *context)
{
    struct found_span found = {0};

    for (uint32_t i = 0; i < context->count && !found.child; i++) {
        struct transaction *transaction =
            table_get_pointer(&spans->store->by_key, context->keys[i]);

        if (!found.transaction)
            found.transaction = transaction;
        if (transaction && transaction == found.transaction)
            found.child = transaction_find_child(transaction, context->keys[i]);
    }
    return found;
}

/* Only a span that has an id can be asked for, so only such a one needs slices of its own. */
static uint32_t number_for_slices(struct found_span found)
{
    const struct child_span *child = found.child;

    while (child && !id_is_set(child->span_id, sizeof child->span_id))
        child = transaction_numbered_child(found.transaction, child->parent);
    return child ? child->number : 0;
}

static uint32_t running_number(const struct transaction *transaction, uint32_t thread)
{
    for (size_t i = BUFFER_COUNT(&transaction->slices, struct slice);
         transaction->extra && i-- > 0;) {
        if (BUFFER_ITEMS(&transaction->slices, struct slice)[i].thread == thread)
            return BUFFER_ITEMS(&transaction->slices, struct slice)[i].span;
    }
    return 0;
}

void spans_switch(struct spans *spans, uint32_t thread, int64_t time, struct found_span found)
{
    struct transaction *transaction =
        found.transaction && time < found.transaction->end ? found.transaction : NULL;
    uint32_t number = number_for_slices(found);

    if (table_get_pointer(&spans->running, thread) == transaction &&
        (!transaction || running_number(transaction, thread) == number))
        return;
    leave(spans, thread, time);
    if (!transaction)
        return;
    if (table_put_pointer(&spans->running, thread, transaction) &&
        transaction_enter_child(spans->store, transaction_get(transaction), number, thread, time))
        return;
    lose(spans, LOSS_SPANS, time);
}

struct found_span spans_begin(struct spans *spans, const struct event *event)
{
    const struct event_span *span = &event->span;
    struct transaction *transaction = find_innermost(spans, &span->context).transaction;

    if (span->role == SPAN_REQUEST || (transaction && event->time >= transaction->end))
        transaction = NULL;
    if (transaction) {
        if (transaction->marked && transaction_shed_child(spans->store, transaction))
            lose(spans, LOSS_SPANS, event->time);
        if (!transaction_begin_child(spans->store, transaction, event->time, span))
            lose(spans, LOSS_SPANS, event->time);
        return find_innermost(spans, &span->context);
    }
    if (span->role == SPAN_CALL)
        return (struct found_span){0};
    while (!(transaction = transactions_begin(spans->store, event->time, span)) &&
           transactions_drop_stuck(spans->store, event->time - STUCK_TIME))
        lose(spans, LOSS_TRANSACTIONS, event->time);
    if (!transaction)
        lose(spans, LOSS_TRANSACTIONS, event->time);
    return (struct found_span){transaction, NULL};
}

static void begin(struct spans *spans, const struct event *event)
{
    const struct transaction *around = find_innermost(spans, &event->span.context).transaction;

    /* Children may share a key, because .NET 10 repeats some. A transaction's own is unique. */
    if (!around || around->key != event->span.context.keys[0])
        spans_switch(spans, event->thread, event->time, spans_begin(spans, event));
}

/* An SDK's threads say nothing of it, and may never be heard of again. */
static void dismiss_threads(struct spans *spans, const struct transaction *transaction,
                            int64_t time)
{
    for (size_t i = 0; i < BUFFER_COUNT(&transaction->slices, struct slice); i++) {
        const struct slice *slice = &BUFFER_ITEMS(&transaction->slices, struct slice)[i];

        if (slice->end == TIME_LATEST &&
            table_get_pointer(&spans->running, slice->thread) == transaction)
            leave(spans, slice->thread, time);
    }
}

void spans_end(struct spans *spans, struct found_span found, int64_t time)
{
    struct transaction *transaction = found.transaction;
    struct child_span *child = found.child;

    if (!child) {
        if (transaction->marked)
            dismiss_threads(spans, transaction, time);
        transactions_end(spans->store, transaction, time);
        return;
    }
    child->end = time;

    struct found_span parent = {transaction,
                                transaction_numbered_child(transaction, child->parent)};
    for (size_t i = BUFFER_COUNT(&transaction->slices, struct slice); i-- > 0;) {
        struct slice slice = BUFFER_ITEMS(&transaction->slices, struct slice)[i];

        if (slice.start < child->start)
            break;
        if (slice.end == TIME_LATEST &&
            transaction_is_within(transaction, slice.span, child->number))
            spans_switch(spans, slice.thread, MAX(time, slice.start), parent);
    }
}

void spans_relabel(struct spans *spans, struct found_span found, const struct event *event)
{
    struct labels **labels = found.child ? &found.child->labels : &found.transaction->labels;

    if (!labels_update(&spans->store->labels, labels, &event->span))
        lose(spans, LOSS_SPANS, event->time);
}

static bool has_role(struct found_span found, enum span_role role)
{
    return found.transaction && (found.child ? found.child->role : found.transaction->role) == role;
}

static void update(struct spans *spans, const struct event *event)
{
    for (uint32_t i = 0; i < event->span.context.count; i++) {
        struct found_span found = spans_find(spans, event->span.context.keys[i]);

        if (has_role(found, event->span.role)) {
            spans_relabel(spans, found, event);
            return;
        }
    }
}

static void end(struct spans *spans, const struct event *event)
{
    const struct event_span *span = &event->span;
    struct found_span found = spans_find(spans, span->context.keys[0]);

    /* A span that is stopped in another async context ends under that context's key. */
    if (!has_role(found, span->role))
        return;
    if (span->name[0] || span->status[0] || span->tag_count)
        spans_relabel(spans, found, event);
    spans_end(spans, found, event->time);
}

/* What the thread did since is unknown, and it may have been any of the open transactions. */
static void interrupt(struct spans *spans, const struct event *event)
{
    struct transaction *transaction;

    leave(spans, event->thread, event->time);
    TAILQ_FOREACH (transaction, &spans->store->open, link)
        transaction->incomplete |= transaction->key != 0;
}

static void apply(struct spans *spans, const struct event *event)
{
    if (event->type == EVENT_LOSS)
        interrupt(spans, event);
    else if (event->type == EVENT_SWITCH)
        spans_switch(spans, event->thread, event->time, find_innermost(spans, &event->context));
    else if (event->span.context.count == 0)
        return;
    else if (event->type == EVENT_SPAN_BEGIN)
        begin(spans, event);
    else if (event->type == EVENT_SPAN_UPDATE)
        update(spans, event);
    else
        end(spans, event);
}

static void pack_text(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text) + 1);
}

static const char *unpack_text(struct cursor *in)
{
    return (const char *)cursor_bytes(in, strlen((const char *)in->at) + 1);
}

static void pack(struct buffer *out, const struct event *event)
{
    const struct event_span *span = &event->span;
    const struct span_context *context =
        event->type == EVENT_SWITCH ? &event->context : &span->context;

    buffer_append_byte(out, event->type == EVENT_LOSS ? 0 : (uint8_t)context->count);
    if (event->type == EVENT_LOSS)
        return;
    buffer_append(out, context->keys, context->count * sizeof *context->keys);
    if (event->type == EVENT_SWITCH)
        return;
    buffer_append_byte(out, (uint8_t)span->role);
    buffer_append_byte(out, (uint8_t)span->rank);
    buffer_append(out, span->trace_id, sizeof span->trace_id);
    buffer_append(out, span->span_id, sizeof span->span_id);
    pack_text(out, span->name);
    pack_text(out, span->status);
    for (size_t i = 0; i < MIN(span->tag_count, QUERY_MAX_TAGS); i++) {
        pack_text(out, span->tags[i].key);
        pack_text(out, span->tags[i].value);
    }
}

static void unpack(struct cursor *in, struct event *event, struct tag *tags)
{
    struct event_span *span = &event->span;
    struct span_context *context = event->type == EVENT_SWITCH ? &event->context : &span->context;

    context->count = cursor_u8(in);
    cursor_copy(in, context->keys, context->count * sizeof *context->keys);
    if (!cursor_left(in))
        return;
    span->role = (enum span_role)cursor_u8(in);
    span->rank = (enum name_rank)cursor_u8(in);
    cursor_copy(in, span->trace_id, sizeof span->trace_id);
    cursor_copy(in, span->span_id, sizeof span->span_id);
    span->name = unpack_text(in);
    span->status = unpack_text(in);
    span->tags = tags;
    for (span->tag_count = 0; cursor_left(in); span->tag_count++) {
        tags[span->tag_count].key = unpack_text(in);
        tags[span->tag_count].value = unpack_text(in);
    }
}

void spans_add(struct spans *spans, const struct event *event)
{
    if (spans->payloads.size + spans->waiting.size > MAX_WAITING)
        spans_advance(spans, TIME_LATEST);

    struct waiting waiting = {.time = event->type == EVENT_LOSS ? event->loss.since : event->time,
                              .offset = (uint32_t)spans->payloads.size,
                              .thread = event->thread,
                              .type = event->type};
    pack(&spans->payloads, event);
    waiting.size = (uint32_t)spans->payloads.size - waiting.offset;
    spans->earliest = spans->waiting.size ? MIN(spans->earliest, waiting.time) : waiting.time;
    if (spans->payloads.failed || !BUFFER_PUSH(&spans->waiting, waiting)) {
        spans->payloads.failed = spans->waiting.failed = false;
        lose(spans, LOSS_SPANS, event->time);
    }
}

static int order_waiting(const void *left, const void *right)
{
    const struct waiting *a = left;
    const struct waiting *b = right;

    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->offset, b->offset);
}

void spans_advance(struct spans *spans, int64_t watermark)
{
    struct waiting *waiting = BUFFER_ITEMS(&spans->waiting, struct waiting);
    const uint8_t *payloads = spans->payloads.data;
    size_t kept = 0;

    if (!spans->waiting.size || !payloads || spans->earliest > watermark)
        return;
    buffer_clear(&spans->spare);
    if (!buffer_reserve(&spans->spare, spans->payloads.size))
        watermark = TIME_LATEST;
    buffer_sort(&spans->waiting, sizeof *waiting, order_waiting);

    for (size_t i = 0; i < BUFFER_COUNT(&spans->waiting, struct waiting); i++) {
        struct waiting next = waiting[i];
        struct cursor payload = cursor_over(payloads + next.offset, next.size);

        if (next.time <= watermark) {
            struct event event = {.type = next.type, .thread = next.thread, .time = next.time};
            struct tag tags[QUERY_MAX_TAGS];

            unpack(&payload, &event, tags);
            apply(spans, &event);
        } else {
            next.offset = (uint32_t)spans->spare.size;
            buffer_append(&spans->spare, payload.at, next.size);
            waiting[kept++] = next;
        }
    }
    spans->waiting.size = kept * sizeof *waiting;
    spans->earliest = waiting[0].time;

    struct buffer used = spans->payloads;
    spans->payloads = spans->spare;
    spans->spare = used;
    spans->payloads.failed = false;
}

void spans_close(struct spans *spans, int64_t time)
{
    spans_advance(spans, TIME_LATEST);
    leave_all(spans, time);
    for (struct transaction *open = TAILQ_FIRST(&spans->store->open), *next; open; open = next) {
        next = TAILQ_NEXT(open, link);
        if (open->key && !open->marked) {
            open->incomplete = true;
            transactions_end(spans->store, open, time);
        }
    }
}

void spans_prune(struct spans *spans)
{
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&spans->running, &position));) {
        const struct transaction *transaction = table_pointer(slot->value);

        if (transaction->dropped || transaction->retired) {
            leave(spans, (uint32_t)slot->key, TIME_LATEST);
            position = 0;
        }
    }
}
