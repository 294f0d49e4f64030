/* A few figures of all history. */
#include "session/vitals.h"

#include "core/util.h"

#define PUBLISHING_INTERVAL (250 * MILLISECOND)

void vitals_add_losses(struct losses *losses, const struct session *session)
{
    for (int loss = 0; loss < LOSS_COUNT && !session_is_stripped(session); loss++)
        losses->count[loss] += session->history.losses.count[loss];
}

void vitals_add_session(struct vitals *vitals, const struct session *session, int64_t now)
{
    vitals->ended += session_has_ended(session);
    vitals->running += !session_has_ended(session);
    vitals->kept_bytes += session->transactions.kept_bytes;
    vitals_add_losses(&vitals->losses, session);
    if (!session_has_ended(session) && !session->remote) {
        int64_t final = session_final(session, NEED_SAMPLES);

        vitals->lag = MAX(vitals->lag, now - MAX(final, session->began));
    }
}

bool vitals_are_due(const struct vitals_board *board, int64_t now)
{
    return now - board->vitals.taken >= PUBLISHING_INTERVAL;
}

void vitals_publish(struct vitals_board *board, struct vitals vitals)
{
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        vitals.losses.count[loss] =
            MAX(vitals.losses.count[loss], board->vitals.losses.count[loss]);
    (void)pthread_mutex_lock(&board->lock);
    board->vitals = vitals;
    (void)pthread_mutex_unlock(&board->lock);
}

struct vitals vitals_read(struct vitals_board *board)
{
    (void)pthread_mutex_lock(&board->lock);

    struct vitals vitals = board->vitals;
    (void)pthread_mutex_unlock(&board->lock);
    return vitals;
}
