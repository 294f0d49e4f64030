/* How targets and transactions are described to a client. */
#ifndef SESSION_QUERIES_DESCRIPTION_H
#define SESSION_QUERIES_DESCRIPTION_H

#include "core/answer.h"
#include "session/queries/selected.h"

/* The descriptions have their text in `arena`. A transaction must not be packed. */
struct transaction_info description_of_transaction(struct arena *arena, struct selected selected,
                                                   int64_t now, bool with_parts);
struct target_info description_of_target(struct arena *arena, const struct session *session,
                                         int64_t now);

void description_add_transaction(struct answer *answer, struct selected selected, int64_t now);

#endif
