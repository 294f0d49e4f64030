/* Stints: when each kind was sampled in a session, and at what rate.
 *
 * Time of which nothing is known counts as sampled. Zeroed, that is all time, as in a saved trace.
 */
#ifndef SESSION_SCHEDULE_STINTS_H
#define SESSION_SCHEDULE_STINTS_H

#include "core/coverage.h"

struct stints {
    struct buffer lanes[KIND_COUNT]; /* struct stint, in order; the last may be open */
    int64_t since;                   /* nothing is known of the time up to here */
    bool told;
};

void stints_free(struct stints *stints);

/* The first call says that there are no stints after `since` but those that are added. */
void stints_begin(struct stints *stints, int64_t since);

/* It ends an open one. What it has in common with an earlier one is ignored. */
void stints_add(struct stints *stints, struct stint stint);

/* Opens and ends stints at `time`, in a session that began at `began`. */
void stints_switch(struct stints *stints, int64_t began, int64_t time,
                   const struct event_window *window);

/* Frees those that had ended by then. */
void stints_forget(struct stints *stints, int64_t time);

/* The set of the kinds whose last stint is open. */
unsigned stints_open(const struct stints *stints);

/* Finds the first sampled part of `left`, and moves the start of that past it. */
bool stints_take(const struct stints *stints, enum kind kind, struct time_range *left,
                 struct time_range *part);

/* How much of that time was sampled. */
int64_t stints_sum(const struct stints *stints, enum kind kind, struct time_range time);

/* Appends the struct stint that lie in that time, cut to it and then moved by `offset`. */
void stints_copy(const struct stints *stints, enum kind kind, struct time_range time,
                 int64_t offset, struct buffer *out);

#endif
