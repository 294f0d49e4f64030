/* The names in a code map, each kept once and freed with its last reference. */
#ifndef SESSION_HISTORY_SYMBOLS_H
#define SESSION_HISTORY_SYMBOLS_H

#include "core/frame.h"
#include "core/table.h"

struct symbol {
    uint64_t hash; /* that of its frame */
    struct place place;
    uint32_t references;
    enum frame_kind kind;
    char name[]; /* and after it the place's file */
};

/* Zeroed is empty. */
struct symbols {
    struct table by_hash;
    size_t bytes;
};

/* Frees all the symbols, whatever their references. */
void symbols_free(struct symbols *symbols);
size_t symbols_bytes(const struct symbols *symbols);

/* With a reference for the caller. A name keeps its first place. NULL when out of memory. */
struct symbol *symbols_get(struct symbols *symbols, const char *name, enum frame_kind kind,
                           struct place place);

/* `symbol` may be NULL. */
void symbols_put(struct symbols *symbols, struct symbol *symbol);

#endif
