/* Which samples belong to a transaction, and which transactions to a query. */
#include "tests/unit/session/rig.h"

#define HALF (MILLISECOND / 2)

static void a_sample_never_spills_into_the_neighbouring_request(void **state)
{
    struct rig *rig = *state;

    rig_sample(rig, 1, MS(1), "w");
    rig_sample(rig, 1, MS(10), "A");
    rig_sample(rig, 1, MS(40), "B");
    rig_sample(rig, 1, MS(70), "w");
    rig_request(rig, 1, MS(5), MS(35), 1, "first");
    rig_request(rig, 1, MS(35), MS(45), 2, "second");
    rig->now = MS(70);

    const struct profile *first = rig_ask(rig, TRACE("01"))->profile;
    const struct profile *second = rig_ask(rig, TRACE("02"))->profile;
    assert_int_equal(time_in(first, "A"), MS(30));
    assert_int_equal(profile_total(first).time, MS(30));
    assert_int_equal(time_in(second, "B"), MS(10));
    assert_int_equal(profile_total(second).time, MS(10));
}

static void a_slice_between_two_equal_samples_gets_neither(void **state)
{
    struct rig *rig = *state;

    rig_ticks(rig, 0, 100, STACKS("Aw"));
    rig_request(rig, 1, MS(50) + 100, MS(50) + HALF, 1, "quick");
    rig->now = MS(100);

    const struct profile *profile = rig_ask(rig, TRACE("01"))->profile;
    assert_int_equal(profile_row_count(profile), 1);
    assert_int_equal(time_in(profile, "[unsampled]"), HALF - 100);
}

static void waits_fill_the_duration_and_are_named_by_the_open_span(void **state)
{
    struct rig *rig = *state;

    rig_ticks(rig, 0, 100, STACKS("A", "B"));
    /* The second thread's events arrive first. */
    rig_switch(rig, 2, MS(60), 1);
    rig_span(rig, EVENT_SPAN_END, 2, MS(60), 9, 1, SPAN_CALL, "");
    rig_span(rig, EVENT_SPAN_END, 2, MS(80), 1, 0, SPAN_REQUEST, "");
    rig_span(rig, EVENT_SPAN_BEGIN, 1, MS(10), 1, 0, SPAN_REQUEST, "GET /");
    rig_switch(rig, 1, MS(20), 0);
    rig_span(rig, EVENT_SPAN_BEGIN, 1, MS(25), 9, 1, SPAN_CALL, "HTTP");
    rig_switch(rig, 1, MS(26), 0);
    rig->now = MS(100);

    const struct profile *profile = rig_ask(rig, TRACE("01"))->profile;
    assert_int_equal(time_in(profile, "A"), MS(11));
    assert_int_equal(time_in(profile, "[awaiting]"), MS(5));
    assert_int_equal(time_in(profile, "[awaiting]HTTP"), MS(34));
    assert_int_equal(time_in(profile, "B"), MS(20));
    assert_int_equal(profile_total(profile).time, MS(70));
    assert_int_equal(profile_total(rig_ask(rig, TRACE("01") "&thread=2")->profile).time, MS(20));
    assert_int_equal(profile_total(rig_ask(rig, TRACE("01") "&focus=A")->profile).time, MS(11));
}

static void a_profile_in_order_has_a_row_for_each_stretch(void **state)
{
    struct rig *rig = *state;

    rig_ticks(rig, 0, 10, STACKS("A"));
    rig_ticks(rig, 10, 20, STACKS("B"));
    rig_ticks(rig, 20, 100, STACKS("A"));
    rig_span(rig, EVENT_SPAN_BEGIN, 1, MS(5), 1, 0, SPAN_REQUEST, "GET /");
    rig_switch(rig, 1, MS(30), 0);
    rig_span(rig, EVENT_SPAN_END, 1, MS(50), 1, 0, SPAN_REQUEST, "");
    rig->now = MS(100);

    uint64_t ticket = rig_submit(
        rig, (struct command){.type = COMMAND_PROFILE, .query.in_order = true}, TRACE("01"));
    rig_advance(rig, 2 * SECOND);

    const struct profile *profile = rig_answer(rig, ticket, 0)->profile;
    char letters[51] = "";
    for (size_t i = 0; i < profile_row_count(profile); i++) {
        const struct profile_row *row = profile_row(profile, i);

        memset(letters + (row->start - RIG_EPOCH) / MILLISECOND - 5,
               profile_frame(profile, profile_stack(profile, row->stack)->frames[0])->name[0],
               (size_t)(row->weight.time / MILLISECOND));
    }
    assert_string_equal(letters, "AAAAABBBBBBBBBBAAAAAAAAAA[[[[[[[[[[[[[[[[[[[[");
    assert_int_equal(profile->flags, 0);
}

