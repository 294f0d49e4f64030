/* Cuts a nettrace stream into blocks, however its bytes arrive.
 *
 * The stream is a chain of pieces, each of which gives the size of the next. A piece is read only
 * when it is whole: in place if it lies within one feed, and otherwise from a copy. */
#include "core/heap.h"
#include "decoders/nettrace_internal.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAGIC "Nettrace"
#define SERIALIZER "!FastSerialization.1"
#define NETPERF_MAGIC "\x14\0\0\0!Fas"
#define LENGTH(literal) (sizeof(literal) - 1)

#define NEWEST_VERSION 6
#define NEWEST_TRACE_OBJECT 5
#define NEWEST_BLOCK_OBJECT 2
#define OBJECT_TYPE_SIZE 14
#define TRACE_OBJECT_SIZE 48
#define MAX_OBJECT_NAME 64
#define KEPT_PARTIAL (256 * KIB)

enum object_tag {
    OBJECT_NULL = 1,
    OBJECT_BEGIN = 5,
    OBJECT_END = 6,
};

static void expect(struct nettrace *reader, enum nettrace_piece piece, size_t size)
{
    reader->piece = piece;
    reader->piece_size = size;
}

static bool is_text(struct cursor piece, const char *text, size_t length)
{
    return cursor_left(&piece) == length && memcmp(piece.at, text, length) == 0;
}

static void refuse_foreign(struct nettrace *reader)
{
    error_set(&reader->error, ERROR_INVALID,
              "it is not a nettrace file; record one with `dotnet-trace collect`");
}

static void refuse_version(struct nettrace *reader, const char *what, uint32_t version)
{
    error_set(&reader->error, ERROR_INVALID,
              "it has %s version %" PRIu32 ", which this Flametap does not know; "
              "it reads nettrace 4 to %d, so update Flametap or record with an older tool",
              what, version, NEWEST_VERSION);
}

static void refuse_damage(struct nettrace *reader, const char *cause)
{
    error_set(&reader->error, ERROR_INVALID,
              "the trace is damaged at byte %" PRIu64 " (%s); copy or record it again",
              reader->offset, cause);
}

static void read_magic(struct nettrace *reader, struct cursor piece)
{
    if (is_text(piece, MAGIC, LENGTH(MAGIC)))
        expect(reader, PIECE_DIALECT, 4);
    else if (is_text(piece, NETPERF_MAGIC, LENGTH(NETPERF_MAGIC)))
        error_set(&reader->error, ERROR_INVALID,
                  "it is in the netperf format of .NET Core 2; record a nettrace file on .NET "
                  "Core 3.0 or later, or open this one in PerfView");
    else
        refuse_foreign(reader);
}

/* Where versions 4 and 5 have the length of their serializer's name, later ones have zero. */
static void read_dialect(struct nettrace *reader, struct cursor piece)
{
    uint32_t length = cursor_u32(&piece);

    reader->v6 = length == 0;
    if (reader->v6)
        expect(reader, PIECE_VERSION, 8);
    else if (length == LENGTH(SERIALIZER))
        expect(reader, PIECE_SERIALIZER, length);
    else
        refuse_foreign(reader);
}

static void read_version(struct nettrace *reader, struct cursor piece)
{
    uint32_t major = cursor_u32(&piece);

    if (major != NEWEST_VERSION)
        refuse_version(reader, "nettrace", major);
    expect(reader, PIECE_BLOCK_HEADER, 4);
}

/* Every block is read in the light of the trace block, so that comes first, and only once. */
static void begin_block(struct nettrace *reader, enum nettrace_block block)
{
    reader->block = block;
    if (reader->started == (block == BLOCK_TRACE))
        refuse_damage(reader, reader->started ? "a second header" : "no header");
}

static void read_block_header(struct nettrace *reader, struct cursor piece)
{
    uint32_t header = cursor_u32(&piece);

    begin_block(reader, (enum nettrace_block)MIN(header >> 24, BLOCK_UNKNOWN));
    expect(reader, reader->block == BLOCK_END ? PIECE_NONE : PIECE_BODY, header & 0xffffff);
}

static void read_serializer(struct nettrace *reader, struct cursor piece)
{
    if (!is_text(piece, SERIALIZER, LENGTH(SERIALIZER)))
        refuse_foreign(reader);
    expect(reader, PIECE_OBJECT_BEGIN, 1);
}

