/* The names in ELF files: made-up ones below a root of their own, and this very program. */
#include "session/names/binaries.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "core/util.h"
#include "tests/unit/core/check.h"
#include "tests/unit/session/elf_image.h"

#define PROGRAM "/opt/app"

static const struct image_symbol functions[] = {
    {"outer", 0x100, 0x80, STT_FUNC, STB_GLOBAL},
    {"inner", 0x120, 0x10, STT_FUNC, STB_LOCAL},
    {"label", 0x140, 0, STT_NOTYPE, STB_LOCAL},
    {"_ZN4shop1uEv.cold", 0x10, 0x10, STT_FUNC, STB_LOCAL},
    {"__libc_read", 0x20, 0x10, STT_FUNC, STB_GLOBAL},
    {"read@@GLIBC_2.2.5", 0x20, 0x10, STT_FUNC, STB_WEAK},
    {"read64", 0x20, 0x10, STT_FUNC, STB_GLOBAL},
    {"aaa", 0x30, 0x10, STT_GNU_IFUNC, STB_LOCAL},
    {"bbb", 0x30, 0x10, STT_GNU_IFUNC, STB_GLOBAL},
    {"assembly", 0x200, 0, STT_FUNC, STB_GLOBAL},
    {"constants", 0x240, 0x10, STT_OBJECT, STB_LOCAL},
    {".annobin_end", 0x280, 0, STT_NOTYPE, STB_LOCAL},
    {"last", 0x300, 0, STT_NOTYPE, STB_GLOBAL},
    {0},
};
static const struct image_symbol exported[] = {{"outer", 0x100, 0x80, STT_FUNC, STB_GLOBAL}, {0}};

static struct binaries pool;
static char folder[PATH_MAX];
static int root;

static int set_up(void **state)
{
    const char *temporary = getenv("TMPDIR");

    (void)state;
    (void)snprintf(folder, sizeof folder, "%s/binaries-XXXXXX", temporary ? temporary : "/tmp");
    root = mkdtemp(folder) ? open(folder, O_PATH | O_CLOEXEC) : -1;
    return root < 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    binaries_free(&pool);
    return close(root) || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static int file_of(int fd, const void *bytes, size_t size)
{
    assert_int_equal(write(fd, bytes, size), size);
    return fd;
}

/* Returns the file's checksum. */
static uint32_t install(const char *path, struct image image)
{
    struct buffer bytes = image_write(&image);
    uint32_t checksum = (uint32_t)crc32_z(0, bytes.data, bytes.size);
    char parent[PATH_MAX];

    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        (void)snprintf(parent, sizeof parent, ".%.*s", (int)(slash - path), path);
        (void)mkdirat(root, parent, 0700);
    }
    (void)close(file_of(openat(root, path + 1, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600),
                        bytes.data, bytes.size));
    buffer_free(&bytes);
    return checksum;
}

/* Only pruning frees a binary, so the reference can go back at once. */
static struct binary *borrow(int fd, const char *path)
{
    struct binary *binary =
        binaries_get(&pool, fd, &(struct process){.folder = -1, .user = geteuid()}, root, path);

    binary_put(binary);
    return binary;
}

static struct binary *borrow_program(void)
{
    return borrow(openat(root, &PROGRAM[1], O_RDONLY | O_CLOEXEC), PROGRAM);
}

static struct binary *load(struct image image)
{
    binaries_free(&pool);
    install(PROGRAM, image);
    return borrow_program();
}

static void expect(const struct binary *binary, uint64_t start, uint64_t end, const char *name)
{
    struct native_symbol symbol;

    binary_find(binary, IMAGE_CODE_OFFSET + end - 1, &symbol);
    assert_string_equal(symbol.name, name);
    assert_int_equal(symbol.start, IMAGE_CODE_OFFSET + start);
    assert_int_equal(symbol.size, end - start);
}

