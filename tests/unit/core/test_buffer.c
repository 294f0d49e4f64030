/* The growable buffer. */
#include "core/buffer.h"
#include "core/util.h"
#include "tests/unit/core/check.h"

static int order(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

TEST(items_survive_growing_sorting_and_trimming)
{
    struct buffer buffer = {0};

    buffer_sort(&buffer, sizeof(int), order);
    for (int item = 999; item >= 0; item--)
        assert_true(BUFFER_PUSH(&buffer, item));
    buffer_sort(&buffer, sizeof(int), order);
    buffer_trim(&buffer);
    assert_int_equal(buffer.capacity, 1000 * sizeof(int));
    for (int i = 0; i < 1000; i++)
        assert_int_equal(BUFFER_ITEMS(&buffer, int)[i], i);
    buffer_free(&buffer);
    buffer.failed = true;
    buffer_trim(&buffer);
    assert_true(buffer.failed);
}

TEST(a_large_one_is_trimmed_too)
{
    struct buffer buffer = {0};

    for (int item = 0; item < 100000; item++)
        assert_true(BUFFER_PUSH(&buffer, item));
    buffer_trim(&buffer);
    assert_int_equal(buffer.capacity, 100000 * sizeof(int));
    assert_int_equal(BUFFER_ITEMS(&buffer, int)[99999], 99999);
    buffer_free(&buffer);
}

TEST(text_is_terminated_at_every_length)
{
    struct buffer buffer = {0};

    for (size_t length = 0; length < 300; length++) {
        assert_int_equal(strlen(buffer_borrow_text(&buffer)), length);
        buffer_printf(&buffer, "%c", 'x');
        if (length % 7 == 0)
            buffer_trim(&buffer);
    }
    buffer_free(&buffer);
}

TEST(text_is_cut_into_the_lines_that_are_whole)
{
    struct buffer buffer = {0};
    const char *line = buffer_cut_line(&buffer, NULL);

    assert_null(line);
    buffer_append_text(&buffer, "one\n\nthree\nfou");
    line = buffer_cut_line(&buffer, line);
    assert_string_equal(line, "one");
    line = buffer_cut_line(&buffer, line);
    assert_string_equal(line, "");
    line = buffer_cut_line(&buffer, line);
    assert_string_equal(line, "three");
    assert_null(buffer_cut_line(&buffer, line));
    buffer_free(&buffer);
}

TEST(consuming_takes_from_the_front)
{
    struct buffer buffer = {0};

    buffer_append_decimal(&buffer, UINT64_MAX);
    buffer_append_decimal(&buffer, 0);
    buffer_consume(&buffer, 2);
    assert_string_equal(buffer_borrow_text(&buffer), "4467440737095516150");
    buffer_consume(&buffer, 100);
    assert_int_equal(buffer.size, 0);
    buffer_free(&buffer);
}

TEST(a_failure_lasts_until_the_buffer_is_cleared)
{
    struct buffer buffer = {0};

    buffer_append_text(&buffer, "kept");
    assert_null(buffer_extend(&buffer, SIZE_MAX));
    assert_false(buffer_append_text(&buffer, "x"));
    assert_string_equal(buffer_borrow_text(&buffer), "");
    buffer_clear(&buffer);
    assert_true(buffer_append_text(&buffer, "x"));
    buffer_free(&buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_survive_growing_sorting_and_trimming),
        cmocka_unit_test(a_large_one_is_trimmed_too),
        cmocka_unit_test(text_is_terminated_at_every_length),
        cmocka_unit_test(text_is_cut_into_the_lines_that_are_whole),
        cmocka_unit_test(consuming_takes_from_the_front),
        cmocka_unit_test(a_failure_lasts_until_the_buffer_is_cleared),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
