/* The unwind table of one ELF file. Only its index is kept, at 8 bytes a function, from the first
 * use on. A function's record is read when it is asked for, and the rules that came of it are
 * remembered. A zeroed table is ready; pass the same file to every call. */
#ifndef SESSION_UNWIND_UNWIND_TABLE_H
#define SESSION_UNWIND_UNWIND_TABLE_H

#include "core/table.h"
#include "decoders/frame_rule.h"
#include "session/names/elf_file.h"

struct unwind_table {
    bool indexed;
    uint64_t base; /* the address that the index counts from */
    struct buffer index;
    struct table by_offset; /* to a position in `rules` */
    struct buffer rules;
};

/* The rule for the instruction at `offset` in the file, borrowed until the next call; NULL if the
 * table does not describe it. */
const struct frame_rule *unwind_table_find(struct unwind_table *table, const struct elf_file *file,
                                           uint64_t offset);

/* Where in the file the function around `offset` starts. False if the table does not say. */
bool unwind_table_find_start(struct unwind_table *table, const struct elf_file *file,
                             uint64_t offset, uint64_t *start);

void unwind_table_free(struct unwind_table *table);

#endif
