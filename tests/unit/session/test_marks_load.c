/* Marks in numbers that reach the limits of a transaction and of its session. */
#include "tests/unit/session/sdk_rig.h"

#include <stdio.h>

#include "core/limit.h"

#define US(count) ((int64_t)(count)*MICROSECOND)

/* Its span id is its whole key, where the rig's is only one byte of that. */
static void begin(struct sdk *sdk, uint32_t thread, int64_t time, uint64_t key, uint64_t parent,
                  const char *name)
{
    uint64_t ids[] = {htole64(parent), 0, 0, htobe64(key)};
    struct buffer rest = {0};

    buffer_append(&rest, ids, sizeof ids);
    buffer_append_text(&rest, name);
    sdk_mark(sdk, SDK_BEGIN, thread ? SDK_BEGIN_ENTERS : 0, thread, time, key, rest.data,
             rest.size);
    buffer_free(&rest);
}

static struct answer *ask_for(struct rig *rig, unsigned key)
{
    char parameters[32];

    (void)snprintf(parameters, sizeof parameters, "span_id=%016x", key);
    return rig_ask(rig, parameters);
}

static void idle(struct sdk *sdk, int seconds)
{
    while (seconds--)
        sdk_send(sdk, sdk->rig->now + SECOND);
}

/* Each takes a microsecond. */
static void crowd(struct sdk *sdk, int64_t time, uint64_t first_key, int count)
{
    for (int i = 0; i < count; i++) {
        begin(sdk, 9, time + US(i), first_key + (uint64_t)i, 0, "quick");
        sdk_tag(sdk, time + US(i), first_key + (uint64_t)i, "shop", "north");
        sdk_end(sdk, time + US(i + 1), first_key + (uint64_t)i, "");
    }
}

static void a_span_that_did_not_fit_leaves_no_id_behind(void **state)
{
    struct rig *rig = *state;

    sdk_add_unsampled(rig, 8);

    struct sdk sdk = sdk_connect(rig, 1, "");
    begin(&sdk, 1, MS(1), 1, 0, "job");
    for (uint64_t key = 2; key <= 2000; key++)
        begin(&sdk, 0, MS(2), key, 1, "call");
    sdk_end(&sdk, MS(3), 1, "");
    idle(&sdk, 1);
    assert_true(ask_for(rig, 1)->profile->flags & PROFILE_INCOMPLETE);
    idle(&sdk, 20);
    assert_int_equal(ask_for(rig, 2000)->failure, ERROR_NOT_FOUND);
    assert_int_equal(rig->session->transactions.by_span_id.count, 0);
}

static void thousands_of_spans_leave_the_longest_and_all_the_time(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "");
    uint64_t key = 3;

    rig_ticks(rig, 0, 5000, STACKS("A"));
    begin(&sdk, 1, MS(10), 1, 0, "import");
    begin(&sdk, 1, MS(10), 2, 1, "rows");
    for (int64_t time = MS(10); time < MS(3010); time += MS(1), key += 2) {
        begin(&sdk, 1, time, key, 2, "row");
        begin(&sdk, 1, time + US(100), key + 1, key, "insert");
        sdk_end(&sdk, time + US(900), key + 1, "");
        sdk_end(&sdk, time + MS(1), key, "");
    }
    begin(&sdk, 1, MS(3010), key, 2, "commit");
    sdk_switch(&sdk, 1, MS(3010), 0);
    sdk_switch(&sdk, 1, MS(3510), key);
    sdk_end(&sdk, MS(3510), key, "");
    begin(&sdk, 1, MS(3510), key + 1, 2, "row");
    sdk_end(&sdk, MS(3610), 2, "");
    sdk_end(&sdk, MS(3710), 1, "");
    sdk_send(&sdk, 5 * SECOND);

    const struct profile *whole = ask_for(rig, 1)->profile;
    assert_int_equal(time_in(whole, "[awaiting]commit"), MS(500));
    assert_int_equal(profile_total(whole).time + whole->unsampled, MS(3700));
    assert_int_equal(profile_total(whole).samples, 3200);
    assert_int_equal(whole->losses.count[LOSS_SPANS], 6003 - TRANSACTION_MAX_CHILDREN);
    assert_in_range(
        BUFFER_COUNT(&TAILQ_FIRST(&rig->session->transactions.ended)->slices, struct slice), 1,
        3 * TRANSACTION_MAX_CHILDREN);
    assert_false(whole->flags & PROFILE_INCOMPLETE);
    assert_int_equal(profile_total(ask_for(rig, 2)->profile).samples, 3100);
    assert_int_equal(rig->session->transactions.by_span_id.count, 1 + TRANSACTION_MAX_CHILDREN);
}

