/* An agenda: a target's plan, and the turns of the samplers that follow it. */
#include "session/schedule/agenda.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "core/heap.h"
#include "core/random.h"
#include "core/util.h"

#define HANDOVER_PATIENCE (2 * SECOND)

struct agenda {
    atomic_int references;
    pthread_mutex_t lock; /* for what follows */
    struct planner planner;
    LIST_HEAD(, follower) followers;
};

static void lock(struct agenda *agenda)
{
    (void)pthread_mutex_lock(&agenda->lock);
}

static void unlock(struct agenda *agenda)
{
    (void)pthread_mutex_unlock(&agenda->lock);
}

static void wake(const struct agenda *agenda, bool only_waiting)
{
    const struct follower *follower;

    LIST_FOREACH(follower, &agenda->followers, link)
    {
        if (!only_waiting || follower->waiting_since)
            (void)eventfd_write(follower->signal, 1);
    }
}

struct agenda *agenda_create(const struct plan *plan, int64_t now)
{
    struct agenda *agenda = heap_insist(sizeof *agenda);

    (void)pthread_mutex_init(&agenda->lock, NULL);
    agenda_set_plan(agenda, plan, now);
    return agenda_get(agenda);
}

struct agenda *agenda_get(struct agenda *agenda)
{
    agenda->references++;
    return agenda;
}

void agenda_put(struct agenda *agenda)
{
    if (!agenda || --agenda->references > 0)
        return;
    (void)pthread_mutex_destroy(&agenda->lock);
    free(agenda);
}

struct plan agenda_plan(struct agenda *agenda)
{
    lock(agenda);

    struct plan plan = agenda->planner.plan;
    unlock(agenda);
    return plan;
}

void agenda_set_plan(struct agenda *agenda, const struct plan *plan, int64_t now)
{
    uint64_t chance = plan->delay == PLAN_RANDOM_DELAY ? random_below(UINT64_MAX) : 0;

    lock(agenda);
    if (planner_set(&agenda->planner, plan, chance, now))
        wake(agenda, false);
    unlock(agenda);
}

void agenda_meet_sdk(struct agenda *agenda, int64_t now)
{
    lock(agenda);
    if (planner_meet_sdk(&agenda->planner, now))
        wake(agenda, false);
    unlock(agenda);
}

void agenda_wake(struct agenda *agenda)
{
    lock(agenda);
    wake(agenda, false);
    unlock(agenda);
}

void agenda_demand(struct agenda *agenda, unsigned kinds, int64_t until)
{
    lock(agenda);
    if (kinds)
        planner_demand(&agenda->planner, kinds, until);
    else
        planner_end_demands(&agenda->planner);
    wake(agenda, false);
    unlock(agenda);
}

struct plan_window agenda_window(struct agenda *agenda, int64_t now)
{
    lock(agenda);

    struct plan_window window = planner_window(&agenda->planner, now);
    unlock(agenda);
    return window;
}

static unsigned running_but_for(const struct agenda *agenda, const struct follower *left_out)
{
    const struct follower *follower;
    unsigned running = 0;

    LIST_FOREACH(follower, &agenda->followers, link)
    running |= follower == left_out ? 0 : follower->running;
    return running;
}

unsigned agenda_running(struct agenda *agenda)
{
    lock(agenda);

    unsigned running = running_but_for(agenda, NULL);
    unlock(agenda);
    return running;
}

void agenda_join(struct agenda *agenda, struct follower *follower)
{
    lock(agenda);
    LIST_INSERT_HEAD(&agenda->followers, follower, link);
    unlock(agenda);
}

void agenda_leave(struct agenda *agenda, struct follower *follower)
{
    lock(agenda);
    LIST_REMOVE(follower, link);
    wake(agenda, true);
    unlock(agenda);
}

struct plan_window agenda_turn(struct agenda *agenda, struct follower *follower, int64_t now)
{
    lock(agenda);

    struct plan_window window = planner_window(&agenda->planner, now);
    bool in_the_way = running_but_for(agenda, follower) & ~window.kinds;
    window.kinds &= follower->kinds;
    if (!in_the_way || !(window.kinds & ~follower->running))
        follower->waiting_since = 0;
    else if (!follower->waiting_since)
        follower->waiting_since = now;
    if (follower->waiting_since && now < follower->waiting_since + HANDOVER_PATIENCE) {
        window.kinds &= follower->running;
        window.until = MIN(window.until, follower->waiting_since + HANDOVER_PATIENCE);
    }
    follower->running |= window.kinds;
    unlock(agenda);
    return window;
}

void agenda_report(struct agenda *agenda, struct follower *follower, unsigned running)
{
    lock(agenda);
    if (follower->running & ~running) {
        follower->running &= running;
        wake(agenda, true);
    }
    unlock(agenda);
}
