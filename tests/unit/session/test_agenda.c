/* What is to be sampled when, and the turns of those who sample it. */
#include "session/schedule/agenda.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "tests/unit/core/check.h"

#define CPU KIND_BIT(KIND_CPU)
#define WALL KIND_BIT(KIND_WALL)
#define ALLOC KIND_BIT(KIND_ALLOC)

static struct plan plan_of(const char *schedule, int64_t delay)
{
    struct plan plan = {.delay = delay, .period = MILLISECOND};
    struct error error;

    assert_true(schedule_read(schedule, &plan.schedule, &error));
    return plan;
}

static struct planner planner_of(const char *schedule, int64_t delay, uint64_t chance)
{
    struct plan plan = plan_of(schedule, delay);
    struct planner planner = {0};

    planner_set(&planner, &plan, chance, 0);
    return planner;
}

/* The times are in seconds, and an `until` of 0 is for ever. */
static void expect(const struct planner *planner, int now, unsigned kinds, int until)
{
    struct plan_window window = planner_window(planner, now * SECOND);

    assert_int_equal(window.kinds, kinds);
    assert_int_equal(window.until, until ? until * SECOND : TIME_LATEST);
}

TEST(windows_come_in_turn_after_the_delay_and_never_drift)
{
    struct planner planner = planner_of("wall:1m,alloc:1m,sleep:3m", 10 * SECOND, 0);

    expect(&planner, 0, 0, 10);
    expect(&planner, 10, CPU | WALL, 70);
    expect(&planner, 70, ALLOC, 130);
    expect(&planner, 309, 0, 310);
    expect(&planner, 3000069, CPU | WALL, 3000070);
}

TEST(a_random_delay_is_within_one_round_and_a_continuous_schedule_has_none)
{
    struct planner planner = planner_of("cpu:1m,sleep:1m", PLAN_RANDOM_DELAY, 367 * SECOND);

    expect(&planner, 0, 0, 7);
    planner = planner_of("cpu+alloc", PLAN_RANDOM_DELAY, 367 * SECOND);
    expect(&planner, 0, CPU | ALLOC, 0);
}

TEST(a_demand_stands_in_for_the_schedule_which_keeps_its_own_time)
{
    struct planner planner = planner_of("cpu:10s,sleep:10s", 0, 0);

    planner_demand(&planner, ALLOC, 25 * SECOND);
    planner_demand(&planner, ALLOC | CPU, 5 * SECOND);
    expect(&planner, 1, CPU | ALLOC, 5);
    expect(&planner, 5, ALLOC, 25);
    expect(&planner, 25, CPU, 30);
    planner_end_demands(&planner);
    expect(&planner, 5, CPU, 10);
}

TEST(a_demand_for_what_is_sampled_anyway_takes_nothing_away)
{
    struct planner planner = planner_of("cpu+alloc:10s,sleep:10s", 0, 0);

    planner_demand(&planner, CPU, 15 * SECOND);
    expect(&planner, 1, CPU | ALLOC, 10);
    expect(&planner, 10, CPU, 15);
}

TEST(only_a_new_schedule_begins_afresh)
{
    struct planner planner = planner_of("cpu:10s,sleep:10s", 0, 0);
    struct plan plan = planner.plan;

    assert_false(planner_set(&planner, &plan, 0, SECOND));
    plan.held = true;
    assert_true(planner_set(&planner, &plan, 0, 2 * SECOND));
    expect(&planner, 2, 0, 0);
    plan.held = false;
    plan.period *= 2;
    assert_true(planner_set(&planner, &plan, 0, 3 * SECOND));
    expect(&planner, 3, CPU, 10);
    plan = plan_of("alloc:10s,sleep:10s", 0);
    assert_true(planner_set(&planner, &plan, 0, 4 * SECOND));
    expect(&planner, 4, ALLOC, 14);
}

TEST(a_plan_that_waits_for_an_sdk_becomes_wall_and_so_does_each_later_one)
{
    struct planner planner = planner_of("cpu", 0, 0);
    struct plan given = planner.plan;
    struct plan waiting = given;

    waiting.wall_for_sdk = true;
    assert_false(planner_set(&planner, &waiting, 0, 0));
    assert_true(planner_meet_sdk(&planner, SECOND));
    assert_false(planner_meet_sdk(&planner, 2 * SECOND));
    assert_false(planner_set(&planner, &waiting, 0, 3 * SECOND));
    expect(&planner, 3, CPU | WALL, 0);
    assert_true(planner_set(&planner, &given, 0, 4 * SECOND));
    assert_false(planner_meet_sdk(&planner, 5 * SECOND));
    expect(&planner, 5, CPU, 0);
}

TEST(a_sampler_waits_for_that_of_the_last_window_but_not_for_ever)
{
    struct plan plan = plan_of("cpu:10s,alloc:10s", 0);
    struct agenda *agenda = agenda_create(&plan, 0);
    struct follower kernel = {.signal = eventfd(0, EFD_NONBLOCK), .kinds = KINDS_OF_TIME};
    struct follower tap = {.signal = eventfd(0, EFD_NONBLOCK), .kinds = KINDS_OF_EVENTS};

    agenda_join(agenda, &kernel);
    agenda_join(agenda, &tap);
    assert_int_equal(agenda_turn(agenda, &kernel, 0).kinds, CPU);
    assert_int_equal(agenda_turn(agenda, &tap, 10 * SECOND).kinds, 0);
    assert_int_equal(eventfd_read(tap.signal, &(eventfd_t){0}), -1);
    agenda_report(agenda, &kernel, 0);
    assert_int_equal(eventfd_read(tap.signal, &(eventfd_t){0}), 0);
    assert_int_equal(agenda_turn(agenda, &tap, 10 * SECOND).kinds, ALLOC);

    struct plan_window waiting = agenda_turn(agenda, &kernel, 20 * SECOND);
    assert_int_equal(waiting.kinds, 0);
    assert_true(waiting.until < 30 * SECOND);
    assert_int_equal(agenda_turn(agenda, &kernel, waiting.until).kinds, CPU);
    agenda_leave(agenda, &kernel);
    agenda_leave(agenda, &tap);
    agenda_put(agenda);
    (void)close(kernel.signal);
    (void)close(tap.signal);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_come_in_turn_after_the_delay_and_never_drift),
        cmocka_unit_test(a_random_delay_is_within_one_round_and_a_continuous_schedule_has_none),
        cmocka_unit_test(a_demand_stands_in_for_the_schedule_which_keeps_its_own_time),
        cmocka_unit_test(a_demand_for_what_is_sampled_anyway_takes_nothing_away),
        cmocka_unit_test(only_a_new_schedule_begins_afresh),
        cmocka_unit_test(a_plan_that_waits_for_an_sdk_becomes_wall_and_so_does_each_later_one),
        cmocka_unit_test(a_sampler_waits_for_that_of_the_last_window_but_not_for_ever),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
