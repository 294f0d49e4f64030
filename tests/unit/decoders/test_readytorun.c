/* The stubs of a precompiled assembly. */
#include "decoders/readytorun.h"

#include <stdio.h>

#include "core/buffer.h"
#include "core/util.h"
#include "tests/unit/core/check.h"
#include "tests/unit/decoders/assembly.h"

static size_t read_image(void *context, uint64_t offset, void *bytes, size_t size)
{
    const struct assembly *image = context;

    if (offset >= image->size)
        return 0;
    size = MIN(size, image->size - offset);
    memcpy(bytes, image->bytes + offset, size);
    return size;
}

static void describe(void *context, const struct event *event)
{
    assert_true(event->code.start >= 0x7000 && event->code.start + event->code.size <= 0x7100);
    buffer_printf(context, "%x+%x %s%s\n", (unsigned)event->code.start, (unsigned)event->code.size,
                  event->code.name, event->code.role == ROLE_WAIT ? " waits" : "");
}

static bool has_stubs(struct assembly *image, const char *expected)
{
    struct buffer found = {0};

    readytorun_find_stubs((struct pe_file){read_image, image},
                          &(struct event_mapping){0x7000, 0x100, ""}, 0x500, 0,
                          (struct event_sink){describe, &found});

    bool equal = strcmp(buffer_borrow_text(&found), expected) == 0;
    buffer_free(&found);
    return equal;
}

TEST(a_compiled_import_is_found_and_named)
{
    struct assembly image = assembly_make();

    assert_true(has_stubs(&image, "7020+30 Lib.Interop.Sys.Poll\n"));
}

TEST(a_cut_file_gives_nothing)
{
    struct assembly image = assembly_make();

    for (image.size = 0; image.size < 0x468; image.size++)
        assert_true(has_stubs(&image, ""));
}

TEST(a_damaged_file_gives_nothing_outside_its_mapping)
{
    uint64_t seed = 4;
    int unharmed = 0;

    for (int round = 0; round < 5000; round++) {
        struct assembly image = assembly_make();

        for (int i = 0; i < 8; i++)
            image.bytes[next_random(&seed) % 0x470] = (uint8_t)next_random(&seed);
        unharmed += has_stubs(&image, "7020+30 Lib.Interop.Sys.Poll\n");
    }
    assert_in_range(unharmed, 1, 4999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_compiled_import_is_found_and_named),
        cmocka_unit_test(a_cut_file_gives_nothing),
        cmocka_unit_test(a_damaged_file_gives_nothing_outside_its_mapping),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
