/* Moves a store's transactions between its list and its bundles. */
#include "session/transactions/shelf.h"

#include "core/util.h"

/* A bundle has a cost of its own, so transactions gather for this long before one is made. */
#define GATHERING_TIME SECOND
#define MOST_PER_BUNDLE 512

bool shelf_fill(struct transactions *store, struct time_range time)
{
    struct transaction *chosen[MOST_PER_BUNDLE];
    struct transaction *next = store->next_to_shelve;
    struct bundler bundler = {0};
    size_t count = 0;

    if (!next || next->end > time.end - GATHERING_TIME)
        return false;
    for (size_t seen = 0; next && next->end <= time.end && seen < MOST_PER_BUNDLE; seen++) {
        if (next->references == 1 && next->start >= time.start && bundler_suits(next)) {
            if (bundler_add(&bundler, next))
                chosen[count++] = next;
            else if (count)
                break;
        }
        next = TAILQ_NEXT(next, link);
    }
    store->next_to_shelve = next;

    struct bundle *bundle = bundler_finish(&bundler, store);
    if (bundle) {
        TAILQ_INSERT_TAIL(&store->shelf, bundle, link);
        store->bytes += bundle_bytes(bundle);
        while (count)
            transactions_remove(store, chosen[--count]);
    }
    return true;
}

static void remove_bundle(struct transactions *store, struct bundle *bundle)
{
    TAILQ_REMOVE(&store->shelf, bundle, link);
    store->bytes -= bundle_bytes(bundle);
    bundle_put(store, bundle);
}

static void drop_bundle(struct transactions *store, struct bundle *bundle)
{
    store->dropped_until = MAX(store->dropped_until, bundle->end);
    remove_bundle(store, bundle);
}

void shelf_revive(struct transactions *store, int64_t horizon)
{
    struct transaction *last = NULL;

    for (struct bundle *bundle = TAILQ_FIRST(&store->shelf), *next; bundle; bundle = next) {
        next = TAILQ_NEXT(bundle, link);
        if (bundle->start >= horizon || bundle->end <= horizon)
            continue;
        if (transactions_bytes(store) > store->budget) {
            drop_bundle(store, bundle);
            continue;
        }
        for (const struct packed *packed = NULL; (packed = bundle_next(bundle, packed));) {
            struct transaction *revived = bundle_revive(store, packed);

            if (revived)
                last = transactions_insert(store, revived, last);
            else
                store->dropped_until = MAX(store->dropped_until, packed_time(packed).end);
        }
        remove_bundle(store, bundle);
    }
}

void shelf_age(struct transactions *store, int64_t horizon)
{
    for (struct bundle *bundle = TAILQ_FIRST(&store->shelf), *next; bundle; bundle = next) {
        next = TAILQ_NEXT(bundle, link);
        if (bundle->end <= horizon)
            drop_bundle(store, bundle);
    }
}

bool shelf_drop_first(struct transactions *store, int64_t time)
{
    struct bundle *first = TAILQ_FIRST(&store->shelf);

    if (!first || first->end > time)
        return false;
    drop_bundle(store, first);
    return true;
}

const struct packed *shelf_next(struct shelf_walk *walk)
{
    for (; walk->bundle; walk->bundle = TAILQ_NEXT(walk->bundle, link)) {
        while (walk->bundle->end > walk->from && walk->bundle->start <= walk->to &&
               (walk->last = bundle_next(walk->bundle, walk->last))) {
            struct time_range time = packed_time(walk->last);

            if (time.end > walk->from && time.start <= walk->to)
                return walk->last;
        }
    }
    return NULL;
}
