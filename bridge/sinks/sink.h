/* A sink: the thread that asks history for each window, and its courier. For the main thread. */
#ifndef BRIDGE_SINKS_SINK_H
#define BRIDGE_SINKS_SINK_H

#include "bridge/sinks/courier.h"
#include "session/engine.h"

/* `text` is what --sink said, and `period` the bridge's. It starts no thread and connects nowhere.
 * Its first window begins now. */
struct sink *sink_create(const char *text, int64_t history, int64_t period, struct error *error);

/* Whether both were made from the same text. */
bool sink_is_like(const struct sink *one, const struct sink *other);

/* The variable that its credentials= names, or NULL. */
const char *sink_named_variable(const struct sink *sink);

/* A sink with no rate of its own follows that of the bridge, which a reload may change. */
int64_t sink_period(const struct sink *sink);
void sink_set_period(struct sink *sink, int64_t period);

/* Before starting: its first window begins at this time instead. */
void sink_set_beginning(struct sink *sink, int64_t time);

bool sink_start(struct sink *sink, struct engine *engine, struct error *error);

/* Its last window ends then. It has its time to flush in which to collect and send what is left. */
void sink_stop(struct sink *sink, int64_t end);

/* After stopping: whether waiting would take no more than a moment. */
bool sink_has_flushed(struct sink *sink);

/* After stopping: waits for that, and logs what did not arrive. The engine must still run. */
void sink_wait(struct sink *sink);

/* Whether its courier, which sink_wait() gave up on, has still not come back. */
bool sink_is_stuck(struct sink *sink);

/* If it was started, only after waiting. Takes NULL too. */
void sink_destroy(struct sink *sink);

struct sink_report {
    const char *name;
    struct courier_counts counts;
    uint64_t gaps;
};

struct sink_report sink_report(struct sink *sink);

/* Appends its counters as a JSON object. */
void sink_write_status(struct sink *sink, struct buffer *out);

#endif