static void an_ended_spans_key_cannot_begin_a_transaction(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "");

    begin(&sdk, 1, MS(1), 1, 0, "job");
    begin(&sdk, 1, MS(2), 2, 1, "call");
    sdk_end(&sdk, MS(3), 2, "");
    sdk_mark(&sdk, SDK_BEGIN, SDK_BEGIN_SAMPLED, 1, MS(4), 2, (uint8_t[32]){0}, 32);
    sdk_send(&sdk, MS(5));
    assert_int_equal(rig->session->history.losses.count[LOSS_MALFORMED], 1);
    assert_int_equal(rig->session->transactions.sampled, 0);
}

static void a_total_says_when_transactions_were_crowded_out(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "");
    struct command linked = {.type = COMMAND_PROFILE, .query.linked = true};

    rig->session->transactions.budget = 64 * KIB;
    rig_ticks(rig, 0, 4000, STACKS("A"));
    crowd(&sdk, MS(10), 1, 50);
    sdk_send(&sdk, SECOND);
    assert_int_equal(rig_ask(rig, "tag=shop:north&to=1000.5")->profile->flags, 0);
    crowd(&sdk, MS(1500), 100, 1000);
    crowd(&sdk, MS(2500), 2000, 50);
    sdk_send(&sdk, 3 * SECOND);

    assert_int_equal(rig_ask(rig, "tag=shop:north&to=1002.8")->profile->flags, PROFILE_CROWDED_OUT);
    assert_true(rig_ask(rig, "name=quick&to=1001")->profile->flags & PROFILE_CROWDED_OUT);
    assert_int_equal(rig_ask(rig, "tag=shop:north&from=1002&to=1002.8")->profile->flags, 0);
    assert_int_equal(ask_for(rig, 2000)->profile->flags, 0);
    assert_false(rig_ask(rig, "kind=wall&to=1002.8")->profile->flags & PROFILE_CROWDED_OUT);

    uint64_t ticket = rig_submit(rig, linked, "kind=wall&to=1002.8");
    rig_advance(rig, 4 * SECOND);
    assert_true(rig_answer(rig, ticket, 0)->profile->flags & PROFILE_CROWDED_OUT);
}

static void one_that_is_crowded_out_by_its_own_batch_is_still_kept(void **state)
{
    struct rig *rig = *state;

    hub_set_keeping(rig->hub, (struct keep_rules){.failed = true}, MIB);
    sdk_add_unsampled(rig, 8);
    rig->session->transactions.budget = 64 * KIB;

    struct sdk sdk = sdk_connect(rig, 1, "w");
    begin(&sdk, 1, MS(1), 1, 0, "broken");
    sdk_sample(&sdk, KIND_WALL, 1, MS(2), MS(5), "AB");
    sdk_end(&sdk, MS(6), 1, "500");
    crowd(&sdk, MS(10), 2, 1000);
    idle(&sdk, 20);
    assert_string_equal(sdk_list(rig, "kept=true", 1)->name, "broken");
    assert_int_equal(time_in(ask_for(rig, 1)->profile, "AB"), MS(5));
}

static void a_long_one_keeps_its_samples_while_others_fill_the_budget(void **state)
{
    struct rig *rig = *state;
    char name[QUERY_MAX_TEXT - 1];

    memset(name, 'x', sizeof name);
    sdk_add_unsampled(rig, 8);
    rig->session->transactions.budget = 256 * KIB;

    struct sdk sdk = sdk_connect(rig, 1, "w");
    begin(&sdk, 1, MS(1), 1, 0, "long");
    sdk_sample(&sdk, KIND_WALL, 1, MS(2), MS(5), "AB");
    for (uint64_t second = 0; second < 20; second++) {
        crowd(&sdk, rig->now + MS(10), 2 + second * 2000, 2000);
        /* Its name takes the session just past its budget. */
        begin(&sdk, 0, rig->now + MS(20), 100000 + second, 0, "open");
        name[second] = 'y';
        sdk_mark(&sdk, SDK_NAME, 0, 0, rig->now + MS(20), 100000 + second, name, sizeof name);
        idle(&sdk, 1);
    }
    sdk_end(&sdk, rig->now, 1, "");
    idle(&sdk, 2);
    assert_int_equal(time_in(ask_for(rig, 1)->profile, "AB"), MS(5));
}

