/* The pool of binaries. Each keeps its file open, and its debug file if it has one. */
#include "session/names/binaries.h"

#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/heap.h"
#include "core/util.h"
#include "decoders/x86_64.h"
#include "session/names/debug_files.h"
#include "session/names/plt.h"
#include "session/names/symbol_table.h"
#include "session/system/descriptors.h"
#include "session/system/rights.h"
#include "session/unwind/unwind_table.h"

#define VDSO_KEY 0
#define MAX_KNOWN_STARTS 8192

enum start_verdict {
    NOT_A_START = 1,
    A_START,
};

struct binary {
    size_t references;
    bool idle; /* nobody has held it since the last pruning */
    struct elf_file *file;
    struct elf_file *debug_file; /* or NULL */
    struct symbol_table symbols;
    struct unwind_table unwinding;
    struct table starts; /* enum start_verdict by offset */
};

static void destroy(struct binary *binary)
{
    symbol_table_free(&binary->symbols);
    unwind_table_free(&binary->unwinding);
    table_free(&binary->starts);
    elf_file_close(binary->debug_file);
    elf_file_close(binary->file);
    free(binary);
}

static struct binary *load(struct binaries *binaries, uint64_t key, int fd,
                           const struct process *process, int root, const char *path)
{
    struct elf_file *file = elf_file_open(fd);
    struct binary *binary = file ? heap_calloc(1, sizeof *binary) : NULL;

    if (!binary || !table_put_pointer(&binaries->by_file, key, binary)) {
        elf_file_close(file);
        free(binary);
        return NULL;
    }
    binary->file = file;
    if (!file->symtab.entries.size)
        binary->debug_file = debug_file_find(file, process, root, path);
    symbol_table_load(&binary->symbols, file, binary->debug_file ? binary->debug_file : file);
    return binary_hold(binary);
}

/* A file that was written over in place is another binary. */
static uint64_t key_of(const struct stat *status)
{
    uint64_t identity[] = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
                           (uint64_t)status->st_mtim.tv_sec, (uint64_t)status->st_mtim.tv_nsec};

    return hash_bytes(identity, sizeof identity, 0);
}

struct binary *binaries_get(struct binaries *binaries, int fd, const struct process *process,
                            int root, const char *path)
{
    struct binary *binary = NULL;
    struct stat status;

    if (fstat(fd, &status) == 0) {
        binary = table_get_pointer(&binaries->by_file, key_of(&status));
        if (!binary)
            return load(binaries, key_of(&status), fd, process, root, path);
    }
    descriptor_close(&fd);
    return binary ? binary_hold(binary) : NULL;
}

/* Our vDSO as a file in memory, or -1. Its section headers come last. */
static int copy_vdso(void)
{
    const ElfW(Ehdr) *image = table_pointer(getauxval(AT_SYSINFO_EHDR));
    size_t size = image ? image->e_shoff + (size_t)image->e_shnum * image->e_shentsize : 0;
    int fd = size ? memfd_create("vdso", MFD_CLOEXEC) : -1;

    if (fd >= 0 && write(fd, image, size) != (ssize_t)size)
        descriptor_close(&fd);
    return fd;
}

struct binary *binaries_get_vdso(struct binaries *binaries)
{
    struct binary *binary = table_get_pointer(&binaries->by_file, VDSO_KEY);
    struct process nobody = RIGHTS_NOBODY;

    return binary ? binary_hold(binary) : load(binaries, VDSO_KEY, copy_vdso(), &nobody, -1, "");
}

struct binary *binary_hold(struct binary *binary)
{
    binary->references++;
    binary->idle = false;
    return binary;
}

void binary_put(struct binary *binary)
{
    if (binary)
        binary->references--;
}

