/* What a process could do to a file by itself.
 *
 * A target can put any file that it can name at any path of its own: by a hard link, or by a bind
 * mount in a user namespace. So a path proves nothing, and we lend it no right that it lacks. Only
 * owner, group and mode are judged, so what an ACL grants is refused. */
#ifndef SESSION_SYSTEM_RIGHTS_H
#define SESSION_SYSTEM_RIGHTS_H

#include <sys/stat.h>

#include "session/system/process.h"

/* A process with only the rights that everybody has. */
#define RIGHTS_NOBODY ((struct process){.folder = -1, .user = (uid_t)-1})

bool rights_to_read(const struct process *process, const struct stat *file);
bool rights_to_write(const struct process *process, const struct stat *file);
bool rights_to_search(const struct process *process, const struct stat *folder);

/* Who it is below our own root, where a container's root is nobody. The result is only for the
 * calls above, and is not to be closed. */
struct process rights_outside(const struct process *process);

/* Whether it has the file open for writing, as after it has given up root. */
bool rights_is_writing(const struct process *process, const struct stat *file);

/* A runtime opens its files as it starts, so their descriptors are low. */
#define RIGHTS_DESCRIPTORS_SEARCHED 64

#endif
