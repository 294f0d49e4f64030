/* What the parts of the nettrace reader share. nettrace.c cuts the stream into blocks, and the
 * functions declared here read one block each.
 *
 * The framing survives damage inside a block, so such damage is counted as LOSS_MALFORMED and
 * reading goes on. Whatever ends the stream sets `error`, which is sticky. */
#ifndef DECODERS_NETTRACE_INTERNAL_H
#define DECODERS_NETTRACE_INTERNAL_H

#include "core/arena.h"
#include "core/buffer.h"
#include "core/clock.h"
#include "core/limit.h"
#include "core/table.h"
#include "core/util.h"
#include "decoders/nettrace.h"

#define NETTRACE_MAX_BLOCK ((size_t)LIMIT_TRACE_BLOCK)
#define NETTRACE_MAX_TYPES LIMIT_TRACE_TYPES
#define NETTRACE_MAX_THREADS LIMIT_TRACE_THREADS
#define NETTRACE_MAX_CACHE ((size_t)LIMIT_TRACE_STACKS)
#define NETTRACE_MAX_FREQUENCY (10 * (uint64_t)SECOND)
#define NETTRACE_MAX_TIME ((uint64_t)TIME_LATEST / 2)

/* Numbered as in version 6. */
enum nettrace_block {
    BLOCK_END,
    BLOCK_TRACE,
    BLOCK_EVENTS,
    BLOCK_METADATA,
    BLOCK_SEQUENCE_POINT,
    BLOCK_STACKS,
    BLOCK_THREADS,
    BLOCK_REMOVED_THREADS,
    BLOCK_LABELS,
    BLOCK_UNKNOWN,
};

/* The next piece of the stream. Each has a size that is known before it is read. */
enum nettrace_piece {
    PIECE_MAGIC,
    PIECE_DIALECT,
    PIECE_BODY,
    PIECE_NONE, /* the end mark has been read */
    /* Version 6 */
    PIECE_VERSION,
    PIECE_BLOCK_HEADER,
    /* Versions 4 and 5 */
    PIECE_SERIALIZER,
    PIECE_OBJECT_BEGIN,
    PIECE_OBJECT_TYPE,
    PIECE_OBJECT_NAME,
    PIECE_OBJECT_SIZE,
    PIECE_OBJECT_END,
};

struct nettrace_thread {
    int64_t time;      /* of its last event, or 0 */
    uint32_t id;       /* the operating system's */
    uint32_t sequence; /* of the last event that it is known to have written or dropped */
    bool counting;     /* `sequence` is known */
    bool listed;       /* by the sequence point that is being read */
};

struct nettrace {
    struct nettrace_handler handler;
    struct error error;

    enum nettrace_piece piece;
    size_t piece_size;
    struct buffer partial; /* the start of the piece, if it straddles two feeds */
    uint64_t offset;       /* of the piece in the stream */
    enum nettrace_block block;
    uint32_t object_version; /* the oldest reader that understands the current object */

    bool v6;
    bool started; /* EVENT_HEADER has been emitted */
    uint32_t pid;
    uint32_t pointer_size;
    uint64_t frequency;

    int64_t latest; /* the greatest time so far */
    int64_t watermark;
    uint64_t malformed; /* in the current block */

    struct table types;   /* metadata id to kind + 1 */
    struct table threads; /* id, or index in version 6, to an owned struct nettrace_thread */
    uint32_t threads_pid; /* the process of the version 6 threads, once one has named it */
    bool threads_flushed; /* a thread that seems new may have written before */

    struct arena cache;  /* lasts until the next sequence point, as do the tables into it */
    struct table stacks; /* id to struct nettrace_stack */
    struct table labels; /* id to activity GUID */
};

extern const uint8_t nettrace_no_activity[NETTRACE_GUID_SIZE];

static inline int64_t nettrace_time(const struct nettrace *reader, uint64_t ticks)
{
    if (ticks > INT64_MAX)
        return 0;
    if (reader->frequency != SECOND) {
        uint64_t seconds = MIN(ticks / reader->frequency, NETTRACE_MAX_TIME / SECOND + 1);

        ticks = seconds * SECOND + ticks % reader->frequency * SECOND / reader->frequency;
    }
    return (int64_t)MIN(ticks, NETTRACE_MAX_TIME);
}

static inline void nettrace_emit(const struct nettrace *reader, const struct event *event)
{
    reader->handler.sink.emit(reader->handler.sink.context, event);
}

/* nettrace_tables.c */
void nettrace_read_trace(struct nettrace *reader, struct cursor block);
void nettrace_read_type(struct nettrace *reader, struct cursor row);
void nettrace_read_types(struct nettrace *reader, struct cursor block);
void nettrace_read_stacks(struct nettrace *reader, struct cursor block);
void nettrace_read_labels(struct nettrace *reader, struct cursor block);
void nettrace_free_cache(struct nettrace *reader);

/* nettrace_events.c. With `cut`, the stream ended inside the block. */
void nettrace_read_events(struct nettrace *reader, struct cursor block, bool cut);
void nettrace_read_metadata(struct nettrace *reader, struct cursor block);

/* nettrace_threads.c */
void nettrace_read_threads(struct nettrace *reader, struct cursor block);
void nettrace_read_removed_threads(struct nettrace *reader, struct cursor block);
void nettrace_read_sequence_point(struct nettrace *reader, struct cursor block);
void nettrace_free_threads(struct nettrace *reader);

/* NULL if the stream has not defined the thread, or after setting the error. */
struct nettrace_thread *nettrace_borrow_thread(struct nettrace *reader, uint64_t key);

/* Accounts for an event whose number does not follow the thread's last. */
void nettrace_count_gap(struct nettrace *reader, struct nettrace_thread *thread, uint32_t sequence,
                        int64_t time);

/* Emits EVENT_WATERMARK if `time` is later than the last. */
void nettrace_advance(struct nettrace *reader, int64_t time);

#endif
