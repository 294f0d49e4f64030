/* How a consumer chooses the transactions of a single answer. */
#include "session/queries/consumer_internal.h"

#include "core/util.h"
#include "session/queries/description.h"
#include "session/transactions/nested.h"

/* A request ends a moment after its client has the response, and may have asked us about it. */
#define RESPONSE_LEAD (20 * MILLISECOND)

#define DEFAULT_LIST 100
#define LISTED_PARTS_LIMIT (16 * MIB)

static int order_newest_first(const void *left, const void *right)
{
    struct time_range a = selected_time(*(const struct selected *)left);
    struct time_range b = selected_time(*(const struct selected *)right);

    return a.end != b.end ? COMPARE(b.end, a.end) : COMPARE(b.start, a.start);
}

static enum progress list_transactions(struct consumer *consumer, struct buffer *selection,
                                       int64_t now)
{
    const struct query *query = &consumer->command.query;
    uint32_t limit = query->limit ? query->limit : DEFAULT_LIST;
    struct answer *answer = answer_create(consumer->command.ticket);

    answer->list = true;
    buffer_sort(selection, sizeof(struct selected), order_newest_first);
    for (size_t i = 0; i < MIN(BUFFER_COUNT(selection, struct selected), limit); i++) {
        struct selected next = BUFFER_ITEMS(selection, struct selected)[i];

        next.transaction = selected_borrow(next);
        if (!next.transaction) {
            answer_destroy(answer);
            return consumer_fail_for_memory(consumer);
        }

        struct transaction_info info = description_of_transaction(
            &answer->arena, next, now, query->in_order && answer->arena.bytes < LISTED_PARTS_LIMIT);
        BUFFER_PUSH(&answer->transactions, info);
    }
    consumer_deliver(consumer, answer, true);
    return PROGRESS_DONE;
}

/* An SDK's span has one place, so once it is found, no other target need be heard from. */
static bool look_up(struct consumer *consumer, struct buffer *selection)
{
    const struct query *query = &consumer->command.query;
    bool by_span = id_is_set(query->span_id, sizeof query->span_id) && !query->from && !query->last;

    for (size_t i = 0; by_span && i < reader_count(consumer) && !selection->size; i++)
        selection_look_up(selection, query, reader_session(reader_at(consumer, i)));
    /* One that has been packed is in no index. Searching is slow, so it is done once. */
    for (size_t i = 0;
         by_span && !consumer->searched && i < reader_count(consumer) && !selection->size; i++) {
        struct session *session = reader_session(reader_at(consumer, i));

        if (session->marks.has_transactions)
            selection_gather(selection, query, session, TIME_EARLIEST, TIME_LATEST, false);
    }
    consumer->searched = true;
    return selection->size > 0;
}

/* False while some target has not yet said what ended by `to`. */
static bool gather(struct consumer *consumer, struct buffer *selection, int64_t to, bool open)
{
    for (size_t i = 0; i < reader_count(consumer); i++) {
        const struct reader *reader = reader_at(consumer, i);

        if (reader->by_transaction && session_final(reader_session(reader), NEED_SPANS) < to)
            return false;
    }
    for (size_t i = 0; i < reader_count(consumer); i++) {
        struct session *session = reader_session(reader_at(consumer, i));

        if (!reader_at(consumer, i)->by_transaction)
            continue;
        selection_gather(selection, &consumer->command.query, session, consumer->from,
                         open ? TIME_LATEST : to, open);
        consumer->crowded_out |= session_was_crowded(session, consumer->from);
    }
    return true;
}

/* The same is asked at every step, so an SDK's span, which may have many slices, is not copied. */
static bool awaits_nested_span(const struct consumer *consumer)
{
    const uint8_t *span_id = consumer->command.query.span_id;

    for (size_t i = 0; i < reader_count(consumer); i++) {
        const struct transaction *whole =
            transactions_find(&reader_session(reader_at(consumer, i))->transactions, span_id);

        if (whole && memcmp(whole->span_id, span_id, sizeof whole->span_id) != 0 &&
            nested_is_open(whole, span_id))
            return true;
    }
    return false;
}

/* An excerpt does not change, so one of a span that is still open has to be made again. */
static bool has_open_excerpt(const struct buffer *selection)
{
    for (size_t i = 0; i < BUFFER_COUNT(selection, struct selected); i++) {
        const struct transaction *transaction =
            BUFFER_ITEMS(selection, struct selected)[i].transaction;

        if (transaction && transaction->dropped && transaction_is_open(transaction))
            return true;
    }
    return false;
}

/* A part of a trace may be in a batch that never came. */
static bool may_lack_part(const struct consumer *consumer, const struct session *session)
{
    const struct query *query = &consumer->command.query;

    return session->history.losses.count[LOSS_BATCHES] &&
           !id_is_set(query->span_id, sizeof query->span_id);
}

/* The targets that have no part in an id's profile neither delay it nor add their notes. */
static void narrow_to_id(struct consumer *consumer, const struct buffer *selection)
{
    const struct transaction *first = BUFFER_ITEMS(selection, struct selected)->transaction;

    for (size_t i = reader_count(consumer); i-- > 0;) {
        struct reader *reader = reader_at(consumer, i);

        if (!reader->queue.size && !may_lack_part(consumer, reader_session(reader))) {
            consumer_remove_reader(consumer, reader);
        } else if (reader->queue.size && selection->size == sizeof(struct selected) && first &&
                   first->marked) {
            reader->needs &= ~(unsigned)NEED_SPANS;
            reader->marked_key = first->key == PACKED_KEY ? 0 : first->key;
        }
    }
}

enum progress consumer_select_transactions(struct consumer *consumer, int64_t now)
{
    const struct query *query = &consumer->command.query;
    bool list = consumer->command.type == COMMAND_TRANSACTIONS;
    bool open = !query->to && !query_has_percentile(query) && !query->min_duration &&
                (list || query_has_id(query));
    int64_t to = consumer->to + (query->to || open ? 0 : RESPONSE_LEAD);
    struct buffer selection = {0};
    struct error error;

    if (open && !list && awaits_nested_span(consumer))
        return PROGRESS_WAITING;
    if ((!(open && look_up(consumer, &selection)) && !gather(consumer, &selection, to, open)) ||
        (!list && has_open_excerpt(&selection))) {
        buffer_free(&selection);
        return PROGRESS_WAITING;
    }
    selection_keep_percentiles(&selection, query);
    consumer->selected = true;

    enum progress progress = PROGRESS_WORKING;
    if (selection.failed) {
        progress = consumer_fail_for_memory(consumer);
    } else if (list) {
        progress = list_transactions(consumer, &selection, now);
    } else if (!selection.size && query_has_id(query)) {
        error_set(&error, ERROR_NOT_FOUND,
                  "no transaction in history has that id; it is older than history, or it was not "
                  "traced (see --requests and --request-limit)");
        progress = consumer_fail(consumer, &error);
    }
    for (size_t i = 0; progress != PROGRESS_DONE && i < BUFFER_COUNT(&selection, struct selected);
         i++)
        consumer_enqueue(consumer, BUFFER_ITEMS(&selection, struct selected)[i]);
    if (progress != PROGRESS_DONE && query_has_id(query))
        narrow_to_id(consumer, &selection);
    buffer_free(&selection);
    return progress;
}
