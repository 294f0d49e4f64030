/* Whose time a row of a profile is. */
#include "core/links.h"

static const struct link_target no_target = {.host = "", .runtime = ""};
static const struct link no_link = {.target = &no_target};

size_t links_count(const struct profile *profile)
{
    return BUFFER_COUNT(&profile->links, struct link) + 1;
}

const struct link *links_at(const struct profile *profile, uint32_t index)
{
    return index ? &BUFFER_ITEMS(&profile->links, struct link)[index - 1] : &no_link;
}

/* Thousands of transactions have the same name and tags, and share one copy. */
static const char *keep_text(struct profile *profile, const char *text)
{
    uint64_t key = hash_text(text, PROFILE_SEED_TEXT);
    const char *kept = table_get_pointer(&profile->index, key);

    if (!kept) {
        kept = arena_text(&profile->arena, text);
        (void)table_put_pointer(&profile->index, key, kept);
    }
    return kept;
}

/* Sets *count to 0 when out of memory. */
static const struct tag *keep_tags(struct profile *profile, const struct tag *tags, size_t *count)
{
    uint64_t key = PROFILE_SEED_TAGS;

    for (size_t i = 0; i < *count; i++)
        key = hash_text(tags[i].value, hash_text(tags[i].key, key));

    struct tag *kept = table_get_pointer(&profile->index, key);
    if (kept || !*count)
        return kept;
    kept = arena_alloc(&profile->arena, *count * sizeof *kept);
    if (!kept) {
        *count = 0;
        return NULL;
    }
    for (size_t i = 0; i < *count; i++)
        kept[i] = (struct tag){keep_text(profile, tags[i].key), keep_text(profile, tags[i].value)};
    (void)table_put_pointer(&profile->index, key, kept);
    return kept;
}

static uint32_t enter(struct profile *profile, uint64_t key, struct link link)
{
    uint32_t index = (uint32_t)links_count(profile);

    if (!buffer_reserve(&profile->links, sizeof link) || !table_put(&profile->index, key, index))
        return 0;
    BUFFER_PUSH(&profile->links, link);
    return index;
}

uint32_t links_add_target(struct profile *profile, const struct link_target *target)
{
    int64_t identity[] = {target->pid, target->started};
    uint64_t key =
        hash_text(target->host, hash_bytes(identity, sizeof identity, PROFILE_SEED_LINK));
    uint32_t index = (uint32_t)table_get(&profile->index, key);

    if (index || !profile->linked || profile_bytes(profile) >= profile_limit(profile))
        return index;

    struct link_target *copy = arena_copy(&profile->arena, target, sizeof *target);
    if (!copy)
        return 0;
    copy->host = keep_text(profile, target->host);
    copy->runtime = keep_text(profile, target->runtime);
    copy->labels = keep_tags(profile, target->labels, &copy->label_count);
    return enter(profile, key,
                 (struct link){.owner = (uint32_t)links_count(profile), .target = copy});
}

uint32_t links_add_transaction(struct profile *profile, uint32_t owner,
                               const struct link_transaction *transaction)
{
    int64_t identity[5] = {owner, transaction->start};

    memcpy(&identity[2], transaction->trace_id, sizeof transaction->trace_id);
    memcpy(&identity[4], transaction->span_id, sizeof transaction->span_id);

    uint64_t key = hash_bytes(identity, sizeof identity, PROFILE_SEED_LINK);
    uint32_t index = (uint32_t)table_get(&profile->index, key);
    if (!owner)
        return 0;
    /* A whole batch of links is made before its rows are, and must leave them room. */
    if (profile_bytes(profile) >= profile_limit(profile) / 8) {
        profile->flags |= index ? 0 : PROFILE_LINKS_LOST;
        return index ? index : owner;
    }

    struct link link = {owner, links_at(profile, owner)->target, *transaction};
    link.transaction.name = keep_text(profile, transaction->name);
    link.transaction.status = keep_text(profile, transaction->status);
    link.transaction.tags = keep_tags(profile, transaction->tags, &link.transaction.tag_count);
    if (index)
        BUFFER_ITEMS(&profile->links, struct link)[index - 1] = link;
    else
        index = enter(profile, key, link);
    return index ? index : owner;
}

uint32_t links_common(const struct profile *profile)
{
    uint32_t last = (uint32_t)links_count(profile) - 1;

    for (uint32_t i = 1; i <= last; i++) {
        if (links_at(profile, i)->owner != 1)
            return 0;
    }
    return last > 2 || (last == 2 && profile->transactions != 1) ? 1 : last;
}

const char *link_label(const struct link *link, const char *key)
{
    for (size_t i = 0; i < link->target->label_count; i++) {
        if (strcmp(link->target->labels[i].key, key) == 0)
            return link->target->labels[i].value;
    }
    return NULL;
}
