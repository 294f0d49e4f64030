/* Which transactions outlive history, and for how long. */
#include "tests/unit/session/sdk_rig.h"

static struct sdk keeping(struct rig *rig, const char *list, size_t memory)
{
    struct keep_rules rules = {0};
    struct error error;

    assert_true(keep_rules_read(&rules, list, &error));
    hub_set_keeping(rig->hub, rules, memory);
    sdk_add_unsampled(rig, 8);
    return sdk_connect(rig, 1, "cw");
}

/* Half of its time is on a CPU. */
static void transact(struct sdk *sdk, uint64_t key, const char *name, int64_t duration,
                     const char *status)
{
    int64_t start = sdk->rig->now + 1;

    sdk_begin(sdk, 1, start, key, 0, name);
    sdk_tag(sdk, start, key, "shop", "north");
    sdk_sample(sdk, KIND_WALL, 1, start + duration, duration, "AW");
    sdk_sample(sdk, KIND_CPU, 1, start + duration, duration / 2, "AC");
    sdk_end(sdk, start + duration, key, status);
    sdk_send(sdk, start + duration);
}

static void idle(struct sdk *sdk, int seconds)
{
    while (seconds--) {
        sdk_mark(sdk, SDK_PUSHED, 0, 0, sdk->rig->now + SECOND, 0, "", 0);
        sdk_send(sdk, sdk->rig->now + SECOND);
    }
}

static void rules_are_read_or_refused_by_name(void **state)
{
    static const char *const wrong[] = {"", "slow", "p0", "p100", "101%", "0s", "1s,,failed", "5"};
    struct keep_rules rules = {0};
    struct error error;

    (void)state;
    assert_true(keep_rules_read(&rules, "250ms, p99.9 ,failed,0.5%", &error));
    assert_int_equal(rules.duration, MS(250));
    assert_true(rules.failed && rules.percentile == 99.9 && rules.share == 0.005);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(keep_rules_read(&rules, wrong[i], &error));
    assert_false(keep_rules_read(&rules, "failed,200%,1s", &error));
    assert_non_null(strstr(error.text, "'200%' is not a rule"));
}

static void the_slow_and_the_failed_outlive_history_whole(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = keeping(rig, "100ms,failed", MIB);

    transact(&sdk, 1, "quick", MS(10), "200");
    transact(&sdk, 2, "slow", MS(200), "200");
    transact(&sdk, 3, "broken", MS(10), "503");
    idle(&sdk, 1);
    assert_int_equal(time_in(rig_ask(rig, "tag=shop:north&to=1001")->profile, "AW"), MS(220));
    assert_false(sdk_list(rig, "name=quick", 1)->kept);
    assert_true(sdk_list(rig, "name=broken", 1)->failed);
    idle(&sdk, 20);

    assert_int_equal(rig_ask(rig, SPAN("01"))->failure, ERROR_NOT_FOUND);
    assert_int_equal(time_in(rig_ask(rig, SPAN("02"))->profile, "AW"), MS(200));
    assert_int_equal(time_in(rig_ask(rig, SPAN("02") "&kind=cpu")->profile, "AC"), MS(100));
    assert_int_equal(rig_ask(rig, SPAN("02"))->profile->flags, 0);
    assert_int_equal(time_in(rig_ask(rig, "kept=true&to=1001")->profile, "AW"), MS(210));
    assert_int_equal(rig_ask(rig, SPAN("02") "&in_order=true")->profile->flags, PROFILE_ORDER_LOST);
    sdk_list(rig, "kept=true", 2);
    /* They would make any total look slow. */
    sdk_list(rig, "tag=shop:north", 0);
}

static void a_percentile_is_that_of_the_name(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = keeping(rig, "p95", MIB);
    uint64_t key = 0;

    for (int i = 0; i < 50; i++) {
        transact(&sdk, ++key, "page", MS(1), "");
        transact(&sdk, ++key, "report", MS(50), "");
    }
    transact(&sdk, ++key, "page", MS(20), "");
    transact(&sdk, ++key, "report", MS(20), "");
    assert_string_equal(sdk_list(rig, "kept=true", 1)->name, "page");
}

