/* The one hash table: open addressing with linear probing and no tombstones. */
#include "core/table.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/heap.h"

#define SMALLEST_CAPACITY 16

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

uint64_t hash_text(const char *text, uint64_t seed)
{
    return hash_bytes(text, strlen(text), seed);
}

/* The slot that holds `key`, or the free one where it belongs. */
static struct table_slot *probe(const struct table *table, uint64_t key)
{
    size_t i = table_home(table, key);

    while (table->slots[i].value && table->slots[i].key != key)
        i = (i + 1) & (table->capacity - 1);
    return &table->slots[i];
}

static bool resize(struct table *table, size_t capacity)
{
    struct table resized = {heap_calloc(capacity, sizeof *table->slots), capacity, table->count};

    if (!resized.slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++) {
        if (table->slots[i].value)
            *probe(&resized, table->slots[i].key) = table->slots[i];
    }
    free(table->slots);
    *table = resized;
    return true;
}

bool table_put(struct table *table, uint64_t key, uint64_t value)
{
    if (table->count >= table->capacity / 4 * 3 && !table_get(table, key) &&
        !resize(table, table->capacity ? table->capacity * 2 : SMALLEST_CAPACITY))
        return false;

    struct table_slot *slot = probe(table, key);
    table->count += !slot->value;
    *slot = (struct table_slot){key, value};
    return true;
}

void table_remove(struct table *table, uint64_t key)
{
    if (!table_get(table, key))
        return;

    size_t mask = table->capacity - 1;
    size_t hole = (size_t)(probe(table, key) - table->slots);
    /* Pull back each later entry of the run whose home is not after the hole. */
    for (size_t i = (hole + 1) & mask; table->slots[i].value; i = (i + 1) & mask) {
        if (((i - table_home(table, table->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            table->slots[hole] = table->slots[i];
            hole = i;
        }
    }
    table->slots[hole] = (struct table_slot){0};
    table->count--;
    if (table->capacity > SMALLEST_CAPACITY && table->count < table->capacity / 8)
        (void)resize(table, table->capacity / 2);
}

struct table_slot *table_next(const struct table *table, size_t *position)
{
    while (*position < table->capacity) {
        struct table_slot *slot = &table->slots[(*position)++];

        if (slot->value)
            return slot;
    }
    return NULL;
}

void table_free(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}

void table_free_pointers(struct table *table)
{
    for (size_t i = 0; i < table->capacity; i++)
        free(table_pointer(table->slots[i].value));
    table_free(table);
}
