/* All remote targets, and the bridges that send their batches.
 *
 * It puts each batch into its targets' sessions, and tells the hub how far the fleet has reported.
 * A sender is waited for a little while. After that, answers go without it, and say so.
 * It does no I/O and reads no clock, and belongs to the thread that owns the hub. */
#ifndef SESSION_RECORDINGS_REMOTES_H
#define SESSION_RECORDINGS_REMOTES_H

#include "core/recording.h"
#include "session/hub.h"

/* How long after it was due a batch is waited for. */
#define REMOTES_PATIENCE (3 * SECOND)

struct remotes;

/* NULL when out of memory. Destroy it after the hub, whose sessions borrow its names. */
struct remotes *remotes_create(struct hub *hub, struct hub_limits limits);
void remotes_destroy(struct remotes *remotes);

/* Give it the same as the hub. */
void remotes_set_limits(struct remotes *remotes, struct hub_limits limits);

/* In these, `wall_offset` is the one that the hub has been given. */

/* The batch must have passed recording_read_batch(). False if part of it found no room. */
bool remotes_take(struct remotes *remotes, const struct recording *batch, int64_t now,
                  int64_t wall_offset);

/* Call it before each step of the hub. */
void remotes_step(struct remotes *remotes, int64_t now, int64_t wall_offset);

/* No more batches will come: ends every session, and waits for nobody. */
void remotes_end(struct remotes *remotes);

#endif
