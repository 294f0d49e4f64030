/* The hub: all sessions, all consumers, and the bounds on history.
 *
 * It does no I/O and reads no clock, and one thread at a time may use it. Live targets reach it
 * through session/engine.h; a saved trace is fed to it directly. */
#ifndef SESSION_HUB_H
#define SESSION_HUB_H

#include "core/keep_rules.h"
#include "session/queries/consumer.h"
#include "session/vitals.h"

struct hub_limits {
    int64_t history; /* nanoseconds */
    size_t memory;   /* bytes, for all sessions together */
};

struct hub;

/* NULL when out of memory. */
struct hub *hub_create(struct hub_limits limits, struct outlet outlet);
void hub_destroy(struct hub *hub);

void hub_set_limits(struct hub *hub, struct hub_limits limits);

/* Until this is called, nothing outlives history. `memory` is in bytes, beside that of the limits.
 */
void hub_set_keeping(struct hub *hub, struct keep_rules rules, size_t memory);

/* The process holds this much too much, which history makes up for as far as it can. It stays that
 * short until the next call. */
void hub_give_back(struct hub *hub, size_t bytes);

/* Add this to a time to get Unix time. It applies to all live sessions. */
void hub_set_wall_offset(struct hub *hub, int64_t offset);

/* Takes over the session. The hub destroys it once it has ended and its history
 * has aged out, so do not keep the pointer past session_end(). */
void hub_add_session(struct hub *hub, struct session *session);

/* Takes over the command's query. */
void hub_submit(struct hub *hub, struct command *command, int64_t now);

/* Whether any consumer waits for history to become final. */
bool hub_is_awaited(const struct hub *hub);

/* The earliest times that any consumer waits for, or TIME_LATEST. */
struct dues {
    int64_t history;
    int64_t streams; /* of a runtime's streams, which are also read for what has yet to end */
};

struct dues hub_dues(const struct hub *hub);

/* When to step again for the sake of those who watch windows, or TIME_LATEST. */
int64_t hub_next_window(const struct hub *hub);

/* Says whether more targets may come. While they may, streams outlast those that there are. */
void hub_expect_targets(struct hub *hub, bool expected);

/* What the hub must know of remote targets. Zeroed, there are none. */
struct hub_fleet {
    bool open;        /* more of them may come */
    int64_t reported; /* after this, one may have begun that the hub has not been given */
    size_t bytes;     /* that their sessions share */
};

void hub_set_fleet(struct hub *hub, struct hub_fleet fleet);

/* All but what only its caller knows. */
struct vitals hub_vitals(const struct hub *hub, int64_t now);

/* Does a little of whatever can be done. True if it should be called again at once. */
bool hub_step(struct hub *hub, int64_t now);

#endif
