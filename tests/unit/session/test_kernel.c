/* The kernel's samples and context switches, from a thread's switches to a profile. */
#include "session/kernel/switches.h"
#include "tests/unit/session/rig.h"

#define BLOCKED "[blocked]"
#define QUEUED "[waiting for CPU]"
#define THREADS 5

static struct switches threads[THREADS];
static struct event_batch batch;
static bool summing;

static void emit(struct rig *rig, struct event event)
{
    session_emit(rig->session, SOURCE_KERNEL, &event);
}

static void begin(struct rig *rig, bool wall)
{
    struct error error;

    assert_true(session_open(rig->session, SOURCE_KERNEL, 0, &error));
    emit(rig, (struct event){EVENT_HEADER, .header = {.period = MS(10), .intervals = wall}});
    for (size_t i = 0; i < THREADS; i++) {
        switches_free(&threads[i]);
        threads[i] = (struct switches){0};
    }
    summing = false;
}

static struct switches_out out(uint32_t thread)
{
    return (struct switches_out){&batch, thread, summing};
}

static void sample(int64_t time, uint32_t thread, const char *stack)
{
    uint64_t frames[RIG_MAX_DEPTH];
    struct event_sample taken = {frames, .depth = rig_addresses(stack, frames),
                                 .state = SAMPLE_ON_CPU, .weight = MS(10)};

    batch_add(&batch, &(struct event){EVENT_SAMPLE, thread, time, .sample = taken});
}

/* `stack` may be NULL. */
static void leave(int64_t time, uint32_t thread, enum sample_state state, const char *stack,
                  uint16_t every)
{
    uint64_t frames[RIG_MAX_DEPTH];

    if (stack)
        switches_set_stack(&threads[thread],
                           &(struct event_sample){frames, .depth = rig_addresses(stack, frames)},
                           every);
    switches_take(&threads[thread], state, time, out(thread));
}

static void resume(int64_t time, uint32_t thread)
{
    switches_take(&threads[thread], SAMPLE_ON_CPU, time, out(thread));
}

static void end_round(struct rig *rig, int64_t time)
{
    for (uint32_t i = 0; i < THREADS; i++) {
        if (threads[i].known)
            switches_end_round(&threads[i], time, out(i));
    }
    for (size_t i = 0; i < BUFFER_COUNT(&batch.events, struct event); i++)
        emit(rig, BUFFER_ITEMS(&batch.events, struct event)[i]);
    batch_free(&batch);
    emit(rig, (struct event){.type = EVENT_WATERMARK, .time = time});
    rig_advance(rig, time);
}

static void assert_near(int64_t time, int64_t expected)
{
    assert_in_range(time, expected - 10 * MICROSECOND, expected + 10 * MICROSECOND);
}

TEST(a_sample_belongs_to_the_request_that_holds_its_instant)
{
    struct rig *rig = *state;

    begin(rig, false);
    rig_request(rig, 1, MS(0), MS(28), 1, "one");
    rig_request(rig, 1, MS(28), MS(100), 2, "two");
    sample(MS(9), 1, "AB");
    sample(MS(19), 1, "AB");
    sample(MS(29), 1, "AC");
    end_round(rig, SECOND);

    const struct profile *two = rig_ask(rig, "name=two")->profile;
    assert_int_equal(time_in(two, "AC"), MS(10));
    assert_int_equal(time_in(two, "[off CPU]"), MS(62));
    assert_int_equal(profile_total(rig_ask(rig, "name=one&kind=cpu&to=1001")->profile).time,
                     MS(20));
}

TEST(short_requests_merge_to_their_true_time_and_none_outweighs_its_length)
{
    struct rig *rig = *state;

    begin(rig, false);
    for (int i = 0; i < 10; i++)
        rig_request(rig, 1, MS(10 * i), MS(10 * i + 2), (uint64_t)i + 1, "short");
    sample(MS(1), 1, "AB");
    sample(MS(51), 1, "AB");
    end_round(rig, SECOND);
    assert_int_equal(time_in(rig_ask(rig, TRACE("01"))->profile, "AB"), MS(2));
    assert_near(time_in(rig_ask(rig, "name=short&kind=cpu&to=1001")->profile, "AB"), MS(20));
}

