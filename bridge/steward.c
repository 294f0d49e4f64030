/* The steward: gives each target what the rules choose. */
#include "bridge/steward_internal.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "bridge/settings/plan.h"
#include "bridge/settings/rules.h"
#include "core/heap.h"
#include "core/thread.h"
#include "session/system/descriptors.h"
#include "session/system/identity.h"
#include "session/system/process_list.h"

#define BUDGET_TURN_MS 125
#define IDLE_TURN_MS 1000

/* Fills in the labels of a zeroed `named`, and says whether they are new to its session. */
static bool judge(const struct steward *steward, struct ward *ward, struct target *named)
{
    uint64_t before = ward->labelled;
    struct ruling ruling;

    rules_apply(steward->settings, &ward->own.labels, ward->command, &ruling);
    ward->plan = plan_from_settings(&ruling.settings);
    ward->limit = ruling.settings.budget;
    ward->steered = ruling.steered;
    ward->tap = ruling.tap;
    ward->demands->requests = ruling.settings.requests;
    target_add_labels(named, &ward->own.labels);
    target_take_labels(named, &ruling.settings.labels);
    ruling_free(&ruling);
    ward->labelled = tags_hash(BUFFER_ITEMS(&named->labels, struct tag),
                               BUFFER_COUNT(&named->labels, struct tag));
    return ward->labelled != before;
}

static void judge_again(const struct steward *steward, struct ward *ward)
{
    struct target named = {0};

    if (judge(steward, ward, &named))
        engine_relabel(steward->engine, ward->session, &named);
    target_free(&named);
}

/* A script that starts a service is older than it, and it is the service that has the rule. */
static void settle(struct steward *steward, struct household *household)
{
    const struct ward *head = TAILQ_FIRST(&household->wards);
    const struct ward *ward;

    TAILQ_FOREACH (ward, &household->wards, link) {
        if (ward->tap && (!head->tap || (ward->steered && !head->steered)))
            head = ward;
    }
    household->head = head;
    household_review_budget(steward, household, clock_now());
    household_direct(household, clock_now());
}

/* A target that we do not sample has no agenda, and lives alone. */
static uint64_t key_of(const struct demands *demands)
{
    return demands->agenda ? (uintptr_t)demands->agenda : (uintptr_t)demands;
}

static struct household *find_household(struct steward *steward, const struct demands *demands)
{
    uint64_t key = key_of(demands);
    struct household *household = table_get_pointer(&steward->by_agenda, key);

    if (household)
        return household;
    household = heap_calloc(1, sizeof *household);
    if (!household || !table_put_pointer(&steward->by_agenda, key, household)) {
        free(household);
        return NULL;
    }
    TAILQ_INIT(&household->wards);
    TAILQ_INSERT_TAIL(&steward->households, household, link);
    return household;
}

static void introduce(struct ward *ward, const struct target *target)
{
    struct buffer command = {0};

    ward->own.pid = target->pid;
    ward->labelled = tags_hash(BUFFER_ITEMS(&target->labels, struct tag),
                               BUFFER_COUNT(&target->labels, struct tag));
    ward->cpu = pid_cpu_time((pid_t)target->pid);
    target_add_labels(&ward->own, &target->labels);
    (void)process_read_command((pid_t)target->pid, &command);
    ward->command = arena_text(&ward->own.text, buffer_borrow_text(&command));
    buffer_free(&command);
}

static void target_begins(void *context, uint64_t session, struct target *target,
                          struct demands *demands)
{
    struct steward *steward = context;
    struct ward *ward = steward->release >= 0 && demands ? heap_calloc(1, sizeof *ward) : NULL;
    struct target named = {0};

    if (ward)
        introduce(ward, target);
    (void)pthread_mutex_lock(&steward->lock);

    struct household *household = ward ? find_household(steward, demands) : NULL;
    if (household) {
        ward->session = session;
        ward->demands = demands_get(demands);
        TAILQ_INSERT_TAIL(&household->wards, ward, link);
        if (judge(steward, ward, &named))
            target_take_labels(target, &named.labels);
        settle(steward, household);
    } else if (demands) {
        demands->requests = steward->settings->requests;
    }
    (void)pthread_mutex_unlock(&steward->lock);
    target_free(&named);
    if (ward && !household) {
        target_free(&ward->own);
        free(ward);
    }
}

/* What an SDK calls its process may choose a rule, and a rule may overrule it. */
static void target_greets(void *context, struct hello *hello)
{
    struct steward *steward = context;
    struct household *household;
    struct ward *ward;

    (void)pthread_mutex_lock(&steward->lock);
    TAILQ_FOREACH (household, &steward->households, link) {
        TAILQ_FOREACH (ward, &household->wards, link) {
            if (!steward->settings->rules || ward->own.pid != hello->pid || ward->demands->ended ||
                (hello->session && hello->session != ward->session))
                continue;
            target_take_labels(&ward->own, &hello->names.tags);
            hello->names.tags.size = 0;
            judge_again(steward, ward);
            settle(steward, household);
        }
    }
    (void)pthread_mutex_unlock(&steward->lock);
}

