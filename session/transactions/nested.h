/* A nested span as a transaction of its own, so that it is listed and profiled like one. */
#ifndef SESSION_TRANSACTIONS_NESTED_H
#define SESSION_TRANSACTIONS_NESTED_H

#include "session/transactions/transactions.h"

/* A copy, as of now, of the child of `whole` that has this span id and of all that is within it.
 * It is borrowed until transactions_tidy(), is in no list, and never changes: an open one stays
 * open. NULL if there is no such child, or no memory. */
struct transaction *nested_borrow_excerpt(struct transactions *store,
                                          const struct transaction *whole,
                                          const uint8_t span_id[8]);

/* Whether that child has yet to end. It copies nothing. */
bool nested_is_open(const struct transaction *whole, const uint8_t span_id[8]);

#endif
