/* What an SDK's marks and pushed samples make of a session. */
#include "tests/unit/session/sdk_rig.h"

#include <stdio.h>

static uint64_t lost(const struct rig *rig, enum loss kind)
{
    return rig->session->history.losses.count[kind];
}

static void a_sample_goes_to_the_transaction_that_its_thread_ran(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "");

    rig_ticks(rig, 0, 30, STACKS("A"));
    rig_ticks(rig, 30, 50, STACKS("B"));
    rig_ticks(rig, 50, 900, STACKS("C"));
    sdk_begin(&sdk, 1, MS(10), 1, 0, "first");
    sdk_begin(&sdk, 1, MS(30), 2, 0, "second");
    sdk_switch(&sdk, 1, MS(50), 1);
    sdk_end(&sdk, MS(60), 1, "");
    sdk_end(&sdk, MS(70), 2, "");
    sdk_send(&sdk, MS(900));

    const struct profile *first = rig_ask(rig, SPAN("01"))->profile;
    assert_int_equal(time_in(first, "A"), MS(20));
    assert_int_equal(time_in(first, "[awaiting]"), MS(20));
    assert_int_equal(time_in(first, "C"), MS(10));
    assert_int_equal(profile_total(first).time, MS(50));
    assert_int_equal(time_in(rig_ask(rig, SPAN("02"))->profile, "B"), MS(20));
}

static void a_nested_span_has_a_profile_and_names_its_waits(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "");

    rig_ticks(rig, 0, 20, STACKS("A", "X"));
    rig_ticks(rig, 20, 50, STACKS("B", "X"));
    rig_ticks(rig, 50, 900, STACKS("C", "X"));
    sdk_begin(&sdk, 1, MS(10), 1, 0, "job");
    sdk_begin(&sdk, 1, MS(20), 2, 1, "load");
    sdk_switch(&sdk, 2, MS(20), 1);
    sdk_begin(&sdk, 1, MS(25), 3, 2, "query");
    sdk_switch(&sdk, 1, MS(30), 0);
    sdk_switch(&sdk, 1, MS(40), 3);
    sdk_send(&sdk, MS(45));

    uint64_t early = rig_submit(rig, (struct command){.type = COMMAND_PROFILE}, SPAN("02"));
    rig_advance(rig, MS(46));
    assert_null(rig_answer(rig, early, 0));
    /* That ends the query's slice too. */
    sdk_end(&sdk, MS(50), 2, "ok");
    sdk_send(&sdk, MS(800));

    const struct profile *load = rig_answer(rig, early, 0)->profile;
    assert_int_equal(time_in(load, "B"), MS(20));
    assert_int_equal(time_in(load, "[awaiting]query"), MS(10));
    assert_int_equal(profile_total(load).time, MS(30));
    assert_string_equal(sdk_list(rig, SPAN("02"), 1)->name, "load");

    sdk_end(&sdk, MS(60), 1, "");
    sdk_send(&sdk, MS(900));
    assert_int_equal(time_in(rig_ask(rig, SPAN("01"))->profile, "C"), MS(10));
    assert_int_equal(time_in(rig_ask(rig, SPAN("01"))->profile, "X"), MS(40));
}

static void a_span_is_answered_though_another_client_is_silent(void **state)
{
    struct rig *rig = *state;

    sdk_add_unsampled(rig, 8);
    sdk_connect(rig, 1, "cw");

    struct sdk sdk = sdk_connect(rig, 2, "cw");
    sdk_begin(&sdk, 1, MS(10), 1, 0, "job");
    sdk_sample(&sdk, KIND_WALL, 1, MS(15), MS(10), "AB");
    sdk_end(&sdk, MS(20), 1, "");
    sdk_send(&sdk, MS(21));

    uint64_t ticket = rig_submit(rig, (struct command){.type = COMMAND_PROFILE}, SPAN("01"));
    rig_advance(rig, MS(21));
    assert_null(rig_answer(rig, ticket, 0));
    sdk_mark(&sdk, SDK_PUSHED, 0, 0, MS(22), 0, "", 0);
    sdk_send(&sdk, MS(22));
    assert_int_equal(time_in(rig_answer(rig, ticket, 0)->profile, "AB"), MS(10));
}

