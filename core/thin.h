/* Thins a finished profile to a lower rate, without bias. */
#ifndef CORE_THIN_H
#define CORE_THIN_H

#include "core/profile.h"

/* Lays the rows end to end, and takes one sample of `period` at every multiple of that, less
 * `phase`. Rows that get none are removed. With a `phase` drawn evenly from below `period`, each
 * row's expected time is what it was, however light, and the total is within one sample. */
void thin(struct profile *profile, int64_t period, int64_t phase);

#endif