/* Lets go of the wards that have ended, or of all. */
static void sweep_household(struct steward *steward, struct household *household, bool all)
{
    uint64_t key = key_of(TAILQ_FIRST(&household->wards)->demands);
    bool changed = false;

    for (struct ward *ward = TAILQ_FIRST(&household->wards), *next; ward; ward = next) {
        next = TAILQ_NEXT(ward, link);
        if (!all && !ward->demands->ended)
            continue;
        household->has_costs |= meter_take(&ward->demands->meter, &household->costs);
        changed |= ward == household->head;
        TAILQ_REMOVE(&household->wards, ward, link);
        demands_put(ward->demands);
        target_free(&ward->own);
        free(ward);
    }
    if (TAILQ_EMPTY(&household->wards)) {
        steward->budgets -= household->budget != NULL;
        table_remove(&steward->by_agenda, key);
        TAILQ_REMOVE(&steward->households, household, link);
        free(household->budget);
        free(household);
    } else if (changed) {
        settle(steward, household);
    }
}

static void sweep(struct steward *steward, bool all)
{
    for (struct household *household = TAILQ_FIRST(&steward->households), *next; household;
         household = next) {
        next = TAILQ_NEXT(household, link);
        sweep_household(steward, household, all);
    }
}

static void *run(void *argument)
{
    struct steward *steward = argument;
    int turn = BUDGET_TURN_MS;

    while (poll(&(struct pollfd){steward->release, POLLIN, 0}, 1, turn) <= 0) {
        (void)pthread_mutex_lock(&steward->lock);
        sweep(steward, false);
        if (steward->budgets)
            steward_step_budgets(steward, clock_now());
        turn = steward->budgets || steward->settings->budget > 0 ? BUDGET_TURN_MS : IDLE_TURN_MS;
        (void)pthread_mutex_unlock(&steward->lock);
    }
    return NULL;
}

struct steward *steward_start(struct engine *engine, const struct settings *settings,
                              struct error *error)
{
    struct steward *steward = heap_malloc(sizeof *steward);

    if (!steward) {
        error_no_memory(error);
        return NULL;
    }
    *steward = (struct steward){.engine = engine,
                                .labels = &settings->labels,
                                .intake.engine = engine,
                                .release = -1,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .settings = settings};
    TAILQ_INIT(&steward->households);
    if ((settings->rules || settings->budget > 0) &&
        !(((steward->release = eventfd(0, EFD_CLOEXEC)) >= 0 ||
           error_set(error, ERROR_FAILED, "cannot create an eventfd: %s", strerror(errno))) &&
          thread_start(&steward->thread, "steward", run, steward, error))) {
        descriptor_close(&steward->release);
        free(steward);
        return NULL;
    }
    engine_set_greeter(engine, (struct greeter){target_begins, target_greets, steward});
    return steward;
}

void steward_replace(struct steward *steward, const struct settings *settings)
{
    struct household *household;
    struct ward *ward;

    (void)pthread_mutex_lock(&steward->lock);
    steward->settings = settings;
    TAILQ_FOREACH (household, &steward->households, link) {
        TAILQ_FOREACH (ward, &household->wards, link)
            judge_again(steward, ward);
        settle(steward, household);
    }
    (void)pthread_mutex_unlock(&steward->lock);
}

bool steward_allows(void *context, const struct process *process)
{
    struct steward *steward = context;
    struct target target = {0};
    struct buffer command = {0};
    struct ruling ruling;

    if (steward->release < 0)
        return true;
    identity_read(&target, process, steward->labels);
    (void)process_read_command(process->pid, &command);
    (void)pthread_mutex_lock(&steward->lock);
    rules_apply(steward->settings, &target.labels, buffer_borrow_text(&command), &ruling);
    ruling_free(&ruling);
    (void)pthread_mutex_unlock(&steward->lock);
    buffer_free(&command);
    target_free(&target);
    return ruling.tap;
}

void steward_stop(struct steward *steward)
{
    if (!steward)
        return;
    engine_set_greeter(steward->engine, (struct greeter){0});
    if (steward->release >= 0) {
        (void)eventfd_write(steward->release, 1);
        (void)pthread_join(steward->thread, NULL);
    }
    sweep(steward, true);
    table_free(&steward->by_agenda);
    intake_time_free(&steward->intake);
    descriptor_close(&steward->release);
    free(steward);
}
