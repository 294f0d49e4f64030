/* The perf map decoder. */
#include "core/util.h"
#include "decoders/perf_map.h"
#include "tests/unit/core/property.h"
#include "tests/unit/decoders/code_transcript.h"

static struct buffer decode(const void *bytes, size_t size, size_t step)
{
    struct buffer lines = {0};
    struct perf_map *decoder = perf_map_create(code_transcript(&lines));

    for (size_t at = 0; at < size; at += step)
        perf_map_feed(decoder, (const uint8_t *)bytes + at, MIN(step, size - at));
    perf_map_destroy(decoder);
    return lines;
}

static void expect_bytes(const void *bytes, size_t size, const char *expected)
{
    const size_t steps[] = {1, 2, 7, 1000, size};

    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct buffer lines = decode(bytes, size, steps[i]);

        assert_string_equal(buffer_borrow_text(&lines), expected);
        buffer_free(&lines);
    }
}

static void expect(const char *map, const char *expected)
{
    expect_bytes(map, strlen(map), expected);
}

TEST(it_reads_the_lines_of_each_runtime)
{
    expect("7fb814024a80 288 JS:*hot /app/my file.js:2:13\n"
           "0x00007f3d2c000400 0x00000000000000A8 int Shop.total(int, long)\n"
           "0x7f1b3fce5a68 e8 $lists:foldl/3\n"
           "0X10 0 ignored\n"
           "20 0\n"
           "fffffffffffffffe 1 add\n",
           "7fb814024a80+288 JS:*hot /app/my file.js:2:13\n"
           "7f3d2c000400+a8 int Shop.total(int, long)\n"
           "7f1b3fce5a68+e8 $lists:foldl/3\n"
           "fffffffffffffffe+1 add\n");
}

TEST(it_passes_over_what_editors_add)
{
    expect("\xef\xbb\xbf"
           "10 8 a\r\n\r\n\n \t\n  20\t8 \t b c \r\n",
           "10+8 a\n20+8 b c\n");
}

TEST(a_malformed_line_is_counted_and_the_next_is_read)
{
    const char *const wrong[] = {"words",
                                 "10",
                                 "10 8",
                                 "10 8 \r",
                                 "10 8g a",
                                 "1z 8 a",
                                 "0x 8 a",
                                 "-10 8 a",
                                 "10,8,a",
                                 "10000000000000000 8 a",
                                 "ffffffffffffffff 1 a"};

    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct buffer map = {0};

        buffer_printf(&map, "%s\n10 8 a\n", wrong[i]);
        expect_bytes(map.data, map.size, "malformed\n10+8 a\n");
        buffer_free(&map);
    }
}

TEST(a_name_is_cleaned)
{
    const char map[] = "10 8 a\x1b\0\xff\tz\xc3\xa9\n";

    expect_bytes(map, sizeof map - 1, "10+8 a\ufffd\ufffd\ufffd z\u00e9\n");
}

TEST(any_byte_at_any_place_in_a_name_comes_out_clean)
{
    for (size_t place = 6; place < 24; place++) {
        for (unsigned byte = '\n' + 1; byte != '\n'; byte = (byte + 1) % 256) {
            uint8_t map[] = "10 8 abcdefghijklmnopqrs\n";

            map[place] = (uint8_t)byte;

            struct buffer lines = decode(map, sizeof map - 1, sizeof map);
            assert_memory_equal(buffer_borrow_text(&lines), "10+8 a", 6);
            buffer_free(&lines);
        }
    }
}

TEST(an_unfinished_line_waits)
{
    struct buffer lines = {0};
    struct perf_map *decoder = perf_map_create(code_transcript(&lines));

    perf_map_feed(decoder, (const uint8_t *)"10 8 ha", 7);
    assert_true(perf_map_is_waiting(decoder));
    assert_int_equal(lines.size, 0);
    perf_map_feed(decoder, (const uint8_t *)"lf\n", 3);
    assert_false(perf_map_is_waiting(decoder));
    assert_string_equal(buffer_borrow_text(&lines), "10+8 half\n");
    perf_map_destroy(decoder);
    buffer_free(&lines);
}

TEST(a_long_name_is_cut)
{
    struct buffer map = {0};
    struct buffer expected = {0};

    buffer_printf(&map, "10 8 %0100000d\n20 8 b\n", 0);
    buffer_printf(&expected, "10+8 %0*d\n20+8 b\n", EVENT_MAX_NAME - 1, 0);
    expect_bytes(map.data, map.size, buffer_borrow_text(&expected));
    buffer_free(&map);
    buffer_free(&expected);
}

PROPERTY(noise_gives_the_same_events_however_it_is_split, 10)
{
    static const char alphabet[] = "0123abcf0x    \t\r\n\xc3\xa9";
    static char noise[20000];

    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = alphabet[random_under(seed, sizeof alphabet)];

    struct buffer lines = decode(noise, sizeof noise, random_piece(seed, sizeof noise));
    assert_non_null(strchr(buffer_borrow_text(&lines), '+'));
    expect_bytes(noise, sizeof noise, buffer_borrow_text(&lines));
    buffer_free(&lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_reads_the_lines_of_each_runtime),
        cmocka_unit_test(it_passes_over_what_editors_add),
        cmocka_unit_test(a_malformed_line_is_counted_and_the_next_is_read),
        cmocka_unit_test(a_name_is_cleaned),
        cmocka_unit_test(any_byte_at_any_place_in_a_name_comes_out_clean),
        cmocka_unit_test(an_unfinished_line_waits),
        cmocka_unit_test(a_long_name_is_cut),
        SEEDED(noise_gives_the_same_events_however_it_is_split),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
