/* One hub's batches, taken into another. */
#include <stdio.h>

#include "session/recordings/remote_names.h"
#include "session/recordings/remotes.h"
#include "tests/unit/session/rig.h"

#define HISTORY (60 * SECOND)
#define INTERVAL_MS 1000

/* The rigs share a clock. */
struct pair {
    struct rig bridge;
    struct rig reader;
    struct remotes *remotes;
    uint64_t sender;
    const char *filter; /* of the sink */
};

static int set_up(void **state)
{
    static struct pair pair;

    rig_open(&pair.bridge, HISTORY, 64 * MIB);
    rig_open(&pair.reader, HISTORY, 64 * MIB);
    pair.bridge.session->target.started = RIG_EPOCH;
    pair.reader.session->target.pid = 1;
    session_end(pair.reader.session, 0);
    pair.reader.session = NULL;
    pair.remotes = remotes_create(pair.reader.hub, (struct hub_limits){HISTORY, 64 * MIB});
    pair.sender = 1;
    pair.filter = "";
    *state = &pair;
    return 0;
}

static int tear_down(void **state)
{
    struct pair *pair = *state;

    rig_close(&pair->bridge);
    rig_close(&pair->reader);
    remotes_destroy(pair->remotes);
    return 0;
}

static void advance(struct pair *pair, int64_t time)
{
    remotes_step(pair->remotes, time, RIG_EPOCH);
    rig_advance(&pair->reader, time);
}

/* The bridge must have run past `to`. The rig keeps the batch. */
static const struct recording *batch_of(struct pair *pair, int64_t from, int64_t to)
{
    struct rig *bridge = &pair->bridge;
    struct time_range time = {RIG_EPOCH + from, RIG_EPOCH + to};
    uint64_t ticket = rig_submit(
        bridge,
        (struct command){.type = COMMAND_BATCH, .query = {.from = time.start, .to = time.end}},
        pair->filter);

    rig_advance(bridge, bridge->now);

    struct recording *batch = rig_answer(bridge, ticket, 0)->profile->recording;
    batch->batch = (struct batch_head){pair->sender, time, MS(INTERVAL_MS), false};
    return batch;
}

/* The batch arrives as it ends, or now if that is later. */
static void send_batch(struct pair *pair, int64_t from, int64_t to)
{
    int64_t now = MAX(pair->reader.now, to);

    assert_true(remotes_take(pair->remotes, batch_of(pair, from, to), now, RIG_EPOCH));
    advance(pair, now);
}

static uint64_t submit(struct pair *pair, enum command_type type, const char *parameters)
{
    uint64_t ticket = rig_submit(&pair->reader, (struct command){.type = type}, parameters);

    advance(pair, pair->reader.now);
    return ticket;
}

/* Of the remote targets alone. It must be answered at once. */
static const struct profile *ask(struct pair *pair, const char *parameters)
{
    const struct answer *answer =
        rig_answer(&pair->reader, submit(pair, COMMAND_PROFILE, parameters), 0);

    assert_non_null(answer);
    assert_non_null(answer->profile);
    return answer->profile;
}

static const struct buffer *list_targets(struct pair *pair)
{
    return &rig_answer(&pair->reader, submit(pair, COMMAND_TARGETS, "pid=7"), 0)->targets;
}

static const char *state_of(struct pair *pair, size_t index)
{
    return BUFFER_ITEMS(list_targets(pair), struct target_info)[index].state;
}

static uint64_t gaps(struct pair *pair, const char *parameters)
{
    return ask(pair, parameters)->losses.count[LOSS_BATCHES];
}

static void batches_that_end_between_ticks_lose_nothing_of_a_request(void **state)
{
    struct pair *pair = *state;
    const int64_t step = MS(333) + 333 * MICROSECOND;

    rig_request(&pair->bridge, 1, MS(500) + 200, MS(2500) + 700, 1, "GET /");
    rig_run(&pair->bridge, 0, 1, STACKS("AB", "Cw"));
    rig_run(&pair->bridge, 1, 6, STACKS("AC", "Cw"));
    for (int i = 0; i < 12; i++)
        send_batch(pair, i * step, (i + 1) * step);

    const char *queries[] = {"name=GET /&to=1003", "kind=wall&idle=1&from=1000.25&to=1003.75"};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        const struct profile *own = rig_ask(&pair->bridge, queries[i])->profile;
        const struct profile *remote = ask(pair, queries[i]);

        assert_true(time_in(own, "AB") > 0);
        assert_int_equal(time_in(remote, "AB"), time_in(own, "AB"));
        assert_int_equal(time_in(remote, "AC"), time_in(own, "AC"));
        assert_int_equal(profile_total(remote).time, profile_total(own).time);
        assert_int_equal(profile_total(remote).samples, profile_total(own).samples);
    }
}

