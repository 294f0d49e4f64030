/* A courier: one sink's bounded queue of parcels, and the thread that delivers them in order.
 * Any thread may call these. None but courier_wait() waits for the backend. */
#ifndef BRIDGE_SINKS_COURIER_H
#define BRIDGE_SINKS_COURIER_H

#include "bridge/sinks/sink_kind.h"

struct courier;

struct amount {
    uint64_t parcels;
    uint64_t samples;
};

/* Every sample that was posted is in exactly one of the first four. */
struct courier_counts {
    struct amount sent;
    struct amount queued;  /* with the one that is being sent */
    struct amount dropped; /* the queue was full, or the time to flush ran out */
    struct amount refused; /* by the backend */
    uint64_t queued_bytes;
    uint64_t retries;
    struct error trouble; /* of the last attempt; its code is ERROR_NONE if that went well */
};

/* `spec` and the kind's `state` must outlive it. `interrupt` is passed to the kind's send(). */
struct courier *courier_start(const struct sink_spec *spec, void *state, int interrupt,
                              struct error *error);

/* Takes over the parcel's buffers, and leaves a zeroed parcel. */
void courier_post(struct courier *courier, struct parcel *parcel);

struct courier_counts courier_count(struct courier *courier);

/* Nothing more will be posted. What waits is tried at once, and given up after a few failures or at
 * `deadline`. */
void courier_close(struct courier *courier, int64_t deadline);

/* After closing: whether its thread has ended by `deadline`. It may be called again. */
bool courier_wait(struct courier *courier, int64_t deadline);

/* Only once its thread has ended. Takes NULL too. */
void courier_destroy(struct courier *courier);

#endif
