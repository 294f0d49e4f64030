/* Reads kallsyms no further than it must, since the kernel unpacks every name that it lists.
 *
 * The kernel's own symbols come first, by address. Those of modules and BPF programs follow in no
 * order, each with its owner in brackets. No symbol has a size. */
#include "session/names/kernel_symbols.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/buffer.h"
#include "core/heap.h"
#include "core/text.h"
#include "core/util.h"
#include "decoders/demangle.h"

#define MAX_LINES (4 * MIB)
#define MAX_NAME_BYTES (64 * MIB)
#define MAX_FUNCTION_SIZE (128 * KIB)
#define PAGE (4 * KIB)
#define NO_NAME UINT32_MAX

struct entry {
    uint64_t address;
    uint32_t name;  /* an offset in `names`; NO_NAME where code ends */
    uint32_t owner; /* a hash of the module's name; 0 for the kernel itself */
};

struct kernel_symbols {
    const char *path;
    FILE *file; /* open from the first question until all is read */
    bool finished;
    bool unordered;
    size_t lines;
    struct buffer entries;
    struct buffer names;
    char input[2 * PAGE]; /* the file's buffer; left to itself, it would take 1 KB at a time */
};

struct line {
    uint64_t address;
    bool is_code;
    const char *name;
    uint32_t owner;
};

struct kernel_symbols *kernel_symbols_create(const char *path)
{
    struct kernel_symbols *symbols = heap_calloc(1, sizeof *symbols);

    if (symbols)
        symbols->path = path;
    return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    if (symbols->file)
        (void)fclose(symbols->file);
    buffer_free(&symbols->entries);
    buffer_free(&symbols->names);
    free(symbols);
}