static void a_slice_that_comes_seconds_late_still_counts(void **state)
{
    struct rig *rig = *state;

    rig_ticks(rig, 0, 100, STACKS("A", "B"));
    rig_request(rig, 1, MS(10), MS(50), 1, "GET /");
    rig_advance(rig, 5 * SECOND);
    rig_switch(rig, 2, MS(20), 1);
    rig_switch(rig, 2, MS(30), 0);

    const struct profile *profile = rig_ask(rig, TRACE("01"))->profile;
    assert_int_equal(time_in(profile, "B"), MS(10));
    assert_int_equal(profile->losses.count[LOSS_LATE], 2);
}

static void a_loss_closes_the_slice_and_marks_the_transaction(void **state)
{
    struct rig *rig = *state;

    rig_ticks(rig, 0, 100, STACKS("A"));
    rig_span(rig, EVENT_SPAN_BEGIN, 1, MS(10), 1, 0, SPAN_REQUEST, "GET /");
    session_emit(rig->session, SOURCE_SPANS,
                 &(struct event){EVENT_LOSS, 1, MS(80), .loss = {LOSS_DROPPED, 3, MS(20)}});
    rig_span(rig, EVENT_SPAN_END, 1, MS(90), 1, 0, SPAN_REQUEST, "");
    rig->now = MS(100);

    const struct profile *profile = rig_ask(rig, TRACE("01"))->profile;
    assert_int_equal(time_in(profile, "A"), MS(10));
    assert_true(profile->flags & PROFILE_INCOMPLETE);
    assert_int_equal(profile->losses.count[LOSS_DROPPED], 3);
}

static void merged_slices_shorter_than_the_period_keep_their_true_shares(void **state)
{
    struct rig *rig = *state;
    uint64_t seed = 2;
    int64_t tick = 0;
    int64_t time = 0;

    /* Each request runs A for 0.1 ms and, after a wait, B for 0.9 ms. Samples are 1 ms apart. */
    for (uint64_t key = 1; key <= 2000; key++) {
        int64_t a = time + (int64_t)(next_random(&seed) % MILLISECOND);
        int64_t b = a + MS(1) + (int64_t)(next_random(&seed) % MILLISECOND);

        time = b + MS(9) / 10;
        rig_span(rig, EVENT_SPAN_BEGIN, 1, a, key, 0, SPAN_REQUEST, "GET /");
        rig_switch(rig, 1, a + MS(1) / 10, 0);
        rig_switch(rig, 1, b, key);
        rig_span(rig, EVENT_SPAN_END, 1, time, key, 0, SPAN_REQUEST, "");
        while (tick + MS(1) <= time) {
            tick += MS(1);
            rig_sample(rig, 1, tick,
                       tick > b ? "B" : (tick > a && tick <= a + MS(1) / 10 ? "A" : "w"));
        }
    }
    rig->now = time;

    const struct profile *profile = rig_ask(rig, "name=GET /")->profile;
    assert_int_equal(profile->transactions, 2000);
    assert_in_range(time_in(profile, "A"), MS(170), MS(230));
    assert_in_range(time_in(profile, "B"), MS(1750), MS(1850));
    assert_int_equal(time_in(profile, "w"), 0);
    assert_int_equal(profile_total(profile).time - time_in(profile, "[awaiting]"), MS(2000));
}

static void a_percentile_keeps_the_slowest(void **state)
{
    struct rig *rig = *state;

    rig_ticks(rig, 0, 4000, STACKS("A"));
    for (int i = 1; i <= 200; i++)
        rig_request(rig, 1, MS(20 * i - 20), MS(20 * i - 20) + MS(i) / 10, (uint64_t)i,
                    i % 2 ? "odd" : "even");
    rig->now = MS(4000);
    assert_int_equal(profile_total(rig_ask(rig, "percentile=99")->profile).time, MS(399) / 10);
    assert_int_equal(profile_total(rig_ask(rig, "name=odd&percentile=100")->profile).time,
                     MS(199) / 10);
    assert_int_equal(rig_ask(rig, "min_duration=15ms")->profile->transactions, 51);
    assert_int_equal(rig_ask(rig, "name=none")->profile->transactions, 0);
}

