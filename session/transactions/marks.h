/* What SDKs say of a session: their marks become its transactions and its pushed samples.
 *
 * A client is one connection, and a process may have several. Its marks come in order, so they
 * are applied at once. */
#ifndef SESSION_TRANSACTIONS_MARKS_H
#define SESSION_TRANSACTIONS_MARKS_H

#include "core/hello.h"
#include "session/history/pushed.h"
#include "session/transactions/tag_values.h"

struct session;

/* Zeroed is empty, but for `pushed`. */
struct marks {
    struct buffer clients;
    struct pushed pushed;
    struct tag_values tags;
    size_t most_values;    /* of one tag */
    size_t sampled;        /* open transactions, as last told */
    int64_t heard_until;   /* all connections had been read empty at this time */
    int64_t last_batch;    /* when it arrived */
    bool has_transactions; /* an SDK has begun one, so the runtime's own are not wanted */
};

void marks_free(struct marks *marks);
size_t marks_bytes(const struct marks *marks);

/* A client says hello, perhaps again. No two connections ever have the same id. */
void marks_greet(struct session *session, uint64_t client, const struct hello *hello, int64_t now);

/* Takes one batch, which arrived at `now`. */
void marks_feed(struct session *session, uint64_t client, const uint8_t *bytes, size_t size,
                int64_t now);

/* The client is gone, and its open transactions end as incomplete. */
void marks_part(struct session *session, uint64_t client, int64_t now);

bool marks_has_clients(const struct marks *marks);

/* The process is gone, and so is every client. */
void marks_end(struct session *session, int64_t time);

/* Lets history age, and tells a sampler that runs on demand how many sampled transactions are open.
 */
void marks_settle(struct session *session);

/* The times up to which all marks, and all pushed samples, are here; or TIME_LATEST. With the key
 * of a marked transaction, only its own client is waited for. */
int64_t marks_final(const struct marks *marks);
int64_t marks_pushed_final(const struct marks *marks, uint64_t key);

void marks_prune(struct marks *marks, int64_t horizon);

#endif
