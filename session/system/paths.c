/* Opens paths that a target chose. */
#include "session/system/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/error.h"
#include "core/text.h"
#include "core/util.h"
#include "session/system/descriptors.h"
#include "session/system/rights.h"

#define MAX_DETOURS 40 /* links and steps back in one path */

/* A path is walked a name at a time, so that no file system is entered before it is known. */
struct walk {
    const struct process *visitor;
    int root;
    int at;
    struct stat status;  /* of `at` */
    char done[PATH_MAX]; /* the way from `root` to `at`, with no links */
    char rest[PATH_MAX];
    unsigned detours;
};

static struct timespec to_timespec(struct statx_timestamp time)
{
    return (struct timespec){time.tv_sec, time.tv_nsec};
}

bool path_peek(int folder, const char *name, struct stat *status)
{
    int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT;
    struct statx known;

    if (statx(folder, name, flags | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &known) != 0)
        return (errno == ENOSYS || errno == EPERM || errno == EINVAL) &&
               fstatat(folder, name, status, flags) == 0;
    *status = (struct stat){.st_dev = makedev(known.stx_dev_major, known.stx_dev_minor),
                            .st_ino = known.stx_ino,
                            .st_mode = known.stx_mode,
                            .st_uid = known.stx_uid,
                            .st_gid = known.stx_gid,
                            .st_size = (off_t)known.stx_size,
                            .st_mtim = to_timespec(known.stx_mtime),
                            .st_ctim = to_timespec(known.stx_ctime)};
    return true;
}

/* `device` is as mountinfo writes it. */
static bool is_our_share(const char *device)
{
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;

    while (mounts && !found && getline(&line, &capacity, mounts) > 0) {
        char number[32];

        found = sscanf(line, "%*s %*s %31s", number) == 1 && strcmp(number, device) == 0 &&
                (strstr(line, " - nfs") || strstr(line, " - virtiofs "));
    }
    free(line);
    if (mounts)
        (void)fclose(mounts);
    return found;
}

/* statfs() would ask the very server that may not answer, and a mount in another namespace is not
 * in our mountinfo. But only FUSE, virtiofs and NFS have an entry 0:N among the backing devices. */
static bool may_stall(dev_t device)
{
    struct stat own_root;
    char path[48];

    if (major(device) != 0)
        return false;
    (void)snprintf(path, sizeof path, "/sys/class/bdi/0:%u", minor(device));
    return access(path, F_OK) == 0 &&
           !(path_peek(AT_FDCWD, "/", &own_root) && own_root.st_dev == device) &&
           !is_our_share(text_base_name(path));
}

/* `status` comes in as that of a file that has passed, or zeroed. */
static int keep_prompt(int handle, struct stat *status)
{
    dev_t passed = status->st_dev;

    if (handle >= 0 && !path_peek(handle, "", status)) {
        descriptor_close(&handle);
    } else if (handle >= 0 && status->st_dev != passed && may_stall(status->st_dev)) {
        errno = EREMOTE;
        descriptor_close(&handle);
    }
    return handle;
}

int path_keep_prompt(int handle)
{
    return keep_prompt(handle, &(struct stat){0});
}

static void fail(struct walk *walk, int cause)
{
    errno = cause;
    descriptor_close(&walk->at);
}

/* Goes back to the root, from where `folder` and then `name` lead to the rest of the way. */
static void start_over(struct walk *walk, const char *folder, const char *name)
{
    char rest[sizeof walk->rest];
    int length = snprintf(rest, sizeof rest, "%s/%s%s", folder, name, walk->rest);

    if (length >= (int)sizeof rest || walk->detours++ > MAX_DETOURS) {
        fail(walk, length >= (int)sizeof rest ? ENAMETOOLONG : ELOOP);
        return;
    }
    memcpy(walk->rest, rest, (size_t)length + 1);
    walk->done[0] = '\0';
    descriptor_close(&walk->at);
    walk->at = keep_prompt(descriptor_copy(walk->root), &walk->status);
}

static void step_back(struct walk *walk)
{
    char *last = strrchr(walk->done, '/');

    if (last)
        *last = '\0';
    start_over(walk, walk->done, "");
}

static void step(struct walk *walk, const char *name, bool follow)
{
    int next = keep_prompt(openat(walk->at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC), &walk->status);
    size_t length = strlen(walk->done);
    char link[PATH_MAX] = "";

    descriptor_close(&walk->at);
    walk->at = next;
    if (next < 0)
        return;
    if (!follow || !S_ISLNK(walk->status.st_mode)) {
        if ((size_t)snprintf(walk->done + length, PATH_MAX - length, "/%s", name) >=
            PATH_MAX - length)
            fail(walk, ENAMETOOLONG);
    } else if (readlinkat(next, "", link, sizeof link - 1) > 0) {
        start_over(walk, link[0] == '/' ? "" : walk->done, link);
    } else {
        fail(walk, ENOENT);
    }
}

/* Takes the next name off the rest of the way. False at its end. */
static bool take_name(struct walk *walk, char name[PATH_MAX])
{
    const char *start = walk->rest + strspn(walk->rest, "/");
    size_t length = strcspn(start, "/");

    memcpy(name, start, length);
    name[length] = '\0';
    memmove(walk->rest, start + length, strlen(start + length) + 1);
    return length > 0;
}

/* Fails the walk if it is at a folder that is closed to its visitor. */
static bool goes_on(struct walk *walk)
{
    if (walk->at >= 0 && S_ISDIR(walk->status.st_mode) &&
        !rights_to_search(walk->visitor, &walk->status))
        fail(walk, EACCES);
    return walk->at >= 0;
}

int path_find(const struct process *visitor, int root, const char *path, int flags)
{
    struct walk walk = {.visitor = visitor, .root = root, .at = -1};
    char name[PATH_MAX];

    errno = EBADF;
    start_over(&walk, "", path);
    while (goes_on(&walk) && take_name(&walk, name)) {
        if (strcmp(name, "..") == 0)
            step_back(&walk);
        else if (strcmp(name, ".") != 0)
            step(&walk, name, walk.rest[0] || !(flags & O_NOFOLLOW));
    }
    if (walk.at >= 0 && (flags & O_DIRECTORY) && !S_ISDIR(walk.status.st_mode))
        fail(&walk, ENOTDIR);
    return walk.at;
}

/* The kernel's own files pass for plain ones, but reading one may wait, or use up what it holds. */
static bool is_stored(int handle)
{
    static const unsigned long kinds[] = {PROC_SUPER_MAGIC,   SYSFS_MAGIC,      TRACEFS_MAGIC,
                                          DEBUGFS_MAGIC,      SECURITYFS_MAGIC, CGROUP_SUPER_MAGIC,
                                          CGROUP2_SUPER_MAGIC};
    struct statfs system;

    if (fstatfs(handle, &system) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if ((unsigned long)system.f_type == kinds[i])
            return false;
    }
    return true;
}

int path_open_plain(int handle, struct stat *status)
{
    char path[32];
    int fd = -1;

    handle = path_keep_prompt(handle);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    if (handle >= 0 && fstat(handle, status) == 0 && S_ISREG(status->st_mode) && is_stored(handle))
        fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    descriptor_close(&handle);
    return fd;
}
