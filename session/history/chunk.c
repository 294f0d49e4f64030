/* Packs a chunk's records, and walks them in either form.
 *
 * Packed, they are grouped into *runs*, one for each thread and sort of record. All are varints:
 *
 *     run:     sort, thread, start, length in coarse units, size in bytes, records
 *     record:  tag, [start], duration, [weight], [samples], [stack]
 *
 * The tag has the state, and says which fields follow. Most records begin where the last one ended
 * and weigh their duration, so they take a byte, a duration and their stack's position. If all the
 * durations of a run are whole microseconds, its sort says so, and they are in that unit. */
#include "session/history/chunk.h"

#include <stdlib.h>

#include "core/clock.h"
#include "core/event.h"
#include "core/util.h"
#include "core/varint.h"
#include "session/history/stacks.h"
#include "session/history/times.h"

enum {
    TAG_STATE = 0x07,
    TAG_ONE_SAMPLE = 0x08,
    TAG_SAMPLES = 0x10,
    TAG_START = 0x20,
    TAG_WEIGHT = 0x40,
    TAG_STACK = 0x80,
};

_Static_assert((int)SAMPLE_PAUSED <= (int)TAG_STATE, "every state fits in a tag");

#define SORT_MICROSECONDS 0x80

/* A run's length serves only to pass over it, so about a millisecond is fine enough. */
#define COARSE_BITS 20

/* Records are sorted by a key that has, from the top, their sort, thread and position. */
#define POSITION_BITS 24
#define MOST_RECORDS ((size_t)1 << POSITION_BITS)

void chunk_free(struct chunk *chunk)
{
    buffer_free(&chunk->records);
    buffer_free(&chunk->stacks);
}

static uint8_t sort_of(enum kind kind, bool pushed)
{
    return (uint8_t)(kind << 1 | pushed);
}

static uint8_t sort_of_record(const struct record *record)
{
    return sort_of(record->kind, record->state == SAMPLE_PUSHED);
}

static uint64_t coarse_length(int64_t start, int64_t end)
{
    return ((uint64_t)end - (uint64_t)start) >> COARSE_BITS;
}

