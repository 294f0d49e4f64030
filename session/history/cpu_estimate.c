/* Estimates CPU records from wall records and each thread's own CPU time. */
#include "session/history/cpu_estimate.h"

#include "core/clock.h"
#include "core/util.h"
#include "session/history/times.h"

/* A thread that runs in short bursts is caught by a sample only now and then. Its CPU time is
 * saved up for that sample, to at most this many periods, rather than put on its idle stack. */
#define CREDIT_PERIODS 8

#define MAX_BACKLOG (4 * MIB)

enum tier {
    TIER_MANAGED,
    TIER_NATIVE,
    TIER_BLOCKING,
    TIER_COUNT,
};

/* Thread 0 marks the end of a poll. */
struct reading {
    int64_t time;
    struct event_thread_time used;
    uint32_t thread;
};

/* One thread in one interval. */
struct account {
    struct event_thread_time used;
    int64_t sampled[TIER_COUNT];
    double share[TIER_COUNT];
    uint32_t thread;
};

struct pending_record {
    struct record record;
    size_t account;
    enum tier tier;
};

void cpu_estimate_init(struct cpu_estimate *estimate)
{
    *estimate = (struct cpu_estimate){.done = TIME_EARLIEST};
}

void cpu_estimate_free(struct cpu_estimate *estimate)
{
    buffer_free(&estimate->readings);
    buffer_free(&estimate->accounts);
    buffer_free(&estimate->records);
    table_free(&estimate->credit);
}

void cpu_estimate_add(struct cpu_estimate *estimate, const struct event *event)
{
    struct reading reading = {.time = event->time};

    if (event->type == EVENT_THREAD_TIME)
        reading = (struct reading){event->time, event->thread_time, event->thread};
    if (estimate->readings.size < MAX_BACKLOG)
        BUFFER_PUSH(&estimate->readings, reading);
}

void cpu_estimate_forget_thread(struct cpu_estimate *estimate, uint32_t thread)
{
    table_remove(&estimate->credit, thread);
}

/* A thread that leaves a wait is held there by the sampler itself, and shows as running far more
 * often than it does. So a function that blocks ranks last in either state. */
static enum tier find_tier(const struct history *history, struct codemap *code, uint32_t stack_id,
                           enum sample_state state, int64_t time)
{
    const struct stack *stack =
        stack_id == STACK_OTHER ? NULL : stacks_borrow(&history->stacks, stack_id);
    enum code_role role =
        stack ? codemap_leaf_role(code, stack->frames, stack->depth, time) : ROLE_PLAIN;

    if (role == ROLE_WAIT)
        return TIER_BLOCKING;
    return role == ROLE_SAFEPOINT || state == SAMPLE_RUNNING ? TIER_MANAGED : TIER_NATIVE;
}

bool cpu_estimate_is_managed(const struct history *history, struct codemap *code, uint32_t stack,
                             enum sample_state state, int64_t time)
{
    return find_tier(history, code, stack, state, time) == TIER_MANAGED;
}

static void settle_account(struct cpu_estimate *estimate, struct account *account,
                           int64_t most_credit)
{
    double running = (double)account->used.running;
    double budget = running + (double)table_get(&estimate->credit, account->thread);
    double wanted = (double)(account->sampled[TIER_MANAGED] + account->sampled[TIER_NATIVE]);

    /* On a busy machine, managed and native code alike spend part of their time queued. */
    double pace = running / MAX(running + (double)account->used.queued, 1);
    pace = MIN(MAX(pace, budget / MAX(wanted, 1)), 1);

    double credit = 0;
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        double sampled = (double)account->sampled[tier];

        if (tier == TIER_BLOCKING) {
            credit = MIN(budget, (double)most_credit);
            budget -= credit;
        }
        double given = MIN(budget, sampled * pace);
        account->share[tier] = given / MAX(sampled, 1);
        budget -= given;
    }
    if (credit >= 1)
        (void)table_put(&estimate->credit, account->thread, (uint64_t)credit);
    else
        table_remove(&estimate->credit, account->thread);
}

