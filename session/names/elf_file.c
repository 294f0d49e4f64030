/* Finds the parts of an ELF file. libelf reads the headers; it would load a section whole, however
 * large, so the contents are read here. */
#include "session/names/elf_file.h"

#include <gelf.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/heap.h"
#include "core/util.h"
#include "session/system/descriptors.h"

#define MAX_SECTIONS 4096
#define MAX_SEGMENTS 256
#define MAX_NOTE_BYTES 1024

struct cursor elf_file_read(const struct elf_file *file, const struct elf_part *part, uint64_t from,
                            void *room, size_t capacity)
{
    ssize_t got = from < part->size ? pread(file->fd, room, MIN(capacity, part->size - from),
                                            (off_t)(part->offset + from))
                                    : 0;

    return cursor_over(room, got > 0 ? (size_t)got : 0);
}

void elf_file_read_text(const struct elf_file *file, const struct elf_part *part, uint64_t from,
                        char *text, size_t capacity)
{
    struct cursor bytes = elf_file_read(file, part, from, text, capacity - 1);

    text[cursor_left(&bytes)] = '\0';
}

/* Empty unless all of it is in the file. */
static struct elf_part part_at(const struct elf_file *file, uint64_t offset, uint64_t size,
                               uint64_t address)
{
    uint64_t file_size = (uint64_t)file->status.st_size;

    if (offset > file_size || size > file_size - offset)
        return (struct elf_part){0};
    return (struct elf_part){.offset = offset, .size = size, .address = address};
}

static struct elf_part section_at(const struct elf_file *file, Elf *elf, size_t index)
{
    GElf_Shdr header;

    if (!gelf_getshdr(elf_getscn(elf, index), &header) || header.sh_type == SHT_NOBITS ||
        header.sh_flags & SHF_COMPRESSED)
        return (struct elf_part){0};
    return part_at(file, header.sh_offset, header.sh_size, header.sh_addr);
}

static void read_build_id(struct elf_file *file, const struct elf_part *part)
{
    uint8_t room[MAX_NOTE_BYTES];
    struct cursor notes = elf_file_read(file, part, 0, room, sizeof room);

    while (cursor_left(&notes)) {
        size_t owner_size = cursor_u32(&notes);
        size_t size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *owner = cursor_bytes(&notes, owner_size);

        cursor_skip(&notes, -owner_size % 4);
        const uint8_t *id = cursor_bytes(&notes, size);
        if (!notes.failed && type == NT_GNU_BUILD_ID && owner_size == sizeof ELF_NOTE_GNU &&
            memcmp(owner, ELF_NOTE_GNU, owner_size) == 0 && size <= sizeof file->build_id) {
            memcpy(file->build_id, id, size);
            file->build_id_size = size;
        }
        cursor_skip(&notes, -size % 4);
    }
}

static void read_segments(struct elf_file *file, Elf *elf, const GElf_Ehdr *header)
{
    GElf_Phdr segment;

    for (int i = 0; i < header->e_phnum && gelf_getphdr(elf, i, &segment); i++) {
        struct elf_part part = part_at(file, segment.p_offset, segment.p_filesz, segment.p_vaddr);

        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && part.size &&
            file->code_count < COUNT_OF(file->code))
            file->code[file->code_count++] = part;
    }
}

static struct elf_part *part_named(struct elf_file *file, const char *name)
{
    return strcmp(name, ".plt") == 0             ? &file->plt
           : strcmp(name, ".plt.sec") == 0       ? &file->second_plt
           : strcmp(name, ".rela.plt") == 0      ? &file->plt_relocations
           : strcmp(name, ".gnu_debuglink") == 0 ? &file->debug_link
           : strcmp(name, ".eh_frame") == 0      ? &file->frames
           : strcmp(name, ".eh_frame_hdr") == 0  ? &file->frame_index
                                                 : NULL;
}

static void read_sections(struct elf_file *file, Elf *elf, const GElf_Ehdr *header)
{
    struct elf_part names = section_at(file, elf, header->e_shstrndx);
    GElf_Shdr section;

    for (size_t i = 0; i < header->e_shnum && gelf_getshdr(elf_getscn(elf, i), &section); i++) {
        struct elf_part part = section_at(file, elf, i);
        uint64_t end = section.sh_flags & SHF_EXECINSTR ? section.sh_addr + section.sh_size : 0;
        char name[16];

        (void)BUFFER_PUSH(&file->code_ends, end);
        if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM) {
            *(section.sh_type == SHT_SYMTAB ? &file->symtab : &file->dynsym) =
                (struct elf_symbols){part, section_at(file, elf, section.sh_link)};
        } else if (section.sh_type == SHT_NOTE) {
            read_build_id(file, &part);
        } else {
            elf_file_read_text(file, &names, section.sh_name, name, sizeof name);
            struct elf_part *named = part_named(file, name);
            if (named)
                *named = part;
        }
    }
}

/* libelf allocates for every section as it opens a file. A count of 0 beside a table means that
 * the true count, of up to 2^32, is kept elsewhere, which no linked program needs. */
static bool has_modest_headers(struct elf_file *file)
{
    uint8_t room[sizeof(Elf64_Ehdr)];
    struct elf_part start = {.size = sizeof room};
    struct cursor header = elf_file_read(file, &start, 0, room, sizeof room);
    const uint8_t *identity = cursor_bytes(&header, EI_NIDENT);

    if (!identity || memcmp(identity, ELFMAG, SELFMAG) != 0 || identity[EI_DATA] != ELFDATA2LSB)
        return false;
    file->wide = identity[EI_CLASS] == ELFCLASS64;
    cursor_skip(&header, file->wide ? 24 : 16); /* e_type to e_phoff */
    uint64_t section_table = file->wide ? cursor_u64(&header) : cursor_u32(&header);
    cursor_skip(&header, 8); /* e_flags to e_phentsize */
    uint16_t segments = cursor_u16(&header);
    cursor_skip(&header, 2); /* e_shentsize */
    uint16_t sections = cursor_u16(&header);

    return !header.failed && segments <= MAX_SEGMENTS && sections <= MAX_SECTIONS &&
           (sections || !section_table);
}

static void start_libelf(void)
{
    (void)elf_version(EV_CURRENT);
}

static bool read_headers(struct elf_file *file)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    GElf_Ehdr header;

    (void)pthread_once(&once, start_libelf);
    Elf *elf = elf_begin(file->fd, ELF_C_READ, NULL);
    bool valid = gelf_getehdr(elf, &header) != NULL;

    if (valid) {
        file->machine = header.e_machine;
        read_segments(file, elf, &header);
        read_sections(file, elf, &header);
    }
    (void)elf_end(elf);
    return valid;
}

struct elf_file *elf_file_open(int fd)
{
    struct elf_file *file = heap_calloc(1, sizeof *file);

    if (!file) {
        descriptor_close(&fd);
        return NULL;
    }
    file->fd = fd;
    if (fd >= 0 && fstat(fd, &file->status) == 0 && has_modest_headers(file) && read_headers(file))
        return file;
    elf_file_close(file);
    return NULL;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    descriptor_close(&file->fd);
    buffer_free(&file->code_ends);
    free(file);
}

bool elf_file_is_unchanged(const struct elf_file *file)
{
    struct stat now;

    return fstat(file->fd, &now) == 0 && now.st_size == file->status.st_size &&
           now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec;
}
