/* Decodes a jitdump, as Linux describes it in tools/perf/Documentation/jitdump-specification.txt.
 *
 * Of each record, the part that matters is gathered in `record` and the rest is passed over. */
#include "decoders/jitdump.h"

#include <stdlib.h>

#include "core/clock.h"
#include "core/heap.h"
#include "core/text.h"
#include "core/util.h"
#include "decoders/jitdump_lines.h"

#define MAGIC 0x4a695444u
#define V8_PADDING 0xdeadbeefu /* what V8 writes into the file header's reserved field */
#define FLAG_ARCH_TIMESTAMP 1u
#define NO_TIME (TIME_EARLIEST / 2)

/* Sizes of the fixed parts. Those of the records include their prefix. */
#define FILE_HEADER_SIZE 40
#define PREFIX_SIZE 16
#define LOAD_SIZE 56
#define MOVE_SIZE 64
#define DEBUG_SIZE 32

#define MAX_RECORD (1024 * MIB)
#define MAX_DEBUG_RECORD (4 * MIB)
#define MAX_UNWINDING_RECORD (16 * KIB) /* a longer one is passed over */
#define MAX_IDLE_BUFFER (16 * KIB)

enum record_type {
    RECORD_LOAD,
    RECORD_MOVE,
    RECORD_DEBUG,
    RECORD_CLOSE,
    RECORD_UNWINDING,
};

struct jitdump {
    struct event_sink sink;
    struct jitdump_dialect dialect;
    /* Called when `record` has `wanted` bytes. NULL once the decoding has ended. */
    void (*step)(struct jitdump *decoder, struct cursor *fields);
    struct buffer record;
    size_t wanted;
    size_t to_skip;
    size_t record_size;
    bool timed;
    int64_t time;       /* of the latest record */
    struct event event; /* a load that waits for its name */
    struct {
        uint64_t address;
        size_t count; /* 0 if none waits for its load */
        struct buffer record;
    } debug;
    struct buffer unwinding; /* the table that waits for the next load */
};

static void read_prefix(struct jitdump *decoder, struct cursor *fields);

static void count_malformed(const struct jitdump *decoder)
{
    struct event event = {.type = EVENT_LOSS,
                          .time = decoder->time,
                          .loss = {.kind = LOSS_MAP, .count = 1, .since = decoder->time}};

    decoder->sink.emit(decoder->sink.context, &event);
}

static void give_up(struct jitdump *decoder)
{
    count_malformed(decoder);
    decoder->step = NULL;
}

static void next_record(struct jitdump *decoder)
{
    decoder->to_skip = decoder->record_size - decoder->wanted;
    decoder->wanted = PREFIX_SIZE;
    decoder->step = read_prefix;
    if (decoder->record.capacity > MAX_IDLE_BUFFER)
        buffer_free(&decoder->record);
    buffer_clear(&decoder->record);
}

static void reject_record(struct jitdump *decoder)
{
    count_malformed(decoder);
    buffer_clear(&decoder->unwinding); /* it may have been this record's */
    next_record(decoder);
}

/* Goes on with `step` once the record's first `size` bytes are there, if it has as many. */
static void expect(struct jitdump *decoder, size_t size,
                   void (*step)(struct jitdump *, struct cursor *))
{
    if (size > decoder->record_size) {
        reject_record(decoder);
        return;
    }
    decoder->wanted = size;
    decoder->step = step;
}

static void emit_load(struct jitdump *decoder, struct event event)
{
    struct jitdump_lines lines = {0};

    if (decoder->debug.count && decoder->debug.address == event.code.start) {
        struct cursor entries = cursor_over(decoder->debug.record.data, decoder->debug.record.size);

        cursor_skip(&entries, DEBUG_SIZE);
        if (!jitdump_lines_read(&lines, &decoder->dialect, entries, decoder->debug.count,
                                &event.code))
            count_malformed(decoder);
        decoder->debug.count = 0;
        buffer_free(&decoder->debug.record);
    }
    event.code.unwinding = decoder->unwinding.data;
    event.code.unwinding_size = (uint32_t)decoder->unwinding.size;
    if (event.code.size)
        decoder->sink.emit(decoder->sink.context, &event);
    buffer_clear(&decoder->unwinding);
    jitdump_lines_free(&lines);
}

