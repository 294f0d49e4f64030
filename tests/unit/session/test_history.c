/* Samples, time ranges, finality and aging. */
#include "tests/unit/session/rig.h"

#include <stdio.h>

static size_t record_count(const struct history *history)
{
    size_t count = 0;

    for (size_t i = 0; i < history_chunk_count(history); i++)
        count += BUFFER_COUNT(&history_chunk(history, i)->records, struct record);
    return count;
}

TEST(idle_threads_cost_one_record_each)
{
    struct rig rig;

    rig_open(&rig, 300 * SECOND, 64 * MIB);
    for (int tick = 1; tick <= 100; tick++) {
        for (uint32_t thread = 1; thread <= 2000; thread++)
            rig_sample(&rig, thread, MS(10 * tick) + thread * MICROSECOND, "Aw");
    }
    assert_int_equal(record_count(&rig.session->history), 2000);
    rig.now = MS(1010);
    assert_int_equal(profile_total(rig_ask(&rig, "kind=wall")->profile).samples, 200000);
    rig_close(&rig);
}

TEST(long_waits_do_not_cut_chunks_short)
{
    struct history history;

    history_init(&history, MIB);
    for (int64_t end = 10 * SECOND; end < 20 * SECOND; end += 10 * MILLISECOND)
        history_add_tickless(&history, &(struct record){.start = end - 3 * SECOND,
                                                        .weight = 3 * SECOND,
                                                        .duration = 3 * SECOND,
                                                        .kind = KIND_WALL});
    assert_int_equal(history_chunk_count(&history), 5);
    history_free(&history);
}

TEST(a_sample_weighs_the_time_since_the_last)
{
    struct rig rig;

    rig_open(&rig, 300 * SECOND, 64 * MIB);
    rig_ticks(&rig, 0, 10, STACKS("AB"));
    rig_sample(&rig, 1, MS(40), "AC");
    rig.now = MS(40);

    const struct profile *profile = rig_ask(&rig, "kind=wall")->profile;
    assert_int_equal(time_in(profile, "AB"), MS(10));
    assert_int_equal(time_in(profile, "AC"), MS(30));
    rig_close(&rig);
}

/* Thread 1 is the first of each tick, and runs C from 100 ms on. */
static void assert_no_sample_is_early(struct rig *rig)
{
    for (int tick = 50; tick <= 200; tick += 10) {
        for (uint32_t thread = 1; thread <= 3; thread++)
            rig_sample(rig, thread, MS(tick), thread == 1 && tick >= 100 ? "C" : "B");
    }
    rig->now = MS(200);
    assert_int_equal(time_in(rig_ask(rig, "kind=wall&to=1000.090")->profile, "C"), 0);
    assert_int_equal(time_in(rig_ask(rig, "kind=wall")->profile, "C"), MS(110));
}

TEST(a_stall_within_a_tick_does_not_shift_later_ticks)
{
    struct rig *rig = *state;

    rig_sample(rig, 1, MS(38), "B");
    rig_sample(rig, 2, MS(40), "B");
    rig_sample(rig, 3, MS(40), "B");
    assert_no_sample_is_early(rig);
}

TEST(a_thread_that_misses_a_tick_does_not_shift_later_ticks)
{
    struct rig *rig = *state;

    rig_ticks(rig, 29, 30, STACKS("B", "B", "B"));
    rig_sample(rig, 2, MS(40), "B");
    rig_sample(rig, 3, MS(40), "B");
    assert_no_sample_is_early(rig);
}

