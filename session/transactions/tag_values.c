/* Bounds the distinct values of tags. */
#include "session/transactions/tag_values.h"

#include <stdlib.h>

#include "core/clock.h"
#include "core/heap.h"

#define MAX_KEYS 256

size_t tag_values_bytes(const struct tag_values *values)
{
    return values->by_key.count * sizeof(struct table) +
           2 * values->count * sizeof(struct table_slot);
}

enum tag_verdict tag_values_admit(struct tag_values *values, struct tag tag, size_t most,
                                  int64_t time)
{
    uint64_t key = hash_text(tag.key, 0);
    uint64_t value = hash_text(tag.value, 0);
    struct table *seen = table_get_pointer(&values->by_key, key);

    if (!seen) {
        seen = values->by_key.count < MAX_KEYS ? heap_calloc(1, sizeof *seen) : NULL;
        if (!seen || !table_put_pointer(&values->by_key, key, seen)) {
            free(seen);
            return TAG_TOO_MANY_KEYS;
        }
    }

    bool known = table_get(seen, value) != 0;
    if ((!known && seen->count >= most) || !table_put(seen, value, (uint64_t)time))
        return TAG_TOO_MANY_VALUES;
    values->count += !known;
    return TAG_FITS;
}

/* Out of memory, some are forgotten early. */
void tag_values_prune(struct tag_values *values, int64_t horizon)
{
    struct tag_values fresh = {0};
    size_t position = 0;

    for (struct table_slot *key; (key = table_next(&values->by_key, &position));) {
        struct table *seen = table_pointer(key->value);
        struct table left = {0};
        size_t inner = 0;

        for (struct table_slot *value; (value = table_next(seen, &inner));) {
            if ((int64_t)value->value > horizon)
                (void)table_put(&left, value->key, value->value);
        }
        table_free(seen);
        *seen = left;
        if (seen->count && table_put_pointer(&fresh.by_key, key->key, seen)) {
            fresh.count += seen->count;
        } else {
            table_free(seen);
            free(seen);
        }
    }
    table_free(&values->by_key);
    *values = fresh;
}

void tag_values_free(struct tag_values *values)
{
    tag_values_prune(values, TIME_LATEST);
}