static int order_stacks(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static size_t position_of_stack(const struct chunk *chunk, uint32_t stack)
{
    const uint32_t *stacks = BUFFER_ITEMS(&chunk->stacks, uint32_t);
    const uint32_t *found =
        bsearch(&stack, stacks, BUFFER_COUNT(&chunk->stacks, uint32_t), sizeof stack, order_stacks);

    return (size_t)(found - stacks);
}

static void append_record(struct buffer *out, const struct chunk *chunk,
                          const struct record *record, int64_t last_end, uint32_t unit)
{
    unsigned tag = record->state | (record->samples == 1 ? TAG_ONE_SAMPLE : 0) |
                   (record->samples > 1 ? TAG_SAMPLES : 0) |
                   (record->start != last_end ? TAG_START : 0) |
                   (record->weight != record->duration ? TAG_WEIGHT : 0) |
                   (record->stack != STACK_OTHER ? TAG_STACK : 0);

    buffer_append_byte(out, (uint8_t)tag);
    if (tag & TAG_START)
        varint_append_near(out, record->start, last_end);
    varint_append(out, record->duration / unit);
    if (tag & TAG_WEIGHT)
        varint_append(out, (uint64_t)record->weight);
    if (tag & TAG_SAMPLES)
        varint_append(out, record->samples);
    if (tag & TAG_STACK)
        varint_append(out, position_of_stack(chunk, record->stack));
}

/* The run is not at its end, and the walk holds the record before. */
static void read_record(struct chunk_walk *walk)
{
    const uint32_t *stacks = BUFFER_ITEMS(&walk->chunk->stacks, uint32_t);
    struct record *record = &walk->record;
    struct cursor *in = &walk->run;
    unsigned tag = *in->at++;

    record->start = tag & TAG_START ? varint_read_near(in, record_end(record)) : record_end(record);
    record->duration = (uint32_t)cursor_varint(in) * walk->unit;
    record->weight = tag & TAG_WEIGHT ? (int64_t)cursor_varint(in) : record->duration;
    record->samples = tag & TAG_SAMPLES ? (uint16_t)cursor_varint(in) : (tag & TAG_ONE_SAMPLE) != 0;
    record->stack = tag & TAG_STACK ? stacks[cursor_varint(in)] : STACK_OTHER;
    record->state = tag & TAG_STATE;
}

static const struct record *record_of_key(const struct chunk *chunk, int64_t key)
{
    return &BUFFER_ITEMS(&chunk->records, struct record)[(size_t)key % MOST_RECORDS];
}

static void append_run(struct buffer *out, struct buffer *body, const struct chunk *chunk,
                       const int64_t *keys, size_t count)
{
    const struct record *first = record_of_key(chunk, keys[0]);
    int64_t start = first->start;
    int64_t end = record_end(first);
    uint32_t unit = MICROSECOND;

    for (size_t i = 0; i < count; i++) {
        const struct record *record = record_of_key(chunk, keys[i]);

        start = MIN(start, record->start);
        end = MAX(end, record_end(record));
        if (record->duration % MICROSECOND)
            unit = 1;
    }
    buffer_clear(body);
    for (size_t i = 0; i < count; i++)
        append_record(body, chunk, record_of_key(chunk, keys[i]),
                      i ? record_end(record_of_key(chunk, keys[i - 1])) : start, unit);
    buffer_append_byte(out, sort_of_record(first) | (unit == 1 ? 0 : SORT_MICROSECONDS));
    varint_append(out, first->thread);
    varint_append_near(out, start, chunk->start);
    varint_append(out, coarse_length(start, end));
    varint_append(out, body->size);
    buffer_append(out, body->data, body->size);
    out->failed |= body->failed;
}

void chunk_pack(struct chunk *chunk)
{
    const struct record *records = BUFFER_ITEMS(&chunk->records, struct record);
    size_t count = BUFFER_COUNT(&chunk->records, struct record);
    struct buffer order = {0};
    struct buffer body = {0};
    struct buffer out = {0};
    int64_t *keys = count <= MOST_RECORDS ? buffer_extend(&order, count * sizeof *keys) : NULL;

    if (!keys)
        return;
    for (size_t i = 0; i < count; i++)
        keys[i] = ((int64_t)sort_of_record(&records[i]) << 32 | records[i].thread)
                      << POSITION_BITS |
                  (int64_t)i;
    times_sort(&order);
    buffer_sort(&chunk->stacks, sizeof(uint32_t), order_stacks);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && keys[end] >> POSITION_BITS == keys[first] >> POSITION_BITS)
            end++;
        append_run(&out, &body, chunk, keys + first, end - first);
    }
    buffer_free(&order);
    buffer_free(&body);
    if (out.failed) {
        buffer_free(&out);
        return;
    }
    buffer_trim(&out);
    buffer_free(&chunk->records);
    chunk->records = out;
    chunk->packed = true;
}

static bool overlaps(const struct record *record, const struct chunk_filter *filter)
{
    return record_end(record) > filter->from && record->start < filter->to;
}

/* Goes to the next run that may have a wanted record. */
static bool find_run(struct chunk_walk *walk, const struct chunk_filter *filter)
{
    while (cursor_left(&walk->rest)) {
        uint8_t sort = *walk->rest.at++;
        uint32_t thread = (uint32_t)cursor_varint(&walk->rest);
        int64_t start = varint_read_near(&walk->rest, walk->chunk->start);
        uint64_t length = cursor_varint(&walk->rest);
        struct cursor run = cursor_slice(&walk->rest, cursor_varint(&walk->rest));

        if ((sort & ~SORT_MICROSECONDS) == sort_of(filter->kind, filter->pushed) &&
            start < filter->to &&
            (start >= filter->from || coarse_length(start, filter->from) <= length)) {
            walk->run = run;
            walk->unit = sort & SORT_MICROSECONDS ? MICROSECOND : 1;
            walk->record =
                (struct record){.start = start, .thread = thread, .kind = (uint8_t)filter->kind};
            return true;
        }
    }
    return false;
}

static const struct record *next_packed(struct chunk_walk *walk, const struct chunk_filter *filter)
{
    while (cursor_left(&walk->run) || find_run(walk, filter)) {
        read_record(walk);
        if (overlaps(&walk->record, filter))
            return &walk->record;
    }
    return NULL;
}

const struct record *chunk_next(struct chunk_walk *walk, const struct chunk_filter *filter)
{
    const struct record *end = (const void *)walk->rest.end;

    if (walk->chunk && walk->chunk->packed)
        return next_packed(walk, filter);
    for (const struct record *record = (const void *)walk->rest.at; record != end; record++) {
        if (overlaps(record, filter) && record->kind == filter->kind &&
            (record->state == SAMPLE_PUSHED) == filter->pushed) {
            walk->rest.at = (const void *)(record + 1);
            return record;
        }
    }
    walk->rest.at = walk->rest.end;
    return NULL;
}