TEST(a_loss_is_not_given_to_the_next_sample)
{
    struct rig rig;

    rig_open(&rig, 300 * SECOND, 64 * MIB);
    rig_ticks(&rig, 0, 10, STACKS("AB"));
    session_emit(rig.session, SOURCE_SAMPLES,
                 &(struct event){EVENT_LOSS, 9, MS(500), .loss = {LOSS_DROPPED, 489, MS(10)}});
    rig_ticks(&rig, 499, 600, STACKS("AC"));
    rig.now = MS(600);

    const struct profile *profile = rig_ask(&rig, "kind=wall")->profile;
    assert_int_equal(time_in(profile, "AC"), MS(101));
    assert_int_equal(profile->losses.count[LOSS_DROPPED], 489);
    assert_true(rig.session->demands->rundown);
    assert_int_equal(rig_ask(&rig, "kind=wall&from=1000.55")->profile->losses.count[LOSS_DROPPED],
                     0);
    rig_close(&rig);
}

TEST(odd_stacks_get_frames_that_say_so)
{
    struct rig rig;
    uint64_t frame = 'B' * 0x100 + 8;

    rig_open(&rig, 300 * SECOND, 64 * MIB);
    rig_ticks(&rig, 0, 1, STACKS("ABpp", "A?C", ""));
    session_emit(rig.session, SOURCE_SAMPLES,
                 &(struct event){EVENT_SAMPLE, 4, MS(1), .sample = {&frame, 1, 1, 0, true}});
    rig.now = MS(1);

    const struct profile *profile = rig_ask(&rig, "kind=wall")->profile;
    assert_int_equal(time_in(profile, "AB"), MS(1));
    assert_int_equal(time_in(profile, "A[unknown]C"), MS(1));
    assert_int_equal(time_in(profile, "[no stack]"), MS(1));
    assert_int_equal(time_in(profile, "[truncated]B"), MS(1));
    rig_close(&rig);
}

TEST(any_range_agrees_with_a_list_of_the_samples)
{
    enum {
        TICKS = 6000,
        THREADS = 3
    };
    static const char *const stacks[] = {"A", "AB", "AC", "Aw"};
    static int64_t times[TICKS + 1];
    static uint8_t chosen[TICKS + 1][THREADS];
    uint64_t seed = 1;
    struct rig rig;

    rig_open(&rig, 300 * SECOND, 64 * MIB);
    for (int tick = 1; tick <= TICKS; tick++) {
        times[tick] =
            times[tick - 1] +
            (tick == 1 ? MS(1) : 100 * MICROSECOND * (int64_t)(6 + next_random(&seed) % 40));
        for (uint32_t thread = 0; thread < THREADS; thread++) {
            chosen[tick][thread] =
                next_random(&seed) % 3 ? chosen[tick - 1][thread] : next_random(&seed) % 4;
            rig_sample(&rig, thread + 1, times[tick], stacks[chosen[tick][thread]]);
        }
    }
    rig_advance(&rig, times[TICKS] + 2 * SECOND);
    for (int round = 0; round < 100; round++) {
        int64_t from = (int64_t)(next_random(&seed) % (uint64_t)times[TICKS]);
        int64_t to = from + 1 + (int64_t)(next_random(&seed) % (uint64_t)(times[TICKS] - from));
        uint32_t thread = next_random(&seed) % THREADS;
        int64_t expected[4] = {0};
        uint64_t samples = 0;
        char parameters[128];

        for (int tick = 1; tick <= TICKS; tick++) {
            expected[chosen[tick][thread]] +=
                MAX(MIN(times[tick], to) - MAX(times[tick - 1], from), 0);
            samples += times[tick] > from && times[tick] <= to;
        }
        (void)snprintf(parameters, sizeof parameters, "kind=wall&thread=%u&from=%d.%09d&to=%d.%09d",
                       thread + 1, (int)(1000 + from / SECOND), (int)(from % SECOND),
                       (int)(1000 + to / SECOND), (int)(to % SECOND));

        const struct profile *profile = rig_ask(&rig, parameters)->profile;
        for (size_t i = 0; i < 4; i++)
            assert_int_equal(time_in(profile, stacks[i]), expected[i]);
        assert_int_equal(profile_total(profile).samples, samples);
    }
    rig_close(&rig);
}

