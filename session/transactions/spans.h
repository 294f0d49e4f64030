/* Turns span events and thread switches into transactions and their slices.
 *
 * A source orders these events only within a thread, and a span begun on one thread goes on in
 * another. So they wait here until the source's watermark passes them, and are applied in order
 * of time. One that comes later still is applied at the next step. */
#ifndef SESSION_TRANSACTIONS_SPANS_H
#define SESSION_TRANSACTIONS_SPANS_H

#include "core/buffer.h"
#include "core/event.h"
#include "core/table.h"
#include "session/history/history.h"
#include "session/transactions/transactions.h"

/* Zero it and set the first two members. */
struct spans {
    struct transactions *store;
    struct history *history; /* takes the losses */
    struct buffer waiting;
    struct buffer payloads;
    struct buffer spare;
    int64_t earliest;     /* of the waiting events */
    struct table running; /* thread -> the transaction that it runs, with a reference */
};

/* A known span: a transaction, or one of its children. */
struct found_span {
    struct transaction *transaction;
    struct child_span *child;
};

void spans_free(struct spans *spans);

/* Takes an EVENT_SPAN_*, an EVENT_SWITCH, or an EVENT_LOSS of the same source. */
void spans_add(struct spans *spans, const struct event *event);

/* Applies the events up to `watermark`. */
void spans_advance(struct spans *spans, int64_t watermark);

/* These four act at once, for a source whose events are in order. A span that is not known, or
 * did not fit, has no transaction. Beginning one switches no thread to it. */
struct found_span spans_find(const struct spans *spans, uint64_t key);
struct found_span spans_begin(struct spans *spans, const struct event *event);
void spans_switch(struct spans *spans, uint32_t thread, int64_t time, struct found_span found);
void spans_relabel(struct spans *spans, struct found_span found, const struct event *event);

/* The threads that run a child go on with its parent. */
void spans_end(struct spans *spans, struct found_span found, int64_t time);

/* The source has closed: applies the rest, and ends what is still open as incomplete. */
void spans_close(struct spans *spans, int64_t time);

/* Lets go of the threads whose transaction has left the store. They ended without a word. */
void spans_prune(struct spans *spans);

#endif
