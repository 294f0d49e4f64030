/* An open ELF file, and where its parts are.
 *
 * The file is untrusted and may shrink, so it is never mapped, and nothing is allocated by a size
 * that it states. Only little-endian files are read. */
#ifndef SESSION_NAMES_ELF_FILE_H
#define SESSION_NAMES_ELF_FILE_H

#include <sys/stat.h>

#include "core/buffer.h"
#include "core/cursor.h"

#define ELF_MAX_CODE_SEGMENTS 8
#define ELF_MAX_BUILD_ID 64

/* A section or a segment. Its size is 0 if there is none. */
struct elf_part {
    uint64_t offset;
    uint64_t size;
    uint64_t address;
};

struct elf_symbols {
    struct elf_part entries;
    struct elf_part names;
};

struct elf_symbol {
    uint64_t address;
    uint64_t size;
    uint32_t name;
    uint16_t section;
    uint8_t info;
};

struct elf_file {
    int fd;
    struct stat status;
    bool wide; /* of 64 bits */
    uint16_t machine;
    struct elf_part code[ELF_MAX_CODE_SEGMENTS]; /* the executable segments */
    size_t code_count;
    struct buffer code_ends; /* uint64_t by section: the address past it, or 0 if it is no code */
    struct elf_symbols symtab;
    struct elf_symbols dynsym;
    struct elf_part plt;
    struct elf_part second_plt;
    struct elf_part plt_relocations;
    struct elf_part debug_link;
    struct elf_part frames;      /* .eh_frame */
    struct elf_part frame_index; /* .eh_frame_hdr */
    uint8_t build_id[ELF_MAX_BUILD_ID];
    size_t build_id_size;
};

/* Takes over `fd`, which may be -1. NULL if it is no ELF file. */
struct elf_file *elf_file_open(int fd);

/* `file` may be NULL. */
void elf_file_close(struct elf_file *file);

/* False once it has been written to, after which its bytes are not what its tables describe. */
bool elf_file_is_unchanged(const struct elf_file *file);

/* Reads into `room` as much of `part` as is there and fits, starting `from` bytes into it. */
struct cursor elf_file_read(const struct elf_file *file, const struct elf_part *part, uint64_t from,
                            void *room, size_t capacity);

/* The string at `from` in `part`, cut to fit; "" if there is none. */
void elf_file_read_text(const struct elf_file *file, const struct elf_part *part, uint64_t from,
                        char *text, size_t capacity);

static inline size_t elf_symbol_size(const struct elf_file *file)
{
    return file->wide ? 24 : 16;
}

static inline struct elf_symbol elf_symbol_read(const struct elf_file *file, struct cursor *cursor)
{
    struct elf_symbol symbol = {.name = cursor_u32(cursor)};

    if (!file->wide) {
        symbol.address = cursor_u32(cursor);
        symbol.size = cursor_u32(cursor);
    }
    symbol.info = cursor_u8(cursor);
    cursor_skip(cursor, 1);
    symbol.section = cursor_u16(cursor);
    if (file->wide) {
        symbol.address = cursor_u64(cursor);
        symbol.size = cursor_u64(cursor);
    }
    return symbol;
}

#endif
