/* What a target's --budget has estimated and done. */
#ifndef CORE_BUDGET_REPORT_H
#define CORE_BUDGET_REPORT_H

#include <stddef.h>
#include <stdint.h>

#define BUDGET_CHANGES_KEPT 8

struct budget_change {
    int64_t time;
    char text[120];
};

/* Shares are from 0 to 1, and all but the limit are means over about the last minute.
 * It may be copied by assignment. */
struct budget_report {
    double limit;
    double in_target; /* the estimate is the sum of these two */
    double in_bridge;
    int64_t period;        /* of the kernel's samples, as the budget allows it */
    double sampled;        /* the share of the time in which it let the samplers run */
    double traced;         /* the same for the tracing of requests */
    uint64_t change_count; /* ever */
    struct budget_change changes[BUDGET_CHANGES_KEPT]; /* the last ones, oldest first */
};

static inline size_t budget_report_changes(const struct budget_report *report)
{
    return report->change_count < BUDGET_CHANGES_KEPT ? report->change_count : BUDGET_CHANGES_KEPT;
}

#endif
