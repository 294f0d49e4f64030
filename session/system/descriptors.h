/* Our own file descriptors, and the limit on them. Any thread may call. */
#ifndef SESSION_SYSTEM_DESCRIPTORS_H
#define SESSION_SYSTEM_DESCRIPTORS_H

#include <dirent.h>
#include <stdbool.h>

/* A second descriptor for `fd`, or -1 if that is -1. */
int descriptor_copy(int fd);

/* For reading the entries of `path` below `folder`, or NULL and errno. */
DIR *descriptor_list(int folder, const char *path);

/* Raises our limit on descriptors to the hard one, once `fd` is past half of it. We put that off
 * because the commands that we start inherit the limit. Leaves errno as it was. */
void descriptors_keep_room(int fd);

/* Whether we could not now open as many as it takes to find and read a target's file. */
bool descriptors_are_short(void);

/* Closes *fd unless it is -1, and leaves -1 there. */
void descriptor_close(int *fd);

#endif
