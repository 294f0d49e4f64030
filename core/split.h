/* Cuts a finished profile in two. The halves borrow all but their rows from it. */
#ifndef CORE_SPLIT_H
#define CORE_SPLIT_H

#include "core/profile.h"

/* A profile in order of time is cut at the middle of its time, between samples of `period`. Any
 * other is cut at the middle of its rows. The halves add up to the whole.
 *
 * False if it cannot be made smaller, or when out of memory. Else free each half's `rows`. */
bool split(const struct profile *whole, int64_t period, struct profile halves[2]);

#endif
