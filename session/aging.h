/* Packs old history, and in the end gives its memory back, after saving what transactions still
 * need of it. */
#ifndef SESSION_AGING_H
#define SESSION_AGING_H

#include "session/session.h"

/* Packs a little of what is some seconds old. True if it should be called again at once. */
bool aging_pack(struct session *session, int64_t now);

/* Where the horizon would be without the oldest chunk, or TIME_LATEST if that must stay. */
int64_t aging_next_horizon(const struct session *session);

/* Folds the oldest chunk into the transactions that reach beyond it, and frees it with all that
 * only it needed. With many such transactions that takes several calls. The last of them calls
 * `last_chance` first, for consumers to read up to the new horizon. */
void aging_evict(struct session *session,
                 void (*last_chance)(void *context, struct session *session, int64_t horizon),
                 void *context);

/* For a session that has ended, and whose history is due to go. The first does a little, and is
 * true once the kept transactions need history no more. The second then leaves only those. */
bool aging_fold_kept(struct session *session);
void aging_strip(struct session *session);

#endif
