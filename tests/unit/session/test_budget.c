/* The budget's controller, against a model of a target and a turned clock. */
#include "session/schedule/budget.h"

#include <string.h>

#include "core/util.h"
#include "tests/unit/core/check.h"

#define STEP (125 * MILLISECOND)
#define LAG 2 /* steps by which a cost is heard of late */

/* Costs are in cores. */
struct model {
    struct budget budget;
    struct budget_terms terms;
    int64_t now;
    double load;
    double per_sample; /* seconds */
    double per_load;   /* while sampled, for each core of load */
    double standing;   /* while sampled, whatever the load */
    double tracing;    /* while traced, for each core of load */
    double noise;      /* costs swing by this share, either way */
    int64_t window;    /* of the cycle, in which the schedule samples */
    uint64_t dice;
    struct costs late[LAG];
    size_t steps;
};

struct outcome {
    double share;
    double sampled;
    double traced;
    double traced_unsampled;
    uint64_t changes;
};

static struct model make(double percent, int64_t rate, double load)
{
    struct budget_terms terms = {percent / 100, SECOND / rate, 0};

    return (struct model){.budget = budget_make(terms, 0),
                          .terms = terms,
                          .load = load,
                          .per_sample = 20e-6,
                          .dice = spread_seed(0)};
}

static double rate_of(const struct model *model)
{
    return (double)SECOND / (double)model->budget.report.period;
}

static struct costs costs_now(struct model *model, bool sampled, bool traced)
{
    double time = STEP * (1 + model->noise * ((double)random_under(&model->dice, 2001) / 1000 - 1));
    double by_rate = sampled ? time * model->load * rate_of(model) * model->per_sample : 0;
    double by_time = sampled ? time * (model->load * model->per_load + model->standing) : 0;
    return (struct costs){{(int64_t)(by_rate / 2), (int64_t)by_time,
                           traced ? (int64_t)(time * model->load * model->tracing) : 0},
                          {(int64_t)(by_rate / 2)}};
}

static struct outcome run(struct model *model, double seconds)
{
    uint64_t changes = model->budget.report.change_count;
    int64_t steps = (int64_t)(seconds * SECOND / STEP);
    struct outcome sums = {0};

    for (int64_t i = 0; i < steps; i++) {
        bool scheduled = !model->terms.cycle || model->now % model->terms.cycle < model->window;
        bool sampled = scheduled && !model->budget.sampling.held;
        bool traced = !model->budget.tracing.held;
        struct costs costs = costs_now(model, sampled, traced);
        struct costs *late = &model->late[model->steps++ % LAG];
        int64_t in_target = costs.in_target[0] + costs.in_target[1] + costs.in_target[2];
        struct budget_reading reading = {(int64_t)(model->load * STEP) + in_target, *late,
                                         scheduled};

        *late = costs;
        model->now += STEP;
        budget_step(&model->budget, model->terms, &reading, model->now);
        sums.share += (double)(in_target + costs.in_bridge[0]) / STEP;
        sums.sampled += sampled;
        sums.traced += traced;
        sums.traced_unsampled += traced && !sampled;
    }
    return (struct outcome){100 * sums.share / (double)steps / MAX(model->load, BUDGET_LEAST_LOAD),
                            sums.sampled / (double)steps, sums.traced / (double)steps,
                            sums.traced_unsampled / (double)steps,
                            model->budget.report.change_count - changes};
}

