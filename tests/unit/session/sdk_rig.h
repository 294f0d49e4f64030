/* An SDK for a rig's session: it writes batches of marks as docs/socket.md lays them out. */
#ifndef TESTS_UNIT_SESSION_SDK_RIG_H
#define TESTS_UNIT_SESSION_SDK_RIG_H

#include "tests/unit/session/rig.h"

#define SPAN(digits) "span_id=00000000000000" digits

struct sdk {
    struct rig *rig;
    struct session *session;
    uint64_t id;
    struct buffer batch;
    uint16_t frames; /* in the batch */
};

/* Makes the rig's session one that we do not sample. */
void sdk_add_unsampled(struct rig *rig, uint32_t pid);

/* `pushes` holds 'c' for CPU and 'w' for wall. Tags may have three values each. */
struct sdk sdk_connect(struct rig *rig, uint64_t id, const char *pushes);

void sdk_mark(struct sdk *sdk, enum sdk_mark_type type, uint8_t flags, uint32_t thread,
              int64_t time, uint64_t key, const void *rest, size_t size);

/* A span's id is its key, in the last byte. With a thread, that thread runs it. */
void sdk_begin(struct sdk *sdk, uint32_t thread, int64_t time, uint64_t key, uint64_t parent,
               const char *name);
void sdk_end(struct sdk *sdk, int64_t time, uint64_t key, const char *status);
void sdk_switch(struct sdk *sdk, uint32_t thread, int64_t time, uint64_t key);
void sdk_tag(struct sdk *sdk, int64_t time, uint64_t key, const char *name, const char *value);

/* Each letter of `stack` is a function, root first. */
void sdk_sample(struct sdk *sdk, enum kind kind, uint32_t thread, int64_t time, int64_t weight,
                const char *stack);

/* Sends the batch at `now`, and turns the rig's clock to that with every connection read empty. */
void sdk_send(struct sdk *sdk, int64_t now);

/* The answer to a list of transactions, without turning the clock. */
const struct transaction_info *sdk_list(struct rig *rig, const char *parameters, size_t expected);

#endif
