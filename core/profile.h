/* A profile: time by named stack and thread. It owns all that it points to, so it can outlive
 * the history that it was made from and pass to another thread.
 *
 * It is capped. Past the cap, and out of memory, time goes to the stack [other] and is counted
 * under LOSS_STACKS, so the total stays right. Frame 0, stack 0 and thread 0 exist from the start:
 * they are [other], and the thread of time that no thread spent. */
#ifndef CORE_PROFILE_H
#define CORE_PROFILE_H

#include <stdbool.h>
#include <stdint.h>

#include "core/arena.h"
#include "core/buffer.h"
#include "core/counted.h"
#include "core/coverage.h"
#include "core/frame.h"
#include "core/loss.h"
#include "core/query.h"
#include "core/table.h"
#include "core/timeline.h"

struct profile_stack {
    const uint32_t *frames; /* root first */
    uint32_t depth;
};

struct profile_thread {
    uint32_t pid;
    uint32_t id;
    const char *name;
    const char *host; /* it may be NULL on the way in */
};

struct weight {
    uint64_t samples;
    int64_t time;
    /* How much more time these samples could stand for: the part of their sampling period that
     * lay outside their slice. profile_finish() spends it on time that no sample fell in. */
    int64_t slack;
};

struct profile_row {
    uint32_t stack;
    uint32_t thread;
    struct weight weight;
    int64_t start; /* nanoseconds since the Unix epoch, or 0 if it sums several moments */
    uint32_t link; /* see core/links.h */
};

enum profile_flag {
    PROFILE_CPU_FROM_THREADS = 1, /* CPU is estimated from each thread's CPU time */
    PROFILE_CPU_FROM_STATE = 2,   /* CPU is estimated from the state of each sample */
    PROFILE_TARGET_ENDED = 4,     /* a target ended within the time asked for */
    PROFILE_BEFORE_HISTORY = 8,   /* the time asked for begins before history does */
    PROFILE_WINDOWED = 16,        /* requests were traced in windows, so some are missing */
    PROFILE_INCOMPLETE = 32,      /* a transaction's slices or its end are missing */
    PROFILE_NO_TRANSACTION = 64,  /* the query was for transactions, and matched none */
    PROFILE_NO_FOCUS = 128,       /* no stack has the function in focus */
    PROFILE_ORDER_LOST = 256,     /* it was to keep the order of time, and part of it does not */
    PROFILE_NO_WAITS = 512,       /* it is of wall time, and a sampler saw only running threads */
    PROFILE_CPU_MISSED = 1024,    /* it holds CPU time that no sample caught */
    PROFILE_SAVED_TRACE = 2048,   /* it is of a saved trace, not of a live target */
    PROFILE_COARSE = 4096,        /* its lightest stacks were cut short */
    PROFILE_BARE_WAITS = 8192,    /* the kernel gave no stacks for waits, and some have none */
    PROFILE_FAST_WAITS = 16384,   /* they came too fast, and many have none */
    PROFILE_LINKS_LOST = 32768,   /* it is linked, and some rows do not say their transaction */
    PROFILE_ONLY_END = 65536, /* it was to be of all history, whose start did not fit in memory */
    PROFILE_SAMPLER_OFF = 131072,   /* a sampler that runs on demand was off for some of it */
    PROFILE_CROWDED_OUT = 262144,   /* transactions of its time had to make room for newer ones */
    PROFILE_WITHHELD = 524288,      /* a bridge sent the fleet only some transactions of its time */
    PROFILE_NO_SUCH_KIND = 1 << 24, /* a target has no events of its kind */
};

/* One index serves all the lists; these keep their keys apart. */
enum profile_seed {
    PROFILE_SEED_STACK = 16,
    PROFILE_SEED_THREAD,
    PROFILE_SEED_ROW,
    PROFILE_SEED_HINT,
    PROFILE_SEED_LINK,
    PROFILE_SEED_TEXT,
    PROFILE_SEED_TAGS,
};

/* 36 years, or an exabyte. Only made-up records add up to more, and they must overflow no sum. */
#define PROFILE_HEAVIEST (INT64_C(1) << 60)

struct profile {
    enum kind kind;
    struct counted counted; /* if it is set, each `time` is an amount of that */
    int64_t start;          /* nanoseconds since the Unix epoch; both 0 if it covers no time */
    int64_t end;
    uint64_t transactions; /* how many were merged */
    /* Each stretch of time gets a row of its own, until half the limit is used. */
    bool in_order;
    bool linked;   /* its rows say whose time they are; see core/links.h */
    uint32_t link; /* whose time is being added; markers and merged rows get it */
    unsigned flags;
    size_t idle_threads; /* that were hidden */
    struct losses losses;
    struct coverage coverage;
    int64_t weighed; /* what history has added to it; see PROFILE_HEAVIEST */
    int64_t weighed_slack;
    int64_t unsampled; /* time in slices that no sample fell in; 0 once finished */