TEST(an_answer_waits_for_a_late_flush_but_not_for_a_stopped_target)
{
    struct command command = {.type = COMMAND_PROFILE};
    struct rig rig;

    rig_open(&rig, 300 * SECOND, 64 * MIB);
    rig_ticks(&rig, 0, 50, STACKS("A"));
    rig.now = MS(100);

    uint64_t ticket = rig_submit(&rig, command, "kind=wall");
    rig_advance(&rig, MS(600));
    assert_null(rig_answer(&rig, ticket, 0));
    rig_ticks(&rig, 50, 600, STACKS("A"));
    rig_advance(&rig, MS(600));
    assert_int_equal(time_in(rig_answer(&rig, ticket, 0)->profile, "A"), MS(100));

    ticket = rig_submit(&rig, command, "kind=wall");
    rig_advance(&rig, MS(1601));
    assert_non_null(rig_answer(&rig, ticket, 0));
    rig_close(&rig);
}

TEST(an_answer_waits_for_the_rundown)
{
    struct rig rig;
    struct error error;

    rig_open(&rig, 300 * SECOND, 64 * MIB);
    assert_true(session_open(rig.session, SOURCE_RUNDOWN, TIME_EARLIEST, &error));
    rig_ticks(&rig, 0, 10, STACKS("?"));
    rig.now = MS(10);

    uint64_t ticket = rig_submit(&rig, (struct command){.type = COMMAND_PROFILE}, "kind=wall");
    rig_advance(&rig, 5 * SECOND);
    assert_null(rig_answer(&rig, ticket, 0));
    session_emit(rig.session, SOURCE_RUNDOWN,
                 &(struct event){EVENT_CODE, 0, 5 * SECOND,
                                 .code = {'?' * 0x100, 16, 0, "Late", CODE_PRESENT}});
    (void)session_close(rig.session, SOURCE_RUNDOWN, 5 * SECOND, &error);
    rig_advance(&rig, 5 * SECOND);
    assert_int_equal(time_in(rig_answer(&rig, ticket, 0)->profile, "Late"), MS(10));
    rig_close(&rig);
}

/* A second of samples whose stacks never come again. */
static void churn(struct rig *rig, int second)
{
    for (int tick = second * 1000 + 1; tick <= second * 1000 + 1000; tick++) {
        char stack[5] = "";

        for (int i = 0, rest = tick; i < 4; i++, rest /= 26)
            stack[i] = (char)('A' + rest % 26);
        rig_sample(rig, 1, MS(tick), stack);
    }
    session_emit(rig->session, SOURCE_SYSTEM,
                 &(struct event){.type = EVENT_THREAD_POLL, .time = MS(second * 1000)});
    rig_advance(rig, MS(second * 1000 + 1000));
}

TEST(old_history_gives_its_memory_back_and_is_gone)
{
    struct rig rig;
    size_t settled = 0;

    rig_open(&rig, 10 * SECOND, 64 * MIB);
    for (int second = 0; second < 100; second++) {
        churn(&rig, second);
        settled = second < 30 ? MAX(settled, session_bytes(rig.session)) : settled;
    }
    assert_true(session_bytes(rig.session) < settled * 11 / 10);
    assert_int_equal(rig_ask(&rig, "from=1010&to=1020")->failure, ERROR_GONE);
    assert_true(rig_ask(&rig, "kind=wall&from=1010&to=1095")->profile->flags &
                PROFILE_BEFORE_HISTORY);
    assert_int_equal(profile_total(rig_ask(&rig, "kind=wall&from=1092&to=1095")->profile).time,
                     3 * SECOND);
    rig_close(&rig);
}

TEST(short_memory_shortens_history_before_a_stack_is_lost)
{
    struct rig rig;

    rig_open(&rig, 300 * SECOND, 4 * MIB);
    for (int second = 0; second < 100; second++) {
        churn(&rig, second);
        assert_true(session_bytes(rig.session) <= 4 * MIB);
    }
    assert_in_range(session_oldest(rig.session), 70 * SECOND, 90 * SECOND);
    assert_int_equal(rig.session->history.losses.count[LOSS_STACKS], 0);
    rig_close(&rig);
}

