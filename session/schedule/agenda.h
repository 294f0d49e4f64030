/* An agenda: a target's plan, and the turns of the samplers that follow it. Any thread may call.
 *
 * The processes of a family share their probes, and so share one agenda. */
#ifndef SESSION_SCHEDULE_AGENDA_H
#define SESSION_SCHEDULE_AGENDA_H

#include <sys/queue.h>

#include "session/schedule/planner.h"

struct agenda;

/* Its schedule begins at `now`. It has one reference. */
struct agenda *agenda_create(const struct plan *plan, int64_t now);
struct agenda *agenda_get(struct agenda *agenda);
void agenda_put(struct agenda *agenda);

struct plan agenda_plan(struct agenda *agenda);

/* Each of these wakes the followers, so it takes effect in a moment. They mirror
 * session/schedule/planner.h; a demand for no kinds ends all demands. */
void agenda_set_plan(struct agenda *agenda, const struct plan *plan, int64_t now);
void agenda_meet_sdk(struct agenda *agenda, int64_t now);
void agenda_demand(struct agenda *agenda, unsigned kinds, int64_t until);

/* Wakes them for something else that has changed. */
void agenda_wake(struct agenda *agenda);

/* What is planned for `now`, whether the target has those kinds or not. */
struct plan_window agenda_window(struct agenda *agenda, int64_t now);

/* The kinds that its followers are sampling. */
unsigned agenda_running(struct agenda *agenda);

/* A thread that switches samplers. Set the first two members, and zero the rest. */
struct follower {
    int signal;     /* an eventfd, for when it should look again; open until it has left */
    unsigned kinds; /* that it can sample */
    unsigned running;
    int64_t waiting_since;
    LIST_ENTRY(follower) link;
};

void agenda_join(struct agenda *agenda, struct follower *follower);
void agenda_leave(struct agenda *agenda, struct follower *follower);

/* Which of its kinds the follower is to sample now, and when to look again. It gets no new one
 * while another follower still samples a kind of an earlier window, unless that one is stuck. */
struct plan_window agenda_turn(struct agenda *agenda, struct follower *follower, int64_t now);

/* It has stopped all but these kinds. */
void agenda_report(struct agenda *agenda, struct follower *follower, unsigned running);

#endif
