/* Loads the functions of an ELF file in linear time, at 12 bytes each. */
#include "session/names/symbol_table.h"

#include <elf.h>

#include "core/text.h"
#include "core/util.h"
#include "decoders/demangle.h"

#define MAX_SYMBOLS (4 * MIB)
#define LIKELY_SYMBOLS (256 * KIB)
#define SYMBOLS_PER_READ 2048
#define SIZE_BITS 28
#define RADIX_BITS 9

/* How far a search goes back among aliases and overlapping functions. */
#define MAX_NEIGHBOURS 64

enum shape {
    SHAPE_SIZED,
    SHAPE_OPEN, /* it reaches to the next symbol, and `size` is the most that it may get */
    SHAPE_DATA, /* a table amid the code, which only ends an open symbol */
};

struct entry {
    uint32_t start;
    uint32_t name;
    unsigned size : SIZE_BITS;
    unsigned shape : 2;
    unsigned obscurity : 2; /* global, weak, local */
};

static uint64_t end_of(const struct entry *entry)
{
    return (uint64_t)entry->start + entry->size;
}

static const struct elf_part *segment_of(const struct elf_file *file, uint64_t address)
{
    for (size_t i = 0; i < file->code_count; i++) {
        if (address - file->code[i].address < file->code[i].size)
            return &file->code[i];
    }
    return NULL;
}

/* False for a symbol that is not in the code. */
static bool make_entry(const struct symbol_table *table, const struct elf_file *mapped,
                       const struct elf_symbol *symbol, struct entry *entry)
{
    const struct buffer *ends = &table->source->code_ends;
    unsigned type = ELF64_ST_TYPE(symbol->info);
    unsigned binding = ELF64_ST_BIND(symbol->info);

    if (symbol->section >= BUFFER_COUNT(ends, uint64_t) || !symbol->name ||
        (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE && type != STT_OBJECT))
        return false;

    uint64_t section_end = BUFFER_ITEMS(ends, uint64_t)[symbol->section];
    const struct elf_part *segment = segment_of(mapped, symbol->address);
    if (symbol->address >= section_end || !segment)
        return false;

    uint64_t within = symbol->address - segment->address;
    uint64_t start = segment->offset + within - table->base;
    uint64_t room = MIN(section_end - symbol->address, segment->size - within);
    uint64_t size = symbol->size ? MIN(symbol->size, room) : room;
    *entry = (struct entry){
        .start = (uint32_t)start,
        .name = symbol->name,
        .size = (unsigned)MIN(size, (1u << SIZE_BITS) - 1),
        .shape = type == STT_OBJECT ? SHAPE_DATA
                 : symbol->size     ? SHAPE_SIZED
                                    : SHAPE_OPEN,
        .obscurity = binding == STB_LOCAL ? 2 : binding == STB_WEAK,
    };
    return start <= UINT32_MAX;
}

/* Returns whether local symbols were among them and none was left unread. */
static bool read_entries(struct symbol_table *table, const struct elf_file *mapped,
                         const struct elf_part *part)
{
    uint8_t room[SYMBOLS_PER_READ * sizeof(Elf64_Sym)];
    size_t symbol_size = elf_symbol_size(table->source);
    size_t count = MIN(part->size / symbol_size, MAX_SYMBOLS);
    bool has_locals = false;

    (void)buffer_reserve(&table->entries, MIN(count, LIKELY_SYMBOLS) * sizeof(struct entry));
    for (size_t done = 0; done < count;) {
        struct cursor cursor =
            elf_file_read(table->source, part, done * symbol_size, room, sizeof room);

        if (cursor_left(&cursor) < symbol_size)
            return false;
        for (; cursor_left(&cursor) >= symbol_size; done++) {
            struct elf_symbol symbol = elf_symbol_read(table->source, &cursor);
            struct entry entry;

            if (make_entry(table, mapped, &symbol, &entry)) {
                has_locals |= ELF64_ST_BIND(symbol.info) == STB_LOCAL;
                (void)BUFFER_PUSH(&table->entries, entry);
            }
        }
    }
    return has_locals && count < MAX_SYMBOLS && !table->entries.failed;
}

