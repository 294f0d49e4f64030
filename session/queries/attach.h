/* Transactions that a client begins and ends by hand. */
#ifndef SESSION_QUERIES_ATTACH_H
#define SESSION_QUERIES_ATTACH_H

#include "session/queries/consumer.h"

/* Begins the transaction that the consumer's command describes, on the one running target among
 * `sessions` that it names, and sets the consumer to yield its profile when it ends. */
bool attach_begin(struct consumer *consumer, struct session *const *sessions, size_t count,
                  int64_t now, struct error *error);

/* Ends it, with the name, status and tags in `changes`. */
void attach_end(struct consumer *consumer, const struct query *changes, int64_t now);

#endif