static void a_target_that_two_sinks_send_counts_once(void **state)
{
    struct pair *pair = *state;

    rig_request(&pair->bridge, 1, MS(1100), MS(1200), 1, "GET /");
    rig_run(&pair->bridge, 0, 5, STACKS("A"));
    for (int64_t end = MS(500); end <= MS(3000); end += MS(500)) {
        pair->sender = (uint64_t)(end % SECOND);
        send_batch(pair, MAX(end - SECOND, 0), end);
    }
    assert_int_equal(time_in(ask(pair, "kind=wall&to=1002.5"), "A"), MS(2500));
    assert_int_equal(ask(pair, "name=GET /&to=1002.5")->transactions, 1);
}

static void an_answer_waits_for_a_sender_but_not_for_long(void **state)
{
    struct pair *pair = *state;

    rig_run(&pair->bridge, 0, 5, STACKS("A"));
    send_batch(pair, 0, SECOND);
    advance(pair, 2 * SECOND);

    uint64_t ticket = submit(pair, COMMAND_PROFILE, "kind=wall");
    advance(pair, 2 * SECOND + REMOTES_PATIENCE);
    assert_null(rig_answer(&pair->reader, ticket, 0));
    advance(pair, MS(2200) + REMOTES_PATIENCE);

    const struct profile *profile = rig_answer(&pair->reader, ticket, 0)->profile;
    assert_int_equal(time_in(profile, "A"), SECOND);
    assert_int_equal(profile->losses.count[LOSS_BATCHES], 1);

    send_batch(pair, SECOND, 2 * SECOND);
    assert_int_equal(gaps(pair, "to=1002"), 0);
}

static void a_stream_has_a_target_that_lived_within_one_batch(void **state)
{
    struct pair *pair = *state;

    session_end(pair->bridge.session, 0);
    send_batch(pair, 0, SECOND);

    uint64_t ticket = rig_submit(
        &pair->reader, (struct command){.type = COMMAND_FOLLOW, .interval = MS(500)}, "kind=wall");
    rig_advance(&pair->bridge, MS(1100));
    rig_add_session(&pair->bridge, 8, "cron");
    rig_ticks(&pair->bridge, 1100, 1200, STACKS("A"));
    session_end(pair->bridge.session, MS(1200));
    advance(pair, MS(1900));
    send_batch(pair, SECOND, 2 * SECOND);
    assert_int_equal(time_in(rig_answer(&pair->reader, ticket, 0)->profile, "A"), MS(100));
}

static void a_target_whose_end_was_lost_ends_with_the_gap(void **state)
{
    struct pair *pair = *state;

    rig_run(&pair->bridge, 0, 2, STACKS("A"));
    session_end(pair->bridge.session, MS(2500));
    send_batch(pair, 0, SECOND);
    send_batch(pair, 3 * SECOND, 4 * SECOND);
    assert_string_equal(state_of(pair, 0), "ended");
    assert_int_equal(gaps(pair, "from=1002&to=1003"), 1);
    assert_int_equal(gaps(pair, "from=1003&to=1004"), 0);
}

static void a_killed_bridge_is_missed_until_its_successor_reports(void **state)
{
    struct pair *pair = *state;

    rig_run(&pair->bridge, 0, 2, STACKS("A"));
    send_batch(pair, 0, SECOND);
    session_end(pair->bridge.session, 2 * SECOND);
    advance(pair, 10 * SECOND);
    assert_string_equal(state_of(pair, 0), "running");

    rig_advance(&pair->bridge, 10 * SECOND);
    rig_add_session(&pair->bridge, RIG_PID, "shop")->target.started = RIG_EPOCH + MS(3);
    rig_run(&pair->bridge, 10, 14, STACKS("B"));
    pair->sender++;
    send_batch(pair, 10 * SECOND, 11 * SECOND);
    assert_string_equal(state_of(pair, 0), "ended");
    assert_string_equal(state_of(pair, 1), "running");
    assert_int_equal(gaps(pair, "from=1009&to=1010"), 1);
    assert_int_equal(gaps(pair, "from=1010&to=1011"), 0);
}

static void a_silent_host_ends_and_leaves_history(void **state)
{
    struct pair *pair = *state;

    rig_run(&pair->bridge, 0, 3, STACKS("A"));
    send_batch(pair, 0, SECOND);
    advance(pair, HISTORY);
    assert_int_equal(gaps(pair, "last=1s"), 1);
    advance(pair, HISTORY + 2 * SECOND);
    assert_string_equal(state_of(pair, 0), "ended");
    advance(pair, 2 * HISTORY + 3 * SECOND);
    assert_int_equal(list_targets(pair)->size, 0);

    send_batch(pair, 0, SECOND);
    assert_int_equal(list_targets(pair)->size, 0);
}

