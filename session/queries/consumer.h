/* A consumer: one command, attached to the sessions that it speaks of, until its last answer.
 * Attaching one costs the target nothing, and costs a sample nothing. */
#ifndef SESSION_QUERIES_CONSUMER_H
#define SESSION_QUERIES_CONSUMER_H

#include <sys/queue.h>

#include "core/answer.h"
#include "core/command.h"
#include "session/queries/outlet.h"
#include "session/queries/selection.h"
#include "session/recordings/recorder.h"

enum progress {
    PROGRESS_WAITING,
    PROGRESS_WORKING, /* step it again soon */
    PROGRESS_DONE,    /* its last answer is out: destroy it */
};

struct consumer {
    TAILQ_ENTRY(consumer) link;
    struct command command;
    struct outlet outlet;
    enum kind kind;
    int64_t from; /* of the profile under way */
    int64_t to;
    struct buffer readers; /* struct reader */
    struct profile *profile;
    struct recorder *recorder; /* while it copies history, which must not age meanwhile */
    struct selected attached;  /* with a reference, for COMMAND_ATTACH */
    uint64_t dropped;
    int64_t targets_known; /* the hub's to set: it has met all that began by this time */
    bool selected;         /* its transactions have been chosen */
    bool searched;         /* for its span id, among the packed */
    bool crowded_out;      /* some that belong in the profile under way were gone by then */
    bool had_target;       /* one that had not ended */
    bool more_targets;     /* the hub's to set: others may yet come, so the last to end is no end */
    bool parked;           /* the hub's own: it has nothing to do until its transaction ends */
};

/* Takes over the command's query. NULL when out of memory. */
struct consumer *consumer_create(struct command *command, struct outlet outlet, int64_t now,
                                 int64_t wall_offset);
void consumer_destroy(struct consumer *consumer);

/* Whether it answers again and again. */
bool consumer_is_series(const struct consumer *consumer);

/* Offers it a session, which must stay until consumer_forget() or consumer_destroy(). */
void consumer_meet(struct consumer *consumer, struct session *session);

/* Once it has met the sessions that there are: false if it can never be answered. */
bool consumer_check(const struct consumer *consumer, int64_t wall_offset, struct error *error);

/* Tells it of a transaction that has just ended. */
void consumer_offer(struct consumer *consumer, struct selected ended);

/* The time up to which it next needs history to be final, or TIME_LATEST. */
int64_t consumer_due(const struct consumer *consumer);

/* That of the next event that is not final yet and may end a transaction that it watches for. */
int64_t consumer_watched_due(const struct consumer *consumer);

enum progress consumer_step(struct consumer *consumer, int64_t now);

/* History is about to lose all up to `horizon`. */
void consumer_fold(struct consumer *consumer, struct session *session, int64_t horizon);

/* The session is about to be destroyed. */
void consumer_forget(struct consumer *consumer, struct session *session);

#endif
