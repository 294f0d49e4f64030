/* A chunk of history: some records, and references to their stacks.
 *
 * Once it is old it is *packed*, to about a tenth of its size. That loses nothing, and a packed
 * chunk is read where it lies, so a query neither allocates nor can fail for it. */
#ifndef SESSION_HISTORY_CHUNK_H
#define SESSION_HISTORY_CHUNK_H

#include "core/buffer.h"
#include "core/cursor.h"
#include "core/kind.h"
#include "session/history/packed_record.h"

struct chunk {
    int64_t start;
    int64_t end;
    struct buffer records; /* struct record, in order of arrival; or their packed bytes */
    struct buffer stacks;  /* uint32_t */
    bool packed;
};

void chunk_free(struct chunk *chunk);

static inline size_t chunk_bytes(const struct chunk *chunk)
{
    return sizeof *chunk + chunk->records.size + chunk->stacks.size;
}

/* Nothing may be added to it afterwards. When memory is short, it stays as it is. */
void chunk_pack(struct chunk *chunk);

/* The records of one kind that overlap (from, to]. */
struct chunk_filter {
    enum kind kind;
    int64_t from;
    int64_t to;
    bool pushed; /* only those of SAMPLE_PUSHED, or else only the others */
};

/* A zeroed walk is at its end. */
struct chunk_walk {
    const struct chunk *chunk;
    struct cursor rest;
    struct bit_reader body; /* of the run */
    size_t left;            /* of its records */
    struct packed_run run;
};

static inline struct chunk_walk chunk_walk(const struct chunk *chunk)
{
    return (struct chunk_walk){chunk, cursor_over(chunk->records.data, chunk->records.size)};
}

/* Those of one thread come in order of arrival. Each is borrowed until the next call. */
const struct record *chunk_next(struct chunk_walk *walk, const struct chunk_filter *filter);

#endif