static void one_clients_loss_or_leaving_ends_only_its_own_transactions(void **state)
{
    struct rig *rig = *state;
    struct sdk sdks[] = {sdk_connect(rig, 1, ""), sdk_connect(rig, 2, ""), sdk_connect(rig, 3, "")};
    const char *names[] = {"lost", "left", "whole"};

    for (size_t i = 0; i < COUNT_OF(sdks); i++) {
        sdk_begin(&sdks[i], (uint32_t)i + 1, MS(10), 1, 0, names[i]);
        sdk_send(&sdks[i], MS(20));
    }
    sdk_mark(&sdks[0], SDK_LOST, 0, 0, MS(25), 7, "", 0);
    sdk_send(&sdks[0], MS(30));
    marks_part(rig->session, 2, MS(30));
    sdk_end(&sdks[2], MS(40), 1, "");
    sdk_send(&sdks[2], MS(500));

    assert_true(sdk_list(rig, "name=lost&to=1000.1", 1)->incomplete);
    assert_true(sdk_list(rig, "name=left&to=1000.1", 1)->incomplete);
    assert_false(sdk_list(rig, "name=whole&to=1000.1", 1)->incomplete);
    assert_int_equal(lost(rig, LOSS_MARKS), 7);
}

static void a_sparse_sample_keeps_its_weight(void **state)
{
    struct rig *rig = *state;

    sdk_add_unsampled(rig, 8);

    struct sdk sdk = sdk_connect(rig, 1, "w");
    sdk_begin(&sdk, 1, MS(10), 1, 0, "job");
    sdk_sample(&sdk, KIND_WALL, 1, MS(11), 60 * SECOND, "AB");
    sdk_end(&sdk, MS(12), 1, "");
    sdk_begin(&sdk, 1, MS(12), 2, 0, "job");
    sdk_end(&sdk, MS(900), 2, "");
    sdk_send(&sdk, 3 * SECOND);

    assert_int_equal(time_in(rig_ask(rig, SPAN("01"))->profile, "AB"), 60 * SECOND);
    assert_int_equal(profile_total(rig_ask(rig, "pid=8&name=job&to=1001")->profile).time,
                     60 * SECOND);
    assert_int_equal(profile_total(rig_ask(rig, "pid=8&kind=wall&to=1001")->profile).time,
                     60 * SECOND);
    assert_int_equal(profile_total(rig_ask(rig, "pid=8&kind=cpu&to=1001")->profile).time, 0);
    assert_string_equal(rig->session->target.sampler, "own");
}

static void pushed_samples_replace_ours_from_their_hello_on(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "");

    rig_ticks(rig, 0, 3000, STACKS("A"));
    sdk_begin(&sdk, 1, MS(50), 1, 0, "job");
    sdk_send(&sdk, MS(100));
    sdk = sdk_connect(rig, 1, "w");
    sdk_sample(&sdk, KIND_WALL, 1, MS(90), MS(7), "E");
    sdk_sample(&sdk, KIND_WALL, 1, MS(150), MS(100), "P");
    sdk_sample(&sdk, KIND_CPU, 1, MS(150), MS(100), "P");
    sdk_end(&sdk, MS(200), 1, "");
    sdk_send(&sdk, 3 * SECOND);

    const struct profile *job = rig_ask(rig, SPAN("01"))->profile;
    assert_int_equal(time_in(job, "A"), MS(50));
    assert_int_equal(time_in(job, "P"), MS(100));
    assert_int_equal(profile_total(job).time, MS(150));
    assert_int_equal(profile_total(rig_ask(rig, "kind=wall&to=1001")->profile).time, MS(200));
    assert_int_equal(lost(rig, LOSS_MALFORMED), 1);
}

