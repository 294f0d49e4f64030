/* What a process has mapped as code at each address, now. A zeroed layout is empty. */
#ifndef SESSION_NAMES_LAYOUT_H
#define SESSION_NAMES_LAYOUT_H

#include "core/ranges.h"
#include "session/names/binaries.h"
#include "session/system/regions.h"

/* What is left of one region may be several ranges, in several processes after a fork. */
struct mapped {
    struct region region;
    struct binary *binary; /* NULL if it is no ELF file, or has not been tried */
    bool tried;
    bool is_file;
    size_t references;
    char path[];
};

struct layout {
    struct ranges ranges; /* struct mapped */
};

void layout_free(struct layout *layout);

/* `layout` must be empty. */
void layout_copy(struct layout *layout, const struct layout *parent);

/* Lays the region over what was there. `is_new` says that it has just been mapped, so that its file
 * may have changed. True if it took the place of a binary's code. */
bool layout_add(struct layout *layout, const struct region *region, bool is_new);

/* The binary that is mapped there, which is loaded the first time; or NULL. */
const struct binary *mapped_borrow_binary(struct mapped *mapped, struct binaries *binaries,
                                          const struct process *process, int root);

#endif
