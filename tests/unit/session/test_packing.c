/* Old records and transactions are packed, which changes no answer. */
#include <stdio.h>

#include "core/links.h"
#include "core/recording.h"
#include "session/transactions/shelf.h"
#include "tests/unit/core/property.h"
#include "tests/unit/session/sdk_rig.h"

/* Small numbers are as likely as large ones. */
static uint64_t random_bits(uint64_t *seed, unsigned most)
{
    return random_under(seed, UINT64_C(1) << random_under(seed, most + 1));
}

static int64_t whole(const struct record *record, int64_t time)
{
    return record->thread == 0 ? time - time % MICROSECOND : time;
}

static struct record random_record(uint64_t *seed, const struct chunk *chunk)
{
    size_t count = BUFFER_COUNT(&chunk->records, struct record);
    const uint32_t *stacks = BUFFER_ITEMS(&chunk->stacks, uint32_t);
    struct record record = {.thread = UINT32_MAX * (uint32_t)random_under(seed, 4),
                            .kind = (uint8_t)(KIND_CPU + random_under(seed, KIND_PAUSES))};

    if (count && random_under(seed, 8))
        record = BUFFER_ITEMS(&chunk->records, struct record)[count - 1];
    if (random_under(seed, 3) == 0)
        record.start = record_end(&record);
    else if (random_under(seed, 2))
        record.start =
            whole(&record, (int64_t)random_bits(seed, 60) * (random_under(seed, 2) ? 1 : -1));
    if (random_under(seed, 2))
        record.duration = (uint32_t)whole(&record, (int64_t)random_bits(seed, 32));

    int64_t weights[] = {record.weight, record.duration, record.duration - record.weight,
                         (int64_t)random_bits(seed, 62) - 1};
    record.weight = whole(&record, weights[random_under(seed, COUNT_OF(weights))]);
    record.stack = random_under(seed, 2) ? STACK_OTHER : stacks[random_under(seed, 300)];
    if (random_under(seed, 2))
        record.samples = (uint16_t)random_bits(seed, 16);
    record.state = (uint8_t)random_under(seed, SAMPLE_PAUSED + 1);
    return record;
}

static struct buffer records_of(const struct chunk *chunk, struct chunk_filter filter,
                                uint32_t thread)
{
    struct chunk_walk walk = chunk_walk(chunk);
    struct buffer found = {0};

    for (const struct record *record; (record = chunk_next(&walk, &filter));) {
        if (record->thread == thread)
            buffer_append(&found, record, sizeof *record);
    }
    return found;
}

PROPERTY(a_packed_chunk_gives_the_same_records, 20)
{
    struct chunk plain = {.start = TIME_LATEST};
    size_t compared = 0;

    for (uint32_t i = 0; i < 300; i++)
        buffer_append(&plain.stacks, &(uint32_t){(i + 1) * 2654435761u}, sizeof i);
    for (int i = 0; i < 1000; i++) {
        struct record record = random_record(seed, &plain);

        plain.start = MIN(plain.start, record.start);
        BUFFER_PUSH(&plain.records, record);
    }

    struct chunk packed = {.start = plain.start};
    buffer_append(&packed.records, plain.records.data, plain.records.size);
    buffer_append(&packed.stacks, plain.stacks.data, plain.stacks.size);
    chunk_pack(&packed);
    assert_true(packed.packed);
    for (size_t i = 0; i < 1000; i++) {
        const struct record *near = &BUFFER_ITEMS(&plain.records, struct record)[i];
        int64_t from = record_end(near) - (int64_t)random_bits(seed, 40);
        struct chunk_filter filter = {near->kind, from, from + (int64_t)random_bits(seed, 60),
                                      near->state == SAMPLE_PUSHED};
        struct buffer expected = records_of(&plain, filter, near->thread);
        struct buffer found = records_of(&packed, filter, near->thread);

        assert_int_equal(found.size, expected.size);
        assert_memory_equal(found.data, expected.data, found.size);
        compared += BUFFER_COUNT(&found, struct record);
        buffer_free(&expected);
        buffer_free(&found);
    }
    assert_true(compared > 1000);
    chunk_free(&plain);
    chunk_free(&packed);
}

