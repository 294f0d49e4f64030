/* A hub with one live session, fed by hand on a clock that the test turns.
 *
 * Functions are single letters: a stack is a string of them, root first. Each letter's code is
 * loaded from the start. 'w' blocks, 'p' is the sampler's safe point, and '?' has no name. */
#ifndef TESTS_UNIT_SESSION_RIG_H
#define TESTS_UNIT_SESSION_RIG_H

#include "core/recording.h"
#include "core/util.h"
#include "session/hub.h"
#include "tests/unit/core/check.h"

#define MS(count) ((int64_t)(count)*MILLISECOND)
#define STACKS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define TRACE(digits) "trace_id=000000000000000000000000000000" digits
#define RIG_MAX_DEPTH 16
#define RIG_PID 7
#define RIG_EPOCH (1000 * SECOND) /* Unix time when the clock reads 0 */

struct rig {
    struct hub *hub;
    struct session *session;
    int64_t now;
    uint64_t last_ticket;
    struct buffer answers; /* struct answer * */
    bool outlet_full;
};

void rig_open(struct rig *rig, int64_t history, size_t memory);
void rig_close(struct rig *rig);
struct session *rig_add_session(struct rig *rig, uint32_t pid, const char *service);

/* A test whose state is an open rig with ten seconds of history. */
#define RIGGED(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)
int rig_set_up(void **state);
int rig_tear_down(void **state);

/* Writes a stack's addresses, leaf first, and returns how many. */
uint32_t rig_addresses(const char *stack, uint64_t frames[RIG_MAX_DEPTH]);

/* A leaf in lower case is in native code. */
void rig_sample(struct rig *rig, uint32_t thread, int64_t time, const char *stack);

/* One sample each millisecond in (from, to]. `stacks` has one for each thread from 1, then NULL. */
void rig_ticks(struct rig *rig, int from, int to, const char *const *stacks);

/* `parent` may be 0. A span's trace id is its key in the last byte. */
void rig_span(struct rig *rig, enum event_type type, uint32_t thread, int64_t time, uint64_t key,
              uint64_t parent, enum span_role role, const char *name);
void rig_switch(struct rig *rig, uint32_t thread, int64_t time, uint64_t key);

/* A request that one thread runs from start to end. */
void rig_request(struct rig *rig, uint32_t thread, int64_t start, int64_t end, uint64_t key,
                 const char *name);

/* Turns the clock, with every source read empty, and does all that can be done. */
void rig_advance(struct rig *rig, int64_t time);

/* Whole seconds of rig_ticks(), each followed by a poll and a turn of the clock. */
void rig_run(struct rig *rig, int from, int to, const char *const *stacks);

/* `parameters` reads like a URL's. Returns the ticket. */
uint64_t rig_submit(struct rig *rig, struct command command, const char *parameters);

/* The nth answer with this ticket, or NULL. The rig keeps it. */
struct answer *rig_answer(const struct rig *rig, uint64_t ticket, size_t index);

/* Asks for a profile, and turns the clock until it comes. */
struct answer *rig_ask(struct rig *rig, const char *parameters);

/* A session of all that was recorded of a target. NULL when out of memory. */
struct session *rig_revive(const struct recorded_target *target, size_t memory);

/* What is under a stack whose names, joined with nothing between, are `stack`. */
struct weight weight_in(const struct profile *profile, const char *stack);
int64_t time_in(const struct profile *profile, const char *stack);

#endif
