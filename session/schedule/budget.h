/* Keeps what profiling costs within a share of a target's CPU time. It does no I/O.
 *
 * Sampling and the tracing of requests each have an account, into which the share is paid as the
 * target runs. One that is overdrawn rests until it is even, so the mean keeps to the limit however
 * wrong a guess at the next window would have been. Before it comes to that, the rate is halved for
 * as long as that saves enough to matter. */
#ifndef SESSION_SCHEDULE_BUDGET_H
#define SESSION_SCHEDULE_BUDGET_H

#include <stdbool.h>

#include "core/budget_report.h"
#include "core/clock.h"

/* A target that uses fewer cores than this is reckoned to use this many. */
#define BUDGET_LEAST_LOAD 0.5

/* Costs, by what would lower them. */
enum expense {
    EXPENSE_RATE,     /* a lower rate */
    EXPENSE_SAMPLING, /* only a rest of the samplers */
    EXPENSE_TRACING,  /* a gap in the tracing of requests */
    EXPENSE_COUNT,
};

/* CPU time. */
struct costs {
    int64_t in_target[EXPENSE_COUNT];
    int64_t in_bridge[EXPENSE_COUNT];
};

/* What the user asked for. It may differ from one step to the next. */
struct budget_terms {
    double limit;
    int64_t period;
    int64_t cycle; /* of the schedule, or 0. What its rests save may be spent in its windows. */
};

/* What has happened since the last step. */
struct budget_reading {
    int64_t cpu; /* of the target, with what we cost it */
    struct costs costs;
    bool at_rate; /* the schedule had the kernel take samples at a rate */
};

struct budget_account {
    bool held;      /* it is to rest now */
    bool rationed;  /* it has been held lately */
    double balance; /* CPU time */
    int64_t since;  /* when `held` changed */
    double busiest; /* the highest load during this rest */
    int64_t busy;   /* when the load was last near that */
    int pardons;    /* rests in a row that were cut short */
};

struct budget {
    struct budget_account sampling;
    struct budget_account tracing;
    struct budget_report report; /* its `period` is the one to use */

    struct budget_terms terms;
    int64_t last_step;
    double load; /* in cores, lately, without what we cost */
    struct {
        double time, base, in_target, in_bridge, sampled, traced;
    } means; /* sums that fade */
    struct {
        int64_t time, by_rate, by_time;
        double base;
        int64_t settled; /* until then, costs may still be those of a higher rate */
        double excess;   /* of the rate's cost over its room, at the last review */
        int easy;        /* reviews in a row at which twice the rate would have fitted */
    } review;
};

struct budget budget_make(struct budget_terms terms, int64_t now);

/* Call it a few times a second. Each change that it makes is added to the report. */
void budget_step(struct budget *budget, struct budget_terms terms,
                 const struct budget_reading *reading, int64_t now);

#endif
