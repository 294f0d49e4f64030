/* Accounts for the time in which no thread ran a transaction. */
#ifndef SESSION_QUERIES_AWAITS_H
#define SESSION_QUERIES_AWAITS_H

#include "session/queries/tally.h"

/* Adds that time within (from, to] under [awaiting], and below it the name of the child span
 * that began last among those open. It belongs to no thread, so a query for threads gets none. */
void awaits_add(struct tally *tally, const struct transaction *transaction, int64_t from,
                int64_t to, const struct buffer *pauses);

#endif
