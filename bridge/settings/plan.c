/* The plan of sampling that some settings ask for. */
#include "bridge/settings/plan.h"

/* A transaction's profile is of wall time unless asked otherwise. */
static enum kind usual_kind(const struct settings *settings)
{
    return settings->requests || settings->activity_sources.size || settings->socket ||
                   settings->parent || query_names_transactions(&settings->query)
               ? KIND_WALL
               : KIND_CPU;
}

struct plan plan_from_settings(const struct settings *settings)
{
    enum kind kind = settings->query.kind ? settings->query.kind : usual_kind(settings);

    return (struct plan){.schedule = settings->schedule.count ? settings->schedule
                                                              : schedule_continuous(KIND_BIT(kind)),
                         .delay = settings->schedule_delay,
                         .period = settings_period(settings),
                         .request_limit = settings->request_limit,
                         .wall_for_sdk = !settings->query.kind && !settings->schedule.count};
}

bool plan_check(struct settings *settings, enum program program, struct error *error)
{
    unsigned kinds = schedule_kinds(&settings->schedule);
    enum kind *kind = &settings->query.kind;

    if (!settings->schedule.count)
        return true;
    if (program != PROGRAM_RECORD)
        return !*kind || error_set(error, ERROR_INVALID,
                                   "--kind and --schedule both say what to sample; give one");
    if (!kinds)
        return error_set(error, ERROR_INVALID, "--schedule: it samples nothing");
    if (kinds & KIND_BIT(KIND_WALL))
        kinds |= KIND_BIT(KIND_CPU);
    if (!*kind && !(kinds & KINDS_OF_TIME))
        *kind = (enum kind)__builtin_ctz(kinds);
    return !*kind || (kinds & KIND_BIT(*kind)) ||
           error_set(error, ERROR_INVALID, "--kind: the schedule has no window of %s; add one",
                     kind_name(*kind));
}
