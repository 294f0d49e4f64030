/* Random operations on the hub. Whatever happens, each command gets one last answer, and a profile
 * that carries no warning holds exactly the time that it should. */
#include <stdlib.h>

#include "tests/unit/core/property.h"
#include "tests/unit/session/rig.h"

#define TURNS 600
#define THREADS 3
#define PERIOD MS(10)
#define MAX_TICKETS (TURNS + 1)
#define MAX_OPEN 48
#define WARNINGS (PROFILE_BEFORE_HISTORY | PROFILE_INCOMPLETE | PROFILE_TARGET_ENDED)

struct ticket {
    enum command_type type;
    int threads; /* how many it covers all the time, or 0 if that is not known */
    bool done;
};

struct world {
    struct rig rig;
    uint64_t seed;
    int64_t time; /* of the last tick; the rig's clock is the same between turns */
    uint64_t last_key;
    uint64_t open[MAX_OPEN]; /* keys of requests, or 0 */
    uint64_t running[THREADS];
    uint64_t losses;
    bool resting;
    bool gapless; /* one session so far, so time must add up */
    struct ticket tickets[MAX_TICKETS];
};

static uint32_t below(struct world *world, uint64_t limit)
{
    return (uint32_t)random_under(&world->seed, limit);
}

static void tick(struct world *world)
{
    static const char *const stacks[] = {"AB", "AB", "ABC", "Aw", "Aw", "An", "ABp", "A?", ""};
    struct event poll = {.type = EVENT_THREAD_TIME, .time = world->time += PERIOD};

    for (uint32_t thread = 1; world->rig.session && thread <= THREADS; thread++) {
        rig_sample(&world->rig, thread, world->time, stacks[below(world, COUNT_OF(stacks))]);
        poll.thread = thread;
        poll.thread_time.running = 1 + below(world, 10 * PERIOD);
        if (world->time % (10 * PERIOD) == 0)
            session_emit(world->rig.session, SOURCE_SYSTEM, &poll);
    }
    poll.type = EVENT_THREAD_POLL;
    if (world->rig.session && world->time % (10 * PERIOD) == 0)
        session_emit(world->rig.session, SOURCE_SYSTEM, &poll);
}

static void leave(struct world *world, uint64_t key, int64_t time)
{
    for (uint32_t i = 0; i < THREADS; i++) {
        if (world->running[i] == key) {
            rig_switch(&world->rig, i + 1, time, 0);
            world->running[i] = 0;
        }
    }
}

/* No request runs on two threads at once, so its wall profile adds up to its duration. */
static void trace(struct world *world, int64_t time)
{
    struct rig *rig = &world->rig;
    uint64_t *key = &world->open[below(world, MAX_OPEN)];
    uint32_t thread = 1 + below(world, THREADS);
    uint32_t choice = below(world, 8);

    if (*key)
        leave(world, *key, time);
    if (!*key) {
        world->running[thread - 1] = *key = ++world->last_key;
        rig_span(rig, EVENT_SPAN_BEGIN, thread, time, *key, 0, SPAN_REQUEST,
                 choice & 1 ? "a" : "b");
    } else if (choice < 3) {
        rig_span(rig, EVENT_SPAN_END, thread, time, *key, 0, SPAN_REQUEST, "");
        *key = 0;
    } else if (choice == 3) {
        world->running[thread - 1] = *key;
        rig_span(rig, EVENT_SPAN_BEGIN, thread, time, *key << 32, *key, SPAN_CALL, "call");
    } else if (choice == 4) {
        rig_span(rig, EVENT_SPAN_END, thread, time, *key << 32, *key, SPAN_CALL, "");
    } else if (choice > 5) {
        world->running[thread - 1] = *key;
        rig_switch(rig, thread, time, *key);
    }
}

static void begin_command(struct world *world)
{
    static const struct {
        const char *parameters;
        enum command_type type;
        int threads;
    } commands[] = {
        {"kind=wall", COMMAND_PROFILE, THREADS},
        {"kind=wall&last=3s&thread=2", COMMAND_PROFILE, 1},
        {"last=1s", COMMAND_PROFILE, 0},
        {"name=a", COMMAND_PROFILE, 0},
        {"percentile=90&kind=cpu&focus=B", COMMAND_PROFILE, 0},
        {"trace_id=00000000000000000000000000000005", COMMAND_PROFILE, 0},
        {"span_id=0000000000000001", COMMAND_PROFILE, 0},
        {"kind=wall&from=1001&to=1009", COMMAND_PROFILE, THREADS},
        {"pid=99", COMMAND_PROFILE, 0},
        {"kind=wall", COMMAND_RECORD, THREADS},
        {"kind=wall&last=1s", COMMAND_FOLLOW, THREADS},
        {"name=b&last=2s", COMMAND_FOLLOW, 0},
        {"name=a&last=1s", COMMAND_WATCH, 0},
        {"limit=3", COMMAND_TRANSACTIONS, 0},
        {"name=a", COMMAND_TARGETS, 0},
        {"", COMMAND_ATTACH, THREADS},
        {"last=1500ms", COMMAND_ATTACH, THREADS},
        {"thread=1&thread=3", COMMAND_ATTACH, 2},
        {"kind=cpu&span_id=0000000000000001&tag=k:v", COMMAND_ATTACH, 0},
    };
    size_t i = below(world, COUNT_OF(commands));
    struct command command = {.type = commands[i].type,
                              .interval = MS(500 + below(world, 4000)),
                              .profiles = below(world, 4)};

    world->tickets[world->rig.last_ticket + 1] =
        (struct ticket){commands[i].type, commands[i].threads, false};
    rig_submit(&world->rig, command, commands[i].parameters);
}

