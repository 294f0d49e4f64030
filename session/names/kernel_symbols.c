/* Reads kallsyms no further than it must, since the kernel unpacks every name that it lists.
 *
 * The kernel's own symbols come first, by address. Those of modules and BPF programs follow in no
 * order, each with its owner in brackets. No symbol has a size. */
#include "session/names/kernel_symbols.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/heap.h"
#include "core/table.h"
#include "core/util.h"
#include "decoders/demangle.h"
#include "decoders/lines.h"
#include "session/names/symbol_runs.h"
#include "session/system/descriptors.h"

#define MAX_LINES (4 * MIB)
#define MAX_NAME_BYTES (64 * MIB)
#define MAX_FUNCTION_SIZE (128 * KIB)
#define PAGE (4 * KIB)

struct kernel_symbols {
    const char *path;
    int fd; /* open from the first question until all is read */
    bool hidden;
    bool finished;
    struct lines lines;
    struct bad_lines too_long;
    struct symbol_runs list;
};

struct line {
    uint64_t address;
    bool is_code;
    struct excerpt name;
    uint32_t owner; /* a hash of the module's name; 0 for the kernel itself */
};

/* ADDRESS TYPE NAME, and perhaps a tab and [OWNER]. False if it is of no use. */
static bool parse_line(struct excerpt text, struct line *line)
{
    const char *gap = excerpt_size(text) ? memchr(text.at, ' ', excerpt_size(text)) : NULL;

    if (!gap || text.end - gap < 4 || gap[2] != ' ')
        return false;

    /* The padding before each function has a symbol too, which makes half of the file. */
    struct excerpt rest = {gap + 3, text.end};
    if (excerpt_begins(rest, "__pfx_") || excerpt_begins(rest, "__cfi_") ||
        !excerpt_read_hex((struct excerpt){text.at, gap}, &line->address))
        return false;
    line->is_code = gap[1] == 't' || gap[1] == 'T' || gap[1] == 'w' || gap[1] == 'W';
    line->name = excerpt_ends(rest, "]") ? excerpt_take_word(&rest) : rest;
    line->owner =
        line->name.end == text.end ? 0 : (uint32_t)hash_bytes(rest.at, excerpt_size(rest), 0) | 1;
    return true;
}

static void take_line(void *context, uint64_t number, struct excerpt text)
{
    struct kernel_symbols *symbols = context;
    struct line line;

    (void)number;
    if (!parse_line(text, &line))
        return;
    /* Code at address 0 shows that the kernel hides them all. */
    symbols->hidden |= !line.address && line.is_code;
    if (!line.address)
        return;
    if (!line.is_code || excerpt_is(line.name, "_etext") || excerpt_is(line.name, "_einittext"))
        line.name = (struct excerpt){0};
    /* Of a run of the kernel's data, only the start matters. */
    if (line.name.at || line.owner || symbols->list.last.length)
        symbol_runs_add(&symbols->list, line.address, line.owner, line.name);
}

struct kernel_symbols *kernel_symbols_create(const char *path)
{
    struct kernel_symbols *symbols = heap_calloc(1, sizeof *symbols);

    if (!symbols)
        return NULL;
    symbols->path = path;
    symbols->fd = -1;
    symbols->lines =
        (struct lines){.take = take_line, .context = symbols, .bad = &symbols->too_long};
    return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    descriptor_close(&symbols->fd);
    lines_finish(&symbols->lines, false);
    symbol_runs_free(&symbols->list);
    free(symbols);
}

/* False when no more is to be had. */
static bool read_on(struct kernel_symbols *symbols)
{
    uint8_t bytes[2 * PAGE];

    if (symbols->fd < 0)
        symbols->fd = open(symbols->path, O_RDONLY | O_CLOEXEC);
    if (symbols->fd < 0 || symbols->hidden || symbols->lines.count > MAX_LINES ||
        symbols->list.bytes.size > MAX_NAME_BYTES || symbols->list.bytes.failed)
        return false;

    ssize_t size = read(symbols->fd, bytes, sizeof bytes);
    lines_feed(&symbols->lines, bytes, (size_t)MAX(size, 0));
    return size > 0;
}

static void read_past(struct kernel_symbols *symbols, uint64_t address)
{
    while (!symbols->finished && !symbol_runs_surround(&symbols->list, address)) {
        if (read_on(symbols))
            continue;
        descriptor_close(&symbols->fd);
        lines_finish(&symbols->lines, false);
        symbol_runs_finish(&symbols->list);
        symbols->finished = true;
    }
}

/* Leaves in `best` the best named of the symbols that are nearest at or below `address`, and
 * returns the first that is above it, or NULL. */
static const struct listed_symbol *walk_past(struct symbol_walk *walk, uint64_t address,
                                             struct listed_symbol *best)
{
    const struct listed_symbol *symbol;

    while ((symbol = symbol_walk_next(walk)) && symbol->address <= address) {
        if (symbol->address != best->address || !best->length ||
            (symbol->length && demangle_compare_aliases(symbol->name, best->name) < 0)) {
            best->address = symbol->address;
            best->owner = symbol->owner;
            best->length = symbol->length;
            memcpy(best->name, symbol->name, symbol->length + 1);
        }
    }
    return symbol;
}

/* What lies beyond the last page of a module may have been loaded since we read the file. */
static uint64_t reach_of(const struct listed_symbol *symbol, const struct listed_symbol *next)
{
    uint64_t room = (next ? next->address : UINT64_MAX) - symbol->address;

    if (next && next->owner == symbol->owner && room <= MAX_FUNCTION_SIZE)
        return room;
    return MIN(PAGE - symbol->address % PAGE, room);
}

void kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address,
                         struct native_symbol *symbol)
{
    struct listed_symbol best = {0};
    struct symbol_walk walk;

    read_past(symbols, address);
    symbol_walk_begin(&walk, &symbols->list, address);

    const struct listed_symbol *next = walk_past(&walk, address, &best);
    uint64_t start = best.address;
    uint64_t end = next ? next->address : UINT64_MAX;
    uint64_t reach = best.length ? reach_of(&best, next) : 0;

    symbol->name[0] = '\0';
    if (address - start < reach) {
        demangle(symbol->name, sizeof symbol->name, best.name);
        end = start + reach;
    } else {
        start += reach;
    }
    symbol->start = address < end ? start : address;
    symbol->size = address < end ? end - start : 1;
}
