/* The file of a saved recording, which docs/recordings.md describes.
 * Every later release must read what this one writes. */
#ifndef PROTO_RECORDING_H
#define PROTO_RECORDING_H

#include "core/cursor.h"
#include "core/recording.h"
#include "proto/site_cache.h"

#define RECORDING_MAGIC "FLAMETAP"
#define RECORDING_MAGIC_SIZE 8

/* It rises only with a change that an earlier reader would get wrong by passing over it. */
#define RECORDING_VERSION 1

/* The most that a block may hold, stored or expanded. */
#define RECORDING_MAX_BLOCK (16u << 20)

/* Every time in it is above 0 and below this, in the year 2079. */
#define RECORDING_LATEST (TIME_LATEST - TIME_LATEST / 4)

/* Of all its weights and lengths: years, and far from overflowing whatever is added up. */
#define RECORDING_MAX_TOTAL (UINT64_C(1) << 59)

static const char *const recording_samplings[SAMPLING_COUNT] = {
    "ticks", "instants", "trace", "intervals", "bare intervals", "counted"};
static const char *const recording_roles[] = {
    [ROLE_PLAIN] = "plain", [ROLE_SAFEPOINT] = "safepoint", [ROLE_WAIT] = "wait"};

#define RECORDING_PAUSES "pause"

/* A release that knows no pushed samples passes over a kind that it does not know. */
#define RECORDING_PUSHED "pushed "

/* Fills an empty recording from a whole file, which must be a batch, and checks all that it says.
 * The result takes about `limit` bytes at most. Free it after a failure too. */
bool recording_read_batch(struct recording *recording, const struct buffer *file, size_t limit,
                          struct site_cache *cache, struct error *error);

/* For a file that comes in pieces. Set the first four members, and zero the rest. Between blocks,
 * the caller may empty a target's samples and ticks. */
struct recording_reader {
    struct recording *recording;
    size_t limit;
    struct site_cache *cache; /* or NULL */
    bool drops_transactions;  /* they are only checked */

    struct recorded_target *target; /* the last so far, or NULL */
    size_t earlier_bytes;           /* of the lists of those before it */
    size_t skipped;                 /* records of kinds that this release does not know */
    size_t position;
    uint64_t total_time;
    bool senseless;
    bool too_new;
    bool ended;
};

/* Moves `bytes` past the file's head or its next block, or leaves it if that is not whole. */
bool recording_read_some(struct recording_reader *reader, struct cursor *bytes,
                         struct error *error);

/* The file has ended, with `left` bytes that were not taken. */
bool recording_read_end(const struct recording_reader *reader, size_t left, struct error *error);

/* Those two, for a file that is whole. */
bool recording_read_file(struct recording_reader *reader, const struct buffer *file,
                         struct error *error);

/* Their step that takes a block's body. Returns whether it was the last. */
bool recording_read_block(struct recording_reader *reader, struct cursor body);

void recording_write_file(struct buffer *out, const struct recording *recording);

#endif