static void an_unknown_id_is_refused_only_once_that_is_final(void **state)
{
    struct rig *rig = *state;

    rig_ticks(rig, 0, 400, STACKS("A"));
    rig->now = MS(100);

    uint64_t known = rig_submit(rig, (struct command){.type = COMMAND_PROFILE}, TRACE("01"));
    uint64_t unknown = rig_submit(rig, (struct command){.type = COMMAND_PROFILE}, TRACE("02"));
    rig_advance(rig, MS(200));
    assert_null(rig_answer(rig, unknown, 0));
    rig_span(rig, EVENT_SPAN_BEGIN, 1, MS(90), 1, 0, SPAN_REQUEST, "GET /");
    rig_advance(rig, MS(250));
    assert_int_equal(rig_answer(rig, unknown, 0)->failure, ERROR_NOT_FOUND);
    assert_null(rig_answer(rig, known, 0));
    rig_span(rig, EVENT_SPAN_END, 1, MS(300), 1, 0, SPAN_REQUEST, "");
    rig_advance(rig, MS(450));
    assert_int_equal(time_in(rig_answer(rig, known, 0)->profile, "A"), MS(210));
}

static void transactions_outlive_history(void **state)
{
    struct rig *rig = *state;
    uint64_t ticket = rig_submit(rig, (struct command){.type = COMMAND_ATTACH}, "thread=2");

    rig_span(rig, EVENT_SPAN_BEGIN, 1, 0, 1, 0, SPAN_REQUEST, "GET /");
    rig_run(rig, 0, 5, STACKS("A", "C"));
    rig_switch(rig, 1, 5 * SECOND, 0);
    rig_switch(rig, 1, 7 * SECOND, 1);
    rig_run(rig, 5, 40, STACKS("B", "C"));
    rig_span(rig, EVENT_SPAN_END, 1, 40 * SECOND, 1, 0, SPAN_REQUEST, "");
    rig_submit(rig, (struct command){.type = COMMAND_STOP, .ticket = ticket}, "status=ok");
    rig_run(rig, 40, 45, STACKS("w", "w"));
    assert_true(session_oldest(rig->session) > 30 * SECOND);

    const struct profile *request = rig_ask(rig, TRACE("01"))->profile;
    assert_int_equal(time_in(request, "A"), 5 * SECOND);
    assert_int_equal(time_in(request, "[awaiting]"), 2 * SECOND);
    assert_int_equal(time_in(request, "B"), 33 * SECOND);
    assert_int_equal(request->flags, 0);
    assert_int_equal(profile_total(rig_answer(rig, ticket, 1)->profile).time, 40 * SECOND);
    assert_int_equal(time_in(rig_answer(rig, ticket, 1)->profile, "C"), 40 * SECOND);

    rig_run(rig, 47, 60, STACKS("w", "w"));
    assert_int_equal(rig_ask(rig, TRACE("01"))->failure, ERROR_NOT_FOUND);
    assert_int_equal(rig->session->transactions.bytes, 0);
}

static void overlapping_attached_transactions_share_their_folds(void **state)
{
    static const struct {
        int start;
        int end;
        const char *parameters;
        int threads;
    } spans[] = {{0, 70, "", 2},
                 {1, 25, "thread=1", 1},
                 {2, 60, "", 2},
                 {2, 20, "", 2},
                 {30, 65, "thread=2", 1}};
    struct rig *rig = *state;

    for (int second = 0; second < 72; second++) {
        for (size_t i = 0; i < COUNT_OF(spans); i++) {
            if (second == spans[i].start)
                rig_submit(rig, (struct command){.type = COMMAND_ATTACH, .ticket = 100 + i},
                           spans[i].parameters);
            if (second == spans[i].end)
                rig_submit(rig, (struct command){.type = COMMAND_STOP, .ticket = 100 + i}, "");
        }
        rig_run(rig, second, second + 1, second < 10 ? STACKS("A", "A") : STACKS("B", "B"));
    }
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        const struct profile *profile = rig_answer(rig, 100 + i, 1)->profile;

        assert_int_equal(time_in(profile, "A"),
                         MAX(10 - spans[i].start, 0) * SECOND * spans[i].threads);
        assert_int_equal(profile_total(profile).time,
                         (spans[i].end - spans[i].start) * SECOND * spans[i].threads);
        assert_int_equal(profile->flags, 0);
    }
}