static void read_name(struct jitdump *decoder, struct cursor *fields)
{
    struct event event = decoder->event;
    char name[EVENT_MAX_NAME];

    cursor_skip(fields, LOAD_SIZE);

    size_t size = strnlen((const char *)fields->at, cursor_left(fields));
    if (size == cursor_left(fields) && size < EVENT_MAX_NAME) {
        reject_record(decoder);
        return;
    }
    text_clean(name, sizeof name, (const char *)fields->at, size);
    event.code.name = name;
    emit_load(decoder, event);
    next_record(decoder);
}

/* Reads the fields that a load and a move share. False if the code would pass the last address. */
static bool read_code(struct jitdump *decoder, struct cursor *fields, enum code_change change)
{
    const struct jitdump_dialect *dialect = &decoder->dialect;
    struct event *event = &decoder->event;

    *event = (struct event){
        .type = EVENT_CODE, .time = decoder->time, .code = {.name = "", .change = change}};
    cursor_skip(fields, PREFIX_SIZE + sizeof(uint32_t)); /* and the pid */
    event->thread = jitdump_u32(dialect, fields);
    cursor_skip(fields, sizeof(uint64_t)); /* the virtual address, which not all writers fill in */
    if (change == CODE_MOVED)
        event->code.moved_from = jitdump_u64(dialect, fields);
    event->code.start = jitdump_u64(dialect, fields);
    event->code.size = jitdump_u64(dialect, fields);
    return event->code.size <= UINT64_MAX - event->code.start;
}

static void read_load(struct jitdump *decoder, struct cursor *fields)
{
    size_t rest = decoder->record_size - LOAD_SIZE;

    if (!read_code(decoder, fields, CODE_LOADED) || decoder->event.code.size >= rest) {
        reject_record(decoder);
        return;
    }
    /* Three bytes more than a name holds, so that no character is cut in two. */
    expect(decoder, LOAD_SIZE + MIN(rest - decoder->event.code.size, EVENT_MAX_NAME + 3),
           read_name);
}

static void read_move(struct jitdump *decoder, struct cursor *fields)
{
    if (!read_code(decoder, fields, CODE_MOVED))
        count_malformed(decoder);
    else if (decoder->event.code.size)
        decoder->sink.emit(decoder->sink.context, &decoder->event);
    next_record(decoder);
}

/* The entries are read with the load, because only its size and name tell how. */
static void read_debug(struct jitdump *decoder, struct cursor *fields)
{
    cursor_skip(fields, PREFIX_SIZE);

    uint64_t address = jitdump_u64(&decoder->dialect, fields);
    uint64_t count = jitdump_u64(&decoder->dialect, fields);
    if (fields->failed || count > cursor_left(fields) / JITDUMP_ENTRY_SIZE) {
        reject_record(decoder);
        return;
    }
    buffer_free(&decoder->debug.record);
    decoder->debug.address = address;
    decoder->debug.count = count;
    decoder->debug.record = decoder->record;
    decoder->record = (struct buffer){0};
    next_record(decoder);
}

/* The table comes first and its index last, the other way round from the specification. */
static void read_unwinding(struct jitdump *decoder, struct cursor *fields)
{
    cursor_skip(fields, PREFIX_SIZE);

    uint64_t size = jitdump_u64(&decoder->dialect, fields);
    uint64_t index_size = jitdump_u64(&decoder->dialect, fields);
    cursor_skip(fields, sizeof(uint64_t)); /* how much of it the writer keeps in memory */
    if (fields->failed || size > cursor_left(fields) || index_size > size) {
        reject_record(decoder);
        return;
    }
    if (!decoder->dialect.big_endian)
        (void)buffer_append(&decoder->unwinding, fields->at, size - index_size);
    next_record(decoder);
}

