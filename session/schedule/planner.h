/* The planner: what a plan wants sampled at each moment. It does no I/O and reads no clock.
 *
 * The schedule keeps its own time. A hold or a demand stands in for it for a while, and it then
 * goes on from wherever it has come to. */
#ifndef SESSION_SCHEDULE_PLANNER_H
#define SESSION_SCHEDULE_PLANNER_H

#include "core/coverage.h"
#include "core/schedule.h"

#define PLAN_RANDOM_DELAY (-1)

/* How a target is to be sampled. */
struct plan {
    struct schedule schedule; /* it has an entry */
    int64_t delay;            /* before the first window of a schedule that is not continuous */
    int64_t period;           /* between the kernel's samples */
    uint64_t request_limit;   /* traced in a second */
    bool held;                /* all samplers rest, but for a demand */
    bool wall_for_sdk; /* wall time, without end, replaces the schedule once an SDK has come */
};

/* Zero it, and give it a plan. */
struct planner {
    struct plan plan;
    int64_t origin; /* when the first window begins */
    int64_t demanded_until[KIND_COUNT];
    bool has_sdk;
};

/* The schedule begins afresh if it, or its delay, has changed. `chance` is any random number.
 * Returns whether anything has changed. */
bool planner_set(struct planner *planner, const struct plan *plan, uint64_t chance, int64_t now);

/* An SDK has connected, which counts for later plans too. Returns whether anything has changed. */
bool planner_meet_sdk(struct planner *planner, int64_t now);

/* These kinds are wanted until then, or for as long as an earlier demand wants them. */
void planner_demand(struct planner *planner, unsigned kinds, int64_t until);
void planner_end_demands(struct planner *planner);

struct plan_window planner_window(const struct planner *planner, int64_t now);

#endif
