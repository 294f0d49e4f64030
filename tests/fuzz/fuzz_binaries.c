/* The files that a target maps: ELF, unwind tables, and precompiled .NET assemblies. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "decoders/eh_frame.h"
#include "decoders/readytorun.h"
#include "session/names/binaries.h"
#include "session/names/kernel_symbols.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/decoders/assembly.h"
#include "tests/unit/decoders/frame_writer.h"
#include "tests/unit/session/elf_image.h"

#define LOOKS 12

static void check_symbol(const struct native_symbol *symbol, uint64_t address)
{
    REQUIRE(address - symbol->start < symbol->size && is_clean(symbol->name));
}

/* Looks at each range that it is given, and goes on to the next. */
static void run_elf(struct cursor input, uint8_t choice)
{
    struct binaries pool = {0};
    struct binary *binary = binaries_get(&pool, open(file_of(input), O_RDONLY | O_CLOEXEC),
                                         &(struct process){.folder = -1}, -1, "");
    struct native_symbol symbol;
    uint64_t offset = 0;

    for (int i = 0; binary && i < LOOKS; i++) {
        binary_find(binary, offset, &symbol);
        check_symbol(&symbol, offset);
        offset += choice % symbol.size;
        (void)binary_borrow_rule(binary, offset);
        (void)binary_is_start(binary, offset);
        (void)binary_least_frame(binary, offset);
        (void)binary_may_call(binary, offset, binary, symbol.start - choice);
        offset = symbol.start + symbol.size;
        if (!offset || offset == UINT64_MAX)
            break;
    }
    binary_put(binary);
    binaries_free(&pool);
}

static void sow_elf(struct seeds *seeds)
{
    static const struct image_symbol symbols[] = {
        {"_start", 0, 16, STT_FUNC, STB_GLOBAL},  {"outer", 16, 64, STT_FUNC, STB_LOCAL},
        {"alias", 16, 64, STT_FUNC, STB_WEAK},    {"_ZN1a5innerEv", 32, 8, STT_FUNC, STB_LOCAL},
        {"label", 96, 0, STT_NOTYPE, STB_GLOBAL}, {0}};
    char libraries[PATH_MAX];

    for (uint8_t i = 0; i < 2; i++) {
        struct buffer file = image_write(&(struct image){symbols, i, false, i, "a.debug", 1});

        sow_buffer(seeds, 5, &file);
    }
    (void)snprintf(libraries, sizeof libraries, "%s/*.so", getenv("FUZZ_SAMPLES"));
    sow_files(seeds, 9, libraries);
}

static void run_table(struct cursor input, uint8_t choice)
{
    struct frame_rule rule;

    (void)eh_index_count(input);
    if (eh_frame_find_sole(input, 256, choice, &rule))
        REQUIRE(rule.top.base <= BASE_BX && rule.ip.base <= BASE_BX && rule.bp.base <= BASE_BX);
}

static void sow_tables(struct seeds *seeds)
{
    struct buffer tables[] = {
        FRAME_TABLE(256, USUAL_PROGRAM),
        FRAME_TABLE(256,
                    "\x0a\x44\x0f\x03\x76\x78\x06\x10\x06\x02\x76\x00\x02\x10\x0b\xc6\x07\x10"),
        FRAME_TABLE(256, "\x0f\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22")};

    for (size_t i = 0; i < COUNT_OF(tables); i++)
        sow_buffer(seeds, 200, &tables[i]);
}

static size_t read_assembly(void *context, uint64_t offset, void *bytes, size_t size)
{
    struct cursor file = *(struct cursor *)context;

    cursor_skip(&file, offset);
    size = MIN(size, cursor_left(&file));
    if (size)
        memcpy(bytes, file.at, size);
    return size;
}

static void check_stub(void *mapping, const struct event *event)
{
    const struct event_mapping *within = mapping;

    REQUIRE(event->code.size <= within->size && is_clean(event->code.name));
    REQUIRE(event->code.start - within->start <= within->size - event->code.size);
}

static void run_assembly(struct cursor input, uint8_t choice)
{
    struct event_mapping mapping = {0x7000, 0x100, ""};

    readytorun_find_stubs((struct pe_file){read_assembly, &input}, &mapping, choice * 16, 0,
                          (struct event_sink){check_stub, &mapping});
}

static void sow_assemblies(struct seeds *seeds)
{
    struct assembly assembly = assembly_make();

    sow(seeds, 0x50, assembly.bytes, assembly.size);
}

static void run_kernel_symbols(struct cursor input, uint8_t choice)
{
    struct kernel_symbols *symbols = kernel_symbols_create(file_of(input));
    struct native_symbol symbol;
    uint64_t address = UINT64_C(0xffffffff81000000) + choice;

    kernel_symbols_find(symbols, address, &symbol);
    check_symbol(&symbol, address);
    kernel_symbols_destroy(symbols);
}

static void sow_kernel_symbols(struct seeds *seeds)
{
    SOW_TEXTS(seeds, "ffffffff81000000 T _stext\nffffffff81000000 t start\n"
                     "ffffffff81000040 W read.cold\nffffffff81000080 D data\n"
                     "ffffffffc0000000 t poll\t[module]\n");
}

const struct fuzz_target binaries_target = {"binaries",
                                            6 * KIB,
                                            {{run_elf, sow_elf, false},
                                             {run_table, sow_tables, false},
                                             {run_assembly, sow_assemblies, false},
                                             {run_kernel_symbols, sow_kernel_symbols, false}}};
