/* The parts of a process's memory that hold code, and the files behind them. */
#ifndef SESSION_SYSTEM_REGIONS_H
#define SESSION_SYSTEM_REGIONS_H

#include "core/ranges.h"
#include "session/system/process.h"

struct region {
    uint64_t start;
    uint64_t size;
    uint64_t offset; /* in its file */
    uint64_t inode;
    const char *path; /* borrowed, and not clean */
};

/* Visits the executable regions. False, and errno, if they cannot be read. */
bool regions_read(const struct process *process,
                  void (*visit)(void *context, const struct region *region), void *context);

/* Adds to `usable` the memory that may hold code: what it can run, and what it can read or write of
 * `once_code`, since a JIT may not run a page while it writes there. False if that is not known. */
bool regions_read_usable(const struct process *process, const struct ranges *once_code,
                         struct ranges *usable);

/* False for memory that a JIT may have filled, whatever it is called. */
bool region_is_file(const struct region *region);

/* Its file's name, with no folder, as clean text. */
void region_write_name(const struct region *region, char *name, size_t size);

/* The path is the target's to choose, so these give only the very file that it has mapped, or -1.
 * `root` is the process's root. The first opens the file, even if it has been deleted where we
 * have the right; the second gives an O_PATH descriptor for its folder. */
int region_open(const struct region *region, const struct process *process, int root);
int region_find_folder(const struct region *region, const struct process *process, int root);

#endif
