/* Our own file descriptors. */
#include "session/system/descriptors.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/error.h"
#include "core/util.h"

#define DESCRIPTORS_TO_FIND 4

int descriptor_copy(int fd)
{
    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

DIR *descriptor_list(int folder, const char *path)
{
    int fd = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);

    if (!entries)
        descriptor_close(&fd);
    return entries;
}

void descriptors_keep_room(int fd)
{
    struct rlimit limit;
    int cause = errno;

    if (fd >= 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd > limit.rlim_cur / 2 &&
        limit.rlim_cur < limit.rlim_max)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    errno = cause;
}

bool descriptors_are_short(void)
{
    int spare[DESCRIPTORS_TO_FIND] = {eventfd(0, EFD_CLOEXEC)};
    size_t last = 0;

    while (spare[last] >= 0 && last + 1 < COUNT_OF(spare))
        spare[++last] = descriptor_copy(spare[0]);

    bool lacking = spare[last] < 0 && error_lacks_descriptor(errno);
    for (size_t i = 0; i <= last; i++)
        descriptor_close(&spare[i]);
    return lacking;
}

void descriptor_close(int *fd)
{
    int cause = errno;

    if (*fd >= 0)
        (void)close(*fd);
    *fd = -1;
    errno = cause;
}
