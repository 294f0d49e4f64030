/* The steward: reads the meters, and carries out what each budget decides. */
#include "bridge/steward_internal.h"

#include "core/heap.h"
#include "core/log.h"
#include "core/util.h"

/* What we spend beyond this many times the usual is on things that happen once, such as reading a
 * library's symbols, and no lower rate would save it. */
#define MOST_OF_USUAL 4.0

/* Reading a process's clock takes a step for each of its threads. */
#define QUIET_STEP SECOND

static struct budget_terms terms_of(const struct household *household)
{
    const struct ward *head = household->head;

    return (struct budget_terms){head->limit, head->plan.period,
                                 schedule_length(&head->plan.schedule)};
}

void household_direct(const struct household *household, int64_t now)
{
    const struct budget *budget = household->budget;
    struct plan plan = household->head->plan;
    struct ward *ward;

    plan.held = !household->head->tap || (budget && budget->sampling.held);
    if (budget && budget->terms.period == plan.period)
        plan.period = budget->report.period;
    if (household->head->demands->agenda)
        agenda_set_plan(household->head->demands->agenda, &plan, now);
    TAILQ_FOREACH (ward, &household->wards, link) {
        bool gap = !ward->tap || (budget && budget->tracing.held);

        if (atomic_exchange(&ward->demands->meter.gap, gap) != gap && ward->demands->agenda)
            agenda_wake(ward->demands->agenda);
        meter_publish(&ward->demands->meter, budget ? &budget->report : NULL);
    }
}

void household_review_budget(struct steward *steward, struct household *household, int64_t now)
{
    bool wanted =
        household->head->tap && household->head->limit > 0 && household->head->demands->agenda;
    struct ward *ward;

    if (household->budget && !wanted) {
        free(household->budget);
        household->budget = NULL;
        steward->budgets--;
    } else if (wanted && !household->budget &&
               (household->budget = heap_malloc(sizeof *household->budget))) {
        *household->budget = budget_make(terms_of(household), now);
        household->costs = (struct costs){0};
        steward->budgets++;
        engine_time_intake(steward->engine);
        TAILQ_FOREACH (ward, &household->wards, link) {
            (void)meter_take(&ward->demands->meter, &(struct costs){0});
            ward->cpu = pid_cpu_time((pid_t)ward->own.pid);
        }
    }
}

/* Returns the time that we would usually have spent on it. Those with no budget are read too, as
 * they have their part in that time. */
static int64_t read_meters(struct household *household)
{
    struct ward *ward;
    int64_t usual = 0;

    TAILQ_FOREACH (ward, &household->wards, link) {
        ward->demands->meter.on = true;
        household->has_costs |= meter_take(&ward->demands->meter, &household->costs);
    }
    for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++)
        usual += household->costs.in_bridge[expense];
    return usual;
}

static int64_t read_clocks(struct household *household)
{
    struct ward *ward;
    int64_t used = 0;

    TAILQ_FOREACH (ward, &household->wards, link) {
        int64_t cpu = pid_cpu_time((pid_t)ward->own.pid);

        used += ward->cpu >= 0 && cpu > ward->cpu ? cpu - ward->cpu : 0;
        ward->cpu = cpu;
    }
    return used;
}

static void tell_changes(const struct household *household, uint64_t told)
{
    const struct budget_report *report = &household->budget->report;
    size_t kept = budget_report_changes(report);

    for (size_t i = kept - MIN(report->change_count - told, kept); i < kept; i++)
        log_line("budget of %g%% for process %u: %s", 100 * report->limit, household->head->own.pid,
                 report->changes[i].text);
}

static void step(struct household *household, double of_usual, int64_t now)
{
    struct budget *budget = household->budget;
    uint64_t told = budget->report.change_count;
    struct budget_reading reading = {read_clocks(household), household->costs,
                                     agenda_running(household->head->demands->agenda) &
                                         KINDS_OF_TIME};

    for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++)
        reading.costs.in_bridge[expense] =
            (int64_t)(of_usual * (double)reading.costs.in_bridge[expense]);
    budget_step(budget, terms_of(household), &reading, now);
    household_direct(household, now);
    tell_changes(household, told);
}

void steward_step_budgets(struct steward *steward, int64_t now)
{
    int64_t spent = intake_time_take(&steward->intake, now);
    struct household *household;
    int64_t usual = 0;

    TAILQ_FOREACH (household, &steward->households, link)
        usual += read_meters(household);
    TAILQ_FOREACH (household, &steward->households, link) {
        if (household->budget &&
            (household->has_costs || now - household->budget->last_step >= QUIET_STEP))
            step(household, MIN((double)spent / (double)MAX(usual, 1), MOST_OF_USUAL), now);
        household->costs = (struct costs){0};
        household->has_costs = false;
    }
}
