/* Thinning a profile, and cutting it in two. */
#include "core/split.h"
#include "core/thin.h"

#include "core/util.h"
#include "tests/unit/core/check.h"

#define START 1000
#define PERIOD 100

/* Light rows, an empty one, and some that span several periods. */
static const int64_t times[] = {1, 1, 7, 0, 99, 100, 101, 3, 350, 42};

/* Row N is on thread N, and begins where the one before it ended. */
static struct profile *make_profile(bool in_order)
{
    struct profile *profile = profile_create(KIND_WALL, MIB);

    profile->in_order = in_order;
    profile->start = profile->end = START;
    buffer_clear(&profile->rows);
    for (uint32_t i = 0; i < COUNT_OF(times); i++) {
        struct profile_row row = {.thread = i,
                                  .weight = {.samples = (uint64_t)times[i] / 10, .time = times[i]},
                                  .start = in_order ? profile->end : 0};

        BUFFER_PUSH(&profile->rows, row);
        profile->end += times[i];
    }
    return profile;
}

static void add_up(int64_t sums[], const struct profile *profile)
{
    for (size_t i = 0; i < profile_row_count(profile); i++)
        sums[profile_row(profile, i)->thread] += profile_row(profile, i)->weight.time;
}

TEST(over_all_phases_each_row_keeps_exactly_its_time)
{
    int64_t sums[COUNT_OF(times)] = {0};

    for (int64_t phase = 0; phase < PERIOD; phase++) {
        struct profile *profile = make_profile(false);
        int64_t whole = profile_total(profile).time;

        thin(profile, PERIOD, phase);
        assert_in_range(profile_total(profile).samples, whole / PERIOD, whole / PERIOD + 1);
        for (size_t i = 0; i < profile_row_count(profile); i++) {
            struct weight weight = profile_row(profile, i)->weight;

            assert_true(weight.samples > 0);
            assert_int_equal(weight.time, weight.samples * PERIOD);
        }
        add_up(sums, profile);
        profile_destroy(profile);
    }
    for (size_t i = 0; i < COUNT_OF(times); i++)
        assert_int_equal(sums[i], times[i] * PERIOD);
}

/* Cuts until it can no more, and returns the number of pieces. */
static size_t cut_up(const struct profile *whole, int64_t sums[]) /* NOLINT(misc-no-recursion) */
{
    struct profile halves[2];
    size_t pieces = 0;

    if (!split(whole, PERIOD, halves)) {
        assert_true(profile_row_count(whole) <= 1);
        add_up(sums, whole);
        return 1;
    }
    assert_int_equal(profile_total(&halves[0]).samples + profile_total(&halves[1]).samples,
                     profile_total(whole).samples);
    for (size_t i = 0; i < COUNT_OF(halves); i++) {
        pieces += cut_up(&halves[i], sums);
        buffer_free(&halves[i].rows);
    }
    return pieces;
}

TEST(the_pieces_add_up_to_the_whole)
{
    for (int in_order = 0; in_order <= 1; in_order++) {
        struct profile *profile = make_profile(in_order);
        int64_t sums[COUNT_OF(times)] = {0};

        assert_true(cut_up(profile, sums) >= COUNT_OF(times) - 1);
        assert_memory_equal(sums, times, sizeof times);
        profile_destroy(profile);
    }
}

TEST(a_row_across_the_middle_is_cut_between_samples)
{
    struct profile *profile = make_profile(true);
    struct profile halves[2];

    assert_true(split(profile, PERIOD, halves));
    assert_int_equal(halves[0].end, START + 352);
    assert_int_equal(halves[1].start, halves[0].end);

    const struct profile_row *head = profile_row(&halves[0], profile_row_count(&halves[0]) - 1);
    const struct profile_row *tail = profile_row(&halves[1], 0);
    assert_int_equal(head->thread, tail->thread);
    assert_int_equal(head->weight.time, PERIOD);
    assert_int_equal(tail->weight.time, 350 - PERIOD);
    assert_int_equal(tail->start, head->start + PERIOD);
    buffer_free(&halves[0].rows);
    buffer_free(&halves[1].rows);
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(over_all_phases_each_row_keeps_exactly_its_time),
        cmocka_unit_test(the_pieces_add_up_to_the_whole),
        cmocka_unit_test(a_row_across_the_middle_is_cut_between_samples),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