static void a_loss_across_batches_counts_once(void **state)
{
    struct pair *pair = *state;

    history_add_loss(&pair->bridge.session->history, LOSS_RECORDS, 40, MS(900), MS(2100));
    rig_run(&pair->bridge, 0, 5, STACKS("A"));
    for (int second = 0; second < 3; second++)
        send_batch(pair, second * SECOND, (second + 1) * SECOND);
    assert_int_equal(ask(pair, "to=1003")->losses.count[LOSS_RECORDS], 40);
    assert_int_equal(ask(pair, "to=1000.8")->losses.count[LOSS_RECORDS], 0);
    assert_int_equal(
        BUFFER_ITEMS(list_targets(pair), struct target_info)->losses.count[LOSS_RECORDS], 40);
}

static void a_total_says_when_its_bridge_sent_only_some_transactions(void **state)
{
    struct pair *pair = *state;

    rig_request(&pair->bridge, 1, MS(100), MS(110), 1, "GET /");
    rig_request(&pair->bridge, 1, MS(200), MS(400), 2, "GET /");
    rig_request(&pair->bridge, 1, MS(1200), MS(1400), 3, "GET /");
    rig_run(&pair->bridge, 0, 4, STACKS("A"));
    pair->filter = "min_duration=100ms";
    send_batch(pair, 0, SECOND);
    send_batch(pair, SECOND, 2 * SECOND);

    assert_int_equal(ask(pair, "name=GET /&to=1002")->transactions, 2);
    assert_true(ask(pair, "name=GET /&to=1002")->flags & PROFILE_WITHHELD);
    assert_false(ask(pair, "name=GET /&from=1001&to=1002")->flags & PROFILE_WITHHELD);
    assert_false(ask(pair, TRACE("02") "&to=1002")->flags & PROFILE_WITHHELD);
    assert_false(ask(pair, "kind=wall&to=1002")->flags & PROFILE_WITHHELD);
    assert_string_equal(BUFFER_ITEMS(list_targets(pair), struct target_info)->requests, "some");
}

static void the_crowded_out_are_noted_and_the_kept_among_them_are_sent(void **state)
{
    struct pair *pair = *state;
    struct transactions *store = &pair->bridge.session->transactions;

    for (int key = 1; key <= 3; key++)
        rig_request(&pair->bridge, 1, MS(key * 100), MS(key * 100 + 50), (uint64_t)key, "GET /");
    rig_run(&pair->bridge, 0, 3, STACKS("A"));
    TAILQ_FIRST(&store->ended)->kept = true;
    for (int i = 0; i < 2; i++)
        transactions_retire(store, TAILQ_FIRST(&store->ended));
    send_batch(pair, 0, SECOND);

    assert_int_equal(time_in(ask(pair, TRACE("01") "&to=1001"), "A"), MS(50));
    assert_true(ask(pair, "name=GET /&to=1001")->flags & PROFILE_CROWDED_OUT);
    assert_false(ask(pair, "name=GET /&from=1000.3&to=1001")->flags & PROFILE_CROWDED_OUT);
}

static void a_nested_span_is_found_by_its_id(void **state)
{
    struct pair *pair = *state;
    struct transactions *store = &pair->bridge.session->transactions;
    struct event_span outer = {.context = {{1}, 1}, .name = "job", .status = ""};
    struct event_span inner = {.context = {{2}, 1}, .span_id[7] = 2, .name = "in", .status = ""};
    struct event_span innermost = {.context = {{3, 2}, 2}, .name = "most", .status = ""};
    struct transaction *job = transactions_begin(store, MS(100), &outer);

    assert_true(transaction_begin_child(store, job, MS(200), &inner));
    assert_true(transaction_begin_child(store, job, MS(300), &innermost));
    for (uint32_t depth = 0; depth < 3; depth++) {
        assert_true(transaction_enter_child(store, job, depth, 1, MS(100 + 100 * depth)));
        transaction_leave(job, 1, MS(200 + 100 * depth));
    }
    transactions_end(store, job, MS(400));
    rig_run(&pair->bridge, 0, 3, STACKS("A"));
    send_batch(pair, 0, SECOND);
    assert_int_equal(time_in(ask(pair, "span_id=0000000000000002&to=1001"), "A"), MS(200));
}

static void a_kept_transaction_outlives_its_target_and_the_names(void **state)
{
    struct pair *pair = *state;
    struct transactions *store = &pair->bridge.session->transactions;

    hub_set_keeping(pair->reader.hub, (struct keep_rules){0}, MIB);
    rig_request(&pair->bridge, 1, MS(100), MS(300), 1, "GET /");
    rig_run(&pair->bridge, 0, 2, STACKS("AB"));
    TAILQ_FIRST(&store->ended)->kept = true;
    session_end(pair->bridge.session, 2 * SECOND);
    send_batch(pair, 0, 2 * SECOND);
    for (int64_t time = 10 * SECOND; time < 10 * HISTORY; time += 10 * SECOND)
        advance(pair, time);
    assert_int_equal(time_in(ask(pair, TRACE("01")), "AB"), MS(200));
}