static void threads_that_end_with_their_transactions_are_forgotten(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "");

    for (uint32_t thread = 1; thread <= 1000; thread++) {
        begin(&sdk, thread, MS(1), thread, 0, "request");
        if (thread % 2)
            sdk_end(&sdk, MS(2), thread, "");
    }
    sdk_send(&sdk, MS(3));
    assert_int_equal(rig->session->spans.running.count, 500);
    marks_part(rig->session, 1, MS(4));
    assert_int_equal(rig->session->spans.running.count, 0);
}

static void short_memory_does_not_fold_what_marks_may_yet_change(void **state)
{
    struct rig *rig = *state;

    sdk_add_unsampled(rig, 8);
    hub_set_limits(rig->hub, (struct hub_limits){10 * SECOND, 0});

    struct sdk marking = sdk_connect(rig, 1, ""), pushing = sdk_connect(rig, 2, "w");
    begin(&marking, 1, MS(1), 1, 0, "job");
    sdk_send(&marking, MS(1));
    for (int i = 0; i < 5000; i++)
        sdk_sample(&pushing, KIND_WALL, 1, MS(20) + US(i), US(1), "B");
    sdk_send(&pushing, MS(30));
    sdk_switch(&marking, 1, MS(10), 0);
    sdk_end(&marking, MS(31), 1, "");
    hub_set_limits(rig->hub, (struct hub_limits){10 * SECOND, 64 * MIB});
    idle(&marking, 2);
    assert_int_equal(time_in(ask_for(rig, 1)->profile, "B"), 0);
}

static void one_that_is_open_when_its_process_ends_is_incomplete(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "");

    begin(&sdk, 1, MS(1), 1, 0, "job");
    sdk_send(&sdk, MS(10));
    session_end(rig->session, MS(20));
    assert_true(ask_for(rig, 1)->profile->flags & PROFILE_TARGET_ENDED);
    assert_true(sdk_list(rig, "", 1)->incomplete);
}

static void a_recording_says_what_has_left_history(void **state)
{
    struct rig *rig = *state;
    struct command recording = {.type = COMMAND_PROFILE, .query.with_history = true};

    hub_set_keeping(rig->hub, (struct keep_rules){.failed = true}, MIB);
    sdk_add_unsampled(rig, 8);

    struct sdk sdk = sdk_connect(rig, 1, "");
    begin(&sdk, 1, MS(1), 1, 0, "kept");
    sdk_end(&sdk, MS(2), 1, "500");
    begin(&sdk, 1, MS(3), 2, 0, "long");
    idle(&sdk, 20);
    sdk_end(&sdk, rig->now, 2, "");

    uint64_t gone = rig_submit(rig, recording, SPAN("01"));
    uint64_t cut = rig_submit(rig, recording, SPAN("02"));
    idle(&sdk, 1);
    assert_int_equal(rig_answer(rig, gone, 0)->failure, ERROR_GONE);
    assert_true(rig_answer(rig, cut, 0)->profile->flags & PROFILE_BEFORE_HISTORY);
}

static void a_query_copies_nothing_while_it_waits_for_a_nested_span(void **state)
{
    struct rig *rig = *state;
    struct sdk sdk = sdk_connect(rig, 1, "");

    begin(&sdk, 1, MS(1), 1, 0, "job");
    begin(&sdk, 1, MS(2), 2, 1, "call");
    sdk_send(&sdk, MS(3));
    rig_submit(rig, (struct command){.type = COMMAND_PROFILE}, SPAN("02"));
    assert_false(hub_step(rig->hub, MS(4)));
    assert_int_equal(rig->session->transactions.lent.size, 0);
}

