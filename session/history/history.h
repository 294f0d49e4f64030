/* History: a session's recent samples, as interval records in chunks, and its losses.
 *
 * A wall sampler looks at all threads at once. Each such look is a *tick*, and a sample stands
 * for the time since the tick before. Equal samples of a thread on successive ticks extend one
 * record. The ticks are kept, so the instant of every sample in a record stays known.
 *
 * The kernel instead samples each thread as it uses a CPU. Such a sample is a CPU record of one
 * nanosecond, its instant, with the weight of a whole period. Its wall records are the exact
 * intervals of session/history/intervals.h, whose `samples` is how many waits their stack stands
 * for.
 *
 * A sample that the target pushed is an instant too, of either kind, with the weight that it gave.
 *
 * What a runtime counts is in session/history/counting.h.
 *
 * All intervals are open at the start and closed at the end: (start, end]. */
#ifndef SESSION_HISTORY_HISTORY_H
#define SESSION_HISTORY_HISTORY_H

#include "core/buffer.h"
#include "core/event.h"
#include "core/query.h"
#include "core/table.h"
#include "session/history/chunk.h"
#include "session/history/stacks.h"

struct mark {
    int64_t start;
    int64_t end;
    uint64_t count;
    enum loss kind;
};

struct history {
    /* struct chunk, oldest first; the last one is being filled. The bounds of two may overlap,
     * because a record may come late. */
    struct buffer chunks;
    struct buffer ticks; /* session/history/times.h */
    struct buffer marks; /* struct mark: when each loss happened */
    struct stacks stacks;
    int64_t horizon;    /* what happened at or before it may be gone */
    int64_t last_tick;  /* TIME_EARLIEST before the first */
    int64_t period;     /* the recent mean distance between ticks */
    uint64_t samples;   /* ever taken in */
    unsigned kinds;     /* those beyond wall that it has ever had records of */
    int64_t last_event; /* the end of the latest of those, or TIME_EARLIEST */
    struct losses losses;

    struct buffer open; /* struct record, each with a reference: those that last to `open_until` */
    struct table open_of; /* thread -> position in `open` + 1 */
    int64_t open_until;
    int64_t open_cut;

    struct table lane_of; /* thread -> position in `lanes` + 1, for the last chunk */
    struct buffer lanes;
    uint64_t tick_count;
    int64_t tick_start; /* of the interval that ends at `last_tick` */
    int64_t last_sample;
    int64_t chunk_began; /* the last one; a long wait in it may have begun earlier */
    uint32_t chunk_serial;
    bool interrupted;
    bool fixed_period; /* it is the kernel's */
    size_t sealed_bytes;
    size_t next_to_pack;
};

void history_init(struct history *history, size_t stack_limit);
void history_free(struct history *history);
size_t history_bytes(const struct history *history);

void history_add_sample(struct history *history, uint32_t thread, int64_t time,
                        const struct event_sample *sample);

/* Adds a record that no tick of a sampler brought, in a new chunk if one is due. */
void history_add_tickless(struct history *history, const struct record *record);

/* Takes a SAMPLE_ON_CPU or a SAMPLE_PUSHED. */
void history_add_instant(struct history *history, enum kind kind, uint32_t thread, int64_t time,
                         const struct event_sample *sample);

/* Time has passed. If no samples come, this makes empty chunks, so that all else still ages. */
void history_pass(struct history *history, int64_t now);

/* Adds CPU time that belongs to no thread and no stack. */
void history_add_unsampled(struct history *history, int64_t time,
                           const struct event_unsampled *unsampled);

/* Adds a record that was derived from others. Its stack must be in history. */
void history_add_record(struct history *history, const struct record *record);

/* Samples are missing, so the next one does not stand for all the time since the last. */
void history_interrupt(struct history *history);

void history_add_loss(struct history *history, enum loss kind, uint64_t count, int64_t start,
                      int64_t end);

/* Adds to `losses` those that touch (from, to] and were over by `ended_by`. */
void history_count_losses(const struct history *history, int64_t from, int64_t to, int64_t ended_by,
                          struct losses *losses);

/* Packs one more chunk, if there is one that ended by `time`. */
bool history_pack(struct history *history, int64_t time);

/* Frees the oldest chunk, which must not be the last, and moves the horizon to its end. */
void history_evict(struct history *history);

/* When its last sample or event was, or TIME_EARLIEST. */
static inline int64_t history_latest(const struct history *history)
{
    return history->last_event > history->last_tick ? history->last_event : history->last_tick;
}

static inline size_t history_chunk_count(const struct history *history)
{
    return BUFFER_COUNT(&history->chunks, struct chunk);
}

static inline struct chunk *history_chunk(const struct history *history, size_t index)
{
    return &BUFFER_ITEMS(&history->chunks, struct chunk)[index];
}

/* Walks the records that pass a filter; those of one thread come in order. Set the first two
 * members and zero the rest. Adding to history ends the walk, and a record is borrowed until the
 * next. */
struct history_walk {
    const struct history *history;
    struct chunk_filter filter;
    size_t next_chunk;
    struct chunk_walk chunk;
    size_t next_open;
    struct record open; /* the last one returned */
};

const struct record *history_next(struct history_walk *walk);

#endif