static void a_share_is_drawn_by_trace_id(void **state)
{
    struct rig *rig = *state;
    size_t kept = 0;

    hub_set_keeping(rig->hub, (struct keep_rules){.share = 0.25}, MIB);
    rig->session->target.owner = 1;
    /* Each id comes twice, as it would in two services. */
    for (uint64_t key = 1; key <= 512; key++)
        rig_request(rig, 1, MS(key), MS(key) + 1, key, "job");
    rig_advance(rig, SECOND);
    for (struct transaction *first = TAILQ_FIRST(&rig->session->transactions.ended);
         first->key <= 256; first = TAILQ_NEXT(first, link)) {
        const struct transaction *twin =
            table_get_pointer(&rig->session->transactions.by_key, first->key + 256);

        assert_int_equal(first->kept, twin->kept);
        kept += first->kept;
    }
    assert_in_range(kept, 44, 84);
}

static void the_oldest_give_way_to_the_limit(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = keeping(rig, "100%", 128 * KIB);

    for (uint64_t key = 1; key <= 200; key++)
        transact(&sdk, key, "job", MS(1), "");
    idle(&sdk, 20);
    assert_in_range(rig->session->transactions.kept_bytes, 64 * KIB, 128 * KIB);
    assert_int_equal(rig_ask(rig, SPAN("01"))->failure, ERROR_NOT_FOUND);
    assert_int_equal(time_in(rig_ask(rig, SPAN("c8"))->profile, "AW"), MS(1));
}

static void one_that_is_crowded_out_early_is_whole_too(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = keeping(rig, "failed", MIB);

    rig->session->transactions.budget = 16 * KIB;
    transact(&sdk, 1, "broken", MS(10), "error");
    for (uint64_t key = 2; key <= 250; key++)
        transact(&sdk, key, "job", MS(1), "");
    assert_true(TAILQ_FIRST(&rig->session->transactions.retired)->retired);
    idle(&sdk, 20);
    assert_int_equal(time_in(rig_ask(rig, SPAN("01"))->profile, "AW"), MS(10));
}

static void a_silent_clients_transactions_leave_history_too(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = keeping(rig, "failed", MIB);

    transact(&sdk, 1, "quick", MS(10), "200");
    transact(&sdk, 2, "broken", MS(10), "500");
    for (int second = 1; second <= 30; second++) {
        rig->session->marks.heard_until = second * SECOND;
        rig_advance(rig, second * SECOND);
    }
    marks_part(rig->session, 1, rig->now);
    assert_int_equal(rig_ask(rig, SPAN("01"))->failure, ERROR_NOT_FOUND);
    assert_int_equal(time_in(rig_ask(rig, SPAN("02"))->profile, "AW"), MS(10));
    assert_int_equal(history_chunk_count(&rig->session->history), 1);
}

static void they_outlive_their_process(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = keeping(rig, "failed", MIB);
    struct command list = {.type = COMMAND_TARGETS};

    transact(&sdk, 1, "broken", MS(10), "500");
    session_end(rig->session, rig->now);
    rig->session = NULL;
    rig_advance(rig, 60 * SECOND);
    assert_int_equal(time_in(rig_ask(rig, SPAN("01"))->profile, "AW"), MS(10));
    assert_int_equal(rig_ask(rig, SPAN("01"))->profile->flags, 0);
    assert_int_equal(rig_answer(rig, rig_submit(rig, list, ""), 0)->targets.size, 0);
    assert_int_not_equal(rig_answer(rig, rig_submit(rig, list, "kept=true"), 0)->targets.size, 0);

    hub_set_keeping(rig->hub, (struct keep_rules){0}, 0);
    rig_advance(rig, rig->now);
    assert_int_equal(rig_answer(rig, rig_submit(rig, list, "kept=true"), 0)->targets.size, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_are_read_or_refused_by_name),
        RIGGED(the_slow_and_the_failed_outlive_history_whole),
        RIGGED(a_percentile_is_that_of_the_name),
        RIGGED(a_share_is_drawn_by_trace_id),
        RIGGED(the_oldest_give_way_to_the_limit),
        RIGGED(one_that_is_crowded_out_early_is_whole_too),
        RIGGED(a_silent_clients_transactions_leave_history_too),
        RIGGED(they_outlive_their_process),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
