/* What steward.c, which applies rules, shares with steward_budget.c, which applies budgets. */
#ifndef BRIDGE_STEWARD_INTERNAL_H
#define BRIDGE_STEWARD_INTERNAL_H

#include <sys/queue.h>

#include "bridge/steward.h"
#include "session/schedule/agenda.h"
#include "session/schedule/intake_time.h"

/* A live target. */
struct ward {
    TAILQ_ENTRY(ward) link;
    uint64_t session;
    struct demands *demands;
    struct target own; /* its pid, and its labels before any rule */
    const char *command;
    uint64_t labelled; /* the hash of the labels that its session has */
    int64_t cpu;       /* when that was last read */

    /* What the rules say. */
    struct plan plan;
    double limit;
    bool steered;
    bool tap;
};

/* Targets that share their samplers, and so one plan and one budget. */
struct household {
    TAILQ_ENTRY(household) link;
    TAILQ_HEAD(, ward) wards; /* oldest first */
    const struct ward *head;  /* whose plan it follows */
    struct budget *budget;    /* NULL if it has none */
    struct costs costs;       /* since the budget's last step */
    bool has_costs;
};

struct steward {
    struct engine *engine;
    const struct buffer *labels; /* the user's, as they were at the start */
    struct intake_time intake;
    pthread_t thread;
    int release; /* an eventfd, or -1 if there is no thread */

    pthread_mutex_t lock; /* for all that follows */
    const struct settings *settings;
    TAILQ_HEAD(, household) households;
    struct table by_agenda;
    size_t budgets;
};

/* These need the lock. */

/* Gives its samplers the head's plan, as far as the budget allows. */
void household_direct(const struct household *household, int64_t now);

/* Begins or ends its budget, if the head's limit says so. */
void household_review_budget(struct steward *steward, struct household *household, int64_t now);

void steward_step_budgets(struct steward *steward, int64_t now);

#endif
