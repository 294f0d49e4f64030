/* The code map: which code was at an address at a time. */
#include "session/history/codemap.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/ceiling.h"
#include "core/clock.h"
#include "core/heap.h"
#include "core/util.h"
#include "session/history/symbols.h"
#include "session/history/times.h"

#define LARGEST_CODE (64 * MIB)
#define MAX_MAPPINGS 8192
#define CACHE_SLOTS 2048

/* How far an entry point with no size reaches where no mapping says that it goes on. */
#define ENTRY_POINT_REACH (64 * KIB)

struct line {
    uint32_t offset;
    uint32_t number;
    struct symbol *file;
};

struct lines {
    size_t count;
    struct line items[];
};

struct fact {
    uint64_t start;
    uint64_t reach; /* the highest end among this fact and those sorted before it */
    int64_t time;
    uint64_t module;
    struct symbol *symbol;
    struct lines *lines; /* or NULL */
    uint32_t size;
    uint8_t change;
    uint8_t role;
};

struct mapping {
    uint64_t start;
    uint64_t end;
    struct symbol *module;
    struct symbol *label; /* "[file]", for a frame with no better name */
};

/* An answer that holds for the times in [from, until). */
struct cached {
    uint64_t address;
    int64_t from;
    int64_t until;
    const struct fact *fact;
};

struct codemap {
    struct buffer facts;       /* struct fact, sorted by start and time */
    struct buffer fresh;       /* struct fact, not yet merged into `facts` */
    struct buffer generations; /* int64_t, sorted */
    struct buffer mappings;    /* struct mapping, sorted and disjoint */
    struct symbols symbols;
    struct table modules; /* id -> struct symbol */
    size_t line_bytes;
    bool has_replacements;
    size_t limit;
    struct cached cache[CACHE_SLOTS];
};

struct codemap *codemap_create(size_t limit)
{
    struct codemap *map = heap_insist(sizeof *map);

    map->limit = limit;
    return map;
}

static void free_lines_of(struct buffer *facts)
{
    for (size_t i = 0; i < BUFFER_COUNT(facts, struct fact); i++)
        free(BUFFER_ITEMS(facts, struct fact)[i].lines);
}

void codemap_destroy(struct codemap *map)
{
    if (!map)
        return;
    free_lines_of(&map->facts);
    free_lines_of(&map->fresh);
    symbols_free(&map->symbols);
    table_free(&map->modules);
    buffer_free(&map->facts);
    buffer_free(&map->fresh);
    buffer_free(&map->generations);
    buffer_free(&map->mappings);
    free(map);
}

size_t codemap_bytes(const struct codemap *map)
{
    return sizeof *map + map->facts.size + map->fresh.size + map->generations.size +
           map->mappings.size + map->line_bytes + symbols_bytes(&map->symbols) +
           table_bytes(&map->modules);
}

static bool is_full(const struct codemap *map)
{
    return codemap_bytes(map) > map->limit || !ceiling_allows(CEILING_INTAKE);
}

static struct symbol *get_symbol(struct codemap *map, const char *name, enum frame_kind kind)
{
    return is_full(map) ? NULL : symbols_get(&map->symbols, name, kind, (struct place){0});
}

static void put_symbol(struct codemap *map, struct symbol *symbol)
{
    symbols_put(&map->symbols, symbol);
}

/* NULL if there are none, or no room for them. */
static struct lines *copy_lines(struct codemap *map, const struct event_code *code)
{
    size_t size = code->line_count * sizeof(struct line);
    struct lines *lines = size ? heap_malloc(sizeof *lines + size) : NULL;

    if (!lines)
        return NULL;
    lines->count = code->line_count;
    map->line_bytes += size;
    for (size_t i = 0; i < lines->count; i++) {
        struct place place = code->lines[i].place;

        lines->items[i] =
            (struct line){code->lines[i].offset, place.line,
                          get_symbol(map, place.file ? place.file : "", FRAME_MARKER)};
    }
    return lines;
}

