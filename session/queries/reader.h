/* A reader: how far one consumer has come in one session.
 *
 * It reads either every thread over a stretch of time, or a queue of whole transactions. It works
 * in short steps, and only on what is final. */
#ifndef SESSION_QUERIES_READER_H
#define SESSION_QUERIES_READER_H

#include "session/queries/selected.h"
#include "session/queries/tally.h"

struct reader {
    struct tally tally; /* set its `profile` before each call that reads */
    unsigned needs;     /* enum need */
    bool by_transaction;
    uint64_t marked_key; /* if it reads only the one marked transaction with this key */
    int64_t cursor;      /* the stretch has been read up to here */
    struct buffer queue; /* struct selected, each with a reference */
    size_t next;         /* in `queue` */
};

/* `query` must outlive the reader. */
struct reader reader_make(struct session *session, const struct query *query, enum kind kind,
                          bool by_transaction, int64_t from);
void reader_free(struct reader *reader);

static inline struct session *reader_session(const struct reader *reader)
{
    return reader->tally.session;
}

/* Whether a series should be given no more for now. */
bool reader_is_far_behind(const struct reader *reader);

/* False when out of memory. */
bool reader_enqueue(struct reader *reader, struct selected selected);

/* The next transaction, if it ended by `to`; else NULL. */
const struct selected *reader_peek(const struct reader *reader, int64_t to);

/* Passes over the next transaction. */
void reader_skip(struct reader *reader);

/* Reads a little of what is final up to `to`, and of transactions at most `most`.
 * False if there was nothing to read. */
bool reader_step(struct reader *reader, int64_t to, size_t most);

/* Reads all up to `horizon`, final or not, because history is about to lose it. */
void reader_fold(struct reader *reader, int64_t horizon);

/* Whether all up to `to` is final and has been read. */
bool reader_has_reached(const struct reader *reader, int64_t to);

/* Says what the profile of (from, to] must note about this session. */
void reader_set_flags(struct reader *reader, int64_t from, int64_t to);

/* Completes the profile of (from, to] with names, losses and flags. */
void reader_finish(struct reader *reader, int64_t from, int64_t to);

#endif