static void one_step_ages_many_targets(void **state)
{
    struct pair *pair = *state;
    struct session *sessions[50];

    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        sessions[i] = rig_add_session(&pair->bridge, 100 + (uint32_t)i, "shop");
        rig_ticks(&pair->bridge, 0, 2500, STACKS("A"));
    }
    assert_true(hub_step(pair->bridge.hub, HISTORY + 3 * SECOND));
    for (size_t i = 0; i < COUNT_OF(sessions); i++)
        assert_true(session_oldest(sessions[i]) >= 2 * SECOND);
}

static void batches_that_came_late_age_by_their_own_time(void **state)
{
    struct pair *pair = *state;

    rig_run(&pair->bridge, 0, 52, STACKS("A"));
    for (int second = 0; second < 50; second++) {
        advance(pair, 55 * SECOND + MS(100 * second));
        send_batch(pair, second * SECOND, (second + 1) * SECOND);
    }
    advance(pair, HISTORY + 30 * SECOND);
    assert_in_range(time_in(ask(pair, "kind=wall"), "A"), 20 * SECOND, 25 * SECOND);
}

static void names_last_as_long_as_history(void **state)
{
    struct pair *pair = *state;

    rig_run(&pair->bridge, 0, 2, STACKS("AB"));
    for (int second = 0; second < 300; second++) {
        rig_run(&pair->bridge, second + 2, second + 3, STACKS(second < 280 ? "AC" : "AB"));
        send_batch(pair, second * SECOND, (second + 1) * SECOND);

        const struct profile *all = ask(pair, "kind=wall");
        assert_int_equal(time_in(all, "AB") + time_in(all, "AC"), profile_total(all).time);
        assert_in_range(profile_total(all).time, MIN((second + 1) * SECOND, HISTORY),
                        HISTORY + 5 * SECOND);
    }
}

static void names_that_nobody_uses_give_their_memory_back(void **state)
{
    struct remote_names names = {.code = codemap_create(64 * MIB)};
    struct buffer numbers = {0};
    size_t early = 0;

    (void)state;
    for (int round = 0; round < 50; round++) {
        for (int i = 0; i < 100; i++) {
            char name[32];

            (void)snprintf(name, sizeof name, "f%03d_%03d", round, i);

            struct recorded_site site = {.function = frame_make(name, "", FRAME_MANAGED)};
            struct buffer sites = {.data = (uint8_t *)&site, .size = sizeof site};
            assert_int_equal(remote_names_find(&names, &sites, &numbers), 0);
        }
        remote_names_sweep(&names, 2);
        if (round == 5)
            early = remote_names_bytes(&names);
    }
    assert_int_equal(remote_names_bytes(&names), early);
    buffer_free(&numbers);
    remote_names_free(&names);
}

#define PAIRED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static void a_longer_history_takes_older_batches(void **state)
{
    struct pair *pair = *state;
    struct hub_limits longer = {3 * HISTORY, 64 * MIB};

    rig_run(&pair->bridge, 0, 3, STACKS("AB"));
    hub_set_limits(pair->reader.hub, longer);
    remotes_set_limits(pair->remotes, longer);
    advance(pair, 2 * HISTORY);
    send_batch(pair, 0, SECOND);
    assert_int_equal(time_in(ask(pair, "kind=wall&to=1001"), "AB"), SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIRED(batches_that_end_between_ticks_lose_nothing_of_a_request),
        PAIRED(a_target_that_two_sinks_send_counts_once),
        PAIRED(an_answer_waits_for_a_sender_but_not_for_long),
        PAIRED(a_stream_has_a_target_that_lived_within_one_batch),
        PAIRED(a_target_whose_end_was_lost_ends_with_the_gap),
        PAIRED(a_killed_bridge_is_missed_until_its_successor_reports),
        PAIRED(a_silent_host_ends_and_leaves_history),
        PAIRED(a_loss_across_batches_counts_once),
        PAIRED(a_total_says_when_its_bridge_sent_only_some_transactions),
        PAIRED(the_crowded_out_are_noted_and_the_kept_among_them_are_sent),
        PAIRED(a_nested_span_is_found_by_its_id),
        PAIRED(a_kept_transaction_outlives_its_target_and_the_names),
        PAIRED(one_step_ages_many_targets),
        PAIRED(batches_that_came_late_age_by_their_own_time),
        PAIRED(a_longer_history_takes_older_batches),
        PAIRED(names_last_as_long_as_history),
        cmocka_unit_test(names_that_nobody_uses_give_their_memory_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
