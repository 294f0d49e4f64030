/* Keeps what profiling costs within a share of a target's CPU time. */
#include "session/schedule/budget.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/util.h"

/* An account holds what it is paid in this long, and owes at most what it is paid in that. */
#define SAVING_TIME (5 * SECOND)
#define LONGEST_REST (300 * SECOND)

/* Starting and stopping have a cost too, and a window must be long beside a request. */
#define SAMPLING_WINDOW SECOND
#define TRACING_WINDOW (SECOND / 4)
#define SHORTEST_REST (2 * SECOND)

/* A rest is cut short when the load has been under half for this long. The time doubles with each
 * pardon, or a load that comes in bursts would be profiled in every one. */
#define CALM_TIME (3 * SECOND)
#define MOST_PARDONS 7
#define PARDON_MEMORY (60 * SECOND)
#define NOTABLE_LOAD 0.1

/* An order takes a moment, and word of a cost another. */
#define SETTLING_TIME (SECOND / 2)

#define LOAD_TIME (SECOND / 2)
#define MEAN_TIME (30 * SECOND)

/* The rate is lowered until it fills this much of its room, and raised if it would then fill less
 * than that. The gap between the two keeps it still under a steady load. */
#define REVIEW_TIME (SECOND / 2)
#define FULL 0.9
#define EASY 0.6
#define EASY_REVIEWS 6
#define LONGEST_PERIOD (100 * MILLISECOND)

__attribute__((format(printf, 3, 4))) static void note(struct budget *budget, int64_t now,
                                                       const char *format, ...)
{
    struct budget_report *report = &budget->report;
    va_list args;

    if (report->change_count++ >= BUDGET_CHANGES_KEPT)
        memmove(report->changes, report->changes + 1,
                sizeof report->changes - sizeof *report->changes);

    struct budget_change *change = &report->changes[budget_report_changes(report) - 1];
    change->time = now;
    va_start(args, format);
    (void)vsnprintf(change->text, sizeof change->text, format, args);
    va_end(args);
}

static double hertz(int64_t period)
{
    return (double)SECOND / (double)period;
}

static double base_load(const struct budget *budget)
{
    return MAX(budget->load, BUDGET_LEAST_LOAD);
}

static double income_in(const struct budget *budget, int64_t time)
{
    return budget->terms.limit * base_load(budget) * (double)time;
}

/* Requests are traced in a schedule's rests too, so only the samplers save up through them. */
static int64_t saving_time(const struct budget *budget, const struct budget_account *account)
{
    return SAVING_TIME + (account == &budget->sampling ? budget->terms.cycle : 0);
}

static double ceiling(const struct budget *budget, const struct budget_account *account)
{
    return income_in(budget, saving_time(budget, account));
}

struct budget budget_make(struct budget_terms terms, int64_t now)
{
    struct budget budget = {
        .sampling.since = now,
        .tracing.since = now,
        .report = {.limit = terms.limit, .period = terms.period, .sampled = 1, .traced = 1},
        .terms = terms,
        .review.settled = TIME_EARLIEST,
        .last_step = now};

    budget.sampling.balance = ceiling(&budget, &budget.sampling);
    budget.tracing.balance = ceiling(&budget, &budget.tracing);
    return budget;
}

static int64_t cost_of(const struct budget_reading *reading, enum expense expense)
{
    return reading->costs.in_target[expense] + reading->costs.in_bridge[expense];
}

static double sum(const int64_t costs[EXPENSE_COUNT])
{
    return (double)(costs[EXPENSE_RATE] + costs[EXPENSE_SAMPLING] + costs[EXPENSE_TRACING]);
}

static void update_means(struct budget *budget, const struct costs *costs, double base,
                         int64_t elapsed)
{
    double fade = exp(-(double)elapsed / MEAN_TIME);
    double time = (double)elapsed;

    budget->means.time = fade * budget->means.time + time;
    budget->means.base = fade * budget->means.base + base;
    budget->means.in_target = fade * budget->means.in_target + sum(costs->in_target);
    budget->means.in_bridge = fade * budget->means.in_bridge + sum(costs->in_bridge);
    budget->means.sampled = fade * budget->means.sampled + (budget->sampling.held ? 0 : time);
    budget->means.traced = fade * budget->means.traced + (budget->tracing.held ? 0 : time);
    budget->report.in_target = budget->means.in_target / budget->means.base;
    budget->report.in_bridge = budget->means.in_bridge / budget->means.base;
    budget->report.sampled = budget->means.sampled / budget->means.time;
    budget->report.traced = budget->means.traced / budget->means.time;
}

