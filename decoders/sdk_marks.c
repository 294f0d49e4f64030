/* Reads the batches of marks that an SDK sends. */
#include "decoders/sdk_marks.h"

#include "core/text.h"

#define SIZE_END 4 /* a mark's size counts from its start */

uint64_t sdk_batch_begin(struct cursor *batch)
{
    if (cursor_u8(batch) != SDK_BATCH_BYTE)
        cursor_fail(batch);
    return cursor_u64(batch);
}

/* A zero byte ends each text but the last. Those that are left out are empty. */
static void read_texts(struct cursor *rest, struct sdk_mark *mark, size_t count, size_t capacity)
{
    for (size_t i = 0; i < count; i++) {
        size_t left = cursor_left(rest);
        const char *text = (const char *)rest->at;
        size_t length = i + 1 < count ? strnlen(text, left) : left;

        text_clean(mark->texts[i], capacity, text, length);
        mark->cut |= length >= capacity;
        cursor_skip(rest, MIN(length + 1, left));
    }
}

static void read_rest(struct cursor *rest, struct sdk_mark *mark)
{
    if (mark->type == SDK_BEGIN) {
        mark->parent = cursor_u64(rest);
        cursor_copy(rest, mark->trace_id, sizeof mark->trace_id);
        cursor_copy(rest, mark->span_id, sizeof mark->span_id);
        read_texts(rest, mark, 1, QUERY_MAX_TEXT);
        mark->malformed = rest->failed || !mark->key;
    } else if (mark->type == SDK_END || mark->type == SDK_NAME) {
        read_texts(rest, mark, 1, QUERY_MAX_TEXT);
    } else if (mark->type == SDK_TAG) {
        mark->malformed = !memchr(rest->at, 0, cursor_left(rest));
        read_texts(rest, mark, 2, QUERY_MAX_TEXT);
    } else if (mark->type == SDK_FRAME) {
        read_texts(rest, mark, 3, EVENT_MAX_NAME);
    } else if (mark->type == SDK_SAMPLE) {
        mark->frames = *rest;
        mark->malformed = cursor_left(rest) % 2 != 0;
    }
}

bool sdk_mark_read(struct cursor *batch, struct sdk_mark *mark)
{
    if (!cursor_left(batch))
        return false;
    mark->type = cursor_u8(batch);
    mark->flags = cursor_u8(batch);

    size_t size = cursor_u16(batch);
    struct cursor rest = cursor_slice(batch, size - MIN(size, SIZE_END));
    mark->thread = cursor_u32(&rest);
    mark->time = cursor_u64(&rest);
    mark->key = cursor_u64(&rest);
    if (rest.failed) {
        cursor_fail(batch);
        return false;
    }
    mark->malformed = mark->cut = false;
    read_rest(&rest, mark);
    return true;
}