static void read_prefix(struct jitdump *decoder, struct cursor *fields)
{
    uint32_t type = jitdump_u32(&decoder->dialect, fields);
    uint32_t size = jitdump_u32(&decoder->dialect, fields);
    uint64_t time = jitdump_u64(&decoder->dialect, fields);

    decoder->record_size = size;
    if (type == RECORD_UNWINDING)
        buffer_clear(&decoder->unwinding);
    if (size < PREFIX_SIZE || size > MAX_RECORD) {
        give_up(decoder);
    } else if (type == RECORD_UNWINDING && size <= MAX_UNWINDING_RECORD) {
        expect(decoder, size, read_unwinding);
    } else if (type > RECORD_DEBUG) {
        next_record(decoder);
    } else if ((decoder->timed && time > TIME_LATEST / 2) ||
               (type == RECORD_DEBUG && size > MAX_DEBUG_RECORD)) {
        reject_record(decoder);
    } else {
        decoder->time = decoder->timed ? (int64_t)time : NO_TIME;
        if (type == RECORD_LOAD)
            expect(decoder, LOAD_SIZE, read_load);
        else if (type == RECORD_MOVE)
            expect(decoder, MOVE_SIZE, read_move);
        else
            expect(decoder, size, read_debug);
    }
}

static void read_file_header(struct jitdump *decoder, struct cursor *fields)
{
    struct jitdump_dialect *dialect = &decoder->dialect;
    uint32_t magic = cursor_u32(fields);

    dialect->big_endian = magic == bswap_32(MAGIC);
    cursor_skip(fields, sizeof(uint32_t)); /* the version */
    decoder->record_size = jitdump_u32(dialect, fields);
    cursor_skip(fields, sizeof(uint32_t)); /* the machine */
    dialect->v8 = jitdump_u32(dialect, fields) == V8_PADDING;
    dialect->shift = dialect->v8 ? SHIFT_ELF_HEADER : SHIFT_UNKNOWN;
    cursor_skip(fields, sizeof(uint32_t) + sizeof(uint64_t)); /* the pid and the time */
    decoder->timed = !(jitdump_u64(dialect, fields) & FLAG_ARCH_TIMESTAMP);
    if ((magic != MAGIC && !dialect->big_endian) || decoder->record_size < FILE_HEADER_SIZE ||
        decoder->record_size > MAX_RECORD)
        give_up(decoder);
    else
        next_record(decoder);
}

struct jitdump *jitdump_create(struct event_sink sink)
{
    struct jitdump *decoder = heap_malloc(sizeof *decoder);

    if (decoder)
        *decoder = (struct jitdump){
            .sink = sink, .step = read_file_header, .wanted = FILE_HEADER_SIZE, .time = NO_TIME};
    return decoder;
}

void jitdump_destroy(struct jitdump *decoder)
{
    if (!decoder)
        return;
    buffer_free(&decoder->record);
    buffer_free(&decoder->debug.record);
    buffer_free(&decoder->unwinding);
    free(decoder);
}

bool jitdump_feed(struct jitdump *decoder, const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);

    while (decoder->step) {
        struct buffer *record = &decoder->record;
        size_t skipped = MIN(decoder->to_skip, cursor_left(&input));

        cursor_skip(&input, skipped);
        decoder->to_skip -= skipped;

        size_t taken = MIN(decoder->wanted - record->size, cursor_left(&input));
        if (!buffer_append(record, cursor_bytes(&input, taken), taken)) {
            give_up(decoder);
        } else if (record->size == decoder->wanted) {
            struct cursor fields = cursor_over(record->data, record->size);

            decoder->step(decoder, &fields);
        } else {
            return true;
        }
    }
    return false;
}

bool jitdump_is_waiting(const struct jitdump *decoder)
{
    return decoder->step && (decoder->record.size || decoder->to_skip);
}