/* A pool's thread: it spins, which is summed in three, and then it sleeps. */
static void a_busy_threads_intervals_take_two_bytes_each(void **state)
{
    struct chunk chunk = {.start = 1000 * SECOND + 1};
    struct record record = {.start = chunk.start, .thread = 7, .kind = KIND_WALL};
    const struct {
        enum sample_state state;
        int64_t from, to, weight;
    } round[] = {{SAMPLE_ON_CPU, 0, 900, 500},
                 {SAMPLE_BLOCKED, 0, 900, 100},
                 {SAMPLE_QUEUED, 0, 900, 300},
                 {SAMPLE_BLOCKED, 900, 4000, 3100}};

    (void)state;
    for (size_t i = 0; i < 1000; i++) {
        size_t step = i % COUNT_OF(round);
        int64_t began = chunk.start + (int64_t)(i / COUNT_OF(round)) * 4 * MILLISECOND;

        record.state = (uint8_t)round[step].state;
        record.start = began + round[step].from * MICROSECOND;
        record.duration = (uint32_t)((round[step].to - round[step].from) * MICROSECOND);
        record.weight = round[step].weight * MICROSECOND;
        BUFFER_PUSH(&chunk.records, record);
    }
    chunk_pack(&chunk);
    assert_in_range(chunk.records.size, 1000, 2100);
    chunk_free(&chunk);
}

static struct event_span random_span(uint64_t *seed, uint64_t key)
{
    static const char *const names[] = {"", "a", "b"};
    struct event_span span = {.context = {{key, key - 1}, 2},
                              .role = (enum span_role)random_under(seed, 3),
                              .name = names[random_under(seed, 3)],
                              .status = ""};

    span.trace_id[random_under(seed, 16)] = (uint8_t)random_bits(seed, 8);
    span.span_id[random_under(seed, 8)] = (uint8_t)random_bits(seed, 8);
    return span;
}

static struct transaction *random_transaction(uint64_t *seed, struct transactions *store)
{
    uint64_t key = (store->begun + 1) << 16;
    int64_t end = 9 * SECOND + (int64_t)random_under(seed, 3 * SECOND);
    int64_t start = end - (int64_t)random_bits(seed, 30);
    struct event_span span = random_span(seed, key);
    struct transaction *transaction = transactions_begin(store, start, &span);

    for (uint64_t left = random_bits(seed, 8); left; left--) {
        int64_t time = start + (int64_t)random_bits(seed, 31);
        uint32_t thread = (uint32_t)random_bits(seed, 32);
        size_t children = transaction_child_count(transaction);

        span = random_span(seed, key + children + 1);
        if (random_under(seed, 4)) {
            transaction_enter_child(store, transaction, (uint32_t)children, thread, time);
            transaction_leave(transaction, thread + !random_under(seed, 4), time + MS(1));
        } else if (transaction_begin_child(store, transaction, time, &span) && left % 2) {
            transaction_child(transaction, children)->end = end;
        }
    }
    transaction->marked = random_under(seed, 2);
    transaction->failed = random_under(seed, 2);
    transaction->incomplete = random_under(seed, 2);
    transactions_end(store, transaction, end);
    return transaction;
}

#define assert_same(a, b, member) assert_memory_equal(&(a)->member, &(b)->member, sizeof(a)->member)

static void assert_same_transaction(const struct transaction *a, const struct transaction *b)
{
    assert_true(a->start == b->start && a->end == b->end && a->role == b->role && b->key);
    assert_true(a->marked == b->marked && a->failed == b->failed && a->incomplete == b->incomplete);
    assert_ptr_equal(a->labels, b->labels);
    assert_same(a, b, trace_id);
    assert_same(a, b, span_id);
    assert_int_equal(a->slices.size, b->slices.size);
    assert_memory_equal(a->slices.data, b->slices.data, a->slices.size);
    assert_int_equal(transaction_child_count(a), transaction_child_count(b));
    for (size_t i = 0; i < transaction_child_count(a); i++) {
        const struct child_span *left = transaction_child(a, i);
        const struct child_span *right = transaction_child(b, i);

        assert_true(left->start == right->start && left->end == right->end);
        assert_true(left->number == right->number && left->parent == right->parent);
        assert_true(left->role == right->role && left->labels == right->labels);
        assert_same(left, right, span_id);
    }
}

PROPERTY(a_bundle_gives_the_same_transactions, 40)
{
    struct transactions store;
    struct bundler bundler = {0};
    const struct packed *packed = NULL;
    struct transaction *transaction;

    transactions_init(&store, 64 * MIB);
    do
        transaction = random_transaction(seed, &store);
    while (bundler_add(&bundler, transaction));
    transactions_drop(&store, transaction);

    struct bundle *bundle = bundler_finish(&bundler, &store);
    TAILQ_FOREACH (transaction, &store.ended, link) {
        assert_true(bundler_suits(transaction));
        assert_non_null(packed = bundle_next(bundle, packed));
        assert_same_transaction(transaction, packed_borrow(&store, packed));
        assert_true(bundle->start <= transaction->start && bundle->end >= transaction->end);
    }
    assert_null(bundle_next(bundle, packed));
    bundle_put(&store, bundle);
    transactions_free(&store);
    assert_int_equal(store.labels.bytes, 0);
}

