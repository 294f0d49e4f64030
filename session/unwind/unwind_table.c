/* Finds rules in an ELF file's .eh_frame, through .eh_frame_hdr or else an index of our own. */
#include "session/unwind/unwind_table.h"

#include "core/util.h"
#include "decoders/eh_program.h"
#include "decoders/x86_64.h"

#define MAX_FUNCTIONS (2 * MIB)
#define MAX_UNINDEXED_BYTES (16 * MIB)
#define MAX_RECORD (32 * KIB)
#define LIKELY_RECORD 256
#define MAX_REMEMBERED 8192
#define NO_RULE UINT64_MAX

/* As in .eh_frame_hdr: little-endian distances from the base. */
struct index_entry {
    uint32_t function;
    uint32_t record;
};

struct records {
    uint8_t common[LIKELY_RECORD];
    uint8_t own[MAX_RECORD];
};

static int64_t distance(uint32_t field)
{
    return (int32_t)le32toh(field);
}

/* Leaves `out` empty unless all the bytes are there. */
static void read_whole(const struct elf_file *file, const struct elf_part *part, uint64_t from,
                       size_t size, struct buffer *out)
{
    void *room = size && from + size <= part->size ? buffer_extend(out, size) : NULL;
    struct cursor got = room ? elf_file_read(file, part, from, room, size) : (struct cursor){0};

    if (cursor_left(&got) == size)
        buffer_trim(out);
    else
        buffer_free(out);
}

static int by_function(const void *a, const void *b)
{
    return COMPARE(distance(((const struct index_entry *)a)->function),
                   distance(((const struct index_entry *)b)->function));
}

/* A statically linked program comes without an index. */
static void make_index(struct unwind_table *table, const struct elf_file *file)
{
    struct buffer bytes = {0};

    table->base = file->frames.address;
    read_whole(file, &file->frames, 0, MIN(file->frames.size, MAX_UNINDEXED_BYTES), &bytes);
    for (size_t at = 0; at < bytes.size;) {
        struct cursor own = cursor_over(bytes.data + at, bytes.size - at);
        struct eh_prefix prefix = eh_prefix_read(own);
        struct eh_function function;

        if (!prefix.size)
            break;
        if (prefix.common <= at &&
            eh_function_read(cursor_over(own.at - prefix.common, prefix.common), own,
                             table->base + at, &function)) {
            struct index_entry entry = {htole32((uint32_t)(function.start - table->base)),
                                        htole32((uint32_t)at)};

            (void)BUFFER_PUSH(&table->index, entry);
        }
        at += prefix.size;
    }
    buffer_free(&bytes);
    buffer_sort(&table->index, sizeof(struct index_entry), by_function);
    buffer_trim(&table->index);
}

static void load_index(struct unwind_table *table, const struct elf_file *file)
{
    uint8_t room[EH_INDEX_PREFIX];
    size_t count = eh_index_count(elf_file_read(file, &file->frame_index, 0, room, sizeof room));

    table->indexed = true;
    if (file->machine != MACHINE_ELF || !file->wide)
        return;
    table->base = file->frame_index.address;
    read_whole(file, &file->frame_index, EH_INDEX_PREFIX,
               MIN(count, MAX_FUNCTIONS) * sizeof(struct index_entry), &table->index);
    if (!table->index.size)
        make_index(table, file);
}

/* The last entry that starts at or before `address`, or NULL. */
static const struct index_entry *find_entry(const struct unwind_table *table, uint64_t address)
{
    const struct index_entry *entries = BUFFER_ITEMS(&table->index, struct index_entry);
    size_t low = 0;

    for (size_t high = BUFFER_COUNT(&table->index, struct index_entry); low < high;) {
        size_t middle = low + (high - low) / 2;

        if (distance(entries[middle].function) <= (int64_t)(address - table->base))
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &entries[low - 1] : NULL;
}

static bool find_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < file->code_count; i++) {
        *address = offset - file->code[i].offset + file->code[i].address;
        if (offset - file->code[i].offset < file->code[i].size)
            return true;
    }
    return false;
}