static void read_object_begin(struct nettrace *reader, struct cursor piece)
{
    uint8_t tag = cursor_u8(&piece);

    if (tag == OBJECT_BEGIN) {
        expect(reader, PIECE_OBJECT_TYPE, OBJECT_TYPE_SIZE);
    } else if (tag == OBJECT_NULL) {
        begin_block(reader, BLOCK_END);
        expect(reader, PIECE_NONE, 0);
    } else {
        refuse_damage(reader, "no block begins there");
    }
}

static void read_object_type(struct nettrace *reader, struct cursor piece)
{
    uint8_t begin = cursor_u8(&piece);
    uint8_t type = cursor_u8(&piece);
    cursor_skip(&piece, 4); /* the writer's version */
    reader->object_version = cursor_u32(&piece);
    uint32_t length = cursor_u32(&piece);

    if (begin != OBJECT_BEGIN || type != OBJECT_NULL || length > MAX_OBJECT_NAME)
        refuse_damage(reader, "a block has no type");
    expect(reader, PIECE_OBJECT_NAME, (size_t)length + 1);
}

static enum nettrace_block block_named(struct cursor name)
{
    static const char *const names[BLOCK_UNKNOWN] = {
        [BLOCK_TRACE] = "Trace",
        [BLOCK_EVENTS] = "EventBlock",
        [BLOCK_METADATA] = "MetadataBlock",
        [BLOCK_SEQUENCE_POINT] = "SPBlock",
        [BLOCK_STACKS] = "StackBlock",
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i] && is_text(name, names[i], strlen(names[i])))
            return (enum nettrace_block)i;
    }
    return BLOCK_UNKNOWN;
}

static void read_object_name(struct nettrace *reader, struct cursor piece)
{
    enum nettrace_block block = block_named(cursor_slice(&piece, cursor_left(&piece) - 1));

    /* Only a block's type says whether a size follows, so an unknown one cannot be skipped. */
    if (block == BLOCK_UNKNOWN || cursor_u8(&piece) != OBJECT_END)
        refuse_damage(reader, "a block of an unknown type");
    else if (block == BLOCK_TRACE && reader->object_version > NEWEST_TRACE_OBJECT)
        refuse_version(reader, "nettrace", reader->object_version);
    else if (block != BLOCK_TRACE && reader->object_version > NEWEST_BLOCK_OBJECT)
        refuse_version(reader, "block", reader->object_version);
    else
        begin_block(reader, block);

    /* The size is padded so that the body begins at a multiple of four. */
    if (block == BLOCK_TRACE)
        expect(reader, PIECE_BODY, TRACE_OBJECT_SIZE);
    else
        expect(reader, PIECE_OBJECT_SIZE, 4 + (-(reader->offset + reader->piece_size) & 3));
}

static void read_object_size(struct nettrace *reader, struct cursor piece)
{
    uint32_t size = cursor_u32(&piece);

    if (size > NETTRACE_MAX_BLOCK)
        refuse_damage(reader, "a block of over 16 MB");
    expect(reader, PIECE_BODY, size);
}

static void read_object_end(struct nettrace *reader, struct cursor piece)
{
    if (cursor_u8(&piece) != OBJECT_END)
        refuse_damage(reader, "a block does not end where it should");
    expect(reader, PIECE_OBJECT_BEGIN, 1);
}

static void report_malformed(struct nettrace *reader, int64_t since)
{
    if (!reader->malformed)
        return;
    nettrace_emit(reader, &(struct event){.type = EVENT_LOSS,
                                          .time = reader->latest,
                                          .loss = {LOSS_MALFORMED, reader->malformed, since}});
    reader->malformed = 0;
}

static void read_whole_events(struct nettrace *reader, struct cursor block)
{
    nettrace_read_events(reader, block, false);
}