/* ADDRESS TYPE NAME, and perhaps a tab and [OWNER]. strtoull() would double the time taken. */
static bool parse_line(char *text, struct line *line)
{
    uint64_t address = 0;
    char *at = text;

    for (; (*at >= '0' && *at <= '9') || (*at >= 'a' && *at <= 'f'); at++)
        address = address << 4 | (uint64_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
    if (at == text || at - text > 16 || at[0] != ' ' || !at[1] || at[2] != ' ')
        return false;

    char *name = at + 3;
    char *end = name + strcspn(name, " \t\r\n");
    *line = (struct line){
        .address = address,
        .is_code = at[1] == 't' || at[1] == 'T' || at[1] == 'w' || at[1] == 'W',
        .name = name,
        .owner = strchr(end, '[') ? (uint32_t)hash_text(end, 0) | 1 : 0,
    };
    *end = '\0';
    return end > name;
}

static const char *name_of(const struct kernel_symbols *symbols, const struct entry *entry)
{
    return (const char *)symbols->names.data + entry->name;
}

static struct entry *last_entry(const struct kernel_symbols *symbols)
{
    size_t count = BUFFER_COUNT(&symbols->entries, struct entry);

    return count ? &BUFFER_ITEMS(&symbols->entries, struct entry)[count - 1] : NULL;
}

static void add_line(struct kernel_symbols *symbols, const struct line *line)
{
    struct entry entry = {.address = line->address, .name = NO_NAME, .owner = line->owner};
    struct entry *last = last_entry(symbols);
    bool named =
        line->is_code && strcmp(line->name, "_etext") != 0 && strcmp(line->name, "_einittext") != 0;

    /* Of a run of the kernel's data, only the start matters. */
    if (!named && !line->owner && (!last || last->name == NO_NAME))
        return;
    if (named) {
        entry.name = (uint32_t)symbols->names.size;
        if (!buffer_append(&symbols->names, line->name, strlen(line->name) + 1))
            return;
    }
    symbols->unordered |= line->owner || (last && line->address < last->address);
    (void)BUFFER_PUSH(&symbols->entries, entry);
}

/* False when no more is to be had. */
static bool read_line(struct kernel_symbols *symbols)
{
    char text[EVENT_MAX_NAME];
    struct line line;

    if (!symbols->file || ++symbols->lines > MAX_LINES || symbols->names.size > MAX_NAME_BYTES ||
        !fgets_unlocked(text, sizeof text, symbols->file))
        return false;
    if (!parse_line(text, &line))
        return true;

    /* The padding before each function has a symbol too, which makes half of the file. */
    if (line.address && !text_after(line.name, "__pfx_") && !text_after(line.name, "__cfi_"))
        add_line(symbols, &line);

    /* Code at address 0 shows that the kernel hides them all. */
    return line.address || !line.is_code;
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(((const struct entry *)a)->address, ((const struct entry *)b)->address);
}

static void finish(struct kernel_symbols *symbols)
{
    if (symbols->file)
        (void)fclose(symbols->file);
    symbols->file = NULL;
    symbols->finished = true;
    if (symbols->entries.failed || symbols->names.failed)
        buffer_free(&symbols->entries);
    if (symbols->unordered)
        buffer_sort(&symbols->entries, sizeof(struct entry), by_address);
    buffer_trim(&symbols->entries);
    buffer_trim(&symbols->names);
}

static bool has_read_past(const struct kernel_symbols *symbols, uint64_t address)
{
    const struct entry *last = last_entry(symbols);

    return last && !symbols->unordered && address < last->address &&
           address >= BUFFER_ITEMS(&symbols->entries, struct entry)[0].address;
}

static void read_past(struct kernel_symbols *symbols, uint64_t address)
{
    if (!symbols->finished && !symbols->file && (symbols->file = fopen(symbols->path, "re")))
        (void)setvbuf(symbols->file, symbols->input, _IOFBF, sizeof symbols->input);
    while (!symbols->finished && !has_read_past(symbols, address)) {
        if (!read_line(symbols))
            finish(symbols);
    }
}

/* The best name among the entries that share the address of `entries[last]`, or NULL. */
static const char *choose_name(const struct kernel_symbols *symbols, size_t last)
{
    const struct entry *entries = BUFFER_ITEMS(&symbols->entries, struct entry);
    const char *best = NULL;

    for (size_t i = last + 1; i-- && entries[i].address == entries[last].address;) {
        if (entries[i].name != NO_NAME &&
            (!best || demangle_compare_aliases(name_of(symbols, &entries[i]), best) <= 0))
            best = name_of(symbols, &entries[i]);
    }
    return best;
}

/* What lies beyond the last page of a module may have been loaded since we read the file. */
static uint64_t reach_of(const struct entry *entry, const struct entry *next)
{
    if (next && next->owner == entry->owner && next->address - entry->address <= MAX_FUNCTION_SIZE)
        return next->address - entry->address;
    return MIN(PAGE - entry->address % PAGE, (next ? next->address : UINT64_MAX) - entry->address);
}

void kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address,
                         struct native_symbol *symbol)
{
    read_past(symbols, address);

    const struct entry *entries = BUFFER_ITEMS(&symbols->entries, struct entry);
    size_t count = BUFFER_COUNT(&symbols->entries, struct entry);
    size_t before = 0;
    for (size_t high = count; before < high;) {
        size_t middle = before + (high - before) / 2;

        if (entries[middle].address <= address)
            before = middle + 1;
        else
            high = middle;
    }

    const struct entry *next = before < count ? &entries[before] : NULL;
    const char *name = before ? choose_name(symbols, before - 1) : NULL;
    uint64_t start = before ? entries[before - 1].address : 0;
    uint64_t end = next ? next->address : UINT64_MAX;
    uint64_t reach = name ? reach_of(&entries[before - 1], next) : 0;

    symbol->name[0] = '\0';
    if (address - start < reach) {
        demangle(symbol->name, sizeof symbol->name, name);
        end = start + reach;
    } else {
        start += reach;
    }
    symbol->start = address < end ? start : address;
    symbol->size = address < end ? end - start : 1;
}