static void put_fact(struct codemap *map, const struct fact *fact)
{
    for (size_t i = 0; fact->lines && i < fact->lines->count; i++) {
        put_symbol(map, fact->lines->items[i].file);
        map->line_bytes -= sizeof(struct line);
    }
    free(fact->lines);
    put_symbol(map, fact->symbol);
}

bool codemap_add_code(struct codemap *map, int64_t time, const struct event_code *code)
{
    /* Word that code is gone is what lets a full map shrink. */
    if (code->size > LARGEST_CODE || code->start > UINT64_MAX - code->size ||
        (is_full(map) && (code->change != CODE_UNLOADED || codemap_bytes(map) > 2 * map->limit)))
        return false;

    struct fact fact = {.start = code->start,
                        .time = time,
                        .module = code->module,
                        .symbol = symbols_get(&map->symbols, code->name, code->kind, code->place),
                        .lines = copy_lines(map, code),
                        .size = (uint32_t)code->size,
                        .change = (uint8_t)code->change,
                        .role = (uint8_t)code->role};
    map->has_replacements |= code->role == ROLE_REPLACEMENT;
    if (fact.symbol && BUFFER_PUSH(&map->fresh, fact))
        return true;
    put_fact(map, &fact);
    return false;
}

bool codemap_add_module(struct codemap *map, const struct event_module *module)
{
    struct symbol *before = table_get_pointer(&map->modules, module->id);
    struct symbol *symbol = get_symbol(map, module->name, FRAME_MARKER);
    bool added = symbol && table_put_pointer(&map->modules, module->id, symbol);

    put_symbol(map, added ? before : symbol);
    return added;
}

