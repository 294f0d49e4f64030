/* The code that is live in one perf map or jitdump. */
#include "session/names/live_code.h"

#include <stdlib.h>

#include "core/ceiling.h"
#include "core/cursor.h"
#include "core/heap.h"

#define ALLOCATION_OVERHEAD 16

/* One allocation: this, the lines, the name, an unwind table after its size if there is one, and
 * the names of the lines' files. */
struct entry {
    uint64_t serial : 63;
    uint64_t unmapped : 1; /* at the last pruning */
    int64_t loaded;
    uint64_t bytes : 28;
    uint64_t line_count : 19;
    uint64_t has_unwinding : 1;
    uint64_t generation : 16;
    struct code_line lines[];
};

#define MAX_LINES ((1u << 19) - 1)

struct change {
    int64_t time;
    uint64_t start;
    uint64_t end;
    uint64_t moved_from;
    bool moves;
    struct entry *entry; /* of a load; NULL if it did not fit */
};

static char *name_of(struct entry *entry)
{
    return (char *)(entry->lines + entry->line_count);
}

static struct cursor unwinding_of(struct entry *entry)
{
    uint32_t size;

    if (!entry->has_unwinding)
        return (struct cursor){0};

    const char *at = name_of(entry) + strlen(name_of(entry)) + 1;
    memcpy(&size, at, sizeof size);
    return cursor_over(at + sizeof size, size);
}

static void copy_unwinding(struct entry *entry, const struct event_code *code, char *to)
{
    entry->has_unwinding = true;
    memcpy(to, &code->unwinding_size, sizeof code->unwinding_size);
    memcpy(to + sizeof code->unwinding_size, code->unwinding, code->unwinding_size);
}

/* Gives each file of the lines an offset, from `size` on. Returns the end, or 0 on failure. */
static size_t lay_out_files(const struct event_code *code, struct table *offsets, size_t size)
{
    for (uint32_t i = 0; i < code->line_count; i++) {
        const char *file = code->lines[i].place.file;

        if (table_get(offsets, (uintptr_t)file))
            continue;
        if (!table_put(offsets, (uintptr_t)file, size))
            return 0;
        size += strlen(file) + 1;
    }
    return size;
}

static void copy_lines(struct entry *entry, const struct event_code *code, struct table *offsets)
{
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(offsets, &position));) {
        const char *file = table_pointer(slot->key);

        memcpy((char *)entry + slot->value, file, strlen(file) + 1);
    }
    for (uint32_t i = 0; i < code->line_count; i++) {
        entry->lines[i] = code->lines[i];
        entry->lines[i].place.file =
            (char *)entry + table_get(offsets, (uintptr_t)code->lines[i].place.file);
    }
}

/* NULL if it does not fit. */
static struct entry *entry_create(const struct event_code *code)
{
    struct table offsets = {0};
    size_t name_size = strlen(code->name) + 1;
    size_t unwinding_size = code->unwinding_size ? sizeof(uint32_t) + code->unwinding_size : 0;
    size_t size = lay_out_files(code, &offsets,
                                sizeof(struct entry) + code->line_count * sizeof *code->lines +
                                    name_size + unwinding_size);
    bool fits = size && size < LIVE_CODE_MAX_BYTES && code->line_count <= MAX_LINES;
    struct entry *entry = fits ? heap_malloc(size) : NULL;

    if (entry) {
        *entry =
            (struct entry){.bytes = size + ALLOCATION_OVERHEAD, .line_count = code->line_count};
        memcpy(name_of(entry), code->name, name_size);
        if (unwinding_size)
            copy_unwinding(entry, code, name_of(entry) + name_size);
    }
    if (code->line_count) {
        if (entry)
            copy_lines(entry, code, &offsets);
        table_free(&offsets);
    }
    return entry;
}

static bool bytes_equal(struct cursor a, struct cursor b)
{
    return cursor_left(&a) == cursor_left(&b) &&
           (!cursor_left(&a) || memcmp(a.at, b.at, cursor_left(&a)) == 0);
}

static bool entries_equal(struct entry *a, struct entry *b)
{
    if (a->line_count != b->line_count || strcmp(name_of(a), name_of(b)) != 0 ||
        !bytes_equal(unwinding_of(a), unwinding_of(b)))
        return false;
    for (size_t i = 0; i < a->line_count; i++) {
        if (a->lines[i].offset != b->lines[i].offset ||
            a->lines[i].place.line != b->lines[i].place.line ||
            strcmp(a->lines[i].place.file, b->lines[i].place.file) != 0)
            return false;
    }
    return true;
}

/* Takes a range out, and hands over its entry. */
static struct entry *take(struct live_code *live, const struct range *range)
{
    struct entry *entry = range->value;

    live->bytes -= entry->bytes;
    live->version++;
    ranges_remove(&live->ranges, range->start);
    return entry;
}

static bool has_room(const struct live_code *live, const struct entry *entry)
{
    return live->bytes + entry->bytes + ranges_bytes(&live->ranges) <= LIVE_CODE_MAX_BYTES &&
           ceiling_allows(CEILING_BULK);
}

static void clear(struct live_code *live, uint64_t start, uint64_t end)
{
    for (const struct range *old; (old = ranges_first(&live->ranges, start, end));)
        free(take(live, old));
}

