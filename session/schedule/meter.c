/* Counts and prices what profiling makes a target do. */
#include "session/schedule/meter.h"

#include "core/heap.h"

/* Nanoseconds of CPU time for each. The benchmarks `kinds` and `budget` check them. */
static const struct {
    enum expense expense;
    double in_target;
    double in_bridge;
} prices[METERED_COUNT] = {
    [METERED_SAMPLES] = {EXPENSE_RATE, 11000, 15000},
    [METERED_SAMPLE_BYTES] = {EXPENSE_RATE, 0.1, 1},
    [METERED_TIMER_SWITCHES] = {EXPENSE_SAMPLING, 1500, 0},
    [METERED_SWITCHES] = {EXPENSE_SAMPLING, 4400, 600},
    [METERED_SWITCH_STACKS] = {EXPENSE_SAMPLING, 2000, 15000},
    [METERED_SWITCH_BYTES] = {EXPENSE_SAMPLING, 0.1, 1},
    [METERED_SUSPENSIONS] = {EXPENSE_SAMPLING, 70000, 5000},
    [METERED_THREAD_SAMPLES] = {EXPENSE_SAMPLING, 8000, 200},
    [METERED_ALLOCATIONS] = {EXPENSE_SAMPLING, 30000, 1000},
    [METERED_LOCK_WAITS] = {EXPENSE_SAMPLING, 30000, 2000},
    [METERED_EXCEPTIONS] = {EXPENSE_SAMPLING, 70000, 1000},
    [METERED_SPAN_BYTES] = {EXPENSE_TRACING, 25, 4},
    [METERED_SPAN_BYTES_WALKED] = {EXPENSE_TRACING, 60, 4},
    [METERED_SPAN_WINDOWS] = {EXPENSE_TRACING, 3000000, 500000},
};

void meter_init(struct meter *meter)
{
    (void)pthread_mutex_init(&meter->lock, NULL);
}

void meter_free(struct meter *meter)
{
    (void)pthread_mutex_destroy(&meter->lock);
    free(meter->report);
}

bool meter_take(struct meter *meter, struct costs *costs)
{
    bool any = false;

    for (enum metered what = 0; what < METERED_COUNT; what++) {
        uint64_t count = atomic_exchange_explicit(&meter->counts[what], 0, memory_order_relaxed);

        costs->in_target[prices[what].expense] += (int64_t)((double)count * prices[what].in_target);
        costs->in_bridge[prices[what].expense] += (int64_t)((double)count * prices[what].in_bridge);
        any |= count > 0;
    }
    return any;
}

void meter_publish(struct meter *meter, const struct budget_report *report)
{
    (void)pthread_mutex_lock(&meter->lock);
    if (!report) {
        free(meter->report);
        meter->report = NULL;
    } else if (meter->report || (meter->report = heap_malloc(sizeof *report))) {
        *meter->report = *report;
    }
    (void)pthread_mutex_unlock(&meter->lock);
}

struct budget_report *meter_report(struct meter *meter, struct arena *arena, int64_t wall_offset)
{
    (void)pthread_mutex_lock(&meter->lock);

    struct budget_report *copy =
        meter->report ? arena_copy(arena, meter->report, sizeof *copy) : NULL;
    (void)pthread_mutex_unlock(&meter->lock);
    for (size_t i = 0; copy && i < budget_report_changes(copy); i++)
        copy->changes[i].time += wall_offset;
    return copy;
}