/* A radix sort, several times quicker than qsort() on a large program. */
static void sort_entries(struct buffer *entries)
{
    size_t count = BUFFER_COUNT(entries, struct entry);
    struct buffer spare = {0};
    uint32_t used_bits = 0;

    if (!count || !buffer_extend(&spare, entries->size)) {
        buffer_free(entries);
        return;
    }
    for (size_t i = 0; i < count; i++)
        used_bits |= BUFFER_ITEMS(entries, struct entry)[i].start;
    for (unsigned shift = 0; shift < 32 && used_bits >> shift; shift += RADIX_BITS) {
        const struct entry *from = BUFFER_ITEMS(entries, struct entry);
        struct entry *to = BUFFER_ITEMS(&spare, struct entry);
        uint32_t places[(1u << RADIX_BITS) + 1] = {0};
        uint32_t mask = (1u << RADIX_BITS) - 1;

        for (size_t i = 0; i < count; i++)
            places[(from[i].start >> shift & mask) + 1]++;
        for (size_t digit = 1; digit <= mask; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[places[from[i].start >> shift & mask]++] = from[i];

        struct buffer sorted = spare;
        spare = *entries;
        *entries = sorted;
    }
    buffer_free(&spare);
}

/* Leaves only functions with a size. An open symbol inside a function is a mere label. Where the
 * table is not full, functions that it does not list may follow an open symbol. */
static void close_entries(struct buffer *buffer, bool full)
{
    struct entry *entries = BUFFER_ITEMS(buffer, struct entry);
    size_t count = BUFFER_COUNT(buffer, struct entry);
    size_t kept = 0;
    uint64_t covered = 0;

    for (size_t first = 0, next = 0; first < count; first = next) {
        for (; next < count && entries[next].start == entries[first].start; next++) {
            if (entries[next].shape == SHAPE_SIZED)
                covered = MAX(covered, end_of(&entries[next]));
        }
        for (size_t i = first; i < next; i++) {
            struct entry entry = entries[i];
            bool open = entry.shape == SHAPE_OPEN && full && entry.start >= covered;

            if (open && next < count && entries[next].start < end_of(&entry))
                entry.size = entries[next].start - entry.start;
            if (open || entry.shape == SHAPE_SIZED)
                entries[kept++] = entry;
        }
    }
    buffer->size = kept * sizeof *entries;
    buffer_trim(buffer);
}

void symbol_table_load(struct symbol_table *table, const struct elf_file *mapped,
                       const struct elf_file *source)
{
    const struct elf_symbols *symbols =
        source->symtab.entries.size ? &source->symtab : &source->dynsym;

    *table = (struct symbol_table){.source = source, .names = &symbols->names};
    table->base = mapped->code[0].offset;

    bool full = read_entries(table, mapped, &symbols->entries) && symbols == &source->symtab;
    sort_entries(&table->entries);
    close_entries(&table->entries, full);
}

void symbol_table_free(struct symbol_table *table)
{
    buffer_free(&table->entries);
}

/* How many entries start at or before `offset`. */
static size_t count_up_to(const struct symbol_table *table, uint64_t offset)
{
    const struct entry *entries = BUFFER_ITEMS(&table->entries, struct entry);
    size_t low = 0;

    for (size_t high = BUFFER_COUNT(&table->entries, struct entry); low < high;) {
        size_t middle = low + (high - low) / 2;

        if (table->base + entries[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Assemblers and compiler plugins mark places with names such as .annobin_init.c and $x. */
static bool is_marker(const char *name)
{
    return !name[0] || name[0] == '$' || text_after(name, ".L") || text_after(name, ".annobin");
}

static void choose_name(const struct symbol_table *table, const struct entry *const *aliases,
                        size_t count, struct native_symbol *symbol)
{
    char best[DEMANGLE_MAX_SYMBOL];
    char name[DEMANGLE_MAX_SYMBOL];
    const struct entry *chosen = NULL;

    for (size_t i = 0; i < count; i++) {
        elf_file_read_text(table->source, table->names, aliases[i]->name, name, sizeof name);
        if (is_marker(name))
            continue;

        int order = chosen ? demangle_compare_aliases(name, best) : -1;
        if (!order)
            order = (int)aliases[i]->obscurity - (int)chosen->obscurity;
        if (order < 0 || (!order && strcmp(name, best) < 0)) {
            chosen = aliases[i];
            memcpy(best, name, strlen(name) + 1);
        }
    }
    if (chosen && elf_file_is_unchanged(table->source))
        demangle(symbol->name, sizeof symbol->name, best);
}

void symbol_table_find(const struct symbol_table *table, uint64_t offset,
                       struct native_symbol *symbol)
{
    const struct entry *entries = BUFFER_ITEMS(&table->entries, struct entry);
    const struct entry *aliases[MAX_NEIGHBOURS];
    size_t alias_count = 0;
    size_t before = count_up_to(table, offset);
    uint64_t start = 0;
    uint64_t end = before < BUFFER_COUNT(&table->entries, struct entry)
                       ? table->base + entries[before].start
                       : UINT64_MAX;

    for (size_t back = 1; back <= MIN(before, MAX_NEIGHBOURS); back++) {
        const struct entry *entry = &entries[before - back];
        uint64_t entry_end = table->base + end_of(entry);

        if (alias_count && entry->start != aliases[0]->start)
            break;
        if (entry_end <= offset) {
            start = MAX(start, entry_end);
        } else {
            start = MAX(start, table->base + entry->start);
            end = MIN(end, entry_end);
            aliases[alias_count++] = entry;
        }
    }
    /* No range that has an end holds the very last offset. */
    symbol->start = offset < end ? start : offset;
    symbol->size = offset < end ? end - start : 1;
    symbol->name[0] = '\0';
    choose_name(table, aliases, alias_count, symbol);
}
