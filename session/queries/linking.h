/* Tells a linked profile (core/links.h) whose time it is being given. For any other profile, these
 * do nothing and return 0. */
#ifndef SESSION_QUERIES_LINKING_H
#define SESSION_QUERIES_LINKING_H

#include "session/session.h"

uint32_t linking_transaction(struct profile *profile, const struct session *session,
                             const struct transaction *transaction);

/* Which transaction each thread ran during (from, to]. It lasts while the transactions do not
 * change. */
struct linking {
    struct profile *profile;
    const struct session *session;
    int64_t to;
    uint32_t target;
    struct buffer holds;
};

struct linking linking_make(struct profile *profile, struct session *session, int64_t from,
                            int64_t to);
void linking_free(struct linking *linking);

/* The link of the part of `record` that begins at `start`, and in *end where that part ends. */
uint32_t linking_next(struct linking *linking, const struct record *record, int64_t start,
                      int64_t *end);

#endif
