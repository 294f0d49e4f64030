/* The names of a target's threads, kept for as long as history may show them. */
#ifndef SESSION_HISTORY_THREAD_NAMES_H
#define SESSION_HISTORY_THREAD_NAMES_H

#include "core/table.h"

/* Zeroed is empty. */
struct thread_names {
    struct table by_id;
};

void thread_names_free(struct thread_names *names);

/* An empty `name` says that the thread ended at `time`. */
void thread_names_set(struct thread_names *names, uint32_t thread, int64_t time, const char *name);

/* "" if it has none. */
const char *thread_names_borrow(const struct thread_names *names, uint32_t thread);

void thread_names_prune(struct thread_names *names, int64_t horizon);

#endif
