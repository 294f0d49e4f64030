/* Sites that have been read before, by their bytes on the wire.
 *
 * Batches stand alone, so a fleet's say the same names again and again. Unpacking and cleaning them
 * each time would be most of a reader's work. */
#ifndef PROTO_SITE_CACHE_H
#define PROTO_SITE_CACHE_H

#include "core/cursor.h"
#include "core/recording.h"

/* Zeroed is empty. It is bounded, and starts afresh when it is full. */
struct site_cache {
    struct table sites;
    struct arena arena;
};

void site_cache_free(struct site_cache *cache);

static inline uint64_t site_cache_key(struct cursor bytes)
{
    return hash_bytes(bytes.at, cursor_left(&bytes), 0);
}

/* Has the processor fetch these sites all at once, rather than wait for each in turn. */
void site_cache_warm(const struct site_cache *cache, const uint64_t *keys, size_t count);

/* Fills in the site, with its text in `arena`. False if it is not known. */
bool site_cache_find(const struct site_cache *cache, uint64_t key, struct arena *arena,
                     struct recorded_site *site);

void site_cache_add(struct site_cache *cache, uint64_t key, const struct recorded_site *site);

#endif