/* `old` is the first range that `range` overlaps, or NULL. They all go, even on failure. */
static bool put(struct live_code *live, struct range range, const struct range *old)
{
    struct entry *first = old ? old->value : NULL;

    if (first && has_room(live, range.value) && ranges_replace(&live->ranges, range)) {
        live->bytes -= first->bytes;
        free(first);
        return true;
    }
    if (first)
        clear(live, range.start, range.end);
    return has_room(live, range.value) && ranges_insert(&live->ranges, range);
}

/* Takes over the change's entry. Code that is unknown or does not fit still ends what was there. */
static void apply(struct live_code *live, const struct change *change)
{
    const struct range *old = change->moves ? ranges_find(&live->ranges, change->moved_from) : NULL;
    struct entry *entry = old && old->start == change->moved_from ? take(live, old) : change->entry;

    if (!entry) {
        clear(live, change->start, change->end);
        live->dropped += !change->moves;
        return;
    }
    old = ranges_first(&live->ranges, change->start, change->end);
    if (old && old->start == change->start && old->end == change->end &&
        entries_equal(old->value, entry)) {
        ((struct entry *)old->value)->generation = live->generation;
        ((struct entry *)old->value)->unmapped = false;
        free(entry);
    } else if (put(live, (struct range){change->start, change->end, entry}, old)) {
        entry->serial = ++live->serials;
        entry->unmapped = false;
        entry->loaded = change->time;
        entry->generation = live->generation;
        live->bytes += entry->bytes;
        live->version++;
    } else {
        live->dropped++;
        free(entry);
    }
}

static struct change change_create(const struct event_code *code, int64_t time)
{
    bool moves = code->change == CODE_MOVED;

    return (struct change){.time = time,
                           .start = code->start,
                           .end = code->start + code->size,
                           .moved_from = code->moved_from,
                           .moves = moves,
                           .entry = moves ? NULL : entry_create(code)};
}

static size_t change_bytes(const struct change *change)
{
    return sizeof *change + (change->entry ? (size_t)change->entry->bytes : 0);
}

static const struct change *oldest(const struct live_code *live)
{
    return BUFFER_ITEMS(&live->waiting, struct change) + live->first_waiting;
}

static void apply_oldest(struct live_code *live)
{
    struct change change = *oldest(live);
    size_t done = ++live->first_waiting * sizeof change;

    if (done > live->waiting.size / 2) {
        buffer_consume(&live->waiting, done);
        buffer_trim(&live->waiting);
        live->first_waiting = 0;
    }
    live->waiting_bytes -= change_bytes(&change);
    apply(live, &change);
}

static void apply_all(struct live_code *live)
{
    while (live_code_is_waiting(live))
        apply_oldest(live);
}

void live_code_apply(struct live_code *live, const struct event_code *code, int64_t time)
{
    struct change change = change_create(code, time);

    apply_all(live);
    apply(live, &change);
}

void live_code_defer(struct live_code *live, const struct event_code *code, int64_t time)
{
    struct change change = change_create(code, time);

    if (!BUFFER_PUSH(&live->waiting, change)) {
        live->waiting.failed = false;
        apply_all(live);
        apply(live, &change);
        return;
    }
    live->waiting_bytes += change_bytes(&change);
    while (live->waiting_bytes > ceiling_fit(LIVE_CODE_MAX_WAITING))
        apply_oldest(live);
}

void live_code_advance(struct live_code *live, int64_t time)
{
    while (live_code_is_waiting(live) && oldest(live)->time <= time)
        apply_oldest(live);
}

void live_code_doubt(struct live_code *live)
{
    apply_all(live);
    live->generation++;
}

void live_code_sweep(struct live_code *live)
{
    uint64_t address = 0;

    for (const struct range *range; (range = ranges_first(&live->ranges, address, UINT64_MAX));) {
        const struct entry *entry = range->value;

        address = range->end;
        if (entry->generation != live->generation)
            free(take(live, range));
    }
}

size_t live_code_prune(struct live_code *live, const struct ranges *usable)
{
    uint64_t address = 0;
    size_t inside = 0;

    for (const struct range *range; (range = ranges_first(&live->ranges, address, UINT64_MAX));) {
        struct entry *entry = range->value;
        bool mapped = ranges_first(usable, range->start, range->end) != NULL;

        address = range->end;
        inside += mapped;
        if (!mapped && entry->unmapped)
            free(take(live, range));
        else
            entry->unmapped = !mapped;
    }
    return inside;
}

bool live_code_find(const struct live_code *live, uint64_t address, struct jit_code *code)
{
    const struct range *range = ranges_find(&live->ranges, address);

    if (!range)
        return false;

    struct entry *entry = range->value;
    struct cursor unwinding = unwinding_of(entry);
    *code = (struct jit_code){.code = {.start = range->start,
                                       .size = range->end - range->start,
                                       .name = name_of(entry),
                                       .unwinding = unwinding.at,
                                       .unwinding_size = (uint32_t)cursor_left(&unwinding)},
                              .serial = entry->serial,
                              .loaded = entry->loaded};
    if (entry->line_count) {
        code->code.lines = entry->lines;
        code->code.line_count = entry->line_count;
        code->code.place = entry->lines[0].place;
    }
    return true;
}

void live_code_free(struct live_code *live)
{
    for (size_t i = live->first_waiting; i < BUFFER_COUNT(&live->waiting, struct change); i++)
        free(BUFFER_ITEMS(&live->waiting, struct change)[i].entry);
    buffer_free(&live->waiting);
    ranges_free(&live->ranges, free);
    *live = (struct live_code){0};
}
