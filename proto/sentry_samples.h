/* A profile as Sentry wants it: single samples, each at an instant and on a thread.
 *
 * Sentry takes a sample to last until the next one of its thread, and drops a thread that has only
 * one. So a sample is added to mark each end, and it is an idle one wherever Sentry keeps those. */
#ifndef PROTO_SENTRY_SAMPLES_H
#define PROTO_SENTRY_SAMPLES_H

#include "core/links.h"
#include "proto/format_options.h"

#define SENTRY_IDLE UINT32_MAX   /* as a stack */
#define SENTRY_NOBODY UINT32_MAX /* as the active thread */

struct sentry_sample {
    int64_t time; /* since the Unix epoch */
    int64_t length;
    uint32_t owner;  /* its target's link */
    uint32_t thread; /* in the profile */
    uint32_t stack;  /* in the profile, or SENTRY_IDLE */
};

/* How many sentry_samples_make() makes. */
uint64_t sentry_samples_count(const struct profile *profile, const struct format_options *options);

/* The thread with the most time, or 0. */
uint32_t sentry_samples_busiest(const struct profile *profile);

/* Fills an empty buffer, by target and then by time. With an `active` thread, all
 * count as the first target's, and that thread takes the time that no thread spent; it takes all of
 * it if the profile is of one transaction that ran on one thread at a time. */
void sentry_samples_make(struct buffer *samples, const struct profile *profile,
                         const struct format_options *options, uint32_t active);

/* Both make some samples of one target fit to be sent together, in order of time, and end them by
 * `limit`.
 *
 * Of a version 1 profile, Relay strips the idle samples at each thread's end. So a thread ends with
 * its last stack once more, which Sentry takes only for its time. */
void sentry_samples_end_profile(struct buffer *samples, int64_t limit);

/* Chunks are joined, so there a thread must end idle. Lone samples move to thread 0, and if there
 * is just one, it is cut in two. */
void sentry_samples_end_chunk(struct buffer *samples, int64_t limit);

#endif