static void ever_new_frames_and_tags_leave_with_history(void **state)
{
    struct rig *rig = *state;
    size_t bytes[2];
    uint64_t key = 0;

    sdk_add_unsampled(rig, 8);

    struct sdk sdk = sdk_connect(rig, 1, "cw");
    for (int second = 1; second <= 120; second++) {
        for (uint16_t i = 0; i < 50; i++) {
            int64_t time = second * SECOND - MS(100 - i);
            char name[16];
            int length = snprintf(name, sizeof name, "f%05d", (int)++key);

            sdk_begin(&sdk, 1, time, key, 0, "job");
            sdk_tag(&sdk, time, key, name, "x");
            sdk_mark(&sdk, SDK_FRAME, 0, 0, 0, 0, name, (size_t)length);
            sdk_mark(&sdk, SDK_SAMPLE, 0, 1, time + 1, MS(1), &(uint16_t){htole16(i)}, 2);
            sdk_end(&sdk, time + 2, key, "");
        }
        sdk_send(&sdk, second * SECOND);
        if (second % 60 == 0) {
            const char *recent = second == 60 ? "last=1s&to=1058" : "last=1s&to=1118";

            assert_int_equal(profile_row_count(rig_ask(rig, recent)->profile), 50);
            bytes[second / 60 - 1] = session_bytes(rig->session);
        }
    }
    assert_in_range(bytes[1], 0, bytes[0] * 5 / 4);
    assert_int_equal(time_in(rig_ask(rig, "last=5s&to=1118")->profile, "f05900"), MS(1));
}

static void tags_past_their_limits_are_counted(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "");
    char text[300] = "";

    for (uint64_t key = 1; key <= 6; key++) {
        sdk_begin(&sdk, 1, MS(key), key, 0, "job");
        sdk_tag(&sdk, MS(key), key, "user", (char[]){"abcdea"[key - 1], 0});
        sdk_end(&sdk, MS(key), key, "");
    }
    sdk_send(&sdk, MS(500));
    sdk_list(rig, "tag=user:a", 2);
    sdk_list(rig, "tag=user:[other]", 2);
    assert_int_equal(lost(rig, LOSS_TAGS), 2);

    sdk_begin(&sdk, 1, MS(500), 9, 0, "many");
    sdk_tag(&sdk, MS(500), 9, "long", memset(text, 'x', sizeof text - 1));
    for (int i = 0; i < QUERY_MAX_TAGS; i++)
        sdk_tag(&sdk, MS(500), 9, (char[]){'k', (char)('A' + i), 0}, "v");
    sdk_send(&sdk, MS(900));

    const struct transaction_info *many = sdk_list(rig, "name=many", 1);
    assert_int_equal(many->tag_count, QUERY_MAX_TAGS);
    assert_int_equal(strlen(many->tags[0].value), QUERY_MAX_TEXT - 1);
    assert_int_equal(lost(rig, LOSS_TAGS), 4);
}

static void malformed_marks_are_counted_and_the_rest_apply(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "w");

    sdk_mark(&sdk, SDK_BEGIN, 0, 1, MS(1), 5, "short", 5);
    sdk_begin(&sdk, 1, 100 * SECOND, 6, 0, "on another clock");
    sdk_mark(&sdk, SDK_TAG, 0, 1, MS(1), 5, "no value", 8);
    sdk_mark(&sdk, SDK_SAMPLE, SDK_SAMPLE_WALL, 1, MS(1), MS(1), "\x09\x00", 2);
    sdk_mark(&sdk, 200, 0, 1, MS(1), 5, "from a later release", 20);
    sdk_begin(&sdk, 1, MS(2), 1, 0, "a\n\xff");
    sdk_begin(&sdk, 1, MS(2), 1, 0, "the same key");
    sdk_end(&sdk, MS(3), 1, "");
    sdk_end(&sdk, MS(4), 1, "again");
    buffer_append(&sdk.batch, "\x03\x00\x02\x00", 4);
    sdk_send(&sdk, MS(500));

    const struct transaction_info *only = sdk_list(rig, "", 1);
    assert_string_equal(only->name, "a \xef\xbf\xbd");
    assert_string_equal(only->status, "");
    assert_int_equal(lost(rig, LOSS_MALFORMED), 6);
}