static void the_end_of_a_target_ends_an_attached_transaction(void **state)
{
    struct rig *rig = *state;

    rig_ticks(rig, 0, 100, STACKS("A", "B"));
    rig->now = MS(50);

    uint64_t ticket = rig_submit(rig, (struct command){.type = COMMAND_ATTACH}, "last=20ms");
    session_end(rig->session, MS(100));
    rig_advance(rig, MS(100));

    const struct answer *answer = rig_answer(rig, ticket, 1);
    assert_true(answer->last);
    assert_int_equal(time_in(answer->profile, "B"), MS(70));
    assert_true(answer->profile->flags & PROFILE_TARGET_ENDED);
}

static void a_closing_window_ends_open_requests_and_is_noted(void **state)
{
    struct rig *rig = *state;
    struct error error;

    rig_ticks(rig, 0, 100, STACKS("A"));
    rig_span(rig, EVENT_SPAN_BEGIN, 1, MS(10), 1, 0, SPAN_REQUEST, "GET /");
    (void)session_close(rig->session, SOURCE_SPANS, MS(50), &error);
    rig->now = MS(100);

    const struct profile *profile = rig_ask(rig, "name=GET /")->profile;
    assert_int_equal(profile->flags, PROFILE_WINDOWED | PROFILE_INCOMPLETE);
    assert_int_equal(time_in(profile, "A"), MS(40));
}

static void a_full_outlet_drops_updates_and_counts_them(void **state)
{
    struct rig *rig = *state;
    uint64_t ticket =
        rig_submit(rig, (struct command){.type = COMMAND_WATCH, .profiles = true}, "");

    rig_ticks(rig, 0, 1000, STACKS("A"));
    rig_request(rig, 1, MS(10), MS(20), 1, "lost");
    rig_request(rig, 1, MS(30), MS(40), 2, "lost");
    rig_request(rig, 1, MS(500), MS(510), 3, "kept");
    rig->outlet_full = true;
    rig_advance(rig, MS(400));
    rig->outlet_full = false;
    rig_advance(rig, MS(1000));
    assert_int_equal(rig_answer(rig, ticket, 0)->dropped, 2);
    assert_int_equal(time_in(rig_answer(rig, ticket, 0)->profile, "A"), MS(10));
    assert_null(rig_answer(rig, ticket, 1));
}

static void transactions_stay_within_their_budget(void **state)
{
    struct rig *rig = *state;
    struct transactions *store = &rig->session->transactions;

    store->budget = 100 * KIB;
    for (uint64_t key = 1; key <= 5000; key++)
        rig_request(rig, 1, (int64_t)key * 10, (int64_t)key * 10 + 5, key, "ended");
    rig_advance(rig, SECOND);
    assert_in_range(transactions_bytes(store), 50 * KIB, 101 * KIB);
    assert_int_equal(rig->session->history.losses.count[LOSS_TRANSACTIONS], 0);

    for (uint64_t key = 5001; key <= 10000; key++)
        rig_span(rig, EVENT_SPAN_BEGIN, 1, SECOND + (int64_t)key, key, 0, SPAN_REQUEST, "open");
    rig_advance(rig, 2 * SECOND);
    assert_true(transactions_bytes(store) < 120 * KIB);
    assert_true(rig->session->history.losses.count[LOSS_TRANSACTIONS] > 4000);
    assert_int_equal(
        rig_answer(rig, rig_submit(rig, (struct command){.type = COMMAND_ATTACH}, ""), 0)->failure,
        ERROR_LIMIT);
}

