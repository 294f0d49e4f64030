/* Copies a stretch of history into a recording, in short steps.
 * History must not age from the first call until the recorder is destroyed. */
#ifndef SESSION_RECORDINGS_RECORDER_H
#define SESSION_RECORDINGS_RECORDER_H

#include "session/session.h"

#define RECORDER_NEEDS (NEED_SAMPLES | NEED_SPANS | NEED_CPU)

struct recorder;

/* NULL when out of memory. */
struct recorder *recorder_create(void);
void recorder_destroy(struct recorder *recorder);

/* Asks for what the session has of (from, to], which is final for RECORDER_NEEDS. */
void recorder_add(struct recorder *recorder, struct session *session, int64_t from, int64_t to);

/* The same for a batch, with only the transactions that `query` wants. Its edges move back to a
 * tick if one is near, so that a sample never lies in two batches. */
void recorder_add_batch(struct recorder *recorder, struct session *session,
                        const struct query *query, int64_t from, int64_t to);

/* Copies a little. False once all has been copied. */
bool recorder_step(struct recorder *recorder);

/* The recording, for the caller to free; NULL if memory ran out. */
struct recording *recorder_take(struct recorder *recorder);

#endif