/* Few threads and keys, so that marks often meet. */
static void any_marks_leave_each_threads_time_in_one_transaction(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "");
    uint64_t random = 1;

    rig_ticks(rig, 0, 9000, STACKS("A", "A"));
    for (int tick = 1; tick < 8000; tick++) {
        random = hash_bytes(&random, sizeof random, 0);

        uint32_t thread = 1 + (random >> 8) % 2;
        uint64_t key = 1 + (uint64_t)tick / 16 + (random >> 16) % 4;
        if (random % 3 == 0)
            sdk_begin(&sdk, thread, MS(tick), key, random >> 32 & 1 ? key - 1 : 0, "job");
        else if (random % 7 == 0)
            sdk_end(&sdk, MS(tick), key, "");
        else
            sdk_switch(&sdk, thread, MS(tick), key);
    }
    sdk_send(&sdk, 8 * SECOND);
    marks_part(rig->session, 1, 8 * SECOND);

    struct buffer all = {0};
    static bool taken[2][8000];
    int64_t total = 0;
    selection_gather_all(&all, rig->session, TIME_EARLIEST, TIME_LATEST);
    for (size_t n = 0; n < BUFFER_COUNT(&all, struct selected); n++) {
        const struct transaction *transaction =
            selected_borrow(BUFFER_ITEMS(&all, struct selected)[n]);

        for (size_t i = 0; i < BUFFER_COUNT(&transaction->slices, struct slice); i++) {
            struct slice slice = BUFFER_ITEMS(&transaction->slices, struct slice)[i];

            for (int64_t at = slice.start; at < MIN(slice.end, transaction->end);
                 at += MS(1), total += MS(1)) {
                assert_false(taken[slice.thread - 1][at / MS(1)]);
                taken[slice.thread - 1][at / MS(1)] = true;
            }
        }
    }
    buffer_free(&all);
    assert_true(total > 4 * SECOND);
    assert_int_equal(time_in(rig_ask(rig, "name=job")->profile, "A"), total);
}

static void an_sdk_takes_over_from_traced_requests(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "");

    rig_request(rig, 1, MS(1), MS(5), 1, "traced");
    sdk_begin(&sdk, 1, MS(10), 2, 0, "marked");
    sdk_end(&sdk, MS(20), 2, "");
    sdk_send(&sdk, MS(20));
    rig_request(rig, 1, MS(10), MS(20), 3, "traced");
    sdk_send(&sdk, MS(500));
    sdk_list(rig, "name=traced", 1);
    sdk_list(rig, "name=marked", 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_sample_goes_to_the_transaction_that_its_thread_ran),
        RIGGED(a_nested_span_has_a_profile_and_names_its_waits),
        RIGGED(a_span_is_answered_though_another_client_is_silent),
        RIGGED(one_clients_loss_or_leaving_ends_only_its_own_transactions),
        RIGGED(a_sparse_sample_keeps_its_weight),
        RIGGED(pushed_samples_replace_ours_from_their_hello_on),
        RIGGED(ever_new_frames_and_tags_leave_with_history),
        RIGGED(tags_past_their_limits_are_counted),
        RIGGED(malformed_marks_are_counted_and_the_rest_apply),
        RIGGED(any_marks_leave_each_threads_time_in_one_transaction),
        RIGGED(an_sdk_takes_over_from_traced_requests),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
