/* History answers random queries as a table of every millisecond does: for either sampler, with
 * spans from the runtime or from an SDK, that come late, while old history is packed and evicted.
 */
#include <stdio.h>

#include "tests/unit/core/property.h"
#include "tests/unit/session/sdk_rig.h"

/* Times are in milliseconds. Moment N is the time from N - 1 to N. */
#define MOMENTS 24000
#define HISTORY 9000
#define LATEST_SPANS 2500
#define ROUND 100
#define LONG_WAIT 2000 /* one that goes on is a sample again this often */
#define THREADS 3
#define MAX_SPANS 255
#define MAX_QUESTIONS 256
#define STACK_COUNT 4

static const char *const stacks[STACK_COUNT] = {"A", "AB", "AC", "ABD"};

struct cell {
    uint8_t stack;
    uint8_t span; /* that the thread ran, or 0 */
    bool sampled;
};

struct span {
    int start;
    int end; /* 0 while it is open */
    uint8_t parent;
    uint8_t root;
};

/* It is about a span, or else about a range. */
struct question {
    uint64_t ticket;
    int asked;
    int from;
    int to;
    uint8_t span;
    uint32_t thread; /* or 0 for all */
};

struct world {
    struct rig rig;
    struct sdk sdk; /* if it has a session, it marks the spans */
    uint64_t *seed;
    bool waits; /* the kernel reports each wait; else a sampler ticks */
    int now;
    int next_delivery;
    struct buffer unsent; /* struct event: the runtime's spans */

    struct cell cells[THREADS + 1][MOMENTS + 1];
    int since[THREADS + 1]; /* its last sample, or the start of its wait */
    uint8_t stack[THREADS + 1];
    uint8_t running[THREADS + 1];
    struct span spans[MAX_SPANS + 1];
    uint8_t span_count;
    struct question questions[MAX_QUESTIONS];
    size_t question_count;
};

static int below(struct world *world, int limit)
{
    return (int)random_under(world->seed, (uint64_t)limit);
}

/* One of the last `count`, or 0. */
static uint8_t recent_span(struct world *world, int count)
{
    int key = world->span_count - below(world, count);

    return (uint8_t)MAX(key, 0);
}

static void report_wait(struct world *world, uint32_t thread, bool open)
{
    uint64_t frames[RIG_MAX_DEPTH];
    struct event_interval wait = {.since = MS(world->since[thread]), .stands_for = 1, .open = open};

    wait.sample = (struct event_sample){
        frames, .depth = rig_addresses(stacks[world->stack[thread]], frames),
        .state = SAMPLE_BLOCKED, .weight = MS(world->now - world->since[thread])};
    session_emit(world->rig.session, SOURCE_KERNEL,
                 &(struct event){EVENT_INTERVAL, thread, MS(world->now), .interval = wait});
}

/* A tick's sample stands for the time before it, and a wait's for the time after it. */
static void sample(struct world *world)
{
    bool tick = world->now == 1 || world->now % ROUND == 0 || below(world, 8) == 0;

    for (uint32_t thread = 1; thread <= THREADS; thread++) {
        int age = world->now - world->since[thread];
        bool begins = age == 1 || world->now % LONG_WAIT == 1;
        bool ends = world->waits ? below(world, thread == 1 ? 3000 : 150) == 0 : tick;

        world->cells[thread][world->now] = (struct cell){
            world->stack[thread], world->running[thread], world->waits ? begins : tick};
        if (world->waits && (ends || age == 1))
            report_wait(world, thread, !ends);
        else if (ends)
            rig_sample(&world->rig, thread, MS(world->now), stacks[world->stack[thread]]);
        if (ends)
            world->since[thread] = world->now;
        if (ends && (world->waits || below(world, 4) == 0))
            world->stack[thread] = (uint8_t)below(world, STACK_COUNT);
    }
}

static bool is_within(const struct world *world, uint8_t span, uint8_t outer)
{
    while (span && span != outer)
        span = world->spans[span].parent;
    return span != 0;
}