/* Goes through all ranges, which must tile the file, and counts those with the name. */
static size_t count_named(const struct binary *binary, const char *name)
{
    struct native_symbol symbol;
    size_t count = 0;

    for (uint64_t offset = 0; offset < UINT64_MAX; offset += symbol.size) {
        binary_find(binary, offset, &symbol);
        assert_int_equal(symbol.start, offset);
        assert_in_range(symbol.size, 1, UINT64_MAX - offset);
        count += strcmp(symbol.name, name) == 0;
    }
    return count;
}

TEST(functions_and_gaps_are_found_by_offset)
{
    struct binary *binary = load((struct image){.symbols = functions});

    expect(binary, 0x10, 0x20, "shop::u");
    expect(binary, 0x40, 0x100, "");
    expect(binary, 0x100, 0x120, "outer");
    expect(binary, 0x120, 0x130, "inner");
    expect(binary, 0x130, 0x180, "outer");
}

TEST(the_plainest_alias_wins_and_then_the_global_one)
{
    struct binary *binary = load((struct image){.symbols = functions});

    expect(binary, 0x20, 0x30, "read");
    expect(binary, 0x30, 0x40, "bbb");
}

TEST(a_symbol_without_a_size_reaches_to_the_next_in_its_section)
{
    struct binary *binary = load((struct image){.symbols = functions});

    expect(binary, 0x200, 0x240, "assembly");
    expect(binary, 0x240, 0x280, "");
    expect(binary, 0x280, 0x300, "");
    expect(binary, 0x300, IMAGE_TEXT_SIZE, "last");
}

TEST(nothing_is_guessed_from_a_partial_table)
{
    const struct image_symbol no_locals[] = {{"assembly", 0x200, 0, STT_FUNC, STB_GLOBAL}, {0}};
    struct binary *binary = load((struct image){.symbols = functions, .dynamic = true});

    expect(binary, 0x20, 0x30, "read");
    assert_int_equal(count_named(binary, "assembly"), 0);
    assert_int_equal(count_named(load((struct image){.symbols = no_locals}), "assembly"), 0);
}

TEST(a_debug_file_is_found_in_each_place_if_its_build_id_matches)
{
    static const char *const places[] = {"/usr/lib/debug/.build-id/12/345678.debug",
                                         "/opt/app.debug", "/opt/.debug/app.debug",
                                         "/usr/lib/debug/opt/app.debug"};
    struct image stripped = {exported, .dynamic = true, .build_id = 0x12345678,
                             .link = "app.debug"};

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        install(places[i], (struct image){functions, .debug_only = true, .build_id = 0x12345678});
        expect(load(stripped), 0x120, 0x130, "inner");
        install(places[i], (struct image){functions, .debug_only = true, .build_id = 0x12345679});
        expect(load(stripped), 0x100, 0x180, "outer");
    }
}

TEST(without_a_build_id_the_checksum_must_match)
{
    struct image stripped = {exported, .dynamic = true, .link = "app.debug"};

    stripped.link_checksum =
        install("/opt/app.debug", (struct image){functions, .debug_only = true});
    expect(load(stripped), 0x120, 0x130, "inner");
    stripped.link_checksum++;
    expect(load(stripped), 0x100, 0x180, "outer");
}

TEST(a_debug_link_names_only_a_plain_file_in_the_folder)
{
    struct image stripped = {exported, .dynamic = true, .build_id = 1, .link = "../app.debug"};

    install("/app.debug", (struct image){functions, .debug_only = true, .build_id = 1});
    expect(load(stripped), 0x100, 0x180, "outer");
    assert_int_equal(mkfifoat(root, "opt/pipe", 0600), 0);
    stripped.link = "pipe";
    expect(load(stripped), 0x100, 0x180, "outer");
}

TEST(a_binary_is_shared_and_kept_until_the_second_pruning)
{
    struct binary *binary = binary_hold(load((struct image){.symbols = functions}));

    binaries_prune(&pool);
    binaries_prune(&pool);
    binary_put(binary);
    binaries_prune(&pool);
    assert_ptr_equal(borrow_program(), binary);
    binaries_prune(&pool);
    assert_int_equal(pool.by_file.count, 1);
    binaries_prune(&pool);
    assert_int_equal(pool.by_file.count, 0);
}

