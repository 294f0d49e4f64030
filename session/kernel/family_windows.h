/* Switches a family's samplers as its agenda says.
 *
 * Every change means new probes, or for some rests none; see family_is_unprobed(). Records come
 * after a delay, so a change is made twice: to the probes at once, and to the subjects when the
 * records have come up to that moment. */
#ifndef SESSION_KERNEL_FAMILY_WINDOWS_H
#define SESSION_KERNEL_FAMILY_WINDOWS_H

#include "session/kernel/family.h"

/* Gives it an agenda, and its tuning the first window. It must have no probes or members yet. */
void family_begin_windows(struct family *family);
void family_end_windows(struct family *family);

/* Gives it new probes if its window or its rate has changed. `survey` is as for
 * family_probe_all(). Returns when to call again. */
int64_t family_switch(struct family *family,
                      void (*survey)(struct family *family, struct subject *member));

/* The records have come up to `time`. */
void family_catch_up(struct family *family, int64_t time);

#endif
