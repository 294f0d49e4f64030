/* Opens paths that a target chose. We may be root, so a path must not lead out of the target's
 * root, and nothing is opened for reading until it is known to be a plain file.
 *
 * Nor may a target make us wait. So FUSE is refused with EREMOTE, unasked, and so are NFS and
 * virtiofs unless we have them mounted too. The file system of our own root is never refused. */
#ifndef SESSION_SYSTEM_PATHS_H
#define SESSION_SYSTEM_PATHS_H

#include <stdbool.h>
#include <sys/stat.h>

#include "session/system/process.h"

/* An O_PATH descriptor for a path below the folder `root`, which no link leads out of, or -1 and
 * errno. It enters no folder that `visitor` could not. `flags` may have O_DIRECTORY and
 * O_NOFOLLOW. */
int path_find(const struct process *visitor, int root, const char *path, int flags);

/* Returns the O_PATH descriptor `handle`, or closes it and returns -1 if it is on a file system
 * that is refused. `handle` may be -1. */
int path_keep_prompt(int handle);

/* The identity, mode, owner, size and times of `name` in `folder`, or of `folder` if that is "", as
 * the kernel last knew them. It follows no link, and asks nothing of what may be mounted there. */
bool path_peek(int folder, const char *name, struct stat *status);

/* Opens for reading what the O_PATH descriptor `handle` holds, if that is a plain file, and fills
 * in `status`. Closes `handle`, which may be -1. Returns -1 on failure. */
int path_open_plain(int handle, struct stat *status);

#endif
