/* A remote target: a session that is fed with what another bridge recorded of it.
 *
 * The target's batches cover stretches of its time that meet exactly. So time alone tells a batch
 * that came twice, and one that never came. Times here are since the Unix epoch. */
#ifndef SESSION_RECORDINGS_REMOTE_H
#define SESSION_RECORDINGS_REMOTE_H

#include "session/recordings/remote_names.h"
#include "session/session.h"

struct remote {
    struct session *session; /* the hub's; NULL once it has ended */
    int64_t until;           /* all up to here has been taken in, or is marked as missing */
    uint64_t description;    /* a hash of the target's text */
    struct losses reported;  /* the totals of its own bridge */
    bool overdue;
};

/* A session for the target that begins at `time` on our clock. It borrows the code map of `names`,
 * and may take `memory` bytes. */
struct session *remote_create_session(const struct recorded_target *target,
                                      const struct remote_names *names, size_t memory,
                                      int64_t time);

/* Takes in the part of the batch that comes after `until`, of which there must be some. */
void remote_append(struct remote *remote, const struct recorded_target *target,
                   struct remote_names *names);

/* Marks (until, time] as lost, if that is any time at all. */
void remote_skip(struct remote *remote, int64_t time);

/* Queries stop waiting for it until its next batch, and note that all since its last is missing. */
void remote_set_overdue(struct remote *remote, int64_t now);

/* Ends the session at `until`. */
void remote_end(struct remote *remote);

#endif