/* `function` borrows from `records`. */
static bool read_function(struct unwind_table *table, const struct elf_file *file, uint64_t address,
                          struct records *records, struct eh_function *function)
{
    if (!table->indexed)
        load_index(table, file);

    const struct index_entry *entry = find_entry(table, address);
    if (!entry)
        return false;

    uint64_t record = table->base + (uint64_t)distance(entry->record);
    uint64_t from = record - file->frames.address;
    struct cursor own = elf_file_read(file, &file->frames, from, records->own, LIKELY_RECORD);
    struct eh_prefix prefix = eh_prefix_read(own);
    if (prefix.size > LIKELY_RECORD && prefix.size <= MAX_RECORD)
        own = elf_file_read(file, &file->frames, from, records->own, prefix.size);

    struct cursor common = elf_file_read(file, &file->frames, from - prefix.common, records->common,
                                         sizeof records->common);
    return eh_function_read(common, own, record, function) &&
           address - function->start < function->size;
}

/* In clone(), glibc ends the record just before the system call, because it would be wrong for the
 * new thread. For the old one, its last row still holds. */
static uint64_t back_over_system_call(const struct elf_file *file, uint64_t offset)
{
    uint8_t room[sizeof MACHINE_SYSTEM_CALL - 1];
    struct elf_part before = {.offset = offset - sizeof room, .size = sizeof room};
    struct cursor code = elf_file_read(file, &before, 0, room, sizeof room);

    return cursor_left(&code) == sizeof room && memcmp(room, MACHINE_SYSTEM_CALL, sizeof room) == 0
               ? sizeof room + 1
               : 0;
}

/* Kept apart, so that finding a rule again needs no room for records. */
static __attribute__((noinline)) uint64_t learn(struct unwind_table *table,
                                                const struct elf_file *file, uint64_t offset)
{
    struct records records;
    struct eh_function function;
    uint64_t address;
    uint64_t position = NO_RULE;
    bool found = false;

    if (table->by_offset.count == MAX_REMEMBERED || table->rules.failed) {
        table_free(&table->by_offset);
        buffer_clear(&table->rules);
    }
    if (find_address(file, offset, &address)) {
        found = read_function(table, file, address, &records, &function);

        uint64_t back = found ? 0 : back_over_system_call(file, offset);
        address -= back;
        if (back)
            found = read_function(table, file, address, &records, &function);
    }
    if (found) {
        struct frame_rule rule = eh_program_run(&function, address);

        if (machine_is_beyond_record(&rule))
            rule = machine_record_rule();
        if (BUFFER_PUSH(&table->rules, rule))
            position = BUFFER_COUNT(&table->rules, struct frame_rule);
    }
    if (!table_put(&table->by_offset, offset, position))
        table->rules.failed = true;
    return position;
}

const struct frame_rule *unwind_table_find(struct unwind_table *table, const struct elf_file *file,
                                           uint64_t offset)
{
    uint64_t position = table_get(&table->by_offset, offset);

    if (!position)
        position = learn(table, file, offset);
    return position == NO_RULE ? NULL
                               : &BUFFER_ITEMS(&table->rules, struct frame_rule)[position - 1];
}

bool unwind_table_find_start(struct unwind_table *table, const struct elf_file *file,
                             uint64_t offset, uint64_t *start)
{
    struct records records;
    struct eh_function function;
    uint64_t address;

    if (!find_address(file, offset, &address) ||
        !read_function(table, file, address, &records, &function))
        return false;
    *start = offset - (address - function.start);
    return true;
}

void unwind_table_free(struct unwind_table *table)
{
    buffer_free(&table->index);
    table_free(&table->by_offset);
    buffer_free(&table->rules);
}
