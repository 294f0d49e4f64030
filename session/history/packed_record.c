/* Writes and reads one record of a run. It is a tag, and then numbers (core/bits.h):
 *
 *     tag, [start], [duration], [weight], [samples], [stack]
 *
 * The tag has the record's state, its shape and its filling, which say what follows. A thread
 * uses few tags, so one is written as its place among the recent ones, or else after a place that
 * none has. */
#include "session/history/packed_record.h"

#include <stdlib.h>

#include "core/event.h"
#include "core/util.h"
#include "core/varint.h"
#include "session/history/stacks.h"

/* How its times are told. The first four are made of the two that are flags. */
enum shape {
    SHAPE_NEXT = 0,    /* it begins where the last one ended, and weighs its duration */
    SHAPE_APART = 1,   /* it has a start of its own */
    SHAPE_WEIGHED = 2, /* it has a weight of its own */
    SHAPE_AGAIN = 4,   /* only its start differs from the last one's, as an instant's does */
    SHAPE_SHARE,       /* it has the last one's span, as the sums of short intervals do */
    SHAPE_REST,        /* likewise, and it weighs what is unclaimed of that */
};

enum filling {
    FILLING_NONE,    /* no samples and no stack */
    FILLING_ONE,     /* one sample */
    FILLING_AS_MANY, /* see `many` */
    FILLING_COUNTED,
};

#define STATE_MASK 7
#define SHAPE_SHIFT 3
#define SHAPE_MASK 7
#define FILLING_SHIFT 6
#define TAG_BITS 8
#define PLACE_BITS 3

_Static_assert(SAMPLE_PAUSED <= STATE_MASK, "every state fits in a tag");

static int64_t gap_before(const struct record *record, int64_t last_end)
{
    return (int64_t)((uint64_t)record->start - (uint64_t)last_end);
}

bool packed_record_fits(const struct record *record, int64_t last_end, uint32_t unit)
{
    return gap_before(record, last_end) % unit == 0 && record->duration % unit == 0 &&
           record->weight % unit == 0;
}

static bool has_start(enum shape shape)
{
    return shape == SHAPE_AGAIN || (shape < SHAPE_AGAIN && (shape & SHAPE_APART));
}

static bool has_weight(enum shape shape)
{
    return shape == SHAPE_SHARE || (shape < SHAPE_AGAIN && (shape & SHAPE_WEIGHED));
}

static enum shape shape_of(const struct packed_run *run, const struct record *record)
{
    const struct record *last = &run->last;
    bool apart = record->start != record_end(last);

    if (record->start == last->start && record->duration == last->duration)
        return record->weight == run->unclaimed ? SHAPE_REST : SHAPE_SHARE;
    if (apart && record->duration == last->duration && record->weight == last->weight)
        return SHAPE_AGAIN;
    return (apart ? SHAPE_APART : 0) | (record->weight != record->duration ? SHAPE_WEIGHED : 0);
}

static enum filling filling_of(const struct packed_run *run, const struct record *record)
{
    if (!record->samples && record->stack == STACK_OTHER)
        return FILLING_NONE;
    if (record->samples == 1)
        return FILLING_ONE;
    return record->samples == run->many ? FILLING_AS_MANY : FILLING_COUNTED;
}

static void claim(struct packed_run *run, enum shape shape)
{
    int64_t before = shape > SHAPE_AGAIN ? run->unclaimed : run->last.duration;

    run->unclaimed = before - MIN(MAX(run->last.weight, 0), before);
}

/* Its position in the run's stacks, from 1; or 0. */
static size_t number_of_stack(const struct packed_run *run, uint32_t stack)
{
    const uint32_t *stacks = BUFFER_ITEMS(run->stacks, uint32_t);

    if (stack == STACK_OTHER)
        return 0;

    const uint32_t *found =
        bsearch(&stack, stacks, BUFFER_COUNT(run->stacks, uint32_t), sizeof stack, compare_u32);
    return (size_t)(found - stacks) + 1;
}

/* Puts a tag that was at `place` first. */
static void note_tag(struct packed_run *run, unsigned place, uint8_t tag)
{
    for (unsigned i = MIN(place, PACKED_RECENT_TAGS - 1); i > 0; i--)
        run->recent[i] = run->recent[i - 1];
    run->recent[0] = tag;
}

static void write_tag(struct packed_run *run, struct bit_writer *out, uint8_t tag)
{
    unsigned place = 0;

    while (place < PACKED_RECENT_TAGS && run->recent[place] != tag)
        place++;
    bits_write(out, place, PLACE_BITS);
    if (place == PACKED_RECENT_TAGS)
        bits_write(out, tag, TAG_BITS);
    note_tag(run, place, tag);
}

static uint8_t read_tag(struct packed_run *run, struct bit_reader *in)
{
    unsigned place = bits_read(in, PLACE_BITS);
    uint8_t tag =
        place < PACKED_RECENT_TAGS ? run->recent[place] : (uint8_t)bits_read(in, TAG_BITS);

    note_tag(run, place, tag);
    return tag;
}

void packed_record_write(struct packed_run *run, struct bit_writer *out,
                         const struct record *record)
{
    enum shape shape = shape_of(run, record);
    enum filling filling = filling_of(run, record);

    write_tag(run, out, (uint8_t)(record->state | shape << SHAPE_SHIFT | filling << FILLING_SHIFT));
    if (has_start(shape))
        bits_write_number(out,
                          varint_fold(gap_before(record, record_end(&run->last)) / run->unit, 0));
    if (shape < SHAPE_AGAIN)
        bits_write_number(out, record->duration / run->unit);
    if (has_weight(shape))
        bits_write_number(out, (uint64_t)(record->weight / run->unit));
    if (filling == FILLING_COUNTED)
        bits_write_number(out, run->many = record->samples);
    if (filling != FILLING_NONE)
        bits_write_number(out, number_of_stack(run, record->stack));
    run->last = *record;
    claim(run, shape);
}

void packed_record_read(struct packed_run *run, struct bit_reader *in)
{
    struct record *record = &run->last;
    unsigned tag = read_tag(run, in);
    enum shape shape = tag >> SHAPE_SHIFT & SHAPE_MASK;
    enum filling filling = tag >> FILLING_SHIFT;
    uint64_t gap =
        has_start(shape) ? (uint64_t)varint_unfold(bits_read_number(in), 0) * run->unit : 0;

    if (shape <= SHAPE_AGAIN)
        record->start = (int64_t)((uint64_t)record_end(record) + gap);
    if (shape < SHAPE_AGAIN)
        record->weight = record->duration = (uint32_t)bits_read_number(in) * run->unit;
    if (has_weight(shape))
        record->weight = (int64_t)bits_read_number(in) * run->unit;
    else if (shape == SHAPE_REST)
        record->weight = run->unclaimed;
    claim(run, shape);

    if (filling == FILLING_COUNTED)
        run->many = (uint16_t)bits_read_number(in);
    record->samples = filling >= FILLING_AS_MANY ? run->many : filling == FILLING_ONE;

    size_t number = filling == FILLING_NONE ? 0 : bits_read_number(in);
    record->stack = number ? BUFFER_ITEMS(run->stacks, uint32_t)[number - 1] : STACK_OTHER;
    record->state = tag & STATE_MASK;
}
