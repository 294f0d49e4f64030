/* Finds the blocks in a recording's file, and says what is wrong with it. */
#include "proto/recording.h"

#include <zlib.h>

#include "core/limit.h"
#include "core/util.h"

#define COPY_AGAIN "; copy or record it again"
#define DAMAGED "the recording is damaged: "

static bool read_head(struct cursor *bytes, struct error *error)
{
    cursor_skip(bytes, RECORDING_MAGIC_SIZE);

    uint32_t version = cursor_u32(bytes);
    return bytes->failed || version == RECORDING_VERSION ||
           error_set(error, ERROR_INVALID,
                     "it is a recording of version %u, and this release reads version %d; use "
                     "a later Flametap",
                     version, RECORDING_VERSION);
}

static bool check_size(const struct recording_reader *reader, struct error *error)
{
    size_t count = recording_count(reader->recording);
    size_t last = MAX(count, 1) - 1;

    if (recording_is_damaged_from(reader->recording, last))
        return error_no_memory(error);
    if (count > LIMIT_RECORDED_TARGETS)
        return error_set(error, ERROR_LIMIT, "the recording has more than %d targets",
                         LIMIT_RECORDED_TARGETS);
    return reader->earlier_bytes + recording_bytes_from(reader->recording, last) <= reader->limit ||
           error_set(error, ERROR_LIMIT,
                     "the recording expands to more than %zu MB; record a shorter time",
                     reader->limit / MIB);
}

static bool read_block(struct recording_reader *reader, struct cursor *bytes, struct error *error)
{
    uint32_t size = cursor_u32(bytes);
    uint32_t checksum = cursor_u32(bytes);
    struct cursor body = cursor_slice(bytes, size);

    if (bytes->failed && size <= RECORDING_MAX_BLOCK)
        return true;
    if (size > RECORDING_MAX_BLOCK || crc32_z(0, body.at, size) != checksum)
        return error_set(error, ERROR_INVALID,
                         DAMAGED "the block at byte %zu has a wrong checksum" COPY_AGAIN,
                         reader->position);
    reader->ended = recording_read_block(reader, body);
    if (reader->too_new)
        return error_set(error, ERROR_INVALID,
                         "it was sampled in a way that this release does not know; use a later "
                         "Flametap");
    if (reader->senseless)
        return error_set(error, ERROR_INVALID,
                         DAMAGED "the block at byte %zu makes no sense" COPY_AGAIN,
                         reader->position);
    return check_size(reader, error);
}

bool recording_read_some(struct recording_reader *reader, struct cursor *bytes, struct error *error)
{
    struct cursor rest = *bytes;

    if (reader->ended)
        return recording_read_end(reader, cursor_left(bytes), error);
    if (!(reader->position ? read_block(reader, &rest, error) : read_head(&rest, error)))
        return false;
    if (!rest.failed) {
        reader->position += cursor_left(bytes) - cursor_left(&rest);
        *bytes = rest;
    }
    return true;
}

bool recording_read_end(const struct recording_reader *reader, size_t left, struct error *error)
{
    if (!reader->ended)
        return error_set(error, ERROR_INVALID,
                         "the recording is cut short in the block at byte %zu" COPY_AGAIN,
                         reader->position ? reader->position : left);
    return !left ||
           error_set(error, ERROR_INVALID, DAMAGED "more follows its last block" COPY_AGAIN);
}

bool recording_read_file(struct recording_reader *reader, const struct buffer *file,
                         struct error *error)
{
    struct cursor bytes = cursor_over(file->data, file->size);

    for (size_t before = SIZE_MAX; cursor_left(&bytes) < before;) {
        before = cursor_left(&bytes);
        if (!recording_read_some(reader, &bytes, error))
            return false;
    }
    return recording_read_end(reader, cursor_left(&bytes), error);
}

/* A reader of the fleet goes by these times, and adds each target to the others as live time. */
static bool fits_batch(const struct recorded_target *target, const struct batch_head *head)
{
    return target->info.history.start >= head->time.start - BATCH_EDGE &&
           target->info.history.end <= head->time.end && target->sampling != SAMPLING_TRACE &&
           target->sampling != SAMPLING_COUNTED && !counted_is_set(&target->info.counted);
}

bool recording_read_batch(struct recording *recording, const struct buffer *file, size_t limit,
                          struct site_cache *cache, struct error *error)
{
    if (file->size < RECORDING_MAGIC_SIZE ||
        memcmp(file->data, RECORDING_MAGIC, RECORDING_MAGIC_SIZE) != 0)
        return error_set(error, ERROR_INVALID, "it is not a recording");
    if (!recording_read_file(
            &(struct recording_reader){.recording = recording, .limit = limit, .cache = cache},
            file, error)) {
        char *advice = strstr(error->text, COPY_AGAIN);

        if (advice)
            *advice = '\0';
        return false;
    }
    if (!recording->batch.interval)
        return error_set(error, ERROR_INVALID, "it is a recording, but not a batch");
    for (size_t i = 0; i < recording_count(recording); i++) {
        if (!fits_batch(recording_target(recording, i), &recording->batch))
            return error_set(error, ERROR_INVALID,
                             "it holds a target that was not sampled live in its time");
    }
    return true;
}