static void end_command(struct world *world, uint64_t ticket, enum command_type type)
{
    rig_submit(&world->rig, (struct command){.type = type, .ticket = ticket}, "status=ok");
    world->tickets[ticket].done |= type == COMMAND_CANCEL;
}

static void check_profile(const struct world *world, const struct answer *answer)
{
    const struct ticket *ticket = &world->tickets[answer->ticket];
    const struct profile *profile = answer->profile;
    int64_t total = profile_total(profile).time;

    for (size_t i = 0; i < profile_row_count(profile); i++)
        assert_true(profile_row(profile, i)->weight.time >= 0);
    /* Transactions that are merged may each have lived through the same loss. */
    if (!profile->transactions)
        assert_true(profile->losses.count[LOSS_MALFORMED] <= world->losses);
    if (!world->gapless || (profile->flags & WARNINGS))
        return;
    if (ticket->threads)
        assert_int_equal(total, ticket->threads * (profile->end - profile->start));
    else if (ticket->type == COMMAND_WATCH && profile->transactions)
        assert_int_equal(total, profile->end - profile->start);
}

static void take_answers(struct world *world)
{
    for (size_t i = 0; i < BUFFER_COUNT(&world->rig.answers, struct answer *); i++) {
        struct answer *answer = BUFFER_ITEMS(&world->rig.answers, struct answer *)[i];

        assert_false(world->tickets[answer->ticket].done);
        world->tickets[answer->ticket].done = answer->last;
        if (answer->profile)
            check_profile(world, answer);
        answer_destroy(answer);
    }
    buffer_clear(&world->rig.answers);
}

static void forget_requests(struct world *world)
{
    memset(world->open, 0, sizeof world->open);
    memset(world->running, 0, sizeof world->running);
}

static void end_session(struct world *world)
{
    if (world->rig.session)
        session_end(world->rig.session, world->time);
    world->rig.session = NULL;
    world->gapless = world->resting = false;
    forget_requests(world);
}

static void disturb_source(struct world *world, uint32_t choice)
{
    struct session *session = world->rig.session;
    struct event loss = {EVENT_LOSS, 1, world->time, .loss = {LOSS_MALFORMED, 1, world->time - 1}};
    struct error error;

    if (world->resting) {
        assert_true(session_open(session, SOURCE_SPANS, world->time, &error));
        world->resting = false;
    } else if (choice == 0) {
        (void)session_close(session, SOURCE_SPANS, world->time, &error);
        world->resting = true;
        forget_requests(world);
    } else if (choice == 1) {
        loss.loss.kind = LOSS_DROPPED;
        session_emit(session, SOURCE_SPANS, &loss);
    } else {
        session_emit(session, SOURCE_SAMPLES, &loss);
        world->losses++;
    }
}

static void take_turn(struct world *world, bool may_end)
{
    struct rig *rig = &world->rig;
    uint32_t choice = below(world, 100);

    for (uint32_t ticks = 1 + below(world, 6); ticks; ticks--) {
        if (rig->session && !world->resting && below(world, 2))
            trace(world, world->time + 1 + below(world, PERIOD - 1));
        tick(world);
    }
    rig->now = world->time;
    if (choice < 15)
        begin_command(world);
    else if (choice < 50 && rig->last_ticket)
        end_command(world, 1 + below(world, rig->last_ticket),
                    choice < 40 ? COMMAND_STOP : COMMAND_CANCEL);
    else if (choice < 56)
        rig->outlet_full = choice == 50;
    else if (choice < 59 && rig->session)
        disturb_source(world, below(world, 8));
    else if (choice == 59 && may_end)
        end_session(world);
    else if (choice < 64 && !rig->session)
        rig_add_session(rig, RIG_PID, "shop");
    take_answers(world);
    if (below(world, 4))
        rig_advance(rig, world->time);
    take_answers(world);
}

PROPERTY(every_command_is_answered_once_and_time_adds_up, 12)
{
    static const size_t memories[] = {40 * KIB, 512 * KIB, 64 * MIB};
    struct world *world = calloc(1, sizeof *world);

    assert_non_null(world);
    world->seed = *seed;
    world->gapless = true;

    size_t memory = memories[below(world, COUNT_OF(memories))];
    bool may_end = below(world, 4) == 0;
    rig_open(&world->rig, MS(below(world, 5000)), memory);
    world->rig.session->history.period = PERIOD;
    for (int turn = 0; turn < TURNS; turn++)
        take_turn(world, may_end);

    /* Once the targets have ended, nothing may wait for their history to age out. */
    if (!world->rig.session)
        rig_add_session(&world->rig, RIG_PID, "shop");
    end_session(world);
    world->rig.outlet_full = false;
    for (uint64_t ticket = 1; ticket <= world->rig.last_ticket; ticket++)
        end_command(world, ticket, COMMAND_STOP);
    rig_advance(&world->rig, world->time);
    take_answers(world);
    for (uint64_t ticket = 1; ticket <= world->rig.last_ticket; ticket++)
        assert_true(world->tickets[ticket].done);
    rig_advance(&world->rig, world->time + 10 * SECOND);
    rig_close(&world->rig);
    free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(every_command_is_answered_once_and_time_adds_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