    struct buffer frames;  /* struct frame */
    struct buffer stacks;  /* struct profile_stack */
    struct buffer threads; /* struct profile_thread */
    struct buffer rows;    /* struct profile_row, in order of first appearance */
    struct buffer links;   /* struct link, from link 1 on */

    struct buffer hints; /* lines of text, for its notes */

    uint32_t max_stacks;         /* for core/coarsen.h; 0 for no limit */
    struct timeline timeline;    /* with a step, it takes the place of the rows */
    struct recording *recording; /* the history behind it, if that was asked for */

    size_t limit;
    struct table index;
    struct arena arena;
};

/* `limit` is in bytes. NULL when out of memory. */
struct profile *profile_create(enum kind kind, size_t limit);
void profile_destroy(struct profile *profile);
size_t profile_bytes(const struct profile *profile);

/* Its limit, or less while memory is short. */
size_t profile_limit(const struct profile *profile);

/* What it measures, as in "cpu" or "cycles", and in what, as in "nanoseconds" or "count". */
const char *profile_measure(const struct profile *profile);
const char *profile_unit(const struct profile *profile);

/* Each returns the index of the entry, which is added unless it is there, or 0 if it cannot be. */
uint32_t profile_add_frame(struct profile *profile, const struct frame *frame);
uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, uint32_t depth);

/* The frame to which the stack at this position gives its self time: no state and no type. */
uint32_t profile_leaf_function(const struct profile *profile, uint32_t index);
uint32_t profile_add_thread(struct profile *profile, const struct profile_thread *thread);

void profile_add(struct profile *profile, struct profile_row row);

/* Adds time under a stack of our own words. `detail` may be NULL. */
void profile_add_marker(struct profile *profile, enum frame_kind kind, const char *name,
                        const char *detail, int64_t start, int64_t time);

/* Adds a line of clean text to its notes, unless that is there or is empty. */
void profile_add_hint(struct profile *profile, const char *hint);

/* Widens the time that the profile covers. */
void profile_cover(struct profile *profile, int64_t start, int64_t end);

/* Adds the rows of an unfinished profile that `query` wants by thread and focus, and its losses. */
void profile_merge(struct profile *profile, const struct profile *other, const struct query *query);

/* Ends the adding. Unsampled time is shared among the samples that have slack, up to that slack.
 * The rest of it shows as [unsampled] in a wall profile, if `whole`. */
void profile_finish(struct profile *profile, bool whole);

struct weight profile_total(const struct profile *profile);

/* Fails, with ERROR_NOT_PROFILED, if it is of transactions that all ran while its kind rested. */
bool profile_check_coverage(const struct profile *profile, struct error *error);

/* Appends one line for each thing that a reader must know: estimates, losses, missing names. */
void profile_write_notes(const struct profile *profile, struct buffer *out);

static inline const struct frame *profile_frame(const struct profile *profile, uint32_t index)
{
    return &BUFFER_ITEMS(&profile->frames, struct frame)[index];
}

static inline const struct profile_stack *profile_stack(const struct profile *profile,
                                                        uint32_t index)
{
    return &BUFFER_ITEMS(&profile->stacks, struct profile_stack)[index];
}

static inline const struct profile_thread *profile_thread(const struct profile *profile,
                                                          uint32_t index)
{
    return &BUFFER_ITEMS(&profile->threads, struct profile_thread)[index];
}

static inline size_t profile_row_count(const struct profile *profile)
{
    return BUFFER_COUNT(&profile->rows, struct profile_row);
}

static inline struct profile_row *profile_row(const struct profile *profile, size_t index)
{
    return &BUFFER_ITEMS(&profile->rows, struct profile_row)[index];
}

static inline bool profile_is_of_time(const struct profile *profile)
{
    return !counted_is_set(&profile->counted) || profile->counted.unit == COUNTED_NANOSECONDS;
}

/* Whether its times are the calendar's. A file's may count from the machine's boot, or from 0. */
static inline bool profile_is_dated(const struct profile *profile)
{
    return profile->start >= INT64_C(946684800000000000); /* the year 2000 */
}

static inline void weight_add(struct weight *sum, struct weight more)
{
    sum->samples += more.samples;
    sum->time += more.time;
    sum->slack += more.slack;
}

#endif
