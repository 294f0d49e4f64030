/* Reading and writing schedules, and the parameters of a demand. */
#include "core/schedule.h"

#include <string.h>

#include "core/demand.h"
#include "core/util.h"
#include "tests/unit/core/check.h"

TEST(a_schedule_is_written_as_it_was_meant)
{
    static const char *const texts[][2] = {
        {"cpu:1m,alloc:1m,sleep:3m", "cpu:1m,alloc:1m,sleep:3m"},
        {" wall + cpu : 10s ,\tsleep:90s", "cpu+wall:10s,sleep:90s"},
        {"cpu:1.5s,cpu:120m", "cpu:1500ms,cpu:2h"},
        {"exception+cpu", "cpu+exception"},
        {"cpu+wall:10s", "cpu+wall"},
        {"sleep", "sleep"},
    };

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct schedule schedule;
        struct schedule again;
        struct buffer text = {0};
        struct error error;

        assert_true(schedule_read(texts[i][0], &schedule, &error));
        schedule_write(&schedule, &text);
        assert_string_equal(buffer_borrow_text(&text), texts[i][1]);
        assert_true(schedule_read(texts[i][1], &again, &error));
        assert_true(schedule_equals(&schedule, &again));
        buffer_free(&text);
    }
}

TEST(a_bad_schedule_is_refused_with_its_reason_and_changes_nothing)
{
    static const char *const texts[][2] = {
        {"", "it is empty"},
        {"cpu:1m,", "entry 2, '' at column 8: it is empty"},
        {"cpu:1m, heap:1m", "entry 2, 'heap:1m' at column 9"},
        {"cpu,alloc", "it needs a duration"},
        {"cpu:1,sleep:1m", "entry 1"},
        {"cpu:-1s,sleep:1m", "entry 1"},
        {"cpu:99ms,sleep:1m", "from 100ms to 24h"},
        {"cpu:25h,sleep:1m", "from 100ms to 24h"},
        {"cpu+:1s", "a kind is missing"},
        {"cpu+cpu:1s", "it has cpu twice"},
        {"cpu+sleep:1s", "cannot be joined"},
        {"sleep+cpu:1s", "cannot be joined"},
        {"sleep:1s,sleep:1s", "only rests"},
        {"cpu:1s,cpu:1s,cpu:1s,cpu:1s,cpu:1s,cpu:1s,cpu:1s,cpu:1s,cpu:1s,cpu:1s,cpu:1s,cpu:1s,"
         "cpu:1s,cpu:1s,cpu:1s,cpu:1s,cpu:1s",
         "at most 16 entries"},
    };
    const struct schedule before = schedule_continuous(KIND_BIT(KIND_WALL));

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct schedule schedule = before;
        struct error error;

        assert_false(schedule_read(texts[i][0], &schedule, &error));
        if (!strstr(error.text, texts[i][1]))
            fail_msg("'%s' gave: %s", texts[i][0], error.text);
        assert_true(schedule_equals(&schedule, &before));
    }
}

TEST(a_demand_joins_kinds_and_is_bounded)
{
    struct command command = {0};
    struct error error;

    demand_begin(&command);
    assert_false(demand_check(&command, &error));
    assert_true(demand_set(&command, "kind", "wall+alloc exception", &error));
    assert_int_equal(command.demanded,
                     KIND_BIT(KIND_WALL) | KIND_BIT(KIND_ALLOC) | KIND_BIT(KIND_EXCEPTION));
    assert_true(demand_check(&command, &error));
    assert_true(demand_set(&command, "duration", "10m", &error));
    assert_false(demand_set(&command, "duration", "601s", &error));
    assert_false(demand_set(&command, "kind", "cpu+", &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_schedule_is_written_as_it_was_meant),
        cmocka_unit_test(a_bad_schedule_is_refused_with_its_reason_and_changes_nothing),
        cmocka_unit_test(a_demand_joins_kinds_and_is_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
