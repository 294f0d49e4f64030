/* The CPU time that we spend on taking in what targets send: that of the threads that read them,
 * and the engine's for it. Queries, encoders and sinks are left out. For one thread at a time. */
#ifndef SESSION_SCHEDULE_INTAKE_TIME_H
#define SESSION_SCHEDULE_INTAKE_TIME_H

#include "session/engine.h"

/* Set `engine`, and zero the rest. */
struct intake_time {
    struct engine *engine;
    int64_t of_engine;
    struct table threads; /* id -> its CPU time plus one */
    int64_t next_listing;
};

/* Since the last call. A new thread counts from when it is found, which takes a few seconds. */
int64_t intake_time_take(struct intake_time *intake, int64_t now);

void intake_time_free(struct intake_time *intake);

#endif
