/* What a client may take, on the port and on the SDK socket alike, and the count of what clients
 * were refused or have lost. The counts are the process's, and any thread may call. */
#ifndef BRIDGE_SERVER_ALLOWANCE_H
#define BRIDGE_SERVER_ALLOWANCE_H

#include <stddef.h>
#include <stdint.h>

#include "core/error.h"

/* Whether a listener that has `held` clients may keep one more, which it accepted as `fd`. The top
 * quarter of our descriptors is left to targets, but a few clients are always let in. */
bool allowance_spares_descriptor(int fd, size_t held);

#define ALLOWANCE_NO_DESCRIPTORS                                                                   \
    "the descriptors that are left are kept for targets; raise ulimit -n"

/* A connection's requests. Zeroed, it may send a whole second's worth at once. */
struct pace {
    int64_t busy_until;
};

/* Takes one request's share of `rate` a second, or fails with ERROR_LIMIT. */
bool pace_admit(struct pace *pace, uint64_t rate, int64_t now, struct error *error);

/* X(constant, the label in /metrics) */
#define MISHAPS(X)                                                                                 \
    X(MISHAP_CROWDED, "too_many_clients")                                                          \
    X(MISHAP_DESCRIPTORS, "no_descriptors")                                                        \
    X(MISHAP_MEMORY, "no_memory")                                                                  \
    X(MISHAP_DENIED, "denied")                                                                     \
    X(MISHAP_TIMEOUT, "timed_out")                                                                 \
    X(MISHAP_SIZE, "message_too_large")                                                            \
    X(MISHAP_RATE, "message_rate")                                                                 \
    X(MISHAP_UPDATE, "update_unread")                                                              \
    X(MISHAP_ANSWER, "answer_unread")

#define MISHAP_CONSTANT(constant, label) constant,
enum mishap {
    MISHAPS(MISHAP_CONSTANT) MISHAP_COUNT
};

void mishap_add(enum mishap mishap, uint64_t count);
uint64_t mishap_count(enum mishap mishap);
const char *mishap_label(enum mishap mishap);

#endif
