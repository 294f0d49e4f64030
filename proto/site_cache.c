/* Sites that have been read before. */
#include "proto/site_cache.h"

#include "core/util.h"

#define MAX_BYTES (32 * MIB)
#define TEXT_COUNT 4
#define USUAL_SIZE 256
#define CACHE_LINE 64

/* The site's pointers lead into `text`, so that one copy takes all of it. */
struct cached_site {
    struct recorded_site site;
    size_t size;
    char text[];
};

struct texts {
    const char **at[TEXT_COUNT];
};

static struct texts texts_of(struct recorded_site *site)
{
    return (struct texts){{&site->function.name, &site->function.module, &site->function.place.file,
                           &site->line.file}};
}

void site_cache_free(struct site_cache *cache)
{
    table_free(&cache->sites);
    arena_free(&cache->arena);
}

void site_cache_warm(const struct site_cache *cache, const uint64_t *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table_prefetch(&cache->sites, keys[i]);
    for (size_t i = 0; i < count; i++) {
        const char *cached = table_get_pointer(&cache->sites, keys[i]);

        for (size_t at = 0; cached && at < USUAL_SIZE; at += CACHE_LINE)
            __builtin_prefetch(cached + at);
    }
}

bool site_cache_find(const struct site_cache *cache, uint64_t key, struct arena *arena,
                     struct recorded_site *site)
{
    const struct cached_site *cached = table_get_pointer(&cache->sites, key);
    const char *copy = cached ? arena_copy(arena, cached->text, cached->size) : NULL;
    struct texts texts = texts_of(site);

    if (!copy)
        return false;
    *site = cached->site;
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        if (*texts.at[i])
            *texts.at[i] = copy + (*texts.at[i] - cached->text);
    }
    return true;
}

void site_cache_add(struct site_cache *cache, uint64_t key, const struct recorded_site *site)
{
    struct recorded_site copy = *site;
    struct texts texts = texts_of(&copy);
    size_t size = 0;

    if (cache->arena.bytes + table_bytes(&cache->sites) > MAX_BYTES)
        site_cache_free(cache);
    for (size_t i = 0; i < TEXT_COUNT; i++)
        size += *texts.at[i] ? strlen(*texts.at[i]) + 1 : 0;

    struct cached_site *cached = arena_alloc(&cache->arena, sizeof *cached + size);
    if (!cached)
        return;
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        const char *text = *texts.at[i];

        if (text) {
            *texts.at[i] = memcpy(cached->text + cached->size, text, strlen(text) + 1);
            cached->size += strlen(text) + 1;
        }
    }
    cached->site = copy;
    (void)table_put_pointer(&cache->sites, key, cached);
}
