/* The planner: what a plan wants sampled at each moment. */
#include "session/schedule/planner.h"

#include <string.h>

#include "core/util.h"

static bool adopt(struct planner *planner, const struct plan *plan, uint64_t chance, int64_t now)
{
    int64_t length = schedule_length(&plan->schedule);
    struct plan before = planner->plan;
    bool afresh =
        !schedule_equals(&before.schedule, &plan->schedule) || before.delay != plan->delay;

    if (afresh) {
        planner->origin = now;
        if (length)
            planner->origin += plan->delay == PLAN_RANDOM_DELAY
                                   ? (int64_t)(chance % (uint64_t)length)
                                   : plan->delay;
    }
    planner->plan = *plan;
    return afresh || before.period != plan->period || before.held != plan->held ||
           before.request_limit != plan->request_limit;
}

bool planner_set(struct planner *planner, const struct plan *plan, uint64_t chance, int64_t now)
{
    struct plan wanted = *plan;

    if (planner->has_sdk && plan->wall_for_sdk)
        wanted.schedule = schedule_continuous(KIND_BIT(KIND_WALL));
    return adopt(planner, &wanted, chance, now);
}

bool planner_meet_sdk(struct planner *planner, int64_t now)
{
    planner->has_sdk = true;
    return planner_set(planner, &planner->plan, 0, now);
}

void planner_demand(struct planner *planner, unsigned kinds, int64_t until)
{
    for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++) {
        if (kinds & KIND_BIT(kind))
            planner->demanded_until[kind] = MAX(planner->demanded_until[kind], until);
    }
}

void planner_end_demands(struct planner *planner)
{
    memset(planner->demanded_until, 0, sizeof planner->demanded_until);
}

/* Every sampler of wall time sees who is on a CPU. */
static unsigned with_implied(unsigned kinds)
{
    return kinds & KIND_BIT(KIND_WALL) ? kinds | KIND_BIT(KIND_CPU) : kinds;
}

static struct plan_window scheduled_window(const struct planner *planner, int64_t now)
{
    const struct schedule *schedule = &planner->plan.schedule;
    const struct schedule_entry *entry = schedule->entries;
    int64_t length = schedule_length(schedule);

    if (planner->plan.held)
        return (struct plan_window){.until = TIME_LATEST, .held = true};
    if (!length)
        return (struct plan_window){.kinds = with_implied(entry->kinds), .until = TIME_LATEST};
    if (now < planner->origin)
        return (struct plan_window){.until = planner->origin};

    int64_t until = now - (now - planner->origin) % length + entry->duration;
    while (until <= now)
        until += (++entry)->duration;
    return (struct plan_window){.kinds = with_implied(entry->kinds), .until = until};
}

struct plan_window planner_window(const struct planner *planner, int64_t now)
{
    struct plan_window scheduled = scheduled_window(planner, now);
    struct plan_window window = {.until = TIME_LATEST, .demanded = true};

    for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++) {
        if (planner->demanded_until[kind] > now) {
            window.kinds |= with_implied(KIND_BIT(kind));
            window.until = MIN(window.until, planner->demanded_until[kind]);
        }
    }
    if (!window.kinds)
        return scheduled;
    /* Asking for what is being sampled anyway must not take away what is joined to it. */
    if (!(window.kinds & ~scheduled.kinds)) {
        window.kinds = scheduled.kinds;
        window.until = MIN(window.until, scheduled.until);
    }
    return window;
}
