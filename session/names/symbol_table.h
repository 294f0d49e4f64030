/* The functions of an ELF file, by their offset in it. Names stay in the file until asked for. */
#ifndef SESSION_NAMES_SYMBOL_TABLE_H
#define SESSION_NAMES_SYMBOL_TABLE_H

#include "session/names/binaries.h"
#include "session/names/elf_file.h"

struct symbol_table {
    const struct elf_file *source;
    const struct elf_part *names;
    uint64_t base; /* the offset of the first code, which entries count from */
    struct buffer entries;
};

/* Loads .symtab, or else .dynsym, of `source`, which is `mapped` or its debug file and must outlive
 * the table. What is malformed or finds no memory is left out. */
void symbol_table_load(struct symbol_table *table, const struct elf_file *mapped,
                       const struct elf_file *source);
void symbol_table_free(struct symbol_table *table);

/* As binary_find(). The ranges that it gives never overlap; a function with another inside it comes
 * in pieces. */
void symbol_table_find(const struct symbol_table *table, uint64_t offset,
                       struct native_symbol *symbol);

#endif