static void read_body(struct nettrace *reader, struct cursor piece)
{
    static void (*const readers[BLOCK_UNKNOWN + 1])(struct nettrace *, struct cursor) = {
        [BLOCK_TRACE] = nettrace_read_trace,
        [BLOCK_EVENTS] = read_whole_events,
        [BLOCK_METADATA] = nettrace_read_metadata,
        [BLOCK_SEQUENCE_POINT] = nettrace_read_sequence_point,
        [BLOCK_STACKS] = nettrace_read_stacks,
        [BLOCK_THREADS] = nettrace_read_threads,
        [BLOCK_REMOVED_THREADS] = nettrace_read_removed_threads,
        [BLOCK_LABELS] = nettrace_read_labels,
    };
    int64_t since = reader->watermark;

    if (readers[reader->block])
        readers[reader->block](reader, piece);
    report_malformed(reader, since);
    if (reader->v6)
        expect(reader, PIECE_BLOCK_HEADER, 4);
    else
        expect(reader, PIECE_OBJECT_END, 1);
}

static void read_piece(struct nettrace *reader, const uint8_t *bytes)
{
    static void (*const readers[])(struct nettrace *, struct cursor) = {
        [PIECE_MAGIC] = read_magic,
        [PIECE_DIALECT] = read_dialect,
        [PIECE_BODY] = read_body,
        [PIECE_VERSION] = read_version,
        [PIECE_BLOCK_HEADER] = read_block_header,
        [PIECE_SERIALIZER] = read_serializer,
        [PIECE_OBJECT_BEGIN] = read_object_begin,
        [PIECE_OBJECT_TYPE] = read_object_type,
        [PIECE_OBJECT_NAME] = read_object_name,
        [PIECE_OBJECT_SIZE] = read_object_size,
        [PIECE_OBJECT_END] = read_object_end,
    };
    size_t size = reader->piece_size;

    readers[reader->piece](reader, cursor_over(bytes, size));
    reader->offset += size;
}

static bool report(const struct nettrace *reader, struct error *error)
{
    if (reader->error.code)
        *error = reader->error;
    return !reader->error.code;
}

struct nettrace *nettrace_create(const struct nettrace_handler *handler)
{
    struct nettrace *reader = heap_calloc(1, sizeof *reader);

    if (reader) {
        reader->handler = *handler;
        expect(reader, PIECE_MAGIC, LENGTH(MAGIC));
    }
    return reader;
}

void nettrace_destroy(struct nettrace *reader)
{
    if (!reader)
        return;
    nettrace_free_threads(reader);
    nettrace_free_cache(reader);
    table_free(&reader->types);
    buffer_free(&reader->partial);
    free(reader);
}

bool nettrace_feed(struct nettrace *reader, const uint8_t *bytes, size_t size, struct error *error)
{
    struct cursor input = cursor_over(bytes, size);
    struct buffer *partial = &reader->partial;

    while (!reader->error.code && reader->piece != PIECE_NONE) {
        size_t missing = reader->piece_size - partial->size;
        size_t taken = MIN(missing, cursor_left(&input));
        const uint8_t *start = cursor_bytes(&input, taken);

        if (taken == reader->piece_size) {
            read_piece(reader, start);
        } else if (!buffer_append(partial, start, taken)) {
            error_no_memory(&reader->error);
        } else if (taken < missing) {
            break;
        } else {
            read_piece(reader, partial->data);
            buffer_clear(partial);
            if (partial->capacity > KEPT_PARTIAL)
                buffer_free(partial);
        }
    }
    return report(reader, error);
}

bool nettrace_finish(struct nettrace *reader, struct error *error)
{
    uint64_t size = reader->offset + reader->partial.size;

    if (reader->error.code || reader->piece == PIECE_NONE)
        return report(reader, error);

    if (reader->piece == PIECE_BODY && reader->block == BLOCK_EVENTS) {
        int64_t since = reader->watermark;

        nettrace_read_events(reader, cursor_over(reader->partial.data, reader->partial.size), true);
        report_malformed(reader, since);
    }
    if (size == 0)
        error_set(&reader->error, ERROR_INVALID,
                  "it is empty; record a trace with `dotnet-trace collect`");
    else if (reader->piece == PIECE_MAGIC)
        refuse_foreign(reader);
    else
        error_set(&reader->error, ERROR_INVALID,
                  "the trace is cut off after %" PRIu64 " bytes%s; let the recording stop before "
                  "the process is killed or the file is copied",
                  size, reader->started ? "" : ", inside its header");
    return report(reader, error);
}

uint32_t nettrace_pointer_size(const struct nettrace *reader)
{
    return reader->pointer_size;
}

uint32_t nettrace_pid(const struct nettrace *reader)
{
    return reader->pid;
}
