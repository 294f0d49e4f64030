/* Which targets and transactions a query speaks of. */
#ifndef SESSION_QUERIES_SELECTION_H
#define SESSION_QUERIES_SELECTION_H

#include "core/query.h"
#include "session/queries/selected.h"

/* Applies only the pid and the owner. */
bool selection_reaches(const struct query *query, const struct session *session);

/* A tag whose key is one of the target's labels is about the target. Any other is about its
 * transactions. */
bool selection_wants_target(const struct query *query, const struct session *session);
bool selection_is_by_transaction(const struct query *query, const struct session *session);

/* Applies all but the time range and the percentile. */
bool selection_wants_transaction(const struct query *query, struct selected selected);

/* Appends to `selection`, a buffer of struct selected, the wanted transactions that ended in
 * (from, to], in the order in which they ended, and then the open ones if `open`. A span id may
 * bring an excerpt (session/transactions/nested.h). */
void selection_gather(struct buffer *selection, const struct query *query, struct session *session,
                      int64_t from, int64_t to, bool open);

/* Appends all that ended in (from, to], the retired included. */
void selection_gather_all(struct buffer *selection, struct session *session, int64_t from,
                          int64_t to);

/* Appends the one that an SDK marked with the query's span id, at no cost for the others. */
void selection_look_up(struct buffer *selection, const struct query *query,
                       struct session *session);

/* Keeps those between the query's percentiles of duration: at least one, and the order stays. */
void selection_keep_percentiles(struct buffer *selection, const struct query *query);

#endif
