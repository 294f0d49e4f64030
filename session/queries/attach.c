/* Transactions that a client begins and ends by hand. */
#include "session/queries/attach.h"

#include "core/util.h"
#include "session/queries/reader.h"

static struct event_span span_of(const struct query *query)
{
    struct event_span span = {.role = SPAN_WORK,
                              .name = query->name ? query->name : "",
                              .status = query->status ? query->status : "",
                              .tags = BUFFER_ITEMS(&query->tags, struct tag),
                              .tag_count = BUFFER_COUNT(&query->tags, struct tag)};

    memcpy(span.trace_id, query->trace_id, sizeof span.trace_id);
    memcpy(span.span_id, query->span_id, sizeof span.span_id);
    return span;
}

static struct session *choose_session(const struct query *query, struct session *const *sessions,
                                      size_t count, struct error *error)
{
    struct session *chosen = NULL;

    for (size_t i = 0; i < count; i++) {
        if (session_has_ended(sessions[i]) || !selection_reaches(query, sessions[i]))
            continue;
        if (chosen) {
            error_set(error, ERROR_INVALID, "there are several targets; give the pid of one");
            return NULL;
        }
        chosen = sessions[i];
    }
    if (!chosen)
        error_set(error, ERROR_NOT_FOUND, "no such target is running; /v1/targets lists them");
    return chosen;
}

static void add_threads(struct selected attached, struct buffer *buffer)
{
    const uint32_t *threads = BUFFER_ITEMS(buffer, uint32_t);

    buffer_sort(buffer, sizeof *threads, compare_u32);
    attached.transaction->all_threads = !buffer->size;
    for (size_t i = 0; i < BUFFER_COUNT(buffer, uint32_t); i++) {
        if (i == 0 || threads[i] != threads[i - 1])
            (void)transaction_enter(&attached.session->transactions, attached.transaction,
                                    threads[i], attached.transaction->start);
    }
}

bool attach_begin(struct consumer *consumer, struct session *const *sessions, size_t count,
                  int64_t now, struct error *error)
{
    struct query *query = &consumer->command.query;
    struct session *session = choose_session(query, sessions, count, error);
    struct event_span span = span_of(query);
    int64_t start = query->from || query->last ? consumer->from : now;

    if (!session)
        return false;
    if (start > now + SECOND)
        return error_set(error, ERROR_INVALID, "from: a transaction cannot begin in the future");

    struct transaction *transaction =
        transactions_begin(&session->transactions, MIN(start, now), &span);
    if (!transaction && session->transactions.open_count >= session->transactions.most_open)
        return error_set(
            error, ERROR_LIMIT,
            "%zu transactions are open already; detach some, or raise --max-transactions",
            session->transactions.open_count);
    if (!transaction)
        return error_set(
            error, ERROR_LIMIT,
            "open transactions fill their share of --memory; detach some, or raise it");
    consumer->attached = (struct selected){session, transaction_get(transaction)};
    transaction->too_early = start < session_oldest(session);
    add_threads(consumer->attached, &query->threads);

    /* The rest of the query has described the transaction, and must not filter its profile. */
    consumer->kind = query->kind == KIND_DEFAULT ? KIND_WALL : query->kind;
    consumer->selected = true;
    query_free(query);

    struct reader reader = reader_make(session, query, consumer->kind, true, start);
    if (buffer_reserve(&consumer->readers, sizeof reader) &&
        reader_enqueue(&reader, consumer->attached))
        return BUFFER_PUSH(&consumer->readers, reader);
    transactions_drop(&session->transactions, transaction);
    return error_no_memory(error);
}

void attach_end(struct consumer *consumer, const struct query *changes, int64_t now)
{
    struct session *session = consumer->attached.session;
    struct transaction *transaction = consumer->attached.transaction;
    struct event_span span = span_of(changes);

    if (!transaction_is_open(transaction))
        return;
    if (!labels_update(&session->transactions.labels, &transaction->labels, &span))
        history_add_loss(&session->history, LOSS_SPANS, 1, now, now);
    transactions_end(&session->transactions, transaction, now);
}
