/* The names in a code map. */
#include "session/history/symbols.h"

#include <stdlib.h>
#include <string.h>

#include "core/event.h"
#include "core/heap.h"
#include "core/text.h"

void symbols_free(struct symbols *symbols)
{
    table_free_pointers(&symbols->by_hash);
}

size_t symbols_bytes(const struct symbols *symbols)
{
    return symbols->bytes + table_bytes(&symbols->by_hash);
}

static size_t symbol_size(const char *name, const char *file)
{
    return sizeof(struct symbol) + strlen(name) + 1 + (file ? strlen(file) + 1 : 0);
}

/* A decoder cuts a name between two characters, so one that has no room for another may be cut. */
static const char *mark_if_cut(const char *name, char marked[EVENT_MAX_NAME])
{
    static const char mark[] = "\u2026";
    size_t length = strlen(name);

    if (length < EVENT_MAX_NAME - sizeof mark || strcmp(name + length - strlen(mark), mark) == 0)
        return name;
    length = text_clean(marked, EVENT_MAX_NAME - strlen(mark), name, length);
    memcpy(marked + length, mark, sizeof mark);
    return marked;
}

struct symbol *symbols_get(struct symbols *symbols, const char *name, enum frame_kind kind,
                           struct place place)
{
    char marked[EVENT_MAX_NAME];

    name = mark_if_cut(name, marked);

    uint64_t hash = frame_make(name, "", kind).hash;
    struct symbol *symbol = table_get_pointer(&symbols->by_hash, hash);

    if (!symbol) {
        size_t size = symbol_size(name, place.file);

        symbol = heap_malloc(size);
        if (!symbol || !table_put_pointer(&symbols->by_hash, hash, symbol)) {
            free(symbol);
            return NULL;
        }
        *symbol = (struct symbol){.hash = hash, .place = place, .kind = kind};

        char *file = stpcpy(symbol->name, name) + 1;
        if (place.file)
            symbol->place.file = memcpy(file, place.file, strlen(place.file) + 1);
        symbols->bytes += size;
    }
    symbol->references++;
    return symbol;
}

void symbols_put(struct symbols *symbols, struct symbol *symbol)
{
    if (!symbol || --symbol->references)
        return;
    symbols->bytes -= symbol_size(symbol->name, symbol->place.file);
    table_remove(&symbols->by_hash, symbol->hash);
    free(symbol);
}