/* Each gets half, and what the other has no room for. */
static void pay(struct budget *budget, const struct budget_reading *reading, double base)
{
    struct budget_account *sampling = &budget->sampling;
    struct budget_account *tracing = &budget->tracing;
    double half = budget->terms.limit * base / 2;
    double least = -income_in(budget, LONGEST_REST);
    double samples = sampling->balance + half -
                     (double)(cost_of(reading, EXPENSE_RATE) + cost_of(reading, EXPENSE_SAMPLING));
    double traces = tracing->balance + half - (double)cost_of(reading, EXPENSE_TRACING);

    double to_samples = MIN(MAX(traces - ceiling(budget, tracing), 0), half);
    double to_traces = MIN(MAX(samples - ceiling(budget, sampling), 0), half);
    sampling->balance = MAX(MIN(samples + to_samples, ceiling(budget, sampling)), least);
    tracing->balance = MAX(MIN(traces + to_traces, ceiling(budget, tracing)), least);
}

static bool can_lower(int64_t period)
{
    return 2 * period <= LONGEST_PERIOD;
}

static void lower_rate(struct budget *budget, double excess, double share, int64_t now)
{
    int64_t before = budget->report.period;
    int64_t period = before;

    while (excess > FULL && can_lower(period)) {
        period *= 2;
        excess /= 2;
    }
    if (period == before)
        return;
    budget->report.period = period;
    budget->review.excess = 0;
    budget->review.settled = now + SETTLING_TIME;
    note(budget, now, "lowered the rate from %.5g to %.5g Hz, as sampling cost %.1f%%",
         hertz(before), hertz(period), 100 * share);
}

static void raise_rate(struct budget *budget, double excess, int64_t now)
{
    int64_t before = budget->report.period;
    int64_t period = before;

    while (2 * excess < EASY && period > budget->terms.period) {
        period /= 2;
        excess *= 2;
    }
    budget->report.period = period;
    budget->review.easy = 0;
    note(budget, now, "raised the rate from %.5g to %.5g Hz", hertz(before), hertz(period));
}

/* It takes two reviews to lower it, so that one odd moment changes nothing. */
static void review_rate(struct budget *budget, int64_t now)
{
    double by_rate = (double)budget->review.by_rate / budget->review.base;
    double by_time = (double)budget->review.by_time / budget->review.base;
    double limit = budget->terms.limit;
    double left =
        budget->tracing.balance < ceiling(budget, &budget->tracing) / 2 ? limit / 2 : limit;
    /* If it must rest anyway, a rate that adds little to the rests is worth keeping. */
    double excess = by_rate / MAX(left - by_time, by_time / 4);
    double before = budget->review.excess;

    budget->review.excess = excess;
    budget->review.easy = 2 * excess < EASY ? budget->review.easy + 1 : 0;
    budget->review.time = budget->review.by_rate = budget->review.by_time = 0;
    budget->review.base = 0;
    if (MIN(excess, before) > 1)
        lower_rate(budget, excess, by_rate + by_time, now);
    else if (budget->review.easy >= EASY_REVIEWS && budget->report.period > budget->terms.period)
        raise_rate(budget, MAX(excess, before), now);
}

static void follow_rate(struct budget *budget, const struct budget_reading *reading, double base,
                        int64_t now)
{
    if (!budget->sampling.held && reading->at_rate && now > budget->review.settled) {
        budget->review.time += now - budget->last_step;
        budget->review.base += base;
        budget->review.by_rate += cost_of(reading, EXPENSE_RATE);
        budget->review.by_time += cost_of(reading, EXPENSE_SAMPLING);
    }
    if (budget->review.time >= REVIEW_TIME)
        review_rate(budget, now);
    /* What the old rate has cost says nothing of whether the new one needs rests. */
    if (now <= budget->review.settled)
        budget->sampling.balance =
            MAX(budget->sampling.balance, income_in(budget, SAVING_TIME / 2));
}

static bool is_overdrawn(const struct budget_account *account, int64_t window, int64_t now)
{
    return !account->held && account->balance < 0 && now - account->since >= window;
}

