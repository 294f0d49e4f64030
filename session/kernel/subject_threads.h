/* The live threads of a process that the kernel samples. A zeroed set is empty. */
#ifndef SESSION_KERNEL_SUBJECT_THREADS_H
#define SESSION_KERNEL_SUBJECT_THREADS_H

#include "core/table.h"
#include "session/batch.h"
#include "session/kernel/probes.h"
#include "session/kernel/switches.h"

struct subject_thread {
    struct buffer probes; /* struct probe *: its lone ones */
    uint64_t generation;  /* its family's, when probes were last opened on this very thread */
    uint64_t rank;        /* of the probe whose samples count */
    uint64_t switch_rank;
    bool unprobed;      /* none could be opened */
    bool name_in_doubt; /* it may have changed unheard */
    struct switches switches;
    int64_t listed;  /* when it was last known to be there */
    int64_t forked;  /* when it last made a thread or a process; or 0 */
    int64_t peeked;  /* when, during this wait; or 0 */
    uint32_t id;     /* as we see it */
    uint32_t own_id; /* as its process does; 0 until its session has been told of it */
    char name[16];   /* not clean; "" if it has yet to be read */
};

struct subject_threads {
    struct table by_id;
};

void subject_threads_free(struct subject_threads *threads, struct probes *probes);

/* The thread, which is added unless it is there. NULL if there is no room. */
struct subject_thread *subject_threads_get(struct subject_threads *threads, uint32_t id);

/* Start with *position at 0 and go on until NULL. */
struct subject_thread *subject_threads_next(const struct subject_threads *threads,
                                            size_t *position);

/* Each one's name is read again when it is next introduced. */
void subject_threads_doubt_names(struct subject_threads *threads);

/* Each tells `out` if the session knows the thread. */
void subject_threads_remove(struct subject_threads *threads, struct probes *probes, uint32_t id,
                            int64_t time, struct event_batch *out);
void subject_thread_rename(struct subject_thread *thread, const char *name, int64_t time,
                           struct event_batch *out);

/* The thread's own id. The first time, its name goes to `out`. */
uint32_t subject_thread_introduce(struct subject_thread *thread, const struct process *process,
                                  int64_t time, struct event_batch *out);

#endif