TEST(a_request_is_split_exactly_into_running_queued_and_blocked)
{
    struct rig *rig = *state;

    begin(rig, true);
    rig_request(rig, 1, MS(5), MS(112), 1, "request");
    resume(MS(1), 1);
    sample(MS(3), 1, "AX");
    sample(MS(13), 1, "AC");
    leave(MS(20), 1, SAMPLE_QUEUED, "AC", 1);
    resume(MS(27), 1);
    sample(MS(30), 1, "AC");
    leave(MS(42), 1, SAMPLE_BLOCKED, "AS", 1);
    end_round(rig, MS(60));
    resume(MS(92), 1);
    leave(MS(92), 1, SAMPLE_BLOCKED, "AL", 1);
    resume(MS(112), 1);
    end_round(rig, SECOND);

    const struct profile *profile = rig_ask(rig, TRACE("01"))->profile;
    assert_near(time_in(profile, "AC"), MS(30));
    assert_int_equal(time_in(profile, "AC" QUEUED), MS(7));
    assert_int_equal(time_in(profile, "AS" BLOCKED), MS(50));
    assert_int_equal(time_in(profile, "AL" BLOCKED), MS(20));
    assert_near(profile_total(profile).time, MS(107));
    assert_int_equal(profile_total(rig_ask(rig, "kind=cpu&to=1001")->profile).time, MS(30));
}

TEST(a_long_sleep_is_there_while_it_lasts_and_costs_a_record_now_and_then)
{
    struct rig *rig = *state;

    begin(rig, true);
    leave(MS(1), 1, SAMPLE_BLOCKED, "AS", 1);
    for (int64_t time = MS(100); time <= 9 * SECOND; time += MS(100))
        end_round(rig, time);
    assert_int_equal(time_in(rig_ask(rig, "kind=wall&to=1008.5")->profile, "AS" BLOCKED), MS(8499));
    assert_in_range(history_bytes(&rig->session->history), 1, 2 * KIB);
}

TEST(sampled_switches_keep_the_totals_and_the_proportions_in_little_memory)
{
    struct rig *rig = *state;
    int64_t time = 0;

    begin(rig, true);
    summing = true;
    for (int i = 0; i < 14000; i++) {
        leave(time += 10 * MICROSECOND, 1, SAMPLE_BLOCKED, i % 7 ? NULL : i % 2 ? "AL" : "AS", 7);
        resume(time += (i % 2 ? 90 : 10) * MICROSECOND, 1);
    }
    end_round(rig, 2 * SECOND);

    const struct profile *profile = rig_ask(rig, "kind=wall&to=1000.84")->profile;
    assert_near(time_in(profile, "AL" BLOCKED), MS(630));
    assert_near(time_in(profile, "AS" BLOCKED), MS(70));
    assert_near(time_in(profile, "[unsampled]"), MS(140));
    assert_in_range(history_bytes(&rig->session->history), 1, 8000 * sizeof(struct record));
}

TEST(samples_of_absurd_weight_still_lend_their_stack)
{
    struct rig *rig = *state;
    uint64_t frames[RIG_MAX_DEPTH];
    struct event_sample absurd = {frames, .depth = rig_addresses("AB", frames),
                                  .state = SAMPLE_ON_CPU, .weight = INT64_C(1) << 57};

    begin(rig, true);
    leave(MS(1), 1, SAMPLE_QUEUED, NULL, 0);
    resume(MS(51), 1);
    for (int i = 0; i < 30000; i++)
        emit(rig, (struct event){EVENT_SAMPLE, 1, MS(52) + i, .sample = absurd});
    end_round(rig, 2 * SECOND);
    assert_near(time_in(rig_ask(rig, "kind=wall&to=1000.1")->profile, "AB" QUEUED), MS(50));
}

TEST(waits_with_no_stack_borrow_those_of_the_runtimes_sampler)
{
    struct rig *rig = *state;

    begin(rig, true);
    leave(MS(1), 1, SAMPLE_BLOCKED, NULL, 0);
    resume(MS(41), 1);
    rig_ticks(rig, 1, 31, STACKS("As"));
    rig_ticks(rig, 31, 41, STACKS("Al"));
    rig_ticks(rig, 41, 50, STACKS("AC"));
    end_round(rig, SECOND);

    const struct profile *profile = rig_ask(rig, "kind=wall&to=1000.05")->profile;
    assert_in_range(time_in(profile, "As" BLOCKED), MS(29), MS(31));
    assert_near(time_in(profile, "As" BLOCKED) + time_in(profile, "Al" BLOCKED), MS(40));
}

