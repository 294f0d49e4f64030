/* When requests are traced. */
#include "session/dotnet/pacing.h"

#include "core/clock.h"
#include "tests/unit/core/check.h"

TEST(a_rate_within_the_limit_never_rests)
{
    struct pacing pacing = {.limit = 2000};

    for (int64_t tenth = 1; tenth <= 100; tenth++)
        assert_int_equal(pacing_rest(&pacing, (uint64_t)tenth * 200, tenth * SECOND / 10), 0);
}

TEST(a_rest_brings_the_mean_back_to_the_limit)
{
    struct pacing pacing = {.limit = 2000};

    assert_int_equal(pacing_rest(&pacing, 5000, SECOND / 2), 0);
    assert_int_equal(pacing_rest(&pacing, 10000, SECOND), 4 * SECOND);
}

TEST(a_quiet_hour_earns_no_credit)
{
    struct pacing pacing = {.limit = 2000};

    assert_int_equal(pacing_rest(&pacing, 0, 3600 * SECOND), 0);
    assert_int_equal(pacing_rest(&pacing, 4000, 3601 * SECOND), SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rate_within_the_limit_never_rests),
        cmocka_unit_test(a_rest_brings_the_mean_back_to_the_limit),
        cmocka_unit_test(a_quiet_hour_earns_no_credit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
