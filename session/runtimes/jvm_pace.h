/* Decides when to ask a JVM for a fresh perf map: when code with no name has been sampled, and
 * now and then in case an address was used again. Writing the map holds up the JVM's compilers, so
 * that takes at most a fiftieth of the time, as long as a rest of 30 s is enough for that. */
#ifndef SESSION_RUNTIMES_JVM_PACE_H
#define SESSION_RUNTIMES_JVM_PACE_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed may ask at once. */
struct jvm_pace {
    int64_t asked; /* when the last request began */
    int64_t rest;  /* the least time from then to the next */
    bool asking;
};

/* Whether to begin a request or go on with one. `busy` says that the JVM has just been sampled. */
bool jvm_pace_wants(struct jvm_pace *pace, bool nameless, bool busy, int64_t now);

/* The request is over. One that named nothing makes the rests longer. */
void jvm_pace_finish(struct jvm_pace *pace, bool fruitful, int64_t now);

/* Whether a map will come soon enough to be worth waiting for. */
bool jvm_pace_is_near(const struct jvm_pace *pace, int64_t now);

#endif