static void a_request_keeps_its_first_exact_route(void **state)
{
    static const struct {
        enum name_rank rank;
        struct tag tag;
    } updates[] = {{RANK_DEFAULT, {TAG_METHOD, "GET"}},
                   {RANK_EXACT, {TAG_ROUTE, "/orders/{id}"}},
                   {RANK_EXACT, {TAG_ROUTE, "/error"}},
                   {RANK_INFERRED, {TAG_ROUTE, "/orders/7"}}};
    struct rig *rig = *state;

    rig_request(rig, 1, 0, MS(10), 1, "");
    for (size_t i = 0; i < COUNT_OF(updates); i++)
        session_emit(rig->session, SOURCE_SPANS,
                     &(struct event){EVENT_SPAN_UPDATE, 1, MS(5),
                                     .span = {.context = {{1}, 1},
                                              .rank = updates[i].rank,
                                              .name = "",
                                              .status = "",
                                              .tags = &updates[i].tag,
                                              .tag_count = 1}});
    rig->now = MS(10);
    assert_int_equal(rig_ask(rig, "name=GET /orders/{id}")->profile->transactions, 1);
    assert_int_equal(rig_ask(rig, "name=GET /error")->profile->flags, PROFILE_NO_TRANSACTION);
}

static void children_may_repeat_a_key_and_cannot_end_their_request(void **state)
{
    struct rig *rig = *state;

    rig_ticks(rig, 0, 100, STACKS("A"));
    rig_span(rig, EVENT_SPAN_BEGIN, 1, 0, 1, 0, SPAN_REQUEST, "GET /");
    for (int i = 0; i < 2; i++) {
        rig_span(rig, EVENT_SPAN_BEGIN, 1, MS(20 * i), 9, 1, SPAN_CALL, i ? "second" : "first");
        rig_switch(rig, 1, MS(20 * i), 0);
        rig_span(rig, EVENT_SPAN_END, 1, MS(20 * i + 10), 9, 1, SPAN_CALL, "");
    }
    rig_span(rig, EVENT_SPAN_END, 1, MS(40), 1, 0, SPAN_CALL, "");
    rig_span(rig, EVENT_SPAN_END, 1, MS(50), 1, 0, SPAN_REQUEST, "");
    rig->now = MS(100);

    const struct profile *profile = rig_ask(rig, TRACE("01"))->profile;
    assert_int_equal(time_in(profile, "[awaiting]first"), MS(10));
    assert_int_equal(time_in(profile, "[awaiting]second"), MS(10));
    assert_int_equal(time_in(profile, "[awaiting]"), MS(30));
}

static void an_attached_transaction_may_give_way_to_a_fold(void **state)
{
    struct rig *rig = *state;
    uint64_t ticket = rig_submit(rig, (struct command){.type = COMMAND_ATTACH}, "");

    rig_run(rig, 0, 5, STACKS("A"));
    rig_submit(rig, (struct command){.type = COMMAND_STOP, .ticket = ticket}, "");
    rig_request(rig, 1, MS(1), MS(6000), 1, "GET /");
    rig_run(rig, 5, 8, STACKS("A"));
    rig->session->transactions.budget = 0;
    rig_run(rig, 8, 13, STACKS("A"));
    assert_true(session_oldest(rig->session) > 0);
    assert_null(rig->session->transactions.last_chained);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_sample_never_spills_into_the_neighbouring_request),
        RIGGED(a_slice_between_two_equal_samples_gets_neither),
        RIGGED(waits_fill_the_duration_and_are_named_by_the_open_span),
        RIGGED(a_profile_in_order_has_a_row_for_each_stretch),
        RIGGED(a_slice_that_comes_seconds_late_still_counts),
        RIGGED(a_loss_closes_the_slice_and_marks_the_transaction),
        RIGGED(merged_slices_shorter_than_the_period_keep_their_true_shares),
        RIGGED(a_percentile_keeps_the_slowest),
        RIGGED(an_unknown_id_is_refused_only_once_that_is_final),
        RIGGED(transactions_outlive_history),
        RIGGED(overlapping_attached_transactions_share_their_folds),
        RIGGED(the_end_of_a_target_ends_an_attached_transaction),
        RIGGED(a_closing_window_ends_open_requests_and_is_noted),
        RIGGED(a_full_outlet_drops_updates_and_counts_them),
        RIGGED(transactions_stay_within_their_budget),
        RIGGED(a_request_keeps_its_first_exact_route),
        RIGGED(children_may_repeat_a_key_and_cannot_end_their_request),
        RIGGED(an_attached_transaction_may_give_way_to_a_fold),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
