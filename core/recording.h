/* A recording: a stretch of some targets' history, with its names. It is what passes between a
 * session and a file. It owns all that it points to, and its times are since the Unix epoch. */
#ifndef CORE_RECORDING_H
#define CORE_RECORDING_H

#include "core/answer.h"
#include "core/clock.h"

/* What a target's records are, and so how they make a profile of each kind. */
enum sampling {
    SAMPLING_TICKS,     /* wall records on ticks, and CPU records estimated from thread times */
    SAMPLING_INSTANTS,  /* the kernel's CPU samples */
    SAMPLING_TRACE,     /* only wall records on ticks */
    SAMPLING_INTERVALS, /* the kernel's CPU samples, and its exact wall records */
    SAMPLING_BARE_INTERVALS, /* the same, without the stacks of short waits */
    SAMPLING_COUNTED,        /* instants whose weights are not time, but what `counted` says */
    SAMPLING_COUNT,
};

/* A place in code at which a stack was seen. */
struct recorded_site {
    struct frame function;
    struct place line;
    enum code_role role;
};

struct recorded_stack {
    const uint32_t *sites; /* leaf first */
    uint32_t depth;
    bool truncated;
};

/* A record of session/history/history.h. */
struct recorded_sample {
    int64_t start;
    int64_t weight;
    uint32_t duration;
    uint32_t thread;
    uint32_t stack; /* its position plus one, or 0 for one that did not fit */
    uint16_t count;
    uint8_t kind;  /* enum kind */
    uint8_t state; /* enum sample_state */
};

struct recorded_loss {
    struct time_range time;
    uint64_t count;
    enum loss kind;
};

struct recorded_transaction {
    struct transaction_info info; /* with its slices and spans */
    bool attached;
    bool all_threads;
};

#define PUSHED_ALWAYS 1

struct recorded_target {
    struct target_info info; /* its `history` is the time that was recorded */
    enum sampling sampling;
    int64_t period;
    uint64_t id;    /* in a batch: the same in each, and that of no other target of its host */
    bool exited;    /* at the end of the time that was recorded */
    bool unsampled; /* it has only the samples that it pushed */
    int64_t pushed_since[2];    /* as in struct session; but 0 for never, and PUSHED_ALWAYS */
    int64_t crowded_until;      /* as `dropped_until` of struct transactions; 0 for never */
    int64_t withheld_until;     /* as in struct session; likewise */
    struct buffer bursts;       /* struct time_range: when a sampler that runs on demand did */
    struct buffer threads;      /* struct profile_thread */
    struct buffer sites;        /* struct recorded_site */
    struct buffer stacks;       /* struct recorded_stack */
    struct buffer ticks;        /* int64_t, rising */
    struct buffer samples;      /* struct recorded_sample; in order within a thread and kind */
    struct buffer losses;       /* struct recorded_loss */
    struct buffer transactions; /* struct recorded_transaction, in the order in which they ended */
};

#define BATCH_LONGEST_INTERVAL (60 * SECOND)

/* In a batch, a target's time may begin and end up to this much before the batch's own. */
#define BATCH_EDGE (100 * MILLISECOND)

/* What makes a recording one of a bridge's batches for a fleet. */
struct batch_head {
    uint64_t sender;        /* random, and the same for all its batches */
    struct time_range time; /* it starts where the one before it ended */
    int64_t interval;       /* until the next */
    bool last;
};

/* Zeroed is empty. */
struct recording {
    struct batch_head batch; /* its `interval` is 0 in a recording that is no batch */
    struct buffer targets;   /* struct recorded_target */
    struct arena arena;
};

void recording_free(struct recording *recording);
size_t recorded_target_bytes(struct recorded_target *target);

/* Its size, and whether memory ran out while it was filled in. Both leave out the lists of the
 * targets before `first`. */
size_t recording_bytes_from(const struct recording *recording, size_t first);
bool recording_is_damaged_from(const struct recording *recording, size_t first);

static inline size_t recording_bytes(const struct recording *recording)
{
    return recording_bytes_from(recording, 0);
}

static inline bool recording_is_damaged(const struct recording *recording)
{
    return recording_is_damaged_from(recording, 0);
}

static inline size_t recording_count(const struct recording *recording)
{
    return BUFFER_COUNT(&recording->targets, struct recorded_target);
}

static inline struct recorded_target *recording_target(const struct recording *recording,
                                                       size_t index)
{
    return &BUFFER_ITEMS(&recording->targets, struct recorded_target)[index];
}

#endif
