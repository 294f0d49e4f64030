/* Picks from history what belongs to a stretch of time or to some transactions.
 *
 * A sample belongs to the slice that holds its instant, and to no other. The samples in a slice
 * share that slice's time. The time of a slice that no sample fell in goes to the profile's
 * `unsampled`, and the time in which no thread ran a transaction goes to [awaiting]. So the wall
 * profile of a transaction that ran on one thread at a time adds up to its duration. */
#ifndef SESSION_QUERIES_JOIN_H
#define SESSION_QUERIES_JOIN_H

#include "session/queries/tally.h"

/* Adds the samples of every thread in (from, to]. */
void join_range(struct tally *tally, int64_t from, int64_t to);

/* Adds what lies up to `to` of each transaction, from where its folded part ends. No two of them
 * may hold one thread at the same time. */
void join_transactions(struct tally *tally, struct transaction *const *transactions, size_t count,
                       int64_t to);

#endif
