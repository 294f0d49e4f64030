/* A sampler that runs on demand: when it is wanted, and what profiles make of its rests. */
#include <sys/eventfd.h>

#include "tests/unit/session/rig.h"

static bool take_signal(const struct bursts *bursts)
{
    eventfd_t count;

    return eventfd_read(bursts->signal, &count) == 0;
}

static struct bursts *follow(const struct rig *rig)
{
    struct error error;

    assert_true(bursts_follow(&rig->session->demands->bursts, &error));
    return &rig->session->demands->bursts;
}

static void begin_burst(struct rig *rig, int from)
{
    struct error error;

    rig_advance(rig, MS(from));
    assert_true(session_open(rig->session, SOURCE_BURSTS, MS(from), &error));
}

static void burst(struct rig *rig, int from, int to, const char *stack)
{
    struct error ignored;

    begin_burst(rig, from);
    rig_ticks(rig, from, to, STACKS(stack));
    (void)session_close(rig->session, SOURCE_BURSTS, MS(to + 100), &ignored);
}

static void only_a_resting_tap_is_woken(void **state)
{
    struct bursts *bursts = follow(*state);

    assert_true(take_signal(bursts));
    assert_false(bursts_are_wanted(bursts));
    bursts_count(bursts, 1);
    assert_true(take_signal(bursts));
    assert_true(bursts_are_wanted(bursts));
    bursts_count(bursts, 1);
    assert_false(take_signal(bursts));
}

static void it_is_wanted_for_any_turn_in_which_one_was_open(void **state)
{
    struct bursts *bursts = follow(*state);

    bursts_count(bursts, 1);
    bursts_count(bursts, 1);
    bursts_count(bursts, -1);
    assert_true(bursts_are_wanted(bursts));
    assert_true(bursts_are_wanted(bursts));
    bursts_count(bursts, -1);
    assert_false(bursts_are_wanted(bursts));
    bursts_count(bursts, 1);
    bursts_count(bursts, -1);
    assert_true(bursts_are_wanted(bursts));
    assert_false(bursts_are_wanted(bursts));
}

static void no_sample_stands_for_a_rest(void **state)
{
    struct rig *rig = *state;

    (void)follow(rig);
    burst(rig, 100, 200, "A");
    burst(rig, 1000, 1050, "B");

    const struct profile *profile = rig_ask(rig, "kind=wall&from=1000&to=1002")->profile;
    assert_int_equal(time_in(profile, "A"), MS(100));
    assert_int_equal(time_in(profile, "B"), MS(50));
    assert_true(profile->flags & PROFILE_SAMPLER_OFF);
}

static void only_profiles_of_a_rest_have_the_note(void **state)
{
    struct rig *rig = *state;

    (void)follow(rig);
    rig_request(rig, 1, MS(99), MS(180), 1, "sampled");
    rig_request(rig, 1, MS(220), MS(280), 2, "while the stream was stopping");
    burst(rig, 100, 200, "A");

    const struct profile *sampled = rig_ask(rig, TRACE("01"))->profile;
    const struct profile *missed = rig_ask(rig, TRACE("02"))->profile;
    assert_false(sampled->flags & PROFILE_SAMPLER_OFF);
    assert_true(missed->flags & PROFILE_SAMPLER_OFF);
    assert_int_equal(time_in(missed, "[unsampled]"), MS(60));
}

static void answers_wait_for_a_burst_and_not_for_a_rest(void **state)
{
    struct rig *rig = *state;

    (void)follow(rig);
    rig_advance(rig, MS(500));
    assert_int_equal(session_final(rig->session, NEED_SAMPLES), MS(350));
    begin_burst(rig, 500);
    rig_advance(rig, MS(900));
    assert_int_equal(session_final(rig->session, NEED_SAMPLES), MS(500));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(only_a_resting_tap_is_woken),
        RIGGED(it_is_wanted_for_any_turn_in_which_one_was_open),
        RIGGED(no_sample_stands_for_a_rest),
        RIGGED(only_profiles_of_a_rest_have_the_note),
        RIGGED(answers_wait_for_a_burst_and_not_for_a_rest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
