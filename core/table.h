/* The one hash table: a 64-bit key to a nonzero 64-bit value or a pointer.
 *
 * Text and stacks are keyed by hash_bytes() alone. Among a million keys the chance that any two
 * collide is 3 in 100 million, and a collision only merges two rows of a profile.
 * A zeroed table is empty. It shrinks as it empties. */
#ifndef CORE_TABLE_H
#define CORE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table_slot {
    uint64_t key;
    uint64_t value; /* 0 in a free slot */
};

struct table {
    struct table_slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);
uint64_t hash_text(const char *text, uint64_t seed);

static inline size_t table_home(const struct table *table, uint64_t key)
{
    return (size_t)(((key ^ key >> 32) * 0x9e3779b97f4a7c15u) >> 32) & (table->capacity - 1);
}

/* The value of `key`, or 0. */
static inline uint64_t table_get(const struct table *table, uint64_t key)
{
    if (!table->capacity)
        return 0;
    for (size_t i = table_home(table, key);; i = (i + 1) & (table->capacity - 1)) {
        if (table->slots[i].key == key || !table->slots[i].value)
            return table->slots[i].value;
    }
}

/* Begins to fetch the memory in which `key` will be looked up. */
static inline void table_prefetch(const struct table *table, uint64_t key)
{
    if (table->capacity)
        __builtin_prefetch(&table->slots[table_home(table, key)]);
}

/* Adds or replaces. `value` must not be 0. False when out of memory, which only adding can be. */
bool table_put(struct table *table, uint64_t key, uint64_t value);
void table_remove(struct table *table, uint64_t key);

/* Visits each entry: start with *position at 0 and go on until NULL. Adding or removing on the
 * way is safe, but moves entries, so that some may be missed or seen twice. */
struct table_slot *table_next(const struct table *table, size_t *position);

/* Leaves a zeroed table. */
void table_free(struct table *table);

/* The same, for a table whose values are pointers to free(). */
void table_free_pointers(struct table *table);

static inline void *table_pointer(uint64_t value)
{
    return (void *)(uintptr_t)value; /* NOLINT(performance-no-int-to-ptr) */
}

static inline void *table_get_pointer(const struct table *table, uint64_t key)
{
    return table_pointer(table_get(table, key));
}

static inline bool table_put_pointer(struct table *table, uint64_t key, const void *pointer)
{
    return table_put(table, key, (uintptr_t)pointer);
}

static inline size_t table_bytes(const struct table *table)
{
    return table->capacity * sizeof(struct table_slot);
}

#endif
