/* Arrears: the time that a series of profiles has left out, for a backend that only adds up what
 * it gets, and so would take a rest for idleness.
 *
 * The samples after a rest stand for that rest too. It is spread over all of the window that is
 * planned, so that no sliver of a window stands for much, and it is made up for exactly once. */
#ifndef BRIDGE_SINKS_ARREARS_H
#define BRIDGE_SINKS_ARREARS_H

#include "core/profile.h"

/* Zeroed, nothing is owed. */
struct arrears {
    struct table owed; /* series to nanoseconds, as of the last turn */
    struct table next;
};

/* One turn of one series. All are nanoseconds, summed over its targets or its transactions. */
struct instalment {
    int64_t sampled;
    int64_t rested;
    int64_t ahead; /* that are yet to be sampled before the next rest, or TIME_LATEST */
};

/* Returns by what to multiply the weights of this turn: 1 or more. */
double arrears_settle(struct arrears *arrears, uint64_t series, struct instalment instalment);

/* Ends a turn, and forgets the series that had no part in it. */
void arrears_turn(struct arrears *arrears);

void arrears_free(struct arrears *arrears);

/* Multiplies the weights of a finished profile, rounding from `phase`, which is below 1. With
 * `spare_spans` the increase gets rows with no link, so that each span keeps its true weight. */
void arrears_scale(struct profile *profile, double factor, double phase, bool spare_spans);

#endif
