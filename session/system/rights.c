/* What a process could do to a file by itself. */
#include "session/system/rights.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "session/system/descriptors.h"
#include "session/system/paths.h"

static bool is_in_group(const struct process *process, gid_t group)
{
    struct buffer status = {0};
    bool found = proc_read(process->folder, "status", &status) &&
                 proc_status_number(&status, "Gid:") == group;
    const char *at = strstr(buffer_borrow_text(&status), "\nGroups:");

    for (at = at ? at + strlen("\nGroups:") : ""; !found && (*at == '\t' || *at == ' ');) {
        char *end;
        unsigned long number = strtoul(at, &end, 10);

        found = end != at && number == group;
        at = end == at ? "" : end;
    }
    buffer_free(&status);
    return found;
}

/* An owner can give itself any right. `other` is the right as a bit for other users. */
static bool has_right(const struct process *process, const struct stat *file, mode_t other)
{
    return process->user == 0 || process->user == file->st_uid || (file->st_mode & other) ||
           ((file->st_mode & other << 3) && is_in_group(process, file->st_gid));
}

bool rights_to_read(const struct process *process, const struct stat *file)
{
    return has_right(process, file, S_IROTH) || rights_is_writing(process, file);
}

bool rights_to_write(const struct process *process, const struct stat *file)
{
    return has_right(process, file, S_IWOTH);
}

bool rights_to_search(const struct process *process, const struct stat *folder)
{
    return has_right(process, folder, S_IXOTH);
}

static bool shares_our_mounts(const struct process *process)
{
    struct stat its;
    struct stat ours;

    return fstatat(process->folder, "ns/mnt", &its, 0) == 0 &&
           stat("/proc/self/ns/mnt", &ours) == 0 && its.st_ino == ours.st_ino;
}

struct process rights_outside(const struct process *process)
{
    if (process->user == 0 && !shares_our_mounts(process))
        return RIGHTS_NOBODY;
    return *process;
}

/* One line of fdinfo gives the mode, and another the inode, of one and the same open file. */
static bool is_open_to_write(const struct process *process, int fd, const struct stat *file)
{
    struct buffer info = {0};
    char path[32];

    (void)snprintf(path, sizeof path, "fdinfo/%d", fd);
    (void)proc_read(process->folder, path, &info);

    const char *flags = strstr(buffer_borrow_text(&info), "flags:");
    uint64_t inode = proc_status_number(&info, "ino:");
    bool is = flags && (strtoul(flags + strlen("flags:"), NULL, 8) & O_ACCMODE) != O_RDONLY &&
              (!inode || (uint32_t)inode == (uint32_t)file->st_ino);
    buffer_free(&info);
    return is;
}

bool rights_is_writing(const struct process *process, const struct stat *file)
{
    for (int fd = 0; fd < RIGHTS_DESCRIPTORS_SEARCHED; fd++) {
        struct stat status;
        char link[32];

        (void)snprintf(link, sizeof link, "fd/%d", fd);

        int handle = openat(process->folder, link, O_PATH | O_CLOEXEC);
        bool same = handle >= 0 && path_peek(handle, "", &status) &&
                    status.st_ino == file->st_ino && status.st_dev == file->st_dev;
        descriptor_close(&handle);
        if (same && is_open_to_write(process, fd, file))
            return true;
    }
    return false;
}
