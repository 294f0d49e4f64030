/* Keeps every thread of a family probed as its tuning says. */
#ifndef SESSION_KERNEL_FAMILY_PROBES_H
#define SESSION_KERNEL_FAMILY_PROBES_H

#include "session/kernel/family.h"

/* Chooses between inherited and lone probes, opens them on all threads, and then closes any earlier
 * ones. `survey` adds a member's threads and children. Returns why the first member could not be
 * probed, an errno, or 0. */
int family_probe_all(struct family *family,
                     void (*survey)(struct family *family, struct subject *member));

/* Probes those of its threads that have no probe of their own. Returns as above. */
int family_probe_member(struct family *family, struct subject *member);
int family_probe_thread(struct family *family, struct subject_thread *thread);

/* Probes whatever the calling thread goes on to start. Returns as above. */
int family_probe_launch(struct family *family);

/* In a rest, even an event that takes no samples costs each context switch a microsecond. So the
 * family has none, and its news comes from /proc. A launched command keeps them, because each of
 * its processes must be seen, however brief, to be let past the port or be tidied up after. */
bool family_is_unprobed(const struct family *family);

/* Whether it has inherited probes, and would get them again. */
bool family_keeps_inheriting(const struct family *family);

void family_close_probes(struct family *family);

#endif
