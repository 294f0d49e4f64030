/* The shelf: where a store's older transactions lie in bundles, instead of in its list of ended
 * ones.
 *
 * One stays in the list if it is kept, attached, long or large, or if anybody holds it. A bundle
 * goes back to the list when history's horizon is about to cut through it, so that whatever folds
 * samples into transactions need know nothing of bundles. */
#ifndef SESSION_TRANSACTIONS_SHELF_H
#define SESSION_TRANSACTIONS_SHELF_H

#include "session/transactions/bundle.h"

/* Packs a bundle of those that lie within `time`, once some have
 * gathered. No more events may come for them. True if it should be called again at once. */
bool shelf_fill(struct transactions *store, struct time_range time);

/* Puts the bundles that begin before `horizon` and end after it back into the list, as far as
 * the budget goes, and drops the rest of them. */
void shelf_revive(struct transactions *store, int64_t horizon);

/* Drops the bundles that ended by `horizon`. */
void shelf_age(struct transactions *store, int64_t horizon);

/* Drops the first bundle, if there is one that ended by `time`. */
bool shelf_drop_first(struct transactions *store, int64_t time);

/* Walks those that ended after `from` and began by `to`, nearly in order of their end. Changing
 * the shelf ends the walk. */
struct shelf_walk {
    const struct bundle *bundle;
    int64_t from;
    int64_t to;
    const struct packed *last;
};

static inline struct shelf_walk shelf_walk(const struct transactions *store, int64_t from,
                                           int64_t to)
{
    return (struct shelf_walk){TAILQ_FIRST(&store->shelf), from, to, NULL};
}

const struct packed *shelf_next(struct shelf_walk *walk);

#endif
