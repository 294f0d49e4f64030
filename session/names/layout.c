/* What a process has mapped as code. */
#include "session/names/layout.h"

#include <stdlib.h>

#include "core/heap.h"

#define MAX_RANGES 65536

static void put_mapped(void *value)
{
    struct mapped *mapped = value;

    if (--mapped->references)
        return;
    binary_put(mapped->binary);
    free(mapped);
}

static void insert(struct layout *layout, struct range range)
{
    if (range.start < range.end && layout->ranges.count < MAX_RANGES &&
        ranges_insert(&layout->ranges, range))
        ((struct mapped *)range.value)->references++;
}

void layout_free(struct layout *layout)
{
    ranges_free(&layout->ranges, put_mapped);
}

void layout_copy(struct layout *layout, const struct layout *parent)
{
    uint64_t at = 0;

    for (const struct range *range; (range = ranges_first(&parent->ranges, at, UINT64_MAX));
         at = range->end)
        insert(layout, *range);
}

/* A JIT announces the same memory again each time that it makes it executable. */
static bool is_known(const struct layout *layout, const struct region *region, bool is_new)
{
    const struct range *range = ranges_find(&layout->ranges, region->start);
    const struct mapped *mapped = range ? range->value : NULL;

    if (!mapped || (is_new && mapped->binary) || range->end - region->start < region->size ||
        mapped->is_file != region_is_file(region))
        return false;
    return !mapped->is_file ||
           (mapped->region.inode == region->inode &&
            mapped->region.start - mapped->region.offset == region->start - region->offset);
}

bool layout_add(struct layout *layout, const struct region *region, bool is_new)
{
    uint64_t end = region->start + region->size;
    size_t size = strlen(region->path) + 1;
    struct mapped *mapped =
        is_known(layout, region, is_new) ? NULL : heap_malloc(sizeof *mapped + size);
    bool displaced = false;

    if (!mapped)
        return false;
    *mapped =
        (struct mapped){.region = *region, .is_file = region_is_file(region), .references = 1};
    mapped->region.path = memcpy(mapped->path, region->path, size);
    for (const struct range *found; (found = ranges_first(&layout->ranges, region->start, end));) {
        struct range old = *found;

        displaced |= ((const struct mapped *)old.value)->binary != NULL;
        ranges_remove(&layout->ranges, old.start);
        insert(layout, (struct range){old.start, region->start, old.value});
        insert(layout, (struct range){end, old.end, old.value});
        put_mapped(old.value);
    }
    insert(layout, (struct range){region->start, end, mapped});
    put_mapped(mapped);
    return displaced;
}

const struct binary *mapped_borrow_binary(struct mapped *mapped, struct binaries *binaries,
                                          const struct process *process, int root)
{
    /* The vDSO of a 32-bit process is not ours. */
    bool is_vdso = strcmp(mapped->path, "[vdso]") == 0 && mapped->region.start > UINT32_MAX;

    if (!mapped->tried && is_vdso) {
        mapped->region.offset = 0;
        mapped->binary = binaries_get_vdso(binaries);
    } else if (!mapped->tried && mapped->is_file) {
        int fd = region_open(&mapped->region, process, root);

        mapped->binary = fd < 0 ? NULL : binaries_get(binaries, fd, process, root, mapped->path);
    }
    mapped->tried = true;
    return mapped->binary;
}
