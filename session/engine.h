/* The engine: the one thread that owns the hub, and so all history.
 *
 * Any thread may call these. Each posts an owned message and returns at once; messages from one
 * thread keep their order. None can fail for memory: see heap_insist(). */
#ifndef SESSION_ENGINE_H
#define SESSION_ENGINE_H

#include "core/mailbox.h"
#include "session/batch.h"
#include "session/hub.h"

struct engine;

/* One source of one session. */
struct inlet {
    struct engine *engine;
    uint64_t session;
    enum source_id source;
};

/* The events of one session's SOURCE_KERNEL, which is then complete up to `watermark`. */
struct delivery {
    uint64_t session;
    struct event_batch batch;
    int64_t watermark;
};

/* Hears of sessions and SDKs before the engine does, on the thread that tells of them, and may
 * change their labels. */
struct greeter {
    void (*begins)(void *context, uint64_t session, struct target *target, struct demands *demands);
    void (*greets)(void *context, struct hello *hello);
    void *context;
};

struct engine *engine_start(struct hub_limits limits, struct error *error);

/* Only while no session can begin, and no SDK is served. A zeroed one hears nothing. */
void engine_set_greeter(struct engine *engine, struct greeter greeter);

/* See hub_set_limits(). */
void engine_set_limits(struct engine *engine, struct hub_limits limits);

/* The CPU time that it has spent on its mail, since the first of these was called. */
void engine_time_intake(struct engine *engine);
int64_t engine_intake_time(const struct engine *engine);

/* Bounds the live targets, and the open transactions of each that begins from now on. */
void engine_set_counts(struct engine *engine, size_t targets, size_t transactions);

/* Each live target takes a seat, whatever samples it. The error reads well after "cannot sample
 * it: ". */
bool engine_take_seat(struct engine *engine, struct error *error);
void engine_leave_seat(struct engine *engine);

/* A mailbox for one reader's answers (core/answer.h), which lasts as long as the engine. It gets
 * those of the commands whose tickets count up from `*ticket`. One thread opens all lines. */
struct mailbox *engine_open_line(struct engine *engine, uint64_t *ticket, struct error *error);

/* Lets a later reader have the line, with the tickets after this one. For that same thread. */
void engine_leave_line(struct engine *engine, uint64_t last_ticket);

/* Nobody may be posting any more. */
void engine_stop(struct engine *engine);

/* Whether somebody waits for an answer. While nobody does, sources can wake less often. */
bool engine_is_awaited(const struct engine *engine);

/* The earliest time that an answer waits for, or TIME_LATEST. The eventfd is signalled whenever
 * that changes, and is never cleared: wait for its edges. */
int64_t engine_due(const struct engine *engine);
int engine_due_signal(const struct engine *engine);

/* When an answer next waits for the runtimes' streams to be found quiet, or TIME_LATEST. */
int64_t engine_quiet_due(const struct engine *engine);

/* See hub_expect_targets(). */
void engine_expect_targets(struct engine *engine, bool expected);

/* Sleeps for `brisk`, or while nobody waits for an answer for up to `slow`. It returns early, and
 * true, if `interrupt` is readable; that may be -1. */
bool engine_pause(const struct engine *engine, int64_t brisk, int64_t slow, int interrupt);

/* Whether new queries should be refused, so that they never crowd out the targets' streams. */
bool engine_is_behind(const struct engine *engine);

/* As they were at most a second ago, unless the thread is stuck. */
struct vitals engine_vitals(struct engine *engine);

/* Takes over the command's query. */
void engine_submit(struct engine *engine, struct command *command);

/* Takes over `target` and a reference to `demands`, and begins a session at `time`.
 * Returns its id, which is not 0. */
uint64_t engine_begin_session(struct engine *engine, struct target *target, struct demands *demands,
                              int64_t time);

/* Replaces the session's labels with those of `named`, which it empties. */
void engine_relabel(struct engine *engine, uint64_t session, struct target *named);

/* A session ends when each hold on it, and the one that began it, have been ended. */
void engine_hold_session(struct engine *engine, uint64_t session);
void engine_end_session(struct engine *engine, uint64_t session);

/* Empties `deliveries`, a buffer of struct delivery, as one message. */
void engine_deliver(struct engine *engine, struct buffer *deliveries);

/* Between these two, the batches of a fleet are taken in; see session/recordings/remotes.h. */
void engine_open_fleet(struct engine *engine);
void engine_close_fleet(struct engine *engine);

/* Empties `batches`, a buffer of struct recording, as one message. */
void engine_take_batches(struct engine *engine, struct buffer *batches);

/* Whether a source that can wait should, so that queries are not refused on its account. */
bool engine_has_backlog(const struct engine *engine);

/* See hub_set_keeping(). */
void engine_set_keeping(struct engine *engine, struct keep_rules rules, size_t memory);

/* These mirror session/transactions/marks.h, for a client whose id is not 0. Greeting takes over
 * `hello`, and ties the client to the session that its process has by then. */
void engine_greet(struct engine *engine, uint64_t client, struct hello *hello);
void engine_mark(struct engine *engine, uint64_t client, const uint8_t *bytes, size_t size);
void engine_part(struct engine *engine, uint64_t client);

/* All that any client had sent by `time` has been posted. */
void engine_heard(struct engine *engine, int64_t time);

/* These mirror session/session.h. */
void inlet_open(struct inlet inlet, int64_t time);
void inlet_quiet(struct inlet inlet, int64_t time);
void inlet_close(struct inlet inlet);

/* False if the engine is too far behind. The stream cannot go on after that. */
bool inlet_feed(struct inlet inlet, const uint8_t *bytes, size_t size);

/* Empties the batch. */
void inlet_emit(struct inlet inlet, struct event_batch *batch);

#endif
