/* Takes the idle threads of pools out of a wall profile, where they would outweigh all the work.
 *
 * A thread is idle if it was there for most of the profile, and blocked in one place for nearly all
 * of that. It belongs to a pool if another one waits for work in the same place,
 * or if it is one of a runtime's own helpers. */
#ifndef CORE_IDLE_H
#define CORE_IDLE_H

#include "core/profile.h"

/* For a finished profile. It sets `idle_threads`. */
void idle_hide(struct profile *profile);

/* The same, but time that is linked to a transaction stays. */
void idle_hide_outside_transactions(struct profile *profile);

#endif
