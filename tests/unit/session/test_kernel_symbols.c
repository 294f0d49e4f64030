/* The kernel's names. */
#include "session/names/kernel_symbols.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/core/check.h"

#define TEXT UINT64_C(0xffffffff81000000)
#define MODULES UINT64_C(0xffffffffc0000000)

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
                              "ffffffff81000000 T _stext\n"
                              "ffffffff81000000 T startup\n"
                              "ffffffff81000000 T _text\n"
                              "ffffffff810000f0 t __pfx_vfs_read\n"
                              "ffffffff81000100 T vfs_read\n"
                              "not a symbol\n"
                              "ffffffff81000200 t tcp_push.isra.0\n"
                              "ffffffff81000300 T _etext\n"
                              "ffffffff82000000 D jiffies\n"
                              "ffffffffc0002100 t ext4_write\t[ext4]\n"
                              "ffffffffc0002000 t ext4_read\t[ext4]\n"
                              "ffffffffc0000040 t bpf_prog_6deef735_filter\t[bpf]\n";

static struct {
    int fd;
    char path[32];
    struct kernel_symbols *symbols;
} kernel;

static int set_up(void **state)
{
    (void)state;
    kernel.fd = memfd_create("kallsyms", MFD_CLOEXEC);
    (void)snprintf(kernel.path, sizeof kernel.path, "/proc/self/fd/%d", kernel.fd);
    kernel.symbols = kernel_symbols_create(kernel.path);
    return !kernel.symbols;
}

static int tear_down(void **state)
{
    (void)state;
    kernel_symbols_destroy(kernel.symbols);
    return close(kernel.fd);
}

static void list(const char *lines)
{
    assert_int_equal(write(kernel.fd, lines, strlen(lines)), strlen(lines));
}

static struct native_symbol expect(uint64_t address, const char *name)
{
    struct native_symbol symbol;

    kernel_symbols_find(kernel.symbols, address, &symbol);
    assert_string_equal(symbol.name, name);
    assert_true(address - symbol.start < symbol.size);
    return symbol;
}

TEST(a_function_reaches_to_the_next)
{
    list(listing);
    assert_int_equal(expect(TEXT + 0x1ff, "vfs_read").size, 0x100);
    expect(TEXT, "startup");
    expect(TEXT + 0x200, "tcp_push");
}

TEST(nothing_outside_the_code_has_a_name)
{
    list(listing);
    expect(TEXT + 0x300, "");
    expect(TEXT + 0x1000000, "");
    expect(0, "");
    expect(UINT64_MAX, "");
}

TEST(modules_and_bpf_programs_come_in_any_order)
{
    list(listing);
    expect(MODULES + 0x2010, "ext4_read");
    expect(MODULES + 0x2110, "ext4_write");
    expect(MODULES + 0x80, "bpf_prog_6deef735_filter");
    expect(MODULES + 0x1800, "");
    expect(MODULES + 0x3000, "");
    expect(TEXT + 0x100, "vfs_read");
}

TEST(the_file_is_read_only_as_far_as_needed)
{
    list("ffffffff81000000 T first\nffffffff81000100 T second\n");
    expect(TEXT, "first");
    list("ffffffff81000200 T third\nffffffff81000300 T _etext\n");
    expect(TEXT + 0x200, "third");
}

/* Each has two worse aliases, so that those fall on either side of where the packing is cut. */
TEST(each_of_many_functions_keeps_its_best_name)
{
    char text[1024];

    for (uint64_t i = 0; i < 300; i++) {
        uint64_t address = TEXT + i * i;

        (void)snprintf(text, sizeof text,
                       "%" PRIx64 " T __f%0*d\n%" PRIx64 " T f%0*d\n%" PRIx64 " t _f\n", address,
                       (int)i + 1, 7, address, (int)i + 1, 7, address);
        list(text);
    }
    for (uint64_t i = 0; i < 299; i++) {
        (void)snprintf(text, sizeof text, "f%0*d", (int)i + 1, 7);
        assert_int_equal(expect(TEXT + i * i, text).size, 2 * i + 1);
        assert_int_equal(expect(TEXT + i * i + 2 * i, text).start, TEXT + i * i);
    }
}

TEST(hidden_addresses_give_no_names)
{
    list("0000000000000000 T _stext\n0000000000000000 T vfs_read\n");
    expect(TEXT, "");
    expect(0, "");
}

TEST(a_missing_file_gives_no_names)
{
    kernel.path[0] = '\0';
    expect(TEXT, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_function_reaches_to_the_next, set_up, tear_down),
        cmocka_unit_test_setup_teardown(nothing_outside_the_code_has_a_name, set_up, tear_down),
        cmocka_unit_test_setup_teardown(modules_and_bpf_programs_come_in_any_order, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_file_is_read_only_as_far_as_needed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(each_of_many_functions_keeps_its_best_name, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(hidden_addresses_give_no_names, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_missing_file_gives_no_names, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
