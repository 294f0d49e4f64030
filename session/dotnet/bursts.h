/* When a costly sampler that runs on demand is wanted: while a sampled transaction is open.
 *
 * The thread that owns history counts transactions. All other calls are the tap's. */
#ifndef SESSION_DOTNET_BURSTS_H
#define SESSION_DOTNET_BURSTS_H

#include <stdatomic.h>
#include <stdbool.h>

#include "core/error.h"

/* Zeroed, it only counts. */
struct bursts {
    atomic_bool on_demand; /* a tap follows it, and `signal` is open */
    atomic_int sampled;    /* open transactions */
    atomic_bool begun;     /* one has begun since the tap last looked */
    atomic_bool resting;   /* the tap found no demand, and is to be woken */
    int signal;            /* an eventfd */
};

/* The signal begins set, for the transactions that are open already. */
bool bursts_follow(struct bursts *bursts, struct error *error);
void bursts_free(struct bursts *bursts);

/* So many more sampled transactions are open than before, or fewer. */
void bursts_count(struct bursts *bursts, int change);

/* Whether one has been open since the last call. If not, the next to begin sets the signal. */
bool bursts_are_wanted(struct bursts *bursts);

#endif