TEST(a_file_that_is_written_over_becomes_another_binary)
{
    struct image_symbol renamed[COUNT_OF(functions)];
    struct binary *old = load((struct image){.symbols = functions});

    memcpy(renamed, functions, sizeof functions);
    renamed[1].name = "wrong";
    install(PROGRAM, (struct image){.symbols = renamed, .build_id = 1});
    expect(old, 0x120, 0x130, "");
    expect(borrow_program(), 0x120, 0x130, "wrong");
}

TEST(other_files_are_no_binaries)
{
    assert_null(borrow(file_of(memfd_create("script", 0), "#!/bin/sh\n", 10), PROGRAM));
    assert_null(borrow(-1, PROGRAM));
}

TEST(damaged_files_still_give_whole_ranges)
{
    struct image image = {functions, .build_id = 1, .link = "app.debug"};
    uint64_t seed = 1;
    size_t named = 0;

    for (size_t round = 0; round < 3000; round++) {
        image.dynamic = round % 2;
        struct buffer bytes = image_write(&image);

        for (size_t i = 0; i <= round % 40; i++) {
            uint64_t value = next_random(&seed);

            memset(bytes.data + next_random(&seed) % (bytes.size - 4),
                   value & 8 ? 0xff : (uint8_t)(value >> 8), 1 + value % 4);
        }
        size_t size = round % 10 ? bytes.size : next_random(&seed) % bytes.size;
        struct binary *binary = borrow(file_of(memfd_create("elf", 0), bytes.data, size), PROGRAM);

        named += binary ? count_named(binary, "inner") : 0;
        binaries_free(&pool);
        buffer_free(&bytes);
    }
    assert_in_range(named, 1000, 2900);
}

TEST(this_program_names_its_functions_and_stubs)
{
    struct binary *binary = borrow(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "/self");

    assert_true(count_named(binary, __func__) > 0);
#ifdef __x86_64__
    assert_int_equal(count_named(binary, "elf_begin@plt"), 1);
#endif
}

TEST(the_vdso_names_its_clock)
{
    if (!getauxval(AT_SYSINFO_EHDR))
        skip();

    struct binary *vdso = binaries_get_vdso(&pool);
    assert_true(count_named(vdso, "clock_gettime") + count_named(vdso, "__kernel_clock_gettime"));
    binary_put(vdso);
}

TEST(a_debug_link_leads_to_nothing_that_is_kept_from_the_owner)
{
    struct image stripped = {exported, .dynamic = true, .build_id = 1, .link = "app.debug"};

    install("/opt/hidden", (struct image){functions, .debug_only = true, .build_id = 1});
    assert_int_equal(symlinkat("hidden", root, "opt/app.debug"), 0);
    expect(load(stripped), 0x100, 0x180, "outer");
    stripped.link = "hidden";
    expect(load(stripped), 0x120, 0x130, "inner");
    if (fchownat(root, &PROGRAM[1], geteuid() + 1, (gid_t)-1, 0) != 0)
        skip();
    expect(load(stripped), 0x100, 0x180, "outer");
    assert_int_equal(fchmodat(root, "opt/hidden", 0644, 0), 0);
    expect(load(stripped), 0x120, 0x130, "inner");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(functions_and_gaps_are_found_by_offset, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_plainest_alias_wins_and_then_the_global_one, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_symbol_without_a_size_reaches_to_the_next_in_its_section,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(nothing_is_guessed_from_a_partial_table, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_debug_file_is_found_in_each_place_if_its_build_id_matches,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(without_a_build_id_the_checksum_must_match, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_debug_link_names_only_a_plain_file_in_the_folder, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_binary_is_shared_and_kept_until_the_second_pruning,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_file_that_is_written_over_becomes_another_binary, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(other_files_are_no_binaries, set_up, tear_down),
        cmocka_unit_test_setup_teardown(damaged_files_still_give_whole_ranges, set_up, tear_down),
        cmocka_unit_test_setup_teardown(this_program_names_its_functions_and_stubs, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_vdso_names_its_clock, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_debug_link_leads_to_nothing_that_is_kept_from_the_owner,
                                        set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
