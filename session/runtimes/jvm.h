/* Asks a HotSpot JVM, over its attach socket, to write its perf map afresh.
 *
 * No step blocks. If the JVM is not listening yet it is asked to, as jcmd does it, but only once,
 * and only when that cannot end it or make it print. One thread at a time may use it. */
#ifndef SESSION_RUNTIMES_JVM_H
#define SESSION_RUNTIMES_JVM_H

#include "session/system/process.h"

struct jvm;

enum jvm_progress {
    JVM_WAITING,
    JVM_WROTE,   /* the map is whole; the next step asks again */
    JVM_FAILED,  /* this time; a later step may succeed */
    JVM_REFUSED, /* for good */
};

/* `process` and the folder `temporary`, its /tmp, must outlive it. NULL when out of memory. */
struct jvm *jvm_create(const struct process *process, int temporary);

/* Removes the files that are there only because we asked. `jvm` may be NULL.
 * A JVM that has yet to take our signal gets 200 ms, and then keeps the file that explains it.
 * One that has yet to carry out a command writes its map later all the same. */
void jvm_destroy(struct jvm *jvm);

/* Begins to ask, or goes on with it. Call it every few milliseconds while it is waiting.
 * Errors read well after "cannot get the names of its methods: ". */
enum jvm_progress jvm_step(struct jvm *jvm, int64_t now, struct error *error);

#endif