/* The position of the first mapping that ends after `address`. */
static size_t mapping_after(const struct codemap *map, uint64_t address)
{
    size_t low = 0;

    for (size_t high = BUFFER_COUNT(&map->mappings, struct mapping); low < high;) {
        size_t middle = (low + high) / 2;

        if (BUFFER_ITEMS(&map->mappings, struct mapping)[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct mapping *find_mapping(const struct codemap *map, uint64_t address)
{
    size_t i = mapping_after(map, address);
    const struct mapping *mappings = BUFFER_ITEMS(&map->mappings, struct mapping);

    if (i == BUFFER_COUNT(&map->mappings, struct mapping) || mappings[i].start > address)
        return NULL;
    return &mappings[i];
}

bool codemap_is_mapped(const struct codemap *map, uint64_t address)
{
    return find_mapping(map, address) != NULL;
}

static void put_mapping(struct codemap *map, const struct mapping *mapping)
{
    put_symbol(map, mapping->module);
    put_symbol(map, mapping->label);
}

bool codemap_add_mapping(struct codemap *map, const struct event_mapping *event)
{
    size_t count = BUFFER_COUNT(&map->mappings, struct mapping);
    const char *extension = strrchr(event->name, '.');
    char module[EVENT_MAX_NAME];
    char label[EVENT_MAX_NAME + 2];

    (void)snprintf(label, sizeof label, "[%s]", event->name);
    (void)snprintf(module, sizeof module, "%.*s",
                   (int)(extension ? (size_t)(extension - event->name) : strlen(event->name)),
                   event->name);
    struct mapping mapping = {event->start, event->start + event->size,
                              get_symbol(map, module, FRAME_MARKER),
                              get_symbol(map, label, FRAME_UNKNOWN)};
    if (!mapping.module || !mapping.label || mapping.end <= mapping.start ||
        count >= MAX_MAPPINGS || !buffer_reserve_item(&map->mappings, sizeof mapping)) {
        put_mapping(map, &mapping);
        return false;
    }

    struct mapping *mappings = BUFFER_ITEMS(&map->mappings, struct mapping);
    size_t first = mapping_after(map, mapping.start);
    size_t rest = first;
    for (; rest < count && mappings[rest].start < mapping.end; rest++)
        put_mapping(map, &mappings[rest]);
    memmove(&mappings[first + 1], &mappings[rest], (count - rest) * sizeof mapping);
    mappings[first] = mapping;
    map->mappings.size = (first + 1 + count - rest) * sizeof mapping;
    /* Entry points reach as far as their mapping. */
    memset(map->cache, 0, sizeof map->cache);
    return true;
}

static int order_facts(const void *left, const void *right)
{
    const struct fact *a = left;
    const struct fact *b = right;

    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->time, b->time);
}

static bool repeats(const struct fact *earlier, const struct fact *fact)
{
    return earlier->start == fact->start && earlier->size == fact->size &&
           earlier->symbol == fact->symbol && earlier->change != CODE_UNLOADED &&
           fact->change != CODE_UNLOADED;
}

/* Whether a later fact at the same start had ended this one's life by `horizon`. */
static bool is_gone(const struct fact *fact, const struct fact *end, int64_t horizon)
{
    if (fact->change == CODE_UNLOADED)
        return fact->time <= horizon;
    for (const struct fact *later = fact + 1;
         later < end && later->start == fact->start && later->time <= horizon; later++) {
        if (later->change == CODE_UNLOADED || later->symbol != fact->symbol)
            return true;
    }
    return false;
}

/* Drops the facts that say nothing new or are gone, and derives the rest of the index. */
static void reindex(struct codemap *map, int64_t horizon)
{
    struct fact *facts = BUFFER_ITEMS(&map->facts, struct fact);
    size_t count = BUFFER_COUNT(&map->facts, struct fact);
    size_t kept = 0;
    uint64_t reach = 0;

    buffer_clear(&map->generations);
    for (size_t i = 0; i < count; i++) {
        struct fact fact = facts[i];
        const struct fact *previous = kept ? &facts[kept - 1] : NULL;

        if ((previous && repeats(previous, &fact)) || is_gone(&facts[i], facts + count, horizon)) {
            put_fact(map, &fact);
            continue;
        }

        bool replaces = previous && fact.start < reach && previous->symbol != fact.symbol &&
                        fact.size && previous->size;
        int64_t change = replaces ? MAX(fact.time, previous->time) : fact.time;
        if ((replaces || fact.change == CODE_UNLOADED) && change > horizon)
            BUFFER_PUSH(&map->generations, change);
        reach = MAX(reach, fact.start + fact.size);
        fact.reach = reach;
        facts[kept++] = fact;
    }
    map->facts.size = kept * sizeof *facts;
    times_sort(&map->generations);
    memset(map->cache, 0, sizeof map->cache);
}

static void merge_fresh(struct codemap *map)
{
    size_t old = BUFFER_COUNT(&map->facts, struct fact);
    size_t fresh = BUFFER_COUNT(&map->fresh, struct fact);

    if (!fresh || !buffer_reserve_item(&map->facts, map->fresh.size))
        return;
    map->facts.size += map->fresh.size;
    buffer_sort(&map->fresh, sizeof(struct fact), order_facts);

    struct fact *facts = BUFFER_ITEMS(&map->facts, struct fact);
    const struct fact *added = BUFFER_ITEMS(&map->fresh, struct fact);
    while (fresh) {
        size_t last = old + fresh - 1;

        if (old && order_facts(&facts[old - 1], &added[fresh - 1]) > 0)
            facts[last] = facts[--old];
        else
            facts[last] = added[--fresh];
    }
    buffer_free(&map->fresh);
    reindex(map, TIME_EARLIEST);
}

/* `nearest` is the last fact that starts at or before `address`. */
static const struct fact *find_entry_point(const struct codemap *map, const struct fact *nearest,
                                           uint64_t address)
{
    const struct mapping *mapping = find_mapping(map, nearest->start);

    /* A fact at this start that has a size would have covered the address. */
    if (nearest->reach > nearest->start)
        return NULL;
    if (mapping ? address >= mapping->end : address - nearest->start >= ENTRY_POINT_REACH)
        return NULL;
    return nearest;
}

static struct cached find(const struct codemap *map, uint64_t address, int64_t time)
{
    const struct fact *facts = BUFFER_ITEMS(&map->facts, struct fact);
    const struct fact *before = NULL;
    const struct fact *after = NULL;
    size_t end = 0;

    for (size_t high = BUFFER_COUNT(&map->facts, struct fact); end < high;) {
        size_t middle = (end + high) / 2;

        if (facts[middle].start <= address)
            end = middle + 1;
        else
            high = middle;
    }
    for (size_t i = end; i > 0 && facts[i - 1].reach > address; i--) {
        const struct fact *fact = &facts[i - 1];

        if (address - fact->start >= fact->size)
            continue;
        if (fact->time <= time && (!before || fact->time > before->time))
            before = fact;
        if (fact->time > time && (!after || fact->time < after->time))
            after = fact;
    }

    struct cached found = {address, before ? before->time : TIME_EARLIEST,
                           after ? after->time : TIME_LATEST, NULL};
    if (before && before->change != CODE_UNLOADED)
        found.fact = before;
    else if (after && after->change != CODE_LOADED)
        found.fact = after;
    else if (!before && !after && end)
        found.fact = find_entry_point(map, &facts[end - 1], address);
    return found;
}

static const struct fact *find_cached(struct codemap *map, uint64_t address, int64_t time)
{
    struct cached *slot = &map->cache[(address * 0x9e3779b97f4a7c15u >> 40) % CACHE_SLOTS];

    merge_fresh(map);
    if (slot->address != address || time < slot->from || time >= slot->until)
        *slot = find(map, address, time);
    return slot->fact;
}

enum code_role codemap_name(struct codemap *map, uint64_t address, int64_t time,
                            struct frame *frame)
{
    const struct fact *fact = find_cached(map, address, time);
    const struct symbol *module = fact ? table_get_pointer(&map->modules, fact->module) : NULL;
    const struct mapping *mapping = module ? NULL : find_mapping(map, address);
    const char *module_name = module ? module->name : mapping ? mapping->module->name : "";
    bool named = fact && fact->symbol->name[0];
    const struct symbol *symbol = named ? fact->symbol : mapping ? mapping->label : NULL;

    if (symbol)
        *frame =
            (struct frame){symbol->name, module_name, symbol->hash, symbol->kind, symbol->place};
    else
        *frame = frame_make("[unknown]", module_name, FRAME_UNKNOWN);
    return fact ? (enum code_role)fact->role : ROLE_PLAIN;
}

bool codemap_has_replacements(const struct codemap *map)
{
    return map->has_replacements;
}

struct place codemap_line(struct codemap *map, uint64_t address, int64_t time)
{
    const struct fact *fact = find_cached(map, address, time);
    size_t low = 0;

    for (size_t high = fact && fact->lines ? fact->lines->count : 0; low < high;) {
        size_t middle = (low + high) / 2;

        if (fact->lines->items[middle].offset <= address - fact->start)
            low = middle + 1;
        else
            high = middle;
    }

    const struct line *line = low ? &fact->lines->items[low - 1] : NULL;
    return line && line->file ? (struct place){line->file->name, line->number} : (struct place){0};
}

enum code_role codemap_leaf_role(struct codemap *map, const uint64_t *frames, uint32_t depth,
                                 int64_t time)
{
    struct frame frame;

    for (uint32_t i = 0; i < depth; i++) {
        enum code_role role = codemap_name(map, frames[i] - (i > 0), time, &frame);

        if (role != ROLE_SAFEPOINT)
            return role == ROLE_PLAIN && i > 0 ? ROLE_SAFEPOINT : role;
    }
    return depth ? ROLE_SAFEPOINT : ROLE_PLAIN;
}

int64_t codemap_generation(struct codemap *map, int64_t time)
{
    merge_fresh(map);

    size_t count = times_up_to(&map->generations, time);
    return count ? times_at(&map->generations, count - 1) : TIME_EARLIEST;
}

void codemap_prune(struct codemap *map, int64_t horizon)
{
    if (codemap_generation(map, horizon) != TIME_EARLIEST)
        reindex(map, horizon);
}
