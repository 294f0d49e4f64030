/* A process's threads, polled slowly: their names and CPU times, as events.
 * One thread at a time may use it. */
#ifndef SESSION_SYSTEM_THREAD_POLLER_H
#define SESSION_SYSTEM_THREAD_POLLER_H

#include <dirent.h>

#include "session/engine.h"
#include "session/system/process.h"

/* Set `process` and zero the rest. */
struct thread_poller {
    const struct process *process;
    DIR *tasks;
    struct table threads; /* our id for it -> what was last read */
    struct buffer file;
    int64_t polled;
    uint64_t round;
    size_t open_files;
};

void thread_poller_free(struct thread_poller *poller);

/* Adds one round of thread events, and returns the least time to wait for the next: longer with
 * more threads, so that polling stays cheap. The first round only sets the base.
 * Unless the time since the last round was `sampled`, its CPU time is one EVENT_UNSAMPLED. */
int64_t thread_poller_poll(struct thread_poller *poller, bool sampled, struct event_batch *batch);

#endif
