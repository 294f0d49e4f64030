/* Puts what a runtime counts into history: allocations, waits for locks, exceptions and pauses.
 *
 * Each but a pause is an instant, so it belongs whole to one slice and to one profile of a series.
 * A type is a frame at the leaf, whose address is made up. So it is kept, named, recorded and sent
 * to a fleet as any other frame is. */
#ifndef SESSION_HISTORY_COUNTING_H
#define SESSION_HISTORY_COUNTING_H

#include "session/history/codemap.h"
#include "session/history/history.h"

/* `types` is the set of those that `code` has been told of. */
void counting_add(struct history *history, struct codemap *code, struct table *types,
                  const struct event *event);

void counting_add_pause(struct history *history, const struct event *event);

#endif
