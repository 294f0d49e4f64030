/* A profile that is full, and how one shares out the time that no sample fell in. */
#include "core/profile.h"

#include <stdio.h>

#include "core/clock.h"
#include "core/util.h"
#include "tests/unit/core/check.h"

static const int64_t slacks[] = {700, 13, 0, 301, 1, 977, 29};

#define ROWS COUNT_OF(slacks)
#define ALL_SLACK 2021

/* Row N is on thread N, and row `first` comes first. Returns the sum of the shares. */
static int64_t share(int64_t unsampled, size_t first, int64_t shares[ROWS])
{
    struct profile *profile = profile_create(KIND_CPU, MIB);

    buffer_clear(&profile->rows);
    for (size_t i = 0; i < ROWS; i++) {
        uint32_t thread = (uint32_t)((first + i) % ROWS);
        struct profile_row row = {.thread = thread, .weight = {1, 0, slacks[thread]}};

        BUFFER_PUSH(&profile->rows, row);
    }
    profile->unsampled = unsampled;
    profile_finish(profile, true);
    for (size_t i = 0; i < ROWS; i++)
        shares[profile_row(profile, i)->thread] = profile_row(profile, i)->weight.time;

    int64_t sum = profile_total(profile).time;
    profile_destroy(profile);
    return sum;
}

TEST(shares_add_up_and_do_not_depend_on_the_order_of_the_rows)
{
    for (int64_t unsampled = 0; unsampled < ALL_SLACK; unsampled += 17) {
        int64_t expected[ROWS];
        int64_t shares[ROWS];

        assert_int_equal(share(unsampled, 0, expected), unsampled);
        for (size_t first = 1; first < ROWS; first++) {
            share(unsampled, first, shares);
            assert_memory_equal(shares, expected, sizeof shares);
        }
    }
}

TEST(with_time_to_spare_each_row_gets_its_slack_and_no_more)
{
    int64_t shares[ROWS];

    assert_int_equal(share(SECOND, 0, shares), ALL_SLACK);
    assert_memory_equal(shares, slacks, sizeof shares);
}

TEST(the_stacks_that_filled_a_profile_still_get_their_weight)
{
    enum {
        STACKS = 5000
    };
    struct profile *profile = profile_create(KIND_CPU, 256 * KIB);
    uint32_t stacks[STACKS];
    int64_t named = 0;

    for (int i = 0; i < STACKS; i++) {
        char name[32];

        (void)snprintf(name, sizeof name, "function %d", i);

        struct frame frame = frame_make(name, "", FRAME_MANAGED);
        stacks[i] = profile_add_stack(profile, (uint32_t[]){profile_add_frame(profile, &frame)}, 1);
        named += stacks[i] != 0;
    }
    for (int i = 0; i < STACKS; i++)
        profile_add(profile, (struct profile_row){.stack = stacks[i], .weight = {1, 1}});
    assert_in_range(named, STACKS / 10, STACKS / 2);
    assert_int_equal(profile_row(profile, 0)->weight.time, STACKS - named);
    assert_int_equal(profile->losses.count[LOSS_STACKS], STACKS - named);
    assert_true(profile_bytes(profile) < 2 * profile->limit);
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_add_up_and_do_not_depend_on_the_order_of_the_rows),
        cmocka_unit_test(with_time_to_spare_each_row_gets_its_slack_and_no_more),
        cmocka_unit_test(the_stacks_that_filled_a_profile_still_get_their_weight),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