TEST(idle_pools_are_hidden_but_not_threads_that_are_stuck_in_one_read)
{
    struct rig *rig = *state;
    uint64_t parking[RIG_MAX_DEPTH];

    begin(rig, true);
    (void)rig_addresses("0", parking);
    emit(rig,
         (struct event){EVENT_CODE, .code = {.start = parking[0], .size = 1, .name = "sem_wait"}});
    for (uint32_t thread = 1; thread <= 4; thread++)
        leave(1, thread, SAMPLE_BLOCKED, thread <= 2 ? "A0" : "AR", 1);
    end_round(rig, 2 * SECOND);

    const struct profile *profile = rig_ask(rig, "kind=wall&to=1001")->profile;
    assert_true(profile->idle_threads == 2 && !time_in(profile, "Asem_wait" BLOCKED));
    assert_near(time_in(profile, "AR" BLOCKED), 2 * SECOND);
    assert_near(time_in(rig_ask(rig, "kind=wall&to=1001&idle=true")->profile, "Asem_wait" BLOCKED),
                2 * SECOND);
    assert_near(time_in(rig_ask(rig, "kind=wall&to=1001&thread=1")->profile, "Asem_wait" BLOCKED),
                SECOND);
}

TEST(time_that_we_lost_track_of_is_unsampled_and_not_made_up)
{
    struct rig *rig = *state;

    begin(rig, true);
    leave(1, 1, SAMPLE_BLOCKED, "AS", 1);
    end_round(rig, MS(100));
    switches_stop(&threads[1], MS(200), MS(700), out(1));
    leave(MS(900), 1, SAMPLE_BLOCKED, "AL", 1);
    sample(MS(800), 1, "AC");
    end_round(rig, 2 * SECOND);

    const struct profile *profile = rig_ask(rig, "kind=wall&to=1000.7")->profile;
    assert_near(time_in(profile, "AS" BLOCKED), MS(200));
    assert_near(time_in(profile, "[unsampled]"), MS(500));
}

TEST(a_stand_in_replaces_only_the_caller_of_a_replacement)
{
    struct rig *rig = *state;
    uint64_t frames[RIG_MAX_DEPTH];
    struct event taken = {EVENT_SAMPLE, 1, MS(1),
                          .sample = {frames, .depth = rig_addresses("ABFF", frames),
                                     .state = SAMPLE_ON_CPU, .weight = MS(10)}};
    struct event_code replacement = {.start = 0x100000,
                                     .size = 16,
                                     .name = "F",
                                     .change = CODE_PRESENT,
                                     .role = ROLE_REPLACEMENT};

    begin(rig, false);
    session_emit(rig->session, SOURCE_SAMPLES, &(struct event){EVENT_CODE, .code = replacement});
    frames[2] += EVENT_STAND_IN;
    emit(rig, taken);
    frames[0] = replacement.start;
    emit(rig, taken);
    end_round(rig, SECOND);

    const struct profile *profile = rig_ask(rig, "to=1000.5")->profile;
    assert_int_equal(time_in(profile, "AFF"), MS(10));
    assert_int_equal(time_in(profile, "ABF"), MS(10));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_sample_belongs_to_the_request_that_holds_its_instant),
        RIGGED(short_requests_merge_to_their_true_time_and_none_outweighs_its_length),
        RIGGED(a_request_is_split_exactly_into_running_queued_and_blocked),
        RIGGED(a_long_sleep_is_there_while_it_lasts_and_costs_a_record_now_and_then),
        RIGGED(sampled_switches_keep_the_totals_and_the_proportions_in_little_memory),
        RIGGED(samples_of_absurd_weight_still_lend_their_stack),
        RIGGED(waits_with_no_stack_borrow_those_of_the_runtimes_sampler),
        RIGGED(idle_pools_are_hidden_but_not_threads_that_are_stuck_in_one_read),
        RIGGED(time_that_we_lost_track_of_is_unsampled_and_not_made_up),
        RIGGED(a_stand_in_replaces_only_the_caller_of_a_replacement),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