void binaries_prune(struct binaries *binaries)
{
    struct buffer unwanted = {0};
    struct table_slot *slot;

    /* Removing on the way would show some binaries twice, and others not at all. */
    for (size_t position = 0; (slot = table_next(&binaries->by_file, &position));) {
        struct binary *binary = table_pointer(slot->value);

        if (binary->idle)
            (void)BUFFER_PUSH(&unwanted, slot->key);
        binary->idle = !binary->references;
    }
    for (size_t i = 0; i < BUFFER_COUNT(&unwanted, uint64_t); i++) {
        uint64_t key = BUFFER_ITEMS(&unwanted, uint64_t)[i];

        destroy(table_get_pointer(&binaries->by_file, key));
        table_remove(&binaries->by_file, key);
    }
    buffer_free(&unwanted);
}

void binaries_free(struct binaries *binaries)
{
    struct table_slot *slot;

    for (size_t position = 0; (slot = table_next(&binaries->by_file, &position));)
        destroy(table_pointer(slot->value));
    table_free(&binaries->by_file);
}

void binary_find(const struct binary *binary, uint64_t offset, struct native_symbol *symbol)
{
    symbol_table_find(&binary->symbols, offset, symbol);
    if (!symbol->name[0])
        plt_find(binary->file, offset, symbol);
}

const struct frame_rule *binary_borrow_rule(struct binary *binary, uint64_t offset)
{
    return unwind_table_find(&binary->unwinding, binary->file, offset);
}

/* A stripped glibc does not name the two that call the program. Each lies just before the exported
 * function of the same source file, which tells it from others that call back, as for qsort(). */
static bool is_named_as_start(const struct binary *binary, uint64_t offset)
{
    static const char *const starts[] = {"__libc_start_main", "__libc_start_main_impl",
                                         "__libc_start_call_main", "libc_start_main_stage2",
                                         "start_thread"};
    struct native_symbol symbol;

    symbol_table_find(&binary->symbols, offset, &symbol);
    if (!symbol.name[0]) {
        symbol_table_find(&binary->symbols, symbol.start + symbol.size, &symbol);
        return strcmp(symbol.name, "__libc_start_main") == 0 ||
               strcmp(symbol.name, "pthread_create") == 0;
    }
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (strcmp(symbol.name, starts[i]) == 0)
            return true;
    }
    return false;
}

bool binary_is_start(struct binary *binary, uint64_t offset)
{
    uint64_t verdict = table_get(&binary->starts, offset);

    if (!verdict) {
        verdict = is_named_as_start(binary, offset) ? A_START : NOT_A_START;
        if (binary->starts.count == MAX_KNOWN_STARTS)
            table_free(&binary->starts);
        (void)table_put(&binary->starts, offset, verdict);
    }
    return verdict == A_START;
}

uint32_t binary_least_frame(struct binary *binary, uint64_t offset)
{
    uint8_t room[MACHINE_PROLOGUE];
    uint64_t start;

    if (!unwind_table_find_start(&binary->unwinding, binary->file, offset, &start))
        return 0;

    struct elf_part before = {.offset = start, .size = offset - start};
    return machine_read_frame_size(elf_file_read(binary->file, &before, 0, room, sizeof room));
}

static bool read_code(const struct binary *binary, uint64_t offset,
                      uint8_t code[MACHINE_CODE_WINDOW])
{
    struct elf_part all = {.size = (uint64_t)binary->file->status.st_size};
    struct cursor got = elf_file_read(binary->file, &all, offset, code, MACHINE_CODE_WINDOW);

    return cursor_left(&got) == MACHINE_CODE_WINDOW;
}

bool binary_may_call(struct binary *binary, uint64_t return_offset, const struct binary *callee,
                     uint64_t offset)
{
    uint8_t code[MACHINE_CODE_WINDOW];
    int32_t distance = 0;
    uint64_t start;

    if (!read_code(binary, return_offset - sizeof code, code))
        return false;

    enum machine_call call = machine_read_call(code, &distance);
    uint64_t target = return_offset + (uint64_t)distance;
    if (call != CALL_DIRECT)
        return call == CALL_INDIRECT;
    if (read_code(binary, target, code) && machine_is_far_jump(code))
        return true;
    return callee == binary &&
           (!unwind_table_find_start(&binary->unwinding, binary->file, offset, &start) ||
            start == target);
}
