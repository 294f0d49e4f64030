/* What Sentry's two formats have in common: the lists of samples, stacks, frames and threads. */
#ifndef PROTO_SENTRY_PAYLOAD_H
#define PROTO_SENTRY_PAYLOAD_H

#include "core/clock.h"
#include "proto/platform.h"
#include "proto/sentry_samples.h"

#define SENTRY_LONGEST_PROFILE (30 * SECOND) /* of version 1 */

/* One payload. Its stacks, frames and threads are written as its samples first use them. */
struct payload {
    const struct profile *profile;
    const struct format_options *options;
    const struct link *link;
    const struct platform *platform;
    uint32_t active;        /* the thread of a version 1 transaction, else SENTRY_NOBODY */
    struct table stack_ids; /* these three hold a position plus one */
    struct table frame_ids;
    struct table thread_ids;
    struct buffer stacks;
    struct buffer frames;
    struct buffer threads;
};

/* `link` says whose it is. */
struct payload payload_make(const struct profile *profile, const struct format_options *options,
                            uint32_t link);
void payload_free(struct payload *payload);

/* Follows another member. Empty text is left out. */
void sentry_write_member(struct buffer *out, const char *name, const char *text);

/* The id of a stack of the profile, which is written unless it has been. */
uint64_t payload_use_stack(struct payload *payload, uint32_t index);
uint64_t payload_thread_id(const struct payload *payload, uint32_t index);

/* Ends the payload. Times count from `start`, or if that is negative, are Unix seconds. */
void payload_write_samples(struct buffer *out, struct payload *payload,
                           const struct buffer *samples, int64_t start);

#endif
