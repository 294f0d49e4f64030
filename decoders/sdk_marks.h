/* Reads the batches of marks that an SDK sends. docs/socket.md has their layout. */
#ifndef DECODERS_SDK_MARKS_H
#define DECODERS_SDK_MARKS_H

#include "core/cursor.h"
#include "core/limit.h"
#include "core/query.h"
#include "core/util.h"

#define SDK_BATCH_BYTE 2
#define SDK_BATCH_MAX_SIZE ((size_t)LIMIT_MARKS)

enum sdk_mark_type {
    SDK_BEGIN = 1,
    SDK_END,
    SDK_SWITCH,
    SDK_NAME,
    SDK_TAG,
    SDK_LOST,
    SDK_FRAME,
    SDK_SAMPLE,
    SDK_PUSHED,
};

enum {
    SDK_BEGIN_ENTERS = 1,
    SDK_BEGIN_SAMPLED = 2,
    SDK_END_FAILED = 1,
    SDK_FRAME_NATIVE = 1,
    SDK_SAMPLE_WALL = 1,
};

/* Only the members that its type has are set. Its text is clean. */
struct sdk_mark {
    uint8_t type; /* enum sdk_mark_type, or one that is unknown */
    uint8_t flags;
    uint32_t thread;
    uint64_t time; /* unchecked */
    uint64_t key;
    bool malformed; /* its rest does not suit its type */
    bool cut;       /* some text was too long */

    uint64_t parent;
    uint8_t trace_id[16];
    uint8_t span_id[8];
    /* A name or a status; a key and a value; or a function, a file and a module. */
    char texts[3][EVENT_MAX_NAME];
    struct cursor frames; /* of a sample: numbers of two bytes */
};

/* Reads what precedes the marks, and returns the time up to which they have all been sent. */
uint64_t sdk_batch_begin(struct cursor *batch);

/* False at the end of the batch, and where no mark can be told apart: `batch` has then failed. */
bool sdk_mark_read(struct cursor *batch, struct sdk_mark *mark);

#endif
