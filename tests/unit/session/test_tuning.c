/* The choices of the kernel's sampler that need no kernel. */
#include "session/kernel/cpu_audit.h"
#include "session/kernel/probes.h"
#include "session/kernel/tuning.h"
#include "session/runtimes/jvm_pace.h"
#include "tests/unit/session/rig.h"

TEST(a_host_with_64_cpus_and_100_targets_stays_within_its_descriptors)
{
    struct probes probes = {.budget = 8192, .lockable = 32 * MIB};
    size_t lone = 0;

    for (int target = 0; target < 100; target++) {
        bool inherits = probes_may_inherit(&probes, 10, 64);

        probes.descriptors += inherits ? 10 * 64 : 10;
        lone += !inherits;
    }
    assert_in_range(lone, 80, 99);
    assert_in_range(probes.descriptors, 1000, 8192 + 1000);
    assert_false(
        probes_may_inherit(&(struct probes){.budget = 8192, .lockable = 32 * MIB}, 1100, 2));
    assert_true(probes_may_inherit(&(struct probes){.budget = 8192, .lockable = 4 * MIB}, 1100, 2));
}

TEST(short_threads_raise_the_rate_until_they_have_long_stopped)
{
    struct tuning tuning = tuning_make(MS(10), 0, 4 * MIB, 0);

    tuning.counts = (struct tuning_counts){.missed = MS(500)};
    assert_false(tuning_review(&tuning, true, MS(100)));
    tuning.counts.exits = 100;
    assert_false(tuning_review(&tuning, false, MS(200)));
    assert_true(tuning_review(&tuning, true, MS(300)));
    assert_int_equal(tuning.choice.period, MS(1));
    assert_false(tuning_review(&tuning, true, 20 * SECOND));
    assert_true(tuning_review(&tuning, true, 40 * SECOND));
    assert_int_equal(tuning.choice.period, MS(10));
}

TEST(the_copy_shrinks_where_it_does_not_help_and_grows_for_good_where_it_would)
{
    struct tuning tuning = tuning_make(MS(10), 0, 4 * MIB, 0);

    tuning.counts = (struct tuning_counts){.stacks = 1000, .copy_needed = 5000};
    assert_false(tuning_review(&tuning, true, SECOND));
    tuning.counts = (struct tuning_counts){.stacks = 1000, .copy_needed = 200};
    assert_true(tuning_review(&tuning, true, 2 * SECOND));
    assert_int_equal(tuning.choice.copy, 2 * KIB);
    tuning.counts.stacks_cut = 2;
    assert_true(tuning_review(&tuning, true, 3 * SECOND));
    assert_int_equal(tuning.choice.copy, 16 * KIB);
    tuning.counts.stacks = 1000;
    assert_false(tuning_review(&tuning, true, 4 * SECOND));
    tuning.counts = (struct tuning_counts){.stacks = 1000, .stacks_cut = 5};
    assert_false(tuning_review(&tuning, true, 5 * SECOND));
    assert_true(tuning_make(MS(1) / 10, 0, 512 * KIB, 0).choice.copy < 2 * KIB);
}

TEST(fast_switches_are_sampled_at_a_prime_and_slow_ones_all)
{
    struct tuning tuning = tuning_make(MS(10), KIB, 4 * MIB, 0);

    tuning.counts.switches = 1500;
    assert_false(tuning_review(&tuning, true, MS(100)));
    assert_false(tuning_review(&tuning, true, SECOND));
    tuning.counts.switches = 10000;
    assert_true(tuning_review(&tuning, true, SECOND + MS(100)));
    assert_true(tuning.choice.every == 101 && tuning.summing);
    tuning.counts.switches = 120000;
    assert_false(tuning_review(&tuning, true, 2 * SECOND + MS(100)));
    tuning.counts.switches = 100;
    assert_true(tuning_review(&tuning, true, 3 * SECOND + MS(100)));
    assert_true(tuning.choice.every == 1 && !tuning.summing);
}

TEST(a_reading_of_cpu_time_waits_for_its_samples)
{
    struct cpu_audit audit = {0};

    cpu_audit_read(&audit, MS(100), MS(90));
    assert_int_equal(cpu_audit_settle(&audit, MS(99), MS(10), MS(50)), 0);
    cpu_audit_count(&audit, MS(100), MS(30));
    cpu_audit_count(&audit, MS(101), MS(500));
    assert_int_equal(cpu_audit_settle(&audit, MS(110), MS(10), MS(50)), MS(60));

    /* Samples for time that the host took must not hide what is missed later. */
    cpu_audit_read(&audit, MS(200), MS(100));
    assert_int_equal(cpu_audit_settle(&audit, MS(200), MS(10), MS(50)), 0);
    cpu_audit_read(&audit, MS(300), MS(200));
    assert_int_equal(cpu_audit_settle(&audit, MS(300), MS(10), MS(50)), MS(50));
}

static int count_requests(bool fruitful, int64_t work)
{
    struct jvm_pace pace = {0};
    int count = 0;

    for (int64_t now = SECOND; now < 61 * SECOND; now += MS(10)) {
        if (jvm_pace_wants(&pace, true, true, now)) {
            jvm_pace_finish(&pace, fruitful, now += work);
            count++;
        }
    }
    return count;
}

TEST(a_jvm_is_asked_less_often_if_that_is_slow_or_fruitless)
{
    assert_false(jvm_pace_wants(&(struct jvm_pace){0}, false, true, 100 * SECOND));
    assert_in_range(count_requests(true, 0), 200, 241);
    assert_in_range(count_requests(true, MS(105)), 10, 14);
    assert_in_range(count_requests(false, 0), 8, 14);
}

TEST(a_ring_outlasts_a_tenth_of_a_second_of_stacks)
{
    for (int64_t rate = 10; rate <= 5000; rate += 10) {
        size_t size = tuning_ring_size(SECOND / rate, false);

        assert_true((int64_t)(size / tuning_make(SECOND / rate, 0, size, 0).choice.copy) >=
                    rate / 10);
    }
    assert_in_range(tuning_ring_size(SECOND / 100, false), 512 * KIB, MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_with_64_cpus_and_100_targets_stays_within_its_descriptors),
        cmocka_unit_test(short_threads_raise_the_rate_until_they_have_long_stopped),
        cmocka_unit_test(the_copy_shrinks_where_it_does_not_help_and_grows_for_good_where_it_would),
        cmocka_unit_test(fast_switches_are_sampled_at_a_prime_and_slow_ones_all),
        cmocka_unit_test(a_ring_outlasts_a_tenth_of_a_second_of_stacks),
        cmocka_unit_test(a_reading_of_cpu_time_waits_for_its_samples),
        cmocka_unit_test(a_jvm_is_asked_less_often_if_that_is_slow_or_fruitless),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
