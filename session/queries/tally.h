/* A tally: weights by raw stack and thread, on their way from history into a profile.
 *
 * Naming a stack costs far more than adding to it, and a saved trace has its names at the end.
 * So weights are summed here first, and each stack is named once, when the tally is settled.
 * It holds references, so its stacks outlive the chunks that they came from. */
#ifndef SESSION_QUERIES_TALLY_H
#define SESSION_QUERIES_TALLY_H

#include "core/profile.h"
#include "core/query.h"
#include "session/queries/linking.h"
#include "session/session.h"

/* Set the first three members and zero the rest. `profile` may be changed once settled. */
struct tally {
    struct session *session;
    const struct query *query; /* its threads and focus apply */
    struct profile *profile;
    struct linking *linking; /* says whose time a record is; if NULL, the profile's `link` does */
    struct table index;
    struct buffer entries;
    size_t named;            /* so many of the entries */
    struct buffer stretches; /* for a profile in order of time */
};

/* Drops what has not been settled. */
void tally_free(struct tally *tally);

/* The kind of the records to add. A saved trace has only wall records, and settling picks the
 * running ones for a CPU profile. The kernel may give only CPU records. */
enum kind tally_record_kind(const struct tally *tally);

/* Whether it is of the kernel's exact wall time. Settling then shares each thread's time that has
 * no stack among its samples in the same state, up to their slack. */
bool tally_has_intervals(const struct tally *tally);

/* Notes if a sampler that the profile relies on rested in (from, to]. */
void tally_note_rests(struct tally *tally, int64_t from, int64_t to);

/* Adds weight to the stack and thread of `record`, for its part that begins at `start`. */
void tally_add(struct tally *tally, const struct record *record, int64_t start,
               struct weight weight);

/* For a session whose names can no longer change: names the new stacks, and goes on summing. So a
 * stack is named once, however many steps a profile takes. */
void tally_name(struct tally *tally);

/* Names the stacks with what is known now, and moves them into the profile. */
void tally_settle(struct tally *tally);

#endif
