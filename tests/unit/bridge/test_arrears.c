/* Making up for rests. */
#include "bridge/sinks/arrears.h"

#include "core/clock.h"
#include "core/util.h"
#include "tests/unit/core/check.h"

#define SERIES 7

/* Returns the factor, in thousandths. Times are in seconds. */
static long turn(struct arrears *arrears, double sampled, double rested, int64_t ahead)
{
    struct instalment instalment = {(int64_t)(sampled * SECOND), (int64_t)(rested * SECOND),
                                    ahead == TIME_LATEST ? ahead : ahead * SECOND};
    double factor = arrears_settle(arrears, SERIES, instalment);

    arrears_turn(arrears);
    return (long)(1000 * factor + 0.5);
}

TEST(a_rest_is_spread_evenly_over_the_next_window_however_that_is_cut)
{
    struct arrears arrears = {0};

    assert_int_equal(turn(&arrears, 0, 166, 0), 1000);
    assert_int_equal(turn(&arrears, 1, 14, 59), 4000);
    assert_int_equal(turn(&arrears, 15, 0, 44), 4000);
    assert_int_equal(turn(&arrears, 44, 0, 0), 4000);
    assert_int_equal(turn(&arrears, 15, 0, 0), 1000);
    arrears_free(&arrears);
}

TEST(with_no_rest_in_sight_it_catches_up_gently_and_only_once)
{
    struct arrears arrears = {0};
    long made_up = 0;

    (void)turn(&arrears, 0, 300, 0);
    for (int i = 0; i < 100; i++) {
        long factor = turn(&arrears, 10, 0, TIME_LATEST);

        assert_in_range(factor, 1000, 2000);
        made_up += 10 * (factor - 1000);
    }
    assert_in_range(made_up, 299500, 300500);
    arrears_free(&arrears);
}

TEST(a_series_that_has_gone_is_forgotten)
{
    struct arrears arrears = {0};

    (void)turn(&arrears, 0, 60, 0);
    arrears_turn(&arrears);
    assert_int_equal(arrears.owed.count, 0);
    arrears_free(&arrears);
}

TEST(single_events_scale_without_bias_and_spans_keep_their_weight)
{
    struct profile *profile = profile_create(KIND_EXCEPTION, MIB);
    int64_t in_spans = 0;

    buffer_clear(&profile->rows);
    for (uint32_t i = 0; i < 100; i++) {
        struct profile_row row = {.weight = {.samples = 1, .time = 1}, .link = i % 2};

        BUFFER_PUSH(&profile->rows, row);
    }
    arrears_scale(profile, 1.75, 0.5, true);
    for (size_t i = 0; i < profile_row_count(profile); i++)
        in_spans += profile_row(profile, i)->link ? profile_row(profile, i)->weight.time : 0;
    assert_int_equal(profile_total(profile).time, 175);
    assert_int_equal(in_spans, 50);
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rest_is_spread_evenly_over_the_next_window_however_that_is_cut),
        cmocka_unit_test(with_no_rest_in_sight_it_catches_up_gently_and_only_once),
        cmocka_unit_test(a_series_that_has_gone_is_forgotten),
        cmocka_unit_test(single_events_scale_without_bias_and_spans_keep_their_weight),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