/* Each second has a hundred requests. They take 1 to 7 ms, and every tenth is named "rare". */
static void serve(struct rig *rig, int from, int to)
{
    for (int second = from; second < to; second++) {
        for (int i = second * 100; i < second * 100 + 100; i++)
            rig_request(rig, 1 + (uint32_t)i % 2, MS(i * 10 + 5), MS(i * 10 + 6 + i % 7),
                        (uint64_t)i + 1, i % 10 ? "common" : "rare");
        rig_run(rig, second, second + 1, STACKS(second % 2 ? "AB" : "AC", "AD"));
    }
}

static void describe_profile(struct buffer *out, const struct profile *profile)
{
    static const char *const stacks[] = {"AB", "AC", "AD"};

    buffer_printf(out, "%zu transactions, %zu links, flags %llx;", (size_t)profile->transactions,
                  links_count(profile), (unsigned long long)profile->flags);
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        buffer_printf(out, " %lld", (long long)time_in(profile, stacks[i]));
    if (profile->recording) {
        const struct recorded_target *target = recording_target(profile->recording, 0);

        buffer_printf(out, "; recorded %zu and %zu", target->samples.size,
                      target->transactions.size);
    }
}

/* All are about the first two seconds. */
static struct buffer describe_answers(struct rig *rig)
{
    static const struct {
        struct command command;
        const char *parameters;
    } questions[] = {
        {{COMMAND_PROFILE}, "kind=wall"},
        {{COMMAND_PROFILE}, "kind=cpu"},
        {{COMMAND_PROFILE}, "name=rare"},
        {{COMMAND_PROFILE}, "name=common&min_duration=3ms&thread=2"},
        {{COMMAND_PROFILE}, "percentile=90"},
        {{COMMAND_PROFILE}, TRACE("07")},
        {{COMMAND_PROFILE, .query.linked = true}, "kind=wall"},
        {{COMMAND_PROFILE, .query.with_history = true}, "kind=wall"},
        {{COMMAND_TRANSACTIONS, .query.in_order = true}, "name=rare&limit=5"},
    };
    struct buffer out = {0};

    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        struct command command = questions[i].command;

        command.query.to = RIG_EPOCH + 2 * SECOND;

        uint64_t ticket = rig_submit(rig, command, questions[i].parameters);
        rig_advance(rig, rig->now);

        const struct answer *answer = rig_answer(rig, ticket, 0);
        assert_true(answer->transactions.size || profile_total(answer->profile).time);
        if (answer->profile)
            describe_profile(&out, answer->profile);
        for (size_t j = 0; j < BUFFER_COUNT(&answer->transactions, struct transaction_info); j++) {
            const struct transaction_info *info =
                &BUFFER_ITEMS(&answer->transactions, struct transaction_info)[j];

            buffer_printf(&out, " %s %d %lld %lld;", info->name, info->trace_id[15],
                          (long long)info->start, (long long)info->slices[0].duration);
        }
        buffer_append_byte(&out, '\n');
    }
    return out;
}

static void answers_are_the_same_before_and_after(void **state)
{
    struct rig rig;

    (void)state;
    rig_open(&rig, 100 * SECOND, 64 * MIB);
    serve(&rig, 0, 4);
    assert_true(TAILQ_EMPTY(&rig.session->transactions.shelf));
    assert_false(history_chunk(&rig.session->history, 0)->packed);

    struct buffer before = describe_answers(&rig);
    size_t plain_bytes = transactions_bytes(&rig.session->transactions);
    rig_run(&rig, 4, 12, STACKS("AB", "AD"));
    assert_true(TAILQ_EMPTY(&rig.session->transactions.ended));
    assert_true(history_chunk(&rig.session->history, 0)->packed);
    assert_true(transactions_bytes(&rig.session->transactions) < plain_bytes / 4);

    struct buffer after = describe_answers(&rig);
    assert_string_equal(buffer_borrow_text(&after), buffer_borrow_text(&before));
    buffer_free(&before);
    buffer_free(&after);
    rig_close(&rig);
}

