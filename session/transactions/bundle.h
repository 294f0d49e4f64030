/* A bundle: some ended transactions, packed to a quarter of their size and never changed again.
 *
 * Only the keys of their spans are lost, by which no more events will come. Each can be told apart
 * and filtered where it lies, and is unpacked only to be described or to meet its samples. */
#ifndef SESSION_TRANSACTIONS_BUNDLE_H
#define SESSION_TRANSACTIONS_BUNDLE_H

#include "session/transactions/transactions.h"

/* What an unpacked span has for its key. Any but 0 says that it was traced. */
#define PACKED_KEY 1

/* One transaction in a bundle. It is valid for as long as that is. */
struct packed;

struct bundle {
    TAILQ_ENTRY(bundle) link;
    int64_t start; /* the earliest of its transactions' starts */
    int64_t end;   /* the latest of their ends */
    int64_t origin;
    uint32_t thread; /* like `origin`, what others are written relative to */
    uint32_t references;
    struct buffer labels; /* struct labels *, each with a reference */
    struct table revived; /* see bundle_revive() */
    size_t size;
    uint8_t bytes[];
};

/* Zeroed, it is empty. */
struct bundler {
    struct bundle *head;
    struct buffer bytes;
    struct table positions; /* labels -> their position in the head's, plus one */
};

/* Whether it is of a shape that an empty bundler would take. */
bool bundler_suits(const struct transaction *transaction);

/* False if it does not fit beside the others. */
bool bundler_add(struct bundler *bundler, const struct transaction *transaction);

/* Leaves the bundler zeroed. The caller gets a reference, or NULL if it was empty or memory ran
 * out on the way. */
struct bundle *bundler_finish(struct bundler *bundler, struct transactions *store);

void bundle_put(struct transactions *store, struct bundle *bundle);
size_t bundle_bytes(const struct bundle *bundle);

/* They come in the order in which they were added. Begin with NULL, and go on until NULL. */
const struct packed *bundle_next(const struct bundle *bundle, const struct packed *last);

/* Unpacks one for good, with a reference for the caller. Whoever still holds the bundle will borrow
 * this very transaction, and so see what is folded into it. NULL when out of memory. */
struct transaction *bundle_revive(struct transactions *store, const struct packed *packed);

struct bundle *packed_bundle(const struct packed *packed);
struct time_range packed_time(const struct packed *packed);

/* All of it but its slices and its children. The labels are borrowed. */
struct transaction packed_outline(const struct packed *packed);

/* False only if neither it nor a child of it has this span id. */
bool packed_may_have(const struct packed *packed, const uint8_t span_id[8]);

/* The first gives a reference to a copy. The second is borrowed until transactions_tidy(). Both
 * give NULL when out of memory. */
struct transaction *packed_unpack(struct transactions *store, const struct packed *packed);
struct transaction *packed_borrow(struct transactions *store, const struct packed *packed);

#endif
