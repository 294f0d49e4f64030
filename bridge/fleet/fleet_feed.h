/* A feed: the batches of one --fleet, in the order of their streams.
 *
 * It keeps no state in Redis, so any number may read one stream. It starts as far back as history
 * reaches, and after a failure a little before where it was: the engine passes over what comes
 * twice. It blocks, and belongs to one thread at a time. */
#ifndef BRIDGE_FLEET_FLEET_FEED_H
#define BRIDGE_FLEET_FLEET_FEED_H

#include "core/buffer.h"
#include "core/error.h"

struct fleet_feed;

/* Checks the URL, and connects to nothing yet. `history` is in nanoseconds. */
struct fleet_feed *fleet_feed_create(const char *url, int64_t history, struct error *error);
void fleet_feed_destroy(struct fleet_feed *feed);

enum feed_state {
    FEED_BEHIND, /* more waits */
    FEED_LEVEL,
    FEED_FAILED, /* rest, and read again */
};

/* Appends a struct recording to `batches` for each entry that has come, after waiting a little for
 * one, or until `interrupt` is readable. It logs and skips the entries that it cannot take. */
enum feed_state fleet_feed_read(struct fleet_feed *feed, struct buffer *batches, int interrupt,
                                struct error *error);

/* How many entries all feeds have skipped. Any thread may ask. */
uint64_t fleet_feed_count_skipped(void);

#endif
