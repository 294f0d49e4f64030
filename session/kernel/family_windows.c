/* Switches a family's samplers as its agenda says. */
#include "session/kernel/family_windows.h"

#include "core/util.h"
#include "session/kernel/family_probes.h"
#include "session/kernel/subject_audit.h"
#include "session/kernel/subject_samples.h"

static int64_t period_of(const struct family *family)
{
    return MAX(agenda_plan(family->lineage.agenda).period, TUNING_SHORTEST_PERIOD);
}

void family_begin_windows(struct family *family)
{
    const struct plan *plan = family->commons->plan;
    struct lineage *lineage = &family->lineage;
    int64_t now = clock_now();

    lineage->agenda = agenda_create(plan, now);
    family->follower = (struct follower){.signal = family->commons->signal, .kinds = KINDS_OF_TIME};
    agenda_join(lineage->agenda, &family->follower);
    lineage->kinds = family->probed = agenda_turn(lineage->agenda, &family->follower, now).kinds;
    lineage->tuning.asked_period = period_of(family);
    lineage->has_wall = schedule_kinds(&plan->schedule) & KIND_BIT(KIND_WALL);
    family->switched_at = TIME_LATEST;
}

void family_end_windows(struct family *family)
{
    agenda_leave(family->lineage.agenda, &family->follower);
    agenda_put(family->lineage.agenda);
}

int64_t family_switch(struct family *family,
                      void (*survey)(struct family *family, struct subject *member))
{
    struct lineage *lineage = &family->lineage;
    int64_t began = clock_now();

    /* The next round ends the last change, and is near. */
    if (family->switched_at != TIME_LATEST)
        return TIME_LATEST;

    struct plan_window window = agenda_turn(lineage->agenda, &family->follower, began);
    family->retuned |= tuning_ask(&lineage->tuning, period_of(family));
    if ((window.kinds == family->probed && !(family->retuned && window.kinds)) ||
        TAILQ_EMPTY(&family->members))
        return window.until;

    bool shrinks = family->probed & ~window.kinds;
    family->probed = window.kinds;
    family->retuned = false;
    (void)family_probe_all(family, survey);
    agenda_report(lineage->agenda, &family->follower, window.kinds);
    /* A kind counts as sampled only while every thread has a probe for it. */
    family->switched_at = shrinks ? began : clock_now();
    rings_hurry(family->commons->probes.rings, family->switched_at);
    return TIME_LATEST;
}

void family_catch_up(struct family *family, int64_t time)
{
    struct lineage *lineage = &family->lineage;
    struct subject *member;

    if (time < family->switched_at)
        return;

    unsigned before = lineage->kinds;
    TAILQ_FOREACH (member, &family->members, link) {
        if (!(family->probed & KIND_BIT(KIND_WALL)))
            subject_stop_switches(member, NULL, family->switched_at, 0);
    }
    lineage->kinds = family->probed;
    if (!before)
        tuning_resume(&lineage->tuning, family->switched_at);
    lineage->changed_at = family->switched_at;
    if (lineage->kinds & ~before & KIND_BIT(KIND_WALL)) {
        lineage->wall_since = family->switched_at;
        lineage->has_wall = true;
    }
    TAILQ_FOREACH (member, &family->members, link) {
        if (!before && lineage->kinds)
            subject_audit_begin(member);
        if (lineage->wall_since == family->switched_at)
            subject_forget_switches(member);
        subject_tell_window(member, family->switched_at);
    }
    family->switched_at = TIME_LATEST;
}
