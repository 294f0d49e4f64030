/* A stub jumps through a slot, and the slot's relocation names the function. */
#include "session/names/plt.h"

#include <elf.h>

#include "core/util.h"
#include "decoders/demangle.h"

#define STUB_SIZE 16
#define MAX_STUBS (64 * KIB)
#define SUFFIX "@plt"

static void skip_if_next(struct cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);

    if (cursor_left(code) >= size && memcmp(code->at, bytes, size) == 0)
        cursor_skip(code, size);
}

/* The address of the slot, or 0. */
static uint64_t read_slot(const struct elf_file *file, const struct elf_part *plt, uint64_t stub)
{
    uint8_t room[STUB_SIZE];
    struct cursor code = elf_file_read(file, plt, stub, room, sizeof room);

    skip_if_next(&code, "\xf3\x0f\x1e\xfa");  /* endbr64 */
    skip_if_next(&code, "\xf2");              /* bnd */
    bool jumps = cursor_u16(&code) == 0x25ff; /* jmp *distance(%rip) */
    int64_t distance = (int32_t)cursor_u32(&code);

    if (!jumps || code.failed)
        return 0;
    return plt->address + stub + (uint64_t)(code.at - room) + (uint64_t)distance;
}

/* The index in .dynsym of the function in `slot`, or 0. */
static uint64_t find_import(const struct elf_file *file, uint64_t slot)
{
    uint8_t room[512 * sizeof(Elf64_Rela)];
    uint64_t size = MIN(file->plt_relocations.size, MAX_STUBS * sizeof(Elf64_Rela));

    for (uint64_t done = 0; slot && done < size; done += sizeof room) {
        struct cursor cursor = elf_file_read(file, &file->plt_relocations, done, room, sizeof room);

        while (cursor_left(&cursor)) {
            uint64_t address = cursor_u64(&cursor);
            uint64_t info = cursor_u64(&cursor);

            cursor_skip(&cursor, sizeof(Elf64_Sxword));
            if (address == slot)
                return ELF64_R_SYM(info);
        }
    }
    return 0;
}

static void name_import(const struct elf_file *file, uint64_t index, struct native_symbol *stub)
{
    uint8_t room[sizeof(Elf64_Sym)];
    char name[DEMANGLE_MAX_SYMBOL];
    struct cursor cursor =
        elf_file_read(file, &file->dynsym.entries, index * sizeof room, room, sizeof room);

    elf_file_read_text(file, &file->dynsym.names, elf_symbol_read(file, &cursor).name, name,
                       sizeof name);
    if (index && name[0] && elf_file_is_unchanged(file)) {
        demangle(stub->name, sizeof stub->name - strlen(SUFFIX), name);
        memcpy(stub->name + strlen(stub->name), SUFFIX, sizeof SUFFIX);
    }
}

static void narrow(struct native_symbol *range, uint64_t start, uint64_t last)
{
    last = MIN(last, range->start + (range->size - 1));
    range->start = MAX(start, range->start);
    range->size = last - range->start + 1;
}

static void find_in(const struct elf_file *file, const struct elf_part *plt, uint64_t offset,
                    struct native_symbol *gap)
{
    if (!plt->size)
        return;
    if (offset < plt->offset) {
        narrow(gap, 0, plt->offset - 1);
    } else if (offset - plt->offset >= plt->size) {
        narrow(gap, plt->offset + plt->size, UINT64_MAX);
    } else {
        uint64_t stub = (offset - plt->offset) / STUB_SIZE * STUB_SIZE;

        narrow(gap, plt->offset + stub, plt->offset + MIN(stub + STUB_SIZE, plt->size) - 1);
        name_import(file, find_import(file, read_slot(file, plt, stub)), gap);
    }
}

void plt_find(const struct elf_file *file, uint64_t offset, struct native_symbol *gap)
{
    if (file->machine != EM_X86_64 || !file->wide)
        return;
    find_in(file, &file->plt, offset, gap);
    find_in(file, &file->second_plt, offset, gap);
}