#define assert_between(least, value, most)                                                         \
    do {                                                                                           \
        double seen = (value);                                                                     \
        if (!(seen >= (least) && seen <= (most)))                                                  \
            fail_msg("%s is %g, not %g to %g", #value, seen, (double)(least), (double)(most));     \
    } while (0)

static const char *last_change(const struct model *model)
{
    const struct budget_report *report = &model->budget.report;

    return report->changes[budget_report_changes(report) - 1].text;
}

TEST(what_fits_is_left_alone)
{
    struct model model = make(1, 100, 2);

    model.tracing = 0.006;
    model.noise = 0.5;

    struct outcome outcome = run(&model, 600);
    assert_int_equal(outcome.changes, 0);
    assert_true(outcome.sampled == 1 && outcome.traced == 1);
    assert_between(0.0065, model.budget.report.in_target, 0.0075);
    assert_between(0.0009, model.budget.report.in_bridge, 0.0011);
}

TEST(a_costly_rate_is_lowered_in_one_step_and_needs_no_rests)
{
    struct model model = make(2, 10000, 1);

    assert_int_equal(run(&model, 2).changes, 1);
    assert_non_null(strstr(last_change(&model), "lowered the rate from 10000 to 625 Hz"));

    struct outcome outcome = run(&model, 600);
    assert_int_equal(outcome.changes, 0);
    assert_true(outcome.sampled == 1);
    assert_between(0.9, outcome.share, 2);
}

TEST(no_steady_cost_makes_the_rate_swing)
{
    for (int i = 0; i < 100; i++) {
        struct model model = make(1, 1000, 1);

        model.per_sample = 5e-6 + i * 1e-6;
        model.noise = 0.3;
        (void)run(&model, 60);

        double rate = rate_of(&model);
        struct outcome outcome = run(&model, 600);
        assert_between(0, (double)outcome.changes, 1);
        assert_between(rate / 2, rate_of(&model), rate);
        assert_between(0.3, outcome.share, 1.01);
    }
}

TEST(the_rate_comes_back_when_load_falls)
{
    struct model model = make(2, 10000, 1);

    (void)run(&model, 30);
    model.load = 0.01;
    assert_int_equal(run(&model, 5).changes, 1);
    assert_string_equal(last_change(&model), "raised the rate from 625 to 10000 Hz");
}

TEST(one_odd_moment_leaves_the_rate)
{
    struct model model = make(1, 100, 1);

    (void)run(&model, 10);
    model.per_sample *= 40;
    (void)run(&model, 0.125);
    model.per_sample /= 40;
    (void)run(&model, 10);
    assert_int_equal(model.budget.report.change_count, 0);
}

TEST(the_rate_stops_at_ten_a_second_and_rests_do_the_rest)
{
    struct model model = make(1, 100, 1);

    model.per_sample = 4e-3;
    (void)run(&model, 60);
    assert_true(rate_of(&model) == 12.5);
    assert_between(0.9, run(&model, 600).share, 1.05);
}

TEST(what_no_rate_lowers_is_kept_to_the_limit_by_rests)
{
    for (int percent = 3; percent < 60; percent += 7) {
        struct model model = make(2, 100, 1.5);

        model.per_load = percent / 100.0;
        model.noise = 0.3;
        assert_int_equal(run(&model, 60).changes, 1);
        assert_non_null(strstr(last_change(&model), "the samplers now rest"));

        struct outcome outcome = run(&model, 1800);
        assert_int_equal(outcome.changes, 0);
        assert_between(1.8, outcome.share, 2.05);
        assert_true(rate_of(&model) == 100);
    }
}

TEST(an_idle_target_gets_the_share_of_half_a_core)
{
    struct model model = make(1, 100, 0);

    model.standing = 0.27;
    (void)run(&model, 60);

    struct outcome outcome = run(&model, 3600);
    assert_between(0.95, outcome.share, 1.05);
    assert_between(0.017, outcome.sampled, 0.02);
}

TEST(busy_requests_get_gaps_while_cheap_sampling_goes_on)
{
    struct model model = make(2, 100, 1);

    model.tracing = 0.7;
    assert_int_equal(run(&model, 60).changes, 1);
    assert_non_null(strstr(last_change(&model), "requests are now traced in windows"));

    struct outcome outcome = run(&model, 1800);
    assert_between(1.85, outcome.share, 2.05);
    assert_true(outcome.sampled == 1 && outcome.changes == 0);
}

TEST(rationed_requests_are_traced_only_while_they_are_sampled)
{
    struct model model = make(2, 100, 1);

    model.tracing = 0.7;
    model.per_load = 0.15;
    (void)run(&model, 60);

    struct outcome outcome = run(&model, 1800);
    assert_between(1.7, outcome.share, 2.05);
    assert_true(outcome.traced > 0.01 && outcome.traced_unsampled == 0);
}

TEST(a_long_gap_ends_soon_after_load_falls)
{
    struct model model = make(1, 100, 1);

    model.tracing = 0.9;
    assert_between(0, run(&model, 5).traced, 0.15);
    model.load = 0.001;
    (void)run(&model, 3.5);
    assert_true(run(&model, 15).traced == 1);
    assert_string_equal(last_change(&model), "the tracing of requests needs no more gaps");
}

TEST(bursts_of_load_do_not_earn_a_pardon_each)
{
    struct model model = make(1, 100, 1);
    double cores = 0;

    model.tracing = 0.9;
    for (int i = 0; i < 600; i++) {
        model.load = 1;
        cores += 2 * run(&model, 2).share / 100;
        model.load = 0;
        (void)run(&model, 5);
    }
    assert_between(0.8, 100 * cores / (600 * (2 + 5 * BUDGET_LEAST_LOAD)), 1.25);
}

TEST(the_rests_of_a_schedule_pay_for_its_windows)
{
    struct model model = make(1, 100, 1);

    model.terms.cycle = 240 * SECOND;
    model.window = 60 * SECOND;
    model.budget = budget_make(model.terms, 0);
    model.per_load = 0.03;
    (void)run(&model, 240);
    assert_true(run(&model, 2400).sampled == 0.25);
    model.per_load = 0.1;
    (void)run(&model, 480);
    assert_between(0.9, run(&model, 4800).share, 1.05);
}

TEST(new_terms_hold_at_once)
{
    struct model model = make(1, 10000, 1);

    model.per_load = 0.5;
    (void)run(&model, 5);
    assert_true(model.budget.sampling.held && rate_of(&model) < 10000);
    model.terms = (struct budget_terms){1, SECOND / 50, 0};
    (void)run(&model, 0.125);
    assert_true(run(&model, 60).sampled == 1 && rate_of(&model) == 50);
}

TEST(a_budget_that_is_raised_has_room_at_once)
{
    struct model model = make(0.01, 100, 1);

    (void)run(&model, 10);
    model.terms.limit = 0.05;
    model.tracing = 0.03;
    assert_true(run(&model, 60).traced == 1);
}

TEST(only_the_last_changes_are_kept_in_order)
{
    struct model model = make(2, 10000, 1);
    const struct budget_report *report = &model.budget.report;

    for (int i = 0; i < 3 * BUDGET_CHANGES_KEPT; i++) {
        model.load = i % 2 ? 0.01 : 1;
        (void)run(&model, 20);
    }
    assert_int_equal(report->change_count, 3 * BUDGET_CHANGES_KEPT);
    for (size_t i = 0; i < BUDGET_CHANGES_KEPT; i++)
        assert_int_equal(report->changes[i].time / (20 * SECOND), 2 * BUDGET_CHANGES_KEPT + i);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_fits_is_left_alone),
        cmocka_unit_test(a_costly_rate_is_lowered_in_one_step_and_needs_no_rests),
        cmocka_unit_test(no_steady_cost_makes_the_rate_swing),
        cmocka_unit_test(the_rate_comes_back_when_load_falls),
        cmocka_unit_test(one_odd_moment_leaves_the_rate),
        cmocka_unit_test(the_rate_stops_at_ten_a_second_and_rests_do_the_rest),
        cmocka_unit_test(what_no_rate_lowers_is_kept_to_the_limit_by_rests),
        cmocka_unit_test(an_idle_target_gets_the_share_of_half_a_core),
        cmocka_unit_test(busy_requests_get_gaps_while_cheap_sampling_goes_on),
        cmocka_unit_test(rationed_requests_are_traced_only_while_they_are_sampled),
        cmocka_unit_test(a_long_gap_ends_soon_after_load_falls),
        cmocka_unit_test(bursts_of_load_do_not_earn_a_pardon_each),
        cmocka_unit_test(the_rests_of_a_schedule_pay_for_its_windows),
        cmocka_unit_test(new_terms_hold_at_once),
        cmocka_unit_test(a_budget_that_is_raised_has_room_at_once),
        cmocka_unit_test(only_the_last_changes_are_kept_in_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
