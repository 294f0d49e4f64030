/* The one arena. */
#include "core/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "core/heap.h"
#include "core/util.h"

#define SMALLEST_BLOCK ((size_t)1000)
#define LARGEST_BLOCK ((size_t)64000)

struct arena_block {
    struct arena_block *older;
    size_t used;
    size_t capacity;
    uint8_t data[];
};

static void *take(struct arena *arena, size_t size)
{
    struct arena_block *block = arena->newest;

    if (size > SIZE_MAX / 2) {
        arena->failed = true;
        return NULL;
    }
    size = (size + 7) & ~(size_t)7;
    if (!block || size > block->capacity - block->used) {
        size_t capacity = MAX(size, MIN(MAX(arena->bytes, SMALLEST_BLOCK), LARGEST_BLOCK));

        block = heap_malloc(sizeof *block + capacity);
        if (!block) {
            arena->failed = true;
            return NULL;
        }
        *block = (struct arena_block){.older = arena->newest, .capacity = capacity};
        arena->newest = block;
        arena->bytes += capacity;
    }
    block->used += size;
    return block->data + block->used - size;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    void *memory = take(arena, size);

    return memory ? memset(memory, 0, size) : NULL;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *memory = take(arena, size);

    return memory && size ? memcpy(memory, bytes, size) : memory;
}

const char *arena_text(struct arena *arena, const char *text)
{
    const char *copy = *text ? arena_copy(arena, text, strlen(text) + 1) : NULL;

    return copy ? copy : "";
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;

        arena->newest = block->older;
        free(block);
    }
    *arena = (struct arena){0};
}
