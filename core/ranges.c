/* The one ordered map: sorted blocks of ranges under a sorted index.
 *
 * A change moves part of one block. Only a split or a merge moves the index, which is a hundredth
 * of the ranges' size. No block is empty, and removals merge neighbours that fit in half a block.
 */
#include "core/ranges.h"

#include <stdlib.h>

#include "core/heap.h"

#define BLOCK_RANGES 128

struct block {
    size_t count;
    struct range ranges[BLOCK_RANGES];
};

struct entry {
    uint64_t end; /* of the block's last range */
    struct block *block;
};

struct position {
    size_t block;
    size_t range;
};

static struct entry *entries(const struct ranges *ranges)
{
    return BUFFER_ITEMS(&ranges->blocks, struct entry);
}

static size_t block_count(const struct ranges *ranges)
{
    return BUFFER_COUNT(&ranges->blocks, struct entry);
}

/* How many of `count` sorted numbers, `stride` bytes apart, are at most `address`. A step looks at
 * seven at once, so that the waits for memory overlap and there is no comparison to mispredict. */
static inline size_t count_up_to(const uint64_t *first, size_t stride, size_t count,
                                 uint64_t address)
{
    size_t step = stride / sizeof *first;
    size_t low = 0;

    while (count >= 8) {
        size_t part = count / 8;
        size_t passed = 0;

#pragma GCC unroll 7
        for (size_t i = 1; i < 8; i++)
            passed += first[(low + i * part - 1) * step] <= address;
        low += passed * part;
        count -= 7 * part; /* the last part is the largest, and too wide a window does no harm */
    }

    size_t passed = low;
    for (size_t i = low; i < low + count; i++)
        passed += first[i * step] <= address;
    return passed;
}

/* Finds the first range that ends after `address`. False if there is none. */
static bool locate(const struct ranges *ranges, uint64_t address, struct position *at)
{
    const struct entry *index = entries(ranges);
    size_t count = block_count(ranges);

    if (!count || index[count - 1].end <= address)
        return false;
    at->block = count_up_to(&index->end, sizeof *index, count, address);

    const struct block *block = index[at->block].block;
    at->range = count_up_to(&block->ranges->end, sizeof(struct range), block->count, address);
    return true;
}

const struct range *ranges_first(const struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct position at;

    if (!locate(ranges, start, &at))
        return NULL;

    const struct range *range = &entries(ranges)[at.block].block->ranges[at.range];
    return range->start < end ? range : NULL;
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
    /* The sum wraps only for the last address, which no range can hold. */
    return ranges_first(ranges, address, address + 1);
}

static void note_end(struct entry *entry)
{
    entry->end = entry->block->ranges[entry->block->count - 1].end;
}

/* Puts an empty block at `place` in the index. */
static bool add_block(struct ranges *ranges, size_t place)
{
    size_t after = block_count(ranges) - place;
    struct block *block = heap_malloc(sizeof *block);

    if (!block || !buffer_extend(&ranges->blocks, sizeof(struct entry))) {
        ranges->blocks.failed = false;
        free(block);
        return false;
    }

    struct entry *entry = entries(ranges) + place;
    memmove(entry + 1, entry, after * sizeof *entry);
    block->count = 0;
    *entry = (struct entry){.block = block};
    return true;
}

static void drop_block(struct ranges *ranges, size_t place)
{
    struct entry *entry = entries(ranges) + place;

    free(entry->block);
    ranges->blocks.size -= sizeof *entry;
    memmove(entry, entry + 1, (block_count(ranges) - place) * sizeof *entry);
    if (ranges->blocks.size < ranges->blocks.capacity / 4)
        buffer_trim(&ranges->blocks);
}

/* Moves the last `count` ranges of one block to the end of another. */
static void move_tail(struct block *from, struct block *to, size_t count)
{
    from->count -= count;
    memcpy(to->ranges + to->count, from->ranges + from->count, count * sizeof(struct range));
    to->count += count;
}

/* Makes room at a position in a full block, and updates the position. */
static bool split(struct ranges *ranges, struct position *at)
{
    const size_t half = BLOCK_RANGES / 2;

    /* At either end of the map a fresh block begins, so that sorted input fills its blocks. */
    if (at->block == 0 && at->range == 0)
        return add_block(ranges, 0);
    if (!add_block(ranges, at->block + 1))
        return false;
    if (at->range == BLOCK_RANGES) {
        *at = (struct position){.block = at->block + 1};
        return true;
    }

    struct entry *entry = entries(ranges) + at->block;
    move_tail(entry[0].block, entry[1].block, half);
    note_end(&entry[0]);
    note_end(&entry[1]);
    if (at->range > half)
        *at = (struct position){.block = at->block + 1, .range = at->range - half};
    return true;
}

bool ranges_insert(struct ranges *ranges, struct range range)
{
    struct position at;

    if (!block_count(ranges) && !add_block(ranges, 0))
        return false;
    if (!locate(ranges, range.start, &at)) {
        at.block = block_count(ranges) - 1;
        at.range = entries(ranges)[at.block].block->count;
    }
    if (entries(ranges)[at.block].block->count == BLOCK_RANGES && !split(ranges, &at))
        return false;

    struct entry *entry = entries(ranges) + at.block;
    struct range *slot = entry->block->ranges + at.range;
    memmove(slot + 1, slot, (entry->block->count++ - at.range) * sizeof *slot);
    *slot = range;
    note_end(entry);
    ranges->count++;
    return true;
}

bool ranges_replace(struct ranges *ranges, struct range range)
{
    struct position at;

    if (!locate(ranges, range.start, &at))
        return false;

    struct entry *entry = entries(ranges) + at.block;
    struct range *slot = entry->block->ranges + at.range;
    const struct range *next = slot + 1;
    if (at.range + 1 == entry->block->count)
        next = at.block + 1 < block_count(ranges) ? entry[1].block->ranges : NULL;
    if (slot->start >= range.end || (next && next->start < range.end))
        return false;
    *slot = range;
    note_end(entry);
    return true;
}

/* Joins the block at `place` and the next one, if there is one and they are small. */
static void merge(struct ranges *ranges, size_t place)
{
    struct entry *entry = entries(ranges) + place;

    if (place + 1 >= block_count(ranges) ||
        entry[0].block->count + entry[1].block->count > BLOCK_RANGES / 2)
        return;
    move_tail(entry[1].block, entry[0].block, entry[1].block->count);
    note_end(entry);
    drop_block(ranges, place + 1);
}

void ranges_remove(struct ranges *ranges, uint64_t address)
{
    struct position at;

    if (!locate(ranges, address, &at))
        return;

    struct entry *entry = entries(ranges) + at.block;
    struct range *slot = entry->block->ranges + at.range;
    if (slot->start > address)
        return;
    memmove(slot, slot + 1, (--entry->block->count - at.range) * sizeof *slot);
    ranges->count--;
    if (entry->block->count) {
        note_end(entry);
        merge(ranges, at.block);
    } else {
        drop_block(ranges, at.block);
    }
    if (at.block > 0)
        merge(ranges, at.block - 1);
}

size_t ranges_bytes(const struct ranges *ranges)
{
    return ranges->blocks.capacity + block_count(ranges) * sizeof(struct block);
}

void ranges_free(struct ranges *ranges, void (*release)(void *value))
{
    for (size_t i = 0; i < block_count(ranges); i++) {
        struct block *block = entries(ranges)[i].block;

        for (size_t j = 0; release && j < block->count; j++)
            release(block->ranges[j].value);
        free(block);
    }
    buffer_free(&ranges->blocks);
    ranges->count = 0;
}