TEST(a_recording_outlives_history)
{
    struct rig rig;

    rig_open(&rig, SECOND, 64 * MIB);

    uint64_t ticket = rig_submit(&rig, (struct command){.type = COMMAND_RECORD}, "kind=wall");
    for (int second = 0; second < 20; second++)
        churn(&rig, second);
    rig_submit(&rig, (struct command){.type = COMMAND_STOP, .ticket = ticket}, "");
    churn(&rig, 20);
    assert_int_equal(profile_total(rig_answer(&rig, ticket, 0)->profile).samples, 20000);
    assert_int_equal(profile_total(rig_answer(&rig, ticket, 0)->profile).time, 20 * SECOND);
    rig_close(&rig);
}

TEST(updates_add_up_and_end_with_the_target)
{
    struct rig rig;
    int64_t total = 0;
    size_t count = 0;

    rig_open(&rig, 300 * SECOND, 64 * MIB);

    uint64_t ticket = rig_submit(
        &rig, (struct command){.type = COMMAND_FOLLOW, .interval = 333333333}, "kind=wall");
    for (int second = 0; second < 3; second++)
        churn(&rig, second);
    session_end(rig.session, 3 * SECOND);
    rig_advance(&rig, 3 * SECOND);
    for (; rig_answer(&rig, ticket, count); count++)
        total += profile_total(rig_answer(&rig, ticket, count)->profile).time;
    assert_int_equal(count, 10);
    assert_int_equal(total, 3 * SECOND);
    assert_true(rig_answer(&rig, ticket, 9)->last);
    rig_close(&rig);
}

TEST(targets_merge_by_name_and_split_by_label)
{
    struct rig rig;

    rig_open(&rig, 10 * SECOND, 64 * MIB);
    rig_ticks(&rig, 0, 10, STACKS("AB"));
    session_end(rig.session, MS(10));
    rig_add_session(&rig, 8, "cart");
    rig_ticks(&rig, 0, 20, STACKS("AB"));
    rig.now = MS(20);
    assert_int_equal(time_in(rig_ask(&rig, "kind=wall")->profile, "AB"), MS(30));
    assert_int_equal(time_in(rig_ask(&rig, "kind=wall&tag=service:cart")->profile, "AB"), MS(20));
    assert_int_equal(time_in(rig_ask(&rig, "kind=wall&pid=7")->profile, "AB"), MS(10));

    rig_advance(&rig, 60 * SECOND);
    assert_int_equal(rig_ask(&rig, "pid=7")->failure, ERROR_NOT_FOUND);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_threads_cost_one_record_each),
        cmocka_unit_test(long_waits_do_not_cut_chunks_short),
        cmocka_unit_test(a_sample_weighs_the_time_since_the_last),
        RIGGED(a_stall_within_a_tick_does_not_shift_later_ticks),
        RIGGED(a_thread_that_misses_a_tick_does_not_shift_later_ticks),
        cmocka_unit_test(a_loss_is_not_given_to_the_next_sample),
        cmocka_unit_test(odd_stacks_get_frames_that_say_so),
        cmocka_unit_test(any_range_agrees_with_a_list_of_the_samples),
        cmocka_unit_test(an_answer_waits_for_a_late_flush_but_not_for_a_stopped_target),
        cmocka_unit_test(an_answer_waits_for_the_rundown),
        cmocka_unit_test(old_history_gives_its_memory_back_and_is_gone),
        cmocka_unit_test(short_memory_shortens_history_before_a_stack_is_lost),
        cmocka_unit_test(a_recording_outlives_history),
        cmocka_unit_test(updates_add_up_and_end_with_the_target),
        cmocka_unit_test(targets_merge_by_name_and_split_by_label),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
