/* A meter: counts the things that profiling makes one target do, and prices them.
 *
 * What they cost a target cannot be measured from outside it, so each has a price, which the
 * benchmarks gave. It also carries the budget's orders and its report. Any thread may call. */
#ifndef SESSION_SCHEDULE_METER_H
#define SESSION_SCHEDULE_METER_H

#include <pthread.h>
#include <stdatomic.h>

#include "core/arena.h"
#include "session/schedule/budget.h"

enum metered {
    METERED_SAMPLES, /* of the kernel, at its rate */
    METERED_SAMPLE_BYTES,
    METERED_TIMER_SWITCHES, /* that are not followed, but at which its timer stops and starts */
    METERED_SWITCHES,
    METERED_SWITCH_STACKS,
    METERED_SWITCH_BYTES,
    METERED_SUSPENSIONS,    /* by .NET's own sampler */
    METERED_THREAD_SAMPLES, /* that it takes in them */
    METERED_ALLOCATIONS,    /* that the runtime reports, each with a stack, like the next two */
    METERED_LOCK_WAITS,
    METERED_EXCEPTIONS,
    METERED_SPAN_BYTES,
    METERED_SPAN_BYTES_WALKED, /* from a runtime that walks the stack for each of their events */
    METERED_SPAN_WINDOWS,
    METERED_COUNT,
};

struct meter {
    atomic_bool on; /* nothing is counted without a budget */
    atomic_uint_fast64_t counts[METERED_COUNT];
    atomic_bool walks_spans; /* see METERED_SPAN_BYTES_WALKED */
    atomic_bool gap;         /* no requests are to be traced now */

    pthread_mutex_t lock;
    struct budget_report *report;
};

/* It must be zeroed. */
void meter_init(struct meter *meter);
void meter_free(struct meter *meter);

static inline void meter_count(struct meter *meter, enum metered what, uint64_t count)
{
    if (atomic_load_explicit(&meter->on, memory_order_relaxed))
        atomic_fetch_add_explicit(&meter->counts[what], count, memory_order_relaxed);
}

/* Adds the price of all that was counted since the last call. `in_bridge` is only what such work
 * usually takes, by which the time that it did take can be shared out. False if there is none. */
bool meter_take(struct meter *meter, struct costs *costs);

/* NULL takes the report away. */
void meter_publish(struct meter *meter, const struct budget_report *report);

/* A copy, with `wall_offset` added to its times, or NULL. */
struct budget_report *meter_report(struct meter *meter, struct arena *arena, int64_t wall_offset);

#endif
