/* A list of symbols that have an address and no size, packed to about half of their size.
 *
 * Neighbours form a *run*, in which each is written as its difference from the one before. A zeroed
 * list is empty. */
#ifndef SESSION_NAMES_SYMBOL_RUNS_H
#define SESSION_NAMES_SYMBOL_RUNS_H

#include "core/buffer.h"
#include "core/cursor.h"
#include "core/event.h"
#include "core/excerpt.h"

struct listed_symbol {
    uint64_t address;
    uint32_t owner;
    size_t length;             /* of the name, which is empty where code ends */
    char name[EVENT_MAX_NAME]; /* only a walk terminates it */
};

struct symbol_runs {
    struct buffer runs;
    struct buffer bytes;
    struct listed_symbol last;
    size_t in_last_run;
    bool unordered;
};

/* Those with an owner may come in any order, but must not lie among those with none. */
void symbol_runs_add(struct symbol_runs *list, uint64_t address, uint32_t owner,
                     struct excerpt name);

/* Nothing is added afterwards. Until then, a list that is `unordered` gives wrong walks. */
void symbol_runs_finish(struct symbol_runs *list);
void symbol_runs_free(struct symbol_runs *list);

/* Whether all so far came in order, and some on either side of `address`. */
bool symbol_runs_surround(const struct symbol_runs *list, uint64_t address);

struct symbol_walk {
    const struct symbol_runs *list;
    size_t next_run;
    struct cursor rest;
    struct listed_symbol symbol;
};

/* Walks by address, from a little before all the symbols that are nearest at or below `address`. A
 * list that ran out of memory has none. */
void symbol_walk_begin(struct symbol_walk *walk, const struct symbol_runs *list, uint64_t address);

/* The symbol is borrowed until the next call. NULL at the end. */
const struct listed_symbol *symbol_walk_next(struct symbol_walk *walk);

#endif
