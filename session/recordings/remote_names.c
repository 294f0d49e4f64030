/* The names of all remote targets, in one code map. */
#include "session/recordings/remote_names.h"

#include "core/clock.h"
#include "core/util.h"
#include "session/recordings/restore.h"

#define ROUND_BITS 16
#define SITES_AT_ONCE 32

/* A site is forgotten only when no sample has it, so it may as well have been gone for ever. */
#define UNLOADED_AT (RESTORE_LOADED_AT + 1)

void remote_names_free(struct remote_names *names)
{
    codemap_destroy(names->code);
    table_free(&names->sites);
}

size_t remote_names_bytes(const struct remote_names *names)
{
    return codemap_bytes(names->code) + table_bytes(&names->sites);
}

static uint64_t hash_site(const struct recorded_site *site)
{
    uint64_t identity[] = {hash_text(site->function.module, site->function.hash), site->role,
                           site->line.line, site->line.file ? hash_text(site->line.file, 0) : 0};

    return hash_bytes(identity, sizeof identity, 0);
}

static size_t find(struct remote_names *names, uint64_t key, const struct recorded_site *site)
{
    uint64_t known = table_get(&names->sites, key);
    uint64_t number = known ? known >> ROUND_BITS : ++names->count;
    uint64_t entry = number << ROUND_BITS | names->round;

    if (!known && !restore_code(names->code, number, site))
        return 0;
    if (entry != known && !table_put(&names->sites, key, entry))
        return 0;
    return number;
}

size_t remote_names_find(struct remote_names *names, const struct buffer *sites,
                         struct buffer *numbers)
{
    const struct recorded_site *next = BUFFER_ITEMS(sites, struct recorded_site);
    size_t nameless = 0;

    /* The table is too large for the processor's cache, so its slots are fetched ahead. */
    for (size_t left = BUFFER_COUNT(sites, struct recorded_site); left;) {
        size_t count = MIN(left, SITES_AT_ONCE);
        uint64_t keys[SITES_AT_ONCE];

        for (size_t i = 0; i < count; i++) {
            keys[i] = hash_site(&next[i]);
            table_prefetch(&names->sites, keys[i]);
        }
        for (size_t i = 0; i < count; i++, left--) {
            size_t number = find(names, keys[i], next++);

            nameless += !number;
            BUFFER_PUSH(numbers, number);
        }
    }
    return nameless;
}

void remote_names_sweep(struct remote_names *names, uint16_t rounds)
{
    struct buffer stale = {0};
    size_t position = 0;

    names->round++;
    for (struct table_slot *slot; (slot = table_next(&names->sites, &position));) {
        if ((uint16_t)(names->round - slot->value) > rounds)
            BUFFER_PUSH(&stale, *slot);
    }
    for (size_t i = 0; i < BUFFER_COUNT(&stale, struct table_slot); i++) {
        struct table_slot site = BUFFER_ITEMS(&stale, struct table_slot)[i];
        struct event_code gone = {.start = restore_address(site.value >> ROUND_BITS, 0),
                                  .size = RESTORE_SITE_SIZE,
                                  .name = "",
                                  .change = CODE_UNLOADED};

        if (codemap_add_code(names->code, UNLOADED_AT, &gone))
            table_remove(&names->sites, site.key);
    }
    codemap_prune(names->code, UNLOADED_AT);
    buffer_free(&stale);
}
