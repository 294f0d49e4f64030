/* Vitals: a few figures of all history, which its owner publishes as it works. Whoever reads them
 * needs nothing of that thread, and so can also tell when it is stuck. */
#ifndef SESSION_VITALS_H
#define SESSION_VITALS_H

#include <pthread.h>

#include "session/session.h"

struct vitals {
    int64_t taken;
    size_t running; /* targets */
    size_t ended;   /* of which history or kept transactions remain */
    size_t consumers;
    size_t history_bytes;
    size_t kept_bytes;
    size_t unread_bytes;  /* that wait for the owner */
    int64_t lag;          /* of the running local target whose samples are furthest from final */
    struct losses losses; /* of all targets that there have been */
};

/* A session that has been stripped of its history adds none. */
void vitals_add_losses(struct losses *losses, const struct session *session);

void vitals_add_session(struct vitals *vitals, const struct session *session, int64_t now);

/* Initialise the lock, and zero the rest. */
struct vitals_board {
    pthread_mutex_t lock;
    struct vitals vitals;
};

/* Only the one thread that publishes may ask. */
bool vitals_are_due(const struct vitals_board *board, int64_t now);

/* No published loss goes down, though a fleet's missing batch may yet come. */
void vitals_publish(struct vitals_board *board, struct vitals vitals);

struct vitals vitals_read(struct vitals_board *board);

#endif