static void a_packed_span_and_its_child_are_found_by_id(void **state)
{
    struct rig *rig = *state;

    sdk_add_unsampled(rig, 8);

    struct sdk sdk = sdk_connect(rig, 1, "w");
    sdk_begin(&sdk, 1, MS(1), 1, 0, "outer");
    sdk_sample(&sdk, KIND_WALL, 1, MS(10), MS(9), "AB");
    sdk_begin(&sdk, 1, MS(10), 2, 1, "inner");
    sdk_sample(&sdk, KIND_WALL, 1, MS(30), MS(20), "AC");
    sdk_end(&sdk, MS(30), 2, "");
    sdk_end(&sdk, MS(31), 1, "500");
    sdk_send(&sdk, MS(31));
    sdk_mark(&sdk, SDK_PUSHED, 0, 0, 9 * SECOND, 0, "", 0);
    sdk_send(&sdk, 6 * SECOND);
    assert_true(TAILQ_EMPTY(&sdk.session->transactions.ended));

    assert_true(sdk_list(rig, SPAN("01"), 1)->failed);
    assert_string_equal(sdk_list(rig, SPAN("02"), 1)->name, "inner");
    assert_int_equal(profile_total(rig_ask(rig, SPAN("01"))->profile).time, MS(29));
    assert_int_equal(profile_total(rig_ask(rig, SPAN("02"))->profile).time, MS(20));
    assert_int_equal(rig_ask(rig, SPAN("03"))->failure, ERROR_NOT_FOUND);
    buffer_free(&sdk.batch);
}

static void a_packed_span_waits_for_its_pushed_samples_and_for_no_other_target(void **state)
{
    struct rig *rig = *state;
    struct hello hello = {.pushes = {false, true}, .sampler = "v8", .push_delay = 8 * SECOND};

    sdk_add_unsampled(rig, 8);

    struct sdk sdk = sdk_connect(rig, 1, "w");
    marks_greet(rig->session, 1, &hello, 0);
    sdk_begin(&sdk, 1, MS(1), 1, 0, "job");
    sdk_end(&sdk, MS(30), 1, "");
    sdk_send(&sdk, 6 * SECOND);
    assert_true(TAILQ_EMPTY(&sdk.session->transactions.ended));

    uint64_t ticket = rig_submit(rig, (struct command){.type = COMMAND_PROFILE}, SPAN("01"));
    sdk_send(&sdk, MS(6001));
    sdk_sample(&sdk, KIND_WALL, 1, MS(20), MS(20), "AB");
    sdk_mark(&sdk, SDK_PUSHED, 0, 0, MS(6002), 0, "", 0);
    sdk_send(&sdk, MS(6002));
    assert_non_null(rig_answer(rig, ticket, 0));
    assert_int_equal(time_in(rig_answer(rig, ticket, 0)->profile, "AB"), MS(20));
    buffer_free(&sdk.batch);
}

static void add_many(struct transactions *store, int count, int64_t start, int64_t end)
{
    while (count--) {
        struct event_span span = {.context = {{store->begun + 1}, 1}, .name = "a", .status = ""};

        transactions_end(store, transactions_begin(store, start, &span), end);
    }
}

static void a_profile_counts_more_transactions_than_a_stream_would_queue(void **state)
{
    struct rig rig;

    (void)state;
    rig_open(&rig, 100 * SECOND, 128 * MIB);
    for (int second = 0; second < 53; second++) {
        add_many(&rig.session->transactions, 20000, MS(second * 1000 + 1), MS(second * 1000 + 1));
        rig_run(&rig, second, second + 1, STACKS("AB"));
    }
    assert_int_equal(rig_ask(&rig, "name=a")->profile->transactions, 53 * 20000);
    rig_close(&rig);
}

static void few_are_unpacked_at_a_time(void **state)
{
    struct rig *rig = *state;
    struct transactions *store = &rig->session->transactions;

    add_many(store, 2000, MS(1), MS(2));
    rig_run(rig, 0, 8, STACKS("AB"));
    for (int i = 0; i < 10; i++) {
        struct command command = {COMMAND_PROFILE, .query.to = RIG_EPOCH + SECOND,
                                  .query.linked = true};

        rig_submit(rig, command, i % 2 ? "name=a" : "");
    }
    assert_true(hub_step(rig->hub, rig->now));
    assert_in_range(BUFFER_COUNT(&store->lent, struct transaction *), 0, 256);
}

