/* The parts of a process's memory that hold code. */
#include "session/system/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/text.h"
#include "core/util.h"
#include "session/system/descriptors.h"
#include "session/system/paths.h"
#include "session/system/rights.h"

#define DELETED " (deleted)"

static bool parse_region(char *line, struct region *region)
{
    char *rest = line;
    const char *fields[5];

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strsep(&rest, " ");
    if (!fields[4] || strlen(fields[1]) < 3 || fields[1][2] != 'x')
        return false;

    char *end;
    region->start = strtoull(fields[0], &end, 16);
    region->size = strtoull(end + (*end == '-'), NULL, 16) - region->start;
    region->offset = strtoull(fields[2], NULL, 16);
    region->inode = strtoull(fields[4], NULL, 10);
    region->path = rest ? rest + strspn(rest, " ") : "";
    return true;
}

bool regions_read(const struct process *process,
                  void (*visit)(void *context, const struct region *region), void *context)
{
    struct buffer maps = {0};
    struct region region;
    bool readable = proc_read(process->folder, "maps", &maps);

    for (char *rest = readable ? (char *)buffer_borrow_text(&maps) : NULL; rest && *rest;) {
        if (parse_region(strsep(&rest, "\n"), &region))
            visit(context, &region);
    }
    int cause = errno;
    buffer_free(&maps);
    errno = cause;
    return readable;
}

bool regions_read_usable(const struct process *process, const struct ranges *once_code,
                         struct ranges *usable)
{
    struct buffer maps = {0};
    bool known = proc_read(process->folder, "maps", &maps) && maps.size;
    uint64_t last = 0;

    for (char *rest = (char *)buffer_borrow_text(&maps); known && rest && *rest;) {
        char *at = strsep(&rest, "\n");
        uint64_t start = strtoull(at, &at, 16);
        uint64_t end = strtoull(at + (*at == '-'), &at, 16);

        /* The list may change as it is read, and so repeat itself. */
        start = MAX(start, last);
        last = MAX(last, end);
        if (start >= end || strnlen(at, sizeof " rwx") < sizeof " rwx" || text_after(at, " ---"))
            continue;
        if (at[3] == 'x' || ranges_first(once_code, start, end))
            known = ranges_insert(usable, (struct range){start, end, NULL});
    }
    buffer_free(&maps);
    /* A very long list is cut short. */
    return known &&
           (last == UINT64_MAX || ranges_insert(usable, (struct range){last, UINT64_MAX, NULL}));
}

bool region_is_file(const struct region *region)
{
    static const char *const not_files[] = {"//", "/memfd:", "/dev/zero", "/anon_hugepage",
                                            "/SYSV"};

    for (size_t i = 0; i < COUNT_OF(not_files); i++) {
        if (text_after(region->path, not_files[i]))
            return false;
    }
    return region->path[0] == '/';
}

void region_write_name(const struct region *region, char *name, size_t size)
{
    const char *base = text_base_name(region->path);
    size_t length = strlen(base);

    if (length > strlen(DELETED) && strcmp(base + length - strlen(DELETED), DELETED) == 0)
        length -= strlen(DELETED);
    text_clean(name, size, base, length);
}

/* An overlay file system may put the number of its layer in the high bits. */
static bool is_mapped(const struct region *region, const struct stat *status)
{
    return (uint32_t)status->st_ino == (uint32_t)region->inode;
}

/* A process with a file system of its own can give a file of its own any number. */
static bool passes_for_mapped(const struct region *region, const struct process *process,
                              const struct stat *status)
{
    return is_mapped(region, status) && rights_to_read(process, status);
}

static int keep_if_holding(const struct region *region, const struct process *process, int folder)
{
    struct stat status;

    if (!path_peek(folder, text_base_name(region->path), &status) ||
        !passes_for_mapped(region, process, &status))
        descriptor_close(&folder);
    return folder;
}

int region_find_folder(const struct region *region, const struct process *process, int root)
{
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%.*s", (int)(text_base_name(region->path) - region->path),
                   region->path);

    int folder = keep_if_holding(region, process, path_find(process, root, path, O_DIRECTORY));
    if (folder >= 0)
        return folder;

    /* /proc shows the paths of a process in a chroot as we see them. */
    struct process visitor = rights_outside(process);
    int own_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    folder = keep_if_holding(region, &visitor, path_find(&visitor, own_root, path, O_DIRECTORY));
    descriptor_close(&own_root);
    return folder;
}

/* The kernel's own link to what is mapped needs no other proof. */
static int open_linked(const struct region *region, const struct process *process, const char *link)
{
    struct stat status;
    int fd = path_open_plain(openat(process->folder, link, O_PATH | O_CLOEXEC), &status);

    if (fd >= 0 && !is_mapped(region, &status))
        descriptor_close(&fd);
    return fd;
}

static int open_named(const struct region *region, const struct process *process, int root)
{
    struct stat status;
    int folder = region_find_folder(region, process, root);
    int fd = path_open_plain(
        openat(folder, text_base_name(region->path), O_PATH | O_NOFOLLOW | O_CLOEXEC), &status);

    descriptor_close(&folder);
    if (fd >= 0 && !passes_for_mapped(region, process, &status))
        descriptor_close(&fd);
    return fd;
}

int region_open(const struct region *region, const struct process *process, int root)
{
    int fd = open_named(region, process, root);
    char link[64];

    (void)snprintf(link, sizeof link, "map_files/%" PRIx64 "-%" PRIx64, region->start,
                   region->start + region->size);
    if (fd < 0)
        fd = open_linked(region, process, link);
    return fd >= 0 ? fd : open_linked(region, process, "exe");
}
