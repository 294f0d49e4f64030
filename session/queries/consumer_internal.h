/* What the three files of a consumer share. */
#ifndef SESSION_QUERIES_CONSUMER_INTERNAL_H
#define SESSION_QUERIES_CONSUMER_INTERNAL_H

#include "session/queries/consumer.h"
#include "session/queries/reader.h"

static inline size_t reader_count(const struct consumer *consumer)
{
    return BUFFER_COUNT(&consumer->readers, struct reader);
}

/* The reader, aimed at the profile under way. */
static inline struct reader *reader_at(const struct consumer *consumer, size_t index)
{
    struct reader *reader = &BUFFER_ITEMS(&consumer->readers, struct reader)[index];

    reader->tally.profile = consumer->profile;
    return reader;
}

void consumer_enqueue(struct consumer *consumer, struct selected selected);
void consumer_remove_reader(struct consumer *consumer, struct reader *reader);
bool consumer_begin_profile(struct consumer *consumer);
void consumer_finish_reader(struct consumer *consumer, struct reader *reader);

/* Reads on towards `to`. PROGRESS_DONE here means that the profile is complete. */
enum progress consumer_read_profile(struct consumer *consumer, int64_t now);

/* Hands over the profile under way, which may be NULL. */
void consumer_deliver(struct consumer *consumer, struct answer *answer, bool last);

enum progress consumer_fail(struct consumer *consumer, const struct error *error);
enum progress consumer_fail_for_memory(struct consumer *consumer);
bool consumer_all_targets_ended(const struct consumer *consumer);

/* Chooses the transactions of a single answer, once all that ended by its end are known. */
enum progress consumer_select_transactions(struct consumer *consumer, int64_t now);

enum progress consumer_step_follow(struct consumer *consumer, int64_t now);
enum progress consumer_step_watch(struct consumer *consumer, int64_t now);

#endif