static void bundles_across_the_horizon_come_back_only_within_the_budget(void **state)
{
    struct rig *rig = *state;
    struct transactions *store = &rig->session->transactions;

    add_many(store, 20000, MS(1999), MS(2001));
    rig_run(rig, 0, 8, STACKS("AB"));
    store->budget = 2 * transactions_bytes(store);
    shelf_revive(store, MS(2000));
    assert_in_range(transactions_bytes(store), store->budget / 2, store->budget * 5 / 4);
    assert_int_equal(store->dropped_until, MS(2001));
}

/* The reader has chosen it while it was packed, and history loses its start meanwhile. */
static void a_slow_reader_gets_what_was_folded_meanwhile(void **state)
{
    struct rig *rig = *state;

    rig_request(rig, 1, MS(1500), MS(3000), 1, "across");
    rig_run(rig, 0, 10, STACKS("AB"));
    assert_true(TAILQ_EMPTY(&rig->session->transactions.ended));

    uint64_t ticket =
        rig_submit(rig, (struct command){.type = COMMAND_FOLLOW, .interval = 60 * SECOND},
                   "name=across&last=10s");
    /* It does not read while a source of samples is silent. */
    assert_true(session_open(rig->session, SOURCE_RUNDOWN, 0, &(struct error){0}));
    hub_set_limits(rig->hub, (struct hub_limits){7500 * MILLISECOND, 64 * MIB});
    rig_advance(rig, rig->now);
    assert_in_range(session_oldest(rig->session), MS(1501), MS(2999));
    (void)session_close(rig->session, SOURCE_RUNDOWN, rig->now, &(struct error){0});
    rig_run(rig, 10, 62, STACKS("AB"));

    const struct profile *profile = rig_answer(rig, ticket, 0)->profile;
    assert_int_equal(time_in(profile, "AB"), MS(1500));
    assert_false(profile->flags & PROFILE_BEFORE_HISTORY);
}

static void every_request_in_history_is_whole_as_it_ages(void **state)
{
    struct rig *rig = *state;

    for (int second = 0; second < 30; second += 3) {
        serve(rig, second, second + 3);

        int64_t oldest = session_oldest(rig->session);
        int64_t to = rig->now - SECOND;
        struct command command = {COMMAND_PROFILE, .query.to = RIG_EPOCH + to};
        uint64_t ticket = rig_submit(rig, command, "name=common");
        int64_t expected = 0;

        rig_advance(rig, rig->now);
        for (int i = 0; MS(i * 10 + 6 + i % 7) <= to; i++)
            expected += i % 10 && MS(i * 10 + 6 + i % 7) > oldest ? MS(1 + i % 7) : 0;
        assert_int_equal(profile_total(rig_answer(rig, ticket, 0)->profile).time, expected);
        assert_false(rig_answer(rig, ticket, 0)->profile->flags &
                     (PROFILE_BEFORE_HISTORY | PROFILE_CROWDED_OUT));
    }
    assert_true(session_oldest(rig->session) > 15 * SECOND);
}

static void bundles_make_room_oldest_first_and_are_missed(void **state)
{
    struct rig rig;

    (void)state;
    rig_open(&rig, 100 * SECOND, 64 * MIB);
    serve(&rig, 0, 20);
    rig.session->transactions.budget = transactions_bytes(&rig.session->transactions);
    serve(&rig, 20, 30);

    const struct profile *profile = rig_ask(&rig, "name=rare")->profile;
    assert_true(profile->flags & PROFILE_CROWDED_OUT);
    assert_in_range(profile->transactions, 50, 250);
    assert_int_equal(profile->transactions, 300 - (profile->start - RIG_EPOCH - MS(5)) / MS(100));
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(a_packed_chunk_gives_the_same_records),
        cmocka_unit_test(a_busy_threads_intervals_take_two_bytes_each),
        SEEDED(a_bundle_gives_the_same_transactions),
        cmocka_unit_test(answers_are_the_same_before_and_after),
        RIGGED(a_packed_span_and_its_child_are_found_by_id),
        RIGGED(a_packed_span_waits_for_its_pushed_samples_and_for_no_other_target),
        cmocka_unit_test(a_profile_counts_more_transactions_than_a_stream_would_queue),
        RIGGED(few_are_unpacked_at_a_time),
        RIGGED(bundles_across_the_horizon_come_back_only_within_the_budget),
        RIGGED(a_slow_reader_gets_what_was_folded_meanwhile),
        RIGGED(every_request_in_history_is_whole_as_it_ages),
        cmocka_unit_test(bundles_make_room_oldest_first_and_are_missed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
