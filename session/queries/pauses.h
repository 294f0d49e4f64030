/* Where a runtime's pauses for garbage collection meet a timeline, and the time of transactions.
 *
 * A pause holds up all that a transaction does meanwhile, but for a wait that would have lasted
 * anyway: one that began before the pause, and went on after it for longer than the pause took. */
#ifndef SESSION_QUERIES_PAUSES_H
#define SESSION_QUERIES_PAUSES_H

#include "session/queries/tally.h"

#define GC_PAUSE "[GC pause]"

/* Adds those in (from, to] to the profile's timeline, if it has one. */
void pauses_add_to_timeline(struct tally *tally, int64_t from, int64_t to);

/* Fills `pauses` with a struct record for each in that time, in order and disjoint. */
void pauses_gather(struct buffer *pauses, const struct history *history, struct time_range time);

/* Each takes the front off `left`, up to the end of the first pause that held it up, and returns
 * the part before that pause. The part in it goes to the profile. Call it until nothing is left. */
struct time_range pauses_take_running(struct tally *tally, const struct buffer *pauses,
                                      uint32_t thread, struct time_range *left);
struct time_range pauses_take_awaiting(struct tally *tally, const struct buffer *pauses,
                                       struct time_range *left);

#endif
