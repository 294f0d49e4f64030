/* Cleaning foreign text. */
#include <string.h>

#include "core/text.h"
#include "tests/unit/core/check.h"

static void expect_clean(const char *text, size_t capacity, const char *wanted)
{
    char out[64];

    assert_int_equal(text_clean(out, capacity, text, strlen(text)), strlen(wanted));
    assert_string_equal(out, wanted);
}

TEST(controls_cannot_break_a_line_or_steer_a_terminal)
{
    expect_clean("a\r\nb\u2028c", 64, "a  b c");
    expect_clean("\x1b[2J\x7f\xc2\x9b", 64, "\uFFFD[2J\uFFFD\uFFFD");
    expect_clean("a\u202eb\u202c\u2067c\u2069\u200f\u061c", 64,
                 "a\uFFFDb\uFFFD\uFFFDc\uFFFD\uFFFD\uFFFD");
    expect_clean("\u05e9\u200d\u202f", 64, "\u05e9\u200d\u202f");
}

TEST(each_invalid_byte_is_replaced)
{
    expect_clean("é€😀", 64, "é€😀");
    expect_clean("\xc0\xaf", 64, "\uFFFD\uFFFD");
    expect_clean("\xed\xa0\x80", 64, "\uFFFD\uFFFD\uFFFD");
    expect_clean("\xf4\x90\x80\x80", 64, "\uFFFD\uFFFD\uFFFD\uFFFD");
    expect_clean("a\xe2\x82", 64, "a\uFFFD\uFFFD");
}

TEST(what_does_not_fit_is_cut_at_a_character)
{
    expect_clean("a€b", 1, "");
    expect_clean("a€b", 4, "a");
    expect_clean("a€b", 5, "a€");
}

TEST(surrogates_count_only_in_pairs)
{
    static const uint8_t units[] = {0x3d, 0xd8, 0x00, 0xde, 0x3d, 0xd8, 'a', 0, 0x3d, 0xd8};
    char out[64];

    text_from_utf16(out, sizeof out, units, sizeof units / 2);
    assert_string_equal(out, "😀\uFFFDa\uFFFD");
}

TEST(hexadecimal_is_read_exactly)
{
    uint8_t bytes[2];
    char out[5];

    assert_true(text_from_hex(bytes, 2, "0aF9"));
    text_to_hex(out, bytes, 2);
    assert_string_equal(out, "0af9");
    assert_false(text_from_hex(bytes, 2, "0af"));
    assert_false(text_from_hex(bytes, 2, "0af90"));
    assert_false(text_from_hex(bytes, 2, "0ag9"));
}

TEST(a_prefix_gives_what_follows_it)
{
    assert_string_equal(text_after("key=value", "key="), "value");
    assert_null(text_after("ke", "key="));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(controls_cannot_break_a_line_or_steer_a_terminal),
        cmocka_unit_test(each_invalid_byte_is_replaced),
        cmocka_unit_test(what_does_not_fit_is_cut_at_a_character),
        cmocka_unit_test(surrogates_count_only_in_pairs),
        cmocka_unit_test(hexadecimal_is_read_exactly),
        cmocka_unit_test(a_prefix_gives_what_follows_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
