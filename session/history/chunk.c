/* Packs a chunk's records, and walks them in either form.
 *
 * Packed, they are grouped into *runs*, one for each thread and sort of record. Varints lead each:
 *
 *     sort, thread, start, length in coarse units, count, size in bytes, records
 *
 * If all the lengths in a run are whole microseconds, its sort says so, and they are in that unit.
 */
#include "session/history/chunk.h"

#include "core/clock.h"
#include "core/event.h"
#include "core/util.h"
#include "core/varint.h"
#include "session/history/times.h"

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
    }
    for (size_t i = 0; i < count; i++) {
        int64_t last_end = i ? record_end(record_of_key(chunk, keys[i - 1])) : start;

        if (!packed_record_fits(record_of_key(chunk, keys[i]), last_end, MICROSECOND))
            unit = 1;
    }

    struct packed_run run = {.stacks = &chunk->stacks, .unit = unit, .last.start = start};
    struct bit_writer writer = {body};
    buffer_clear(body);
    for (size_t i = 0; i < count; i++)
        packed_record_write(&run, &writer, record_of_key(chunk, keys[i]));
    bits_finish(&writer);
    buffer_append_byte(out, sort_of_record(first) | (unit == 1 ? 0 : SORT_MICROSECONDS));
    varint_append(out, first->thread);
    varint_append_near(out, start, chunk->start);
    varint_append(out, coarse_length(start, end));
    varint_append(out, count);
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
    buffer_sort(&chunk->stacks, sizeof(uint32_t), compare_u32);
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
        size_t count = cursor_varint(&walk->rest);
        struct cursor body = cursor_slice(&walk->rest, cursor_varint(&walk->rest));

        if ((sort & ~SORT_MICROSECONDS) == sort_of(filter->kind, filter->pushed) &&
            start < filter->to &&
            (start >= filter->from || coarse_length(start, filter->from) <= length)) {
            walk->body = (struct bit_reader){body.at};
            walk->left = count;
            walk->run = (struct packed_run){
                .stacks = &walk->chunk->stacks,
                .unit = sort & SORT_MICROSECONDS ? MICROSECOND : 1,
                .last = {.start = start, .thread = thread, .kind = (uint8_t)filter->kind}};
            return true;
        }
    }
    return false;
}

static const struct record *next_packed(struct chunk_walk *walk, const struct chunk_filter *filter)
{
    while (walk->left || find_run(walk, filter)) {
        walk->left--;
        packed_record_read(&walk->run, &walk->body);
        if (overlaps(&walk->run.last, filter))
            return &walk->run.last;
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