/* The part of a wall record in (from, to], whose ends are ticks, as a CPU record. */
static struct record cut(const struct history *history, struct record record, int64_t from,
                         int64_t to)
{
    int64_t end = MIN(record_end(&record), to);

    record.start = MAX(record.start, from);
    if (end - record.start != record.duration)
        record.samples = (uint16_t)(times_up_to(&history->ticks, end) -
                                    times_up_to(&history->ticks, record.start));
    record.duration = (uint32_t)(end - record.start);
    record.weight = record.duration;
    record.kind = KIND_CPU;
    return record;
}

/* Covers the ticks up to `time`. A thread with no reading was idle or has ended: its managed
 * code counts in full, and nothing else does. */
static void estimate_interval(struct cpu_estimate *estimate, struct history *history,
                              struct codemap *code, const struct reading *readings, size_t count,
                              int64_t time)
{
    size_t ticks = times_up_to(&history->ticks, time);
    int64_t to = ticks ? times_at(&history->ticks, ticks - 1) : TIME_EARLIEST;
    struct history_walk walk = {history, {KIND_WALL, estimate->done, to}};
    struct table account_of = {0};

    if (to <= estimate->done)
        return;
    estimate->done = to;
    buffer_clear(&estimate->accounts);
    buffer_clear(&estimate->records);
    for (size_t i = 0; i < count; i++) {
        struct account account = {.used = readings[i].used, .thread = readings[i].thread};

        if (BUFFER_PUSH(&estimate->accounts, account))
            (void)table_put(&account_of, account.thread, i + 1);
    }

    struct account *accounts = BUFFER_ITEMS(&estimate->accounts, struct account);
    for (const struct record *record; (record = history_next(&walk));) {
        struct pending_record pending = {.account = table_get(&account_of, record->thread)};

        pending.tier = find_tier(history, code, record->stack, record->state, record_end(record));
        if (!pending.account && pending.tier != TIER_MANAGED)
            continue;
        pending.record = cut(history, *record, walk.filter.from, to);
        if (pending.account)
            accounts[pending.account - 1].sampled[pending.tier] += pending.record.duration;
        BUFFER_PUSH(&estimate->records, pending);
    }
    table_free(&account_of);
    for (size_t i = 0; i < BUFFER_COUNT(&estimate->accounts, struct account); i++)
        settle_account(estimate, &accounts[i], CREDIT_PERIODS * history->period);

    for (size_t i = 0; i < BUFFER_COUNT(&estimate->records, struct pending_record); i++) {
        struct pending_record pending = BUFFER_ITEMS(&estimate->records, struct pending_record)[i];
        double share = pending.account ? accounts[pending.account - 1].share[pending.tier] : 1;

        pending.record.weight = (int64_t)(share * pending.record.duration);
        if (pending.tier != TIER_MANAGED)
            pending.record.samples = share < 0.25 ? 0 : pending.record.samples;
        if (pending.record.weight > 0)
            history_add_record(history, &pending.record);
    }
}

void cpu_estimate_advance(struct cpu_estimate *estimate, struct history *history,
                          struct codemap *code, int64_t final)
{
    const struct reading *readings = BUFFER_ITEMS(&estimate->readings, struct reading);
    size_t count = BUFFER_COUNT(&estimate->readings, struct reading);
    size_t first = 0;

    for (size_t i = 0; i < count && readings[i].time <= final; i++) {
        if (readings[i].thread)
            continue;
        estimate_interval(estimate, history, code, readings + first, i - first, readings[i].time);
        /* A target that is stopped has no ticks, and must not hold queries up. */
        if (history->last_tick <= readings[i].time && final != TIME_LATEST)
            estimate->done = MAX(estimate->done, readings[i].time);
        first = i + 1;
    }
    if (first)
        buffer_consume(&estimate->readings, first * sizeof *readings);
    if (final == TIME_LATEST) {
        estimate_interval(estimate, history, code, NULL, 0, final);
        estimate->done = final;
    }
}
