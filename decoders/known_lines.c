/* The lines of frames that have been read. */
#include "decoders/known_lines.h"

#include "core/util.h"

#define MEMORY (64 * MIB)

void known_lines_free(struct known_lines *known)
{
    table_free(&known->by_hash);
    arena_free(&known->arena);
    known->last = NULL;
}

struct known_line *known_lines_find(const struct known_lines *known, struct excerpt line)
{
    return table_get_pointer(&known->by_hash, hash_bytes(line.at, excerpt_size(line), 0));
}

struct known_line *known_lines_add(struct known_lines *known, struct excerpt line, uint32_t site)
{
    size_t size = excerpt_size(line);

    if (known->arena.bytes + table_bytes(&known->by_hash) > MEMORY)
        known_lines_free(known);

    struct known_line *added = arena_alloc(&known->arena, sizeof *added + size);
    if (!added || !table_put_pointer(&known->by_hash, hash_bytes(line.at, size, 0), added))
        return NULL;
    added->site = site;
    added->size = (uint32_t)size;
    memcpy(added->text, line.at, size);
    return added;
}

void known_lines_follow(struct known_lines *known, struct known_line *line)
{
    if (known->last)
        known->last->next = line;
    known->last = line;
}

size_t known_lines_skim(struct known_lines *known, struct import *import, struct excerpt *text)
{
    const char *at = text->at;
    size_t count = 0;

    for (struct known_line *line = known->last ? known->last->next : NULL;
         line && (size_t)(text->end - at) > line->size && at[line->size] == '\n' &&
         memcmp(at, line->text, line->size) == 0;
         line = line->next, count++) {
        import_push(import, line->site);
        at += line->size + 1;
        known->last = line;
    }
    text->at = at;
    return count;
}