static void many_that_leave_history_at_once_stay_near_the_limit_of_the_kept(void **state)
{
    struct rig *rig = *state;
    size_t most = 0;

    hub_set_keeping(rig->hub, (struct keep_rules){.share = 1}, 256 * KIB);
    sdk_add_unsampled(rig, 8);

    struct sdk sdk = sdk_connect(rig, 1, "");
    crowd(&sdk, MS(1), 1, 2000);
    idle(&sdk, 5);
    while (hub_step(rig->hub, 14 * SECOND))
        most = MAX(most, rig->session->transactions.kept_bytes);
    assert_in_range(most, 128 * KIB, 512 * KIB);
    rig->now = 14 * SECOND;
    assert_non_null(ask_for(rig, 2000)->profile);
}

static void the_names_of_the_kept_leave_room_for_new_transactions(void **state)
{
    struct rig *rig = *state;
    char text[QUERY_MAX_TEXT];

    hub_set_keeping(rig->hub, (struct keep_rules){.share = 1}, 64 * KIB);
    sdk_add_unsampled(rig, 8);
    rig->session->transactions.budget = 128 * KIB;

    struct sdk sdk = sdk_connect(rig, 1, "");
    for (unsigned key = 1; key <= 1000; key++) {
        (void)snprintf(text, sizeof text, "%0250u", key);
        begin(&sdk, 0, MS(key), key, 0, text);
        sdk_end(&sdk, MS(key), key, text);
        sdk_send(&sdk, MS(key));
    }
    assert_int_equal(rig->session->history.losses.count[LOSS_TRANSACTIONS], 0);
}

static void a_frame_that_left_history_is_named_when_it_comes_again(void **state)
{
    struct rig *rig = *state;

    sdk_add_unsampled(rig, 8);

    struct sdk sdk = sdk_connect(rig, 1, "w");
    for (unsigned pause = 8; pause < 20; pause++) {
        begin(&sdk, 1, rig->now + 1, pause, 0, "job");
        sdk_sample(&sdk, KIND_WALL, 1, rig->now + 2, MS(5), "AB");
        sdk_end(&sdk, rig->now + 3, pause, "");
        idle(&sdk, 2);
        assert_int_equal(time_in(ask_for(rig, pause)->profile, "AB"), MS(5));
        idle(&sdk, (int)pause - 2);
    }
}

static void what_a_connection_too_many_sends_is_counted(void **state)
{
    struct rig *rig = *state;

    for (uint64_t id = 1; id <= LIMIT_SEATS; id++)
        (void)sdk_connect(rig, id, "");

    struct sdk sdk = sdk_connect(rig, LIMIT_SEATS + 1, "c");
    begin(&sdk, 1, MS(1), 1, 0, "job");
    begin(&sdk, 1, MS(2), 2, 1, "call");
    sdk_sample(&sdk, KIND_CPU, 1, MS(3), MS(1), "AB");
    sdk_end(&sdk, MS(4), 1, "");
    idle(&sdk, 1);
    assert_int_equal(rig->session->history.losses.count[LOSS_TRANSACTIONS], 1);
    assert_int_equal(rig->session->history.losses.count[LOSS_SAMPLES], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_span_that_did_not_fit_leaves_no_id_behind),
        RIGGED(thousands_of_spans_leave_the_longest_and_all_the_time),
        RIGGED(an_ended_spans_key_cannot_begin_a_transaction),
        RIGGED(a_total_says_when_transactions_were_crowded_out),
        RIGGED(one_that_is_crowded_out_by_its_own_batch_is_still_kept),
        RIGGED(a_long_one_keeps_its_samples_while_others_fill_the_budget),
        RIGGED(threads_that_end_with_their_transactions_are_forgotten),
        RIGGED(short_memory_does_not_fold_what_marks_may_yet_change),
        RIGGED(one_that_is_open_when_its_process_ends_is_incomplete),
        RIGGED(a_recording_says_what_has_left_history),
        RIGGED(a_query_copies_nothing_while_it_waits_for_a_nested_span),
        RIGGED(many_that_leave_history_at_once_stay_near_the_limit_of_the_kept),
        RIGGED(the_names_of_the_kept_leave_room_for_new_transactions),
        RIGGED(a_frame_that_left_history_is_named_when_it_comes_again),
        RIGGED(what_a_connection_too_many_sends_is_counted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
