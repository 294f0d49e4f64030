/* Which of a session's time a profile of some kind is made of, and how it says so. */
#ifndef SESSION_SCHEDULE_SAMPLED_H
#define SESSION_SCHEDULE_SAMPLED_H

#include "session/session.h"

/* The kind whose stints count for a profile of `kind`: of that transaction, or with NULL of a
 * stretch of time. */
enum kind sampled_by(const struct session *session, enum kind kind,
                     const struct transaction *transaction);

/* Whether no moment of an ended transaction was sampled: for that kind, or with KIND_DEFAULT for
 * any. */
bool sampled_misses(const struct session *session, enum kind kind,
                    const struct transaction *transaction);

/* These add to the profile's coverage, and the last to that of its timeline. */
void sampled_count_stretch(const struct session *session, struct time_range time,
                           struct profile *profile);
void sampled_count_transaction(const struct session *session, const struct transaction *transaction,
                               struct profile *profile);
void sampled_count_bars(const struct session *session, struct time_range time,
                        struct profile *profile);

/* Fills in a target's stints, as far as they lie in `time`. */
void sampled_describe(const struct session *session, struct time_range time, struct arena *arena,
                      struct target_info *info);

/* Takes those of a recorded target. It may be called again, for a later time. */
void sampled_restore(struct session *session, const struct target_info *info);

/* Forgets the stints that neither history nor any transaction needs. */
void sampled_age(struct session *session);

#endif
