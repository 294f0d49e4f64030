/* The consumers that answer again and again. */
#include "session/queries/consumer_internal.h"
#include "session/queries/description.h"

#define WATCHED_PER_STEP 256

static enum progress end_series(struct consumer *consumer)
{
    struct answer *answer = answer_create(consumer->command.ticket);

    answer->message = "its targets have ended";
    consumer_deliver(consumer, answer, true);
    return PROGRESS_DONE;
}

static bool has_more_after(const struct consumer *consumer, int64_t time)
{
    for (size_t i = 0; i < reader_count(consumer); i++) {
        if (reader_session(reader_at(consumer, i))->ended > time)
            return true;
    }
    return !consumer_all_targets_ended(consumer);
}

enum progress consumer_step_follow(struct consumer *consumer, int64_t now)
{
    if (!consumer_begin_profile(consumer))
        return consumer_fail_for_memory(consumer);

    enum progress progress = consumer_read_profile(consumer, now);
    if (progress != PROGRESS_DONE)
        return progress;
    if (!has_more_after(consumer, consumer->to))
        return end_series(consumer);
    consumer_deliver(consumer,
                     outlet_is_full(consumer->outlet, consumer->command.ticket)
                         ? NULL
                         : answer_create(consumer->command.ticket),
                     false);
    consumer->from = consumer->to;
    consumer->to += consumer->command.interval;
    return PROGRESS_WORKING;
}

/* Sends the reader's next transaction if it is final. */
static bool report_transaction(struct consumer *consumer, size_t index, int64_t now)
{
    struct reader *reader = reader_at(consumer, index);
    struct session *session = reader_session(reader);
    unsigned needs = consumer->command.profiles ? reader->needs : NEED_SPANS;
    const struct selected *waiting = reader_peek(reader, session_final(session, needs));

    if (!waiting)
        return false;

    struct selected next = {session, selected_borrow(*waiting)};
    struct answer *answer =
        !next.transaction || outlet_is_full(consumer->outlet, consumer->command.ticket)
            ? NULL
            : answer_create(consumer->command.ticket);
    if (answer)
        description_add_transaction(answer, next, now);
    if (answer && consumer->command.profiles && consumer_begin_profile(consumer)) {
        reader_step(reader_at(consumer, index), TIME_LATEST, 1);
        consumer_finish_reader(consumer, reader);
    } else {
        reader_skip(reader);
    }
    consumer_deliver(consumer, answer, false);
    return true;
}

enum progress consumer_step_watch(struct consumer *consumer, int64_t now)
{
    enum progress progress = PROGRESS_WAITING;

    for (size_t i = 0; i < reader_count(consumer); i++) {
        size_t sent = 0;

        while (sent < WATCHED_PER_STEP && report_transaction(consumer, i, now))
            sent++;
        if (sent == WATCHED_PER_STEP)
            progress = PROGRESS_WORKING;
    }
    return progress == PROGRESS_WAITING && consumer_all_targets_ended(consumer)
               ? end_series(consumer)
               : progress;
}