/* True if that begins its rationing. */
static bool hold(struct budget_account *account, int64_t now)
{
    bool is_news = !account->rationed;

    if (now - account->since > PARDON_MEMORY)
        account->pardons = 0;
    account->held = account->rationed = true;
    account->since = account->busy = now;
    account->busiest = 0;
    return is_news;
}

/* `load` is of the last step alone. That of a rest's first moments still holds our costs. */
static void rest(struct budget_account *account, double load, bool may_end, int64_t now)
{
    if (now - account->since > SETTLING_TIME)
        account->busiest = MAX(account->busiest, load);
    if (account->busiest < NOTABLE_LOAD || 2 * load > account->busiest)
        account->busy = now;
    if (account->balance < 0 && now - account->busy >= CALM_TIME << account->pardons) {
        account->balance = 0;
        account->pardons = MIN(account->pardons + 1, MOST_PARDONS);
    }
    if (account->balance >= 0 && now - account->since >= SHORTEST_REST && may_end) {
        account->held = false;
        account->since = now;
    }
}

/* True if that ends its rationing. */
static bool recover(const struct budget *budget, struct budget_account *account, int64_t now)
{
    bool recovered = account->rationed && !account->held &&
                     account->balance >= ceiling(budget, account) &&
                     now - account->since >= saving_time(budget, account);

    account->rationed &= !recovered;
    return recovered;
}

/* A request that is traced while the samplers rest has no profile, so rationed windows of tracing
 * lie within those of sampling. */
static void ration(struct budget *budget, double load, bool at_rate, int64_t now)
{
    struct budget_account *sampling = &budget->sampling;
    struct budget_account *tracing = &budget->tracing;
    double estimate = 100 * (budget->report.in_target + budget->report.in_bridge);

    if (sampling->held)
        rest(sampling, load, true, now);
    if (tracing->held)
        rest(tracing, load, !sampling->held, now);

    bool window_is_young =
        tracing->rationed && !tracing->held && now - tracing->since < TRACING_WINDOW;
    /* A lower rate may be all that it takes, and the next review tells. */
    bool rate_is_in_doubt =
        budget->review.excess > 1 && at_rate && can_lower(budget->report.period);
    if (is_overdrawn(sampling, SAMPLING_WINDOW, now) && !window_is_young && !rate_is_in_doubt &&
        hold(sampling, now))
        note(budget, now, "the samplers now rest between windows, as profiling cost %.1f%%",
             estimate);
    if ((is_overdrawn(tracing, TRACING_WINDOW, now) ||
         (sampling->held && tracing->rationed && !tracing->held)) &&
        hold(tracing, now))
        note(budget, now, "requests are now traced in windows, as profiling cost %.1f%%", estimate);
    if (recover(budget, sampling, now))
        note(budget, now, "the samplers need no more rests");
    if (recover(budget, tracing, now))
        note(budget, now, "the tracing of requests needs no more gaps");
}

/* A debt or a saving under other terms says nothing of these. */
static void take_terms(struct budget *budget, struct budget_terms terms)
{
    bool same = terms.limit == budget->terms.limit && terms.period == budget->terms.period &&
                terms.cycle == budget->terms.cycle;

    if (same)
        return;
    if (terms.period != budget->terms.period)
        budget->report.period = terms.period;
    budget->terms = terms;
    budget->report.limit = terms.limit;
    budget->sampling.balance = ceiling(budget, &budget->sampling);
    budget->tracing.balance = ceiling(budget, &budget->tracing);
}

void budget_step(struct budget *budget, struct budget_terms terms,
                 const struct budget_reading *reading, int64_t now)
{
    int64_t elapsed = now - budget->last_step;

    if (elapsed <= 0)
        return;
    take_terms(budget, terms);

    double load = MAX((double)reading->cpu - sum(reading->costs.in_target), 0) / (double)elapsed;
    double base = MAX(load, BUDGET_LEAST_LOAD) * (double)elapsed;
    budget->load += (load - budget->load) * (1 - exp(-(double)elapsed / LOAD_TIME));
    update_means(budget, &reading->costs, base, elapsed);
    pay(budget, reading, base);
    follow_rate(budget, reading, base, now);
    ration(budget, load, reading->at_rate, now);
    budget->last_step = now;
}