static void tell(struct world *world, enum event_type type, uint32_t thread, uint8_t key)
{
    const struct span *span = &world->spans[key];
    struct span_context context = {0};
    struct event event = {type, thread, MS(world->now), .span = {.name = "", .status = ""}};

    if (world->sdk.session && type == EVENT_SPAN_BEGIN)
        sdk_begin(&world->sdk, thread, event.time, key, span->parent, "");
    else if (world->sdk.session && type == EVENT_SPAN_END)
        sdk_end(&world->sdk, event.time, key, "");
    else if (world->sdk.session)
        sdk_switch(&world->sdk, thread, event.time, key);
    for (uint8_t at = key; at && context.count < EVENT_MAX_CONTEXT; at = world->spans[at].parent)
        context.keys[context.count++] = at;
    event.span.role = span->parent ? SPAN_WORK : SPAN_REQUEST;
    event.span.span_id[7] = key;
    *(type == EVENT_SWITCH ? &event.context : &event.span.context) = context;
    if (!world->sdk.session)
        BUFFER_PUSH(&world->unsent, event);
}

static void end_span(struct world *world, uint8_t key)
{
    for (int child = world->span_count; child >= key; child--) {
        struct span *span = &world->spans[child];

        if (span->end || !is_within(world, (uint8_t)child, key))
            continue;
        span->end = world->now;
        tell(world, EVENT_SPAN_END, 1, (uint8_t)child);
        for (uint32_t thread = 1; thread <= THREADS; thread++)
            world->running[thread] =
                world->running[thread] == child ? span->parent : world->running[thread];
    }
}

/* The first span stays open for longer than history lasts. */
static void trace(struct world *world)
{
    uint32_t thread = 1 + (uint32_t)below(world, THREADS);
    uint8_t key = recent_span(world, 8);
    int choice = below(world, 8);

    key = below(world, 8) == 0 && world->span_count ? 1 : key;
    key = world->spans[key].end ? 0 : key;
    if (choice < 2 && world->span_count < MAX_SPANS) {
        uint8_t parent = choice ? key : 0;

        key = ++world->span_count;
        world->spans[key] =
            (struct span){world->now, 0, parent, parent ? world->spans[parent].root : key};
        tell(world, EVENT_SPAN_BEGIN, thread, world->running[thread] = key);
    } else if (choice < 5 && key && (key > 1 || world->now > 2 * HISTORY)) {
        end_span(world, key);
    } else {
        tell(world, EVENT_SWITCH, thread, world->running[thread] = key);
    }
}

static void ask(struct world *world)
{
    struct question question = {.asked = world->now, .thread = (uint32_t)below(world, THREADS + 1)};
    uint8_t key = recent_span(world, 1 + below(world, 100));
    struct command command = {.type = COMMAND_PROFILE, .query.kind = KIND_WALL};

    key = below(world, 8) == 0 ? 1 : key;
    key = world->sdk.session ? key : world->spans[key].root;
    if (world->spans[key].end) {
        question.span = command.query.span_id[7] = key;
        question.from = world->spans[key].start;
        question.to = world->spans[key].end;
    } else {
        question.to = world->now - below(world, MIN(world->now, 2 * HISTORY));
        question.from = question.to - 1 - below(world, MIN(question.to, HISTORY));
        command.query.from = RIG_EPOCH + MS(question.from);
        command.query.to = RIG_EPOCH + MS(question.to);
    }
    if (question.thread)
        BUFFER_PUSH(&command.query.threads, question.thread);
    command.query.in_order = below(world, 2);
    question.ticket = rig_submit(&world->rig, command, "idle=true");
    world->questions[world->question_count++] = question;
}

static void deliver_spans(struct world *world)
{
    for (size_t i = 0; i < BUFFER_COUNT(&world->unsent, struct event); i++)
        session_emit(world->rig.session, SOURCE_SPANS,
                     &BUFFER_ITEMS(&world->unsent, struct event)[i]);
    buffer_free(&world->unsent);
    if (world->sdk.session)
        sdk_send(&world->sdk, MS(world->now));
    world->next_delivery = world->now + below(world, LATEST_SPANS);
}

/* Questions are asked only when all spans are in, as an answer does not wait for late ones. */
static void end_round(struct world *world)
{
    bool delivers = world->now >= world->next_delivery;

    if (world->waits)
        session_emit(world->rig.session, SOURCE_KERNEL,
                     &(struct event){.type = EVENT_WATERMARK, .time = MS(world->now)});
    else
        session_emit(world->rig.session, SOURCE_SYSTEM,
                     &(struct event){.type = EVENT_THREAD_POLL, .time = MS(world->now)});
    if (delivers)
        deliver_spans(world);
    world->rig.session->marks.heard_until = MS(world->now);
    rig_advance(&world->rig, MS(world->now));
    for (int i = 0; delivers && world->now < MOMENTS - 1000 && i < 12; i++) {
        if (world->question_count < MAX_QUESTIONS)
            ask(world);
    }
}

