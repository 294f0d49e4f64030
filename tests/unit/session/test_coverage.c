/* What profiles make of windows and rests. */
#include "tests/unit/session/rig.h"

static void switch_to(struct rig *rig, int time, unsigned kinds)
{
    session_emit(rig->session, SOURCE_SYSTEM,
                 &(struct event){EVENT_WINDOW, 0, MS(time), .window = {KINDS_ALL, kinds, 0}});
}

/* The sampler is slow to stop, and catches "X" meanwhile. */
static void window(struct rig *rig, int from, int to)
{
    switch_to(rig, from, KINDS_OF_TIME);
    history_interrupt(&rig->session->history);
    rig_ticks(rig, from, to, STACKS("A"));
    switch_to(rig, to, 0);
    rig_ticks(rig, to, to + 3, STACKS("X"));
}

static void a_stretch_has_only_its_windows_and_says_which(void **state)
{
    struct rig *rig = *state;
    struct buffer notes = {0};

    window(rig, 100, 200);
    window(rig, 500, 650);
    rig_advance(rig, SECOND);

    const struct profile *profile = rig_ask(rig, "kind=wall")->profile;
    const struct time_range ranges[] = {{RIG_EPOCH + MS(100), RIG_EPOCH + MS(200)},
                                        {RIG_EPOCH + MS(500), RIG_EPOCH + MS(650)}};
    assert_int_equal(time_in(profile, "X"), 0);
    assert_int_equal(time_in(profile, "A"), MS(250));
    assert_int_equal(profile->coverage.time, SECOND);
    assert_int_equal(profile->coverage.sampled, MS(250));
    assert_int_equal(profile->coverage.ranges.size, sizeof ranges);
    assert_memory_equal(profile->coverage.ranges.data, ranges, sizeof ranges);
    profile_write_notes(profile, &notes);
    assert_non_null(strstr(buffer_borrow_text(&notes), "wall was sampled for 25% of this time"));
    buffer_free(&notes);
}

static void a_transaction_is_profiled_wholly_partly_or_not_at_all(void **state)
{
    struct rig *rig = *state;
    struct error error;

    window(rig, 100, 200);
    rig_request(rig, 1, MS(110), MS(130), 1, "within");
    rig_request(rig, 1, MS(190), MS(220), 2, "across");
    rig_request(rig, 1, MS(300), MS(340), 3, "resting");
    rig_advance(rig, SECOND);

    const struct profile *across = rig_ask(rig, TRACE("02"))->profile;
    assert_int_equal(time_in(across, "A"), MS(10));
    assert_int_equal(time_in(across, "[not profiled]"), MS(20));
    assert_true(profile_check_coverage(across, &error));

    const struct profile *resting = rig_ask(rig, TRACE("03"))->profile;
    assert_int_equal(profile_row_count(resting), 0);
    assert_false(profile_check_coverage(resting, &error));
    assert_int_equal(error.code, ERROR_NOT_PROFILED);

    const struct profile *all = rig_ask(rig, "min_duration=1ms")->profile;
    assert_int_equal(all->transactions, 3);
    assert_int_equal(all->coverage.not_profiled, 1);
    assert_int_equal(all->coverage.time, MS(90));
    assert_int_equal(all->coverage.sampled, MS(30));
    assert_int_equal(time_in(all, "A"), MS(30));
}

static void stints_leave_with_history(void **state)
{
    struct rig *rig = *state;

    for (int second = 0; second < 100; second++) {
        window(rig, 1000 * second, 1000 * second + 100);
        session_emit(rig->session, SOURCE_SYSTEM,
                     &(struct event){.type = EVENT_THREAD_POLL, .time = MS(1000 * second + 500)});
        rig_advance(rig, (second + 1) * SECOND);
    }
    assert_in_range(BUFFER_COUNT(&rig->session->stints.lanes[KIND_CPU], struct stint), 9, 15);
    assert_int_equal(rig_ask(rig, "kind=wall&last=5s")->profile->coverage.sampled, MS(500));
}

TEST(stints_agree_with_a_table_of_every_moment)
{
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = spread_seed(round);
        struct stints stints = {0};
        bool sampled[100];
        struct event_window now = {KINDS_ALL, 0, 0};

        for (int time = 0; time < 100; time++) {
            for (uint64_t changes = random_under(&seed, 4) / 2 + !time; changes; changes--) {
                now.sampled = random_under(&seed, 2) ? KIND_BIT(KIND_CPU) : 0;
                now.period = (int64_t)random_under(&seed, 2);
                stints_switch(&stints, 0, time, &now);
            }
            sampled[time] = now.sampled;
        }

        int64_t from = (int64_t)random_under(&seed, 50);
        struct time_range left = {from, from + (int64_t)random_under(&seed, 50)};
        int64_t expected = 0;
        for (int64_t time = left.start; time < left.end; time++)
            expected += sampled[time];
        assert_int_equal(stints_sum(&stints, KIND_CPU, left), expected);
        from = -1;
        for (struct time_range part; stints_take(&stints, KIND_CPU, &left, &part); from = part.end)
            assert_true(part.start > from);
        stints_free(&stints);
    }
}

TEST(past_the_limit_the_oldest_time_counts_as_sampled)
{
    struct stints stints = {0};
    int64_t end = INT64_C(4) * LIMIT_STINTS;

    for (int64_t time = 0; time < end; time++)
        stints_switch(&stints, 0, time,
                      &(struct event_window){KINDS_ALL, time % 2 ? 0 : KIND_BIT(KIND_CPU), 0});
    assert_true(BUFFER_COUNT(&stints.lanes[KIND_CPU], struct stint) <= LIMIT_STINTS);
    assert_int_equal(stints_sum(&stints, KIND_CPU, (struct time_range){0, 100}), 100);
    assert_int_equal(stints_sum(&stints, KIND_CPU, (struct time_range){end - 100, end}), 50);
    stints_free(&stints);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_stretch_has_only_its_windows_and_says_which),
        RIGGED(a_transaction_is_profiled_wholly_partly_or_not_at_all),
        RIGGED(stints_leave_with_history),
        cmocka_unit_test(stints_agree_with_a_table_of_every_moment),
        cmocka_unit_test(past_the_limit_the_oldest_time_counts_as_sampled),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
