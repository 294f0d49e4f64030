/* A name, a status and tags as one shared value. */
#include "session/transactions/labels.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/heap.h"
#include "core/query.h"
#include "core/text.h"

#define MAX_ENTRIES (QUERY_MAX_TAGS + 2)

struct labels {
    uint64_t hash;
    uint32_t references;
    uint32_t size;
    char entries[]; /* each is a rank byte, a terminated key and a terminated value */
};

struct entry {
    enum name_rank rank;
    struct tag tag;
};

struct entries {
    struct entry items[MAX_ENTRIES];
    size_t count;
    size_t tags;
};

void label_pool_free(struct label_pool *pool)
{
    table_free(&pool->by_hash);
    buffer_free(&pool->scratch);
}

static bool next_entry(const struct labels *labels, size_t *position, struct entry *entry)
{
    if (!labels || *position >= labels->size)
        return false;
    entry->rank = (enum name_rank)labels->entries[*position];
    entry->tag.key = labels->entries + *position + 1;
    entry->tag.value = entry->tag.key + strlen(entry->tag.key) + 1;
    *position = (size_t)(entry->tag.value - labels->entries) + strlen(entry->tag.value) + 1;
    return true;
}

static bool is_tag(const char *key)
{
    return (uint8_t)key[0] >= ' ';
}

bool labels_next_tag(const struct labels *labels, size_t *position, struct tag *tag)
{
    for (struct entry entry; next_entry(labels, position, &entry);) {
        *tag = entry.tag;
        if (is_tag(tag->key))
            return true;
    }
    return false;
}

const char *labels_find(const struct labels *labels, const char *key)
{
    size_t position = 0;

    for (struct entry entry; next_entry(labels, &position, &entry);) {
        if (strcmp(entry.tag.key, key) == 0)
            return entry.tag.value;
    }
    return "";
}

static struct entry *find_entry(struct entries *entries, const char *key)
{
    for (size_t i = 0; i < entries->count; i++) {
        if (strcmp(entries->items[i].tag.key, key) == 0)
            return &entries->items[i];
    }
    return NULL;
}

static bool set_entry(struct entries *entries, struct entry wanted)
{
    struct entry *entry = find_entry(entries, wanted.tag.key);

    if (!wanted.tag.key[0] || !wanted.tag.value[0] || (entry && entry->rank > wanted.rank))
        return true;
    if (entry && entry->rank == RANK_EXACT && is_tag(entry->tag.key))
        return true;
    if (!entry) {
        if (is_tag(wanted.tag.key) && entries->tags == QUERY_MAX_TAGS)
            return false;
        entries->tags += is_tag(wanted.tag.key);
        entry = &entries->items[entries->count++];
    }
    *entry = wanted;
    return true;
}

static void append_text(struct buffer *out, const char *text)
{
    char cut[QUERY_MAX_TEXT];
    size_t length = strlen(text);

    if (length >= sizeof cut) {
        length = text_clean(cut, sizeof cut, text, length);
        text = cut;
    }
    buffer_append(out, text, length + 1);
}

static struct labels *intern(struct label_pool *pool, const struct entries *entries)
{
    struct buffer *bytes = &pool->scratch;

    buffer_clear(bytes);
    for (size_t i = 0; i < entries->count; i++) {
        buffer_append_byte(bytes, (uint8_t)entries->items[i].rank);
        append_text(bytes, entries->items[i].tag.key);
        append_text(bytes, entries->items[i].tag.value);
    }
    if (bytes->failed)
        return NULL;

    uint64_t hash = hash_bytes(bytes->data, bytes->size, 0);
    struct labels *labels = table_get_pointer(&pool->by_hash, hash);
    if (!labels) {
        labels = heap_malloc(sizeof *labels + bytes->size);
        if (!labels || !table_put_pointer(&pool->by_hash, hash, labels)) {
            free(labels);
            return NULL;
        }
        *labels = (struct labels){.hash = hash, .size = (uint32_t)bytes->size};
        memcpy(labels->entries, bytes->data, bytes->size);
        pool->bytes += sizeof *labels + labels->size;
    }
    labels->references++;
    return labels;
}

bool labels_update(struct label_pool *pool, struct labels **labels, const struct event_span *span)
{
    struct entries entries = {.count = 0};
    char request_name[2 * QUERY_MAX_TEXT];
    size_t position = 0;
    bool fits = true;

    while (next_entry(*labels, &position, &entries.items[entries.count]))
        entries.tags += is_tag(entries.items[entries.count++].tag.key);
    set_entry(&entries, (struct entry){span->rank, {LABEL_NAME, span->name}});
    set_entry(&entries, (struct entry){RANK_DEFAULT, {LABEL_STATUS, span->status}});
    for (size_t i = 0; i < span->tag_count; i++)
        fits &= set_entry(&entries, (struct entry){span->rank, span->tags[i]});

    const struct entry *method = find_entry(&entries, TAG_METHOD);
    const struct entry *route = find_entry(&entries, TAG_ROUTE);
    if (span->role == SPAN_REQUEST && (method || route)) {
        (void)snprintf(request_name, sizeof request_name, "%s%s%s", method ? method->tag.value : "",
                       method && route ? " " : "", route ? route->tag.value : "");
        set_entry(&entries, (struct entry){RANK_EXACT, {LABEL_NAME, request_name}});
    }
    if (!entries.count)
        return fits;

    struct labels *updated = intern(pool, &entries);
    if (updated) {
        labels_put(pool, *labels);
        *labels = updated;
    }
    return fits && updated;
}

size_t labels_size(const struct labels *labels)
{
    return labels ? labels->size : 0;
}

struct labels *labels_get(struct labels *labels)
{
    if (labels)
        labels->references++;
    return labels;
}

void labels_put(struct label_pool *pool, struct labels *labels)
{
    if (!labels || --labels->references)
        return;
    table_remove(&pool->by_hash, labels->hash);
    pool->bytes -= sizeof *labels + labels->size;
    free(labels);
}
