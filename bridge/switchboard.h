/* A switchboard: one thread's commands to the owner of history, and the routing of their answers.
 *
 * Each thread that asks has its own, so one that is slow to read delays no other. */
#ifndef BRIDGE_SWITCHBOARD_H
#define BRIDGE_SWITCHBOARD_H

#include "core/answer.h"
#include "core/command.h"
#include "session/engine.h"

/* A command under way, embedded in whatever waits for its answers. */
struct call {
    uint64_t ticket; /* 0 when none is */
    /* Takes over the answer. Before a last one, `ticket` is cleared. */
    void (*answered)(struct call *call, struct answer *answer);
};

/* Whoever owns history. */
struct backend {
    /* Takes over the command's query. */
    void (*submit)(void *context, struct command *command);
    bool (*is_behind)(void *context);
    void *context;
};

struct switchboard {
    struct backend backend;
    struct mailbox *answers; /* call switchboard_route() when its `fd` is readable */
    uint64_t last_ticket;
    struct table calls; /* ticket -> struct call */
};

/* Takes a line of the engine's. Close the switchboard before the engine stops. */
bool switchboard_open(struct switchboard *board, struct engine *engine, struct error *error);

/* Cancels the calls under way without touching them. A zeroed switchboard may be closed. */
void switchboard_close(struct switchboard *board);

/* On success it has taken the command's query, and left a zeroed one. */
bool switchboard_call(struct switchboard *board, struct call *call, struct command *command,
                      struct error *error);

/* Sends a command that acts on an earlier one, and takes over its query. */
void switchboard_amend(struct switchboard *board, const struct call *call, struct command *command);

/* Does nothing if no call is under way. */
void switchboard_cancel(struct switchboard *board, struct call *call);

/* Hands each answer that has come to its call. */
void switchboard_route(struct switchboard *board);

#endif
