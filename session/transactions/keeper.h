/* Decides, as each transaction ends, whether it is to outlive history. */
#ifndef SESSION_TRANSACTIONS_KEEPER_H
#define SESSION_TRANSACTIONS_KEEPER_H

#include "core/keep_rules.h"
#include "session/session.h"

/* Zeroed keeps nothing. One serves all sessions, so a new worker is judged by its pool's times. */
struct keeper {
    struct keep_rules rules;
    struct table durations; /* the hash of a service and a name -> how long those took */
    uint64_t judged;
};

void keeper_free(struct keeper *keeper);

/* Sets the transaction's `failed` and `kept`. */
void keeper_judge(struct keeper *keeper, const struct session *session,
                  struct transaction *transaction);

#endif