struct expectation {
    struct weight stacks[STACK_COUNT];
    int64_t running;
    int64_t awaiting;
};

static struct expectation expect(const struct world *world, const struct question *question,
                                 int from)
{
    struct expectation expected = {0};

    for (int moment = from + 1; moment <= question->to; moment++) {
        bool run = false;

        for (uint32_t thread = 1; thread <= THREADS; thread++) {
            struct cell cell = world->cells[thread][moment];

            if (question->span && !is_within(world, cell.span, question->span))
                continue;
            run = true;
            if (question->thread && thread != question->thread)
                continue;
            weight_add(&expected.stacks[cell.stack], (struct weight){cell.sampled, MS(1), 0});
            expected.running += MS(1);
        }
        expected.awaiting += run || question->thread ? 0 : MS(1);
    }
    return expected;
}

/* An answer takes a few rounds. */
static int kept_since(const struct question *question)
{
    return question->asked + 3 * ROUND - HISTORY;
}

static void check_profile(const struct world *world, const struct question *question,
                          const struct profile *profile, int from)
{
    struct expectation expected = expect(world, question, from);

    for (size_t i = 0; i < STACK_COUNT; i++) {
        char name[32];

        (void)snprintf(name, sizeof name, "%s%s", stacks[i], world->waits ? "[blocked]" : "");
        assert_int_equal(weight_in(profile, name).samples, expected.stacks[i].samples);
        /* The samples of a sampler that ticks only share out the time of a slice. */
        if (world->waits || !question->span)
            assert_int_equal(time_in(profile, name), expected.stacks[i].time);
    }
    assert_int_equal(time_in(profile, "[awaiting]"), expected.awaiting);
    /* What has left history no longer says which thread its [unsampled] was on. */
    if (question->span && question->thread && question->from <= kept_since(question))
        assert_in_range(profile_total(profile).time, 0, expected.running);
    else
        assert_int_equal(profile_total(profile).time, expected.running + expected.awaiting);
}

/* Returns whether the answer was whole. One may lack only what history need not have kept. */
static bool check_answer(const struct world *world, const struct question *question)
{
    const struct answer *answer = rig_answer(&world->rig, question->ticket, 0);

    assert_non_null(answer);
    if (answer->failure) {
        assert_true(question->to <= kept_since(question));
        return false;
    }

    const struct profile *profile = answer->profile;
    if (!(profile->flags & PROFILE_BEFORE_HISTORY)) {
        check_profile(world, question, profile, question->from);
        return true;
    }
    assert_true(question->from <= kept_since(question) && question->span != 1);
    if (!question->span)
        check_profile(world, question, profile, (int)((profile->start - RIG_EPOCH) / MS(1)));
    return false;
}

PROPERTY(history_answers_as_a_table_of_every_millisecond_does, 16)
{
    static struct world world;
    size_t whole = 0;

    memset(&world, 0, sizeof world);
    world.seed = seed;
    world.waits = below(&world, 2);
    rig_open(&world.rig, MS(HISTORY), 64 * MIB);
    if (world.waits) {
        assert_true(session_open(world.rig.session, SOURCE_KERNEL, 0, &(struct error){0}));
        session_emit(
            world.rig.session, SOURCE_KERNEL,
            &(struct event){EVENT_HEADER, .header = {.period = MS(10), .intervals = true}});
    }
    if (below(&world, 2))
        world.sdk = sdk_connect(&world.rig, 1, "");
    for (world.now = 1; world.now <= MOMENTS; world.now++) {
        sample(&world);
        if (below(&world, 20) == 0)
            trace(&world);
        if (world.now % ROUND == 0)
            end_round(&world);
    }
    for (size_t i = 0; i < world.question_count; i++)
        whole += check_answer(&world, &world.questions[i]);
    assert_true(whole > world.question_count / 3 && session_oldest(world.rig.session) > 0);
    buffer_free(&world.unsent);
    buffer_free(&world.sdk.batch);
    rig_close(&world.rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(history_answers_as_a_table_of_every_millisecond_does),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
