/* Tracks the threads of a nettrace stream, and finds the events that they dropped.
 *
 * A thread numbers every event that it tries to write, from 1 and modulo 2^32. Numbers are
 * compared as in TCP: one that is less than half the range ahead is later. */
#include "decoders/nettrace_internal.h"

#include <stdlib.h>

#include "core/heap.h"
#include "decoders/nettrace_text.h"

#define MAX_THREAD_NAME 256

enum thread_field {
    FIELD_NAME = 1,
    FIELD_PROCESS,
    FIELD_THREAD,
    FIELD_PROPERTY,
};

enum sequence_point_flag {
    FLUSH_THREADS = 1,
    FLUSH_METADATA = 2,
};

static struct nettrace_thread *add_thread(struct nettrace *reader, uint64_t key)
{
    if (reader->threads.count >= NETTRACE_MAX_THREADS) {
        error_set(&reader->error, ERROR_LIMIT,
                  "the trace has over %d threads at once; record a shorter one",
                  NETTRACE_MAX_THREADS);
        return NULL;
    }
    struct nettrace_thread *thread = heap_malloc(sizeof *thread);
    if (!thread || !table_put_pointer(&reader->threads, key, thread)) {
        free(thread);
        error_no_memory(&reader->error);
        return NULL;
    }
    *thread = (struct nettrace_thread){.id = (uint32_t)key, .counting = !reader->threads_flushed};
    return thread;
}

struct nettrace_thread *nettrace_borrow_thread(struct nettrace *reader, uint64_t key)
{
    struct nettrace_thread *thread = table_get_pointer(&reader->threads, key);

    return thread || reader->v6 ? thread : add_thread(reader, key);
}

void nettrace_free_threads(struct nettrace *reader)
{
    table_free_pointers(&reader->threads);
}

static void report_dropped(struct nettrace *reader, const struct nettrace_thread *thread,
                           uint32_t count, int64_t time)
{
    /* A thread with no event yet has no time of its own, and the watermark stands in for it. */
    int64_t since = thread->time ? thread->time : reader->watermark;

    if (count && thread->counting)
        nettrace_emit(reader, &(struct event){.type = EVENT_LOSS,
                                              .thread = thread->id,
                                              .time = time,
                                              .loss = {LOSS_DROPPED, count, MIN(since, time)}});
}

void nettrace_count_gap(struct nettrace *reader, struct nettrace_thread *thread, uint32_t sequence,
                        int64_t time)
{
    uint32_t ahead = sequence - thread->sequence;

    /* A count that starts over belongs to a new thread with the id of a dead one. */
    if (sequence == 1 || ahead > INT32_MAX)
        report_dropped(reader, thread, sequence <= INT32_MAX ? MAX(sequence, 1) - 1 : 0, time);
    else if (ahead)
        report_dropped(reader, thread, ahead - 1, time);
    thread->counting = true;
}

/* The thread had tried to write at least up to `sequence` by `time`. */
static void catch_up(struct nettrace *reader, struct nettrace_thread *thread, uint32_t sequence,
                     int64_t time)
{
    uint32_t ahead = sequence - thread->sequence;

    if (ahead <= INT32_MAX || !thread->counting) {
        report_dropped(reader, thread, ahead, time);
        thread->sequence = sequence;
        thread->counting = true;
    }
}

void nettrace_advance(struct nettrace *reader, int64_t time)
{
    if (time <= reader->watermark)
        return;
    reader->watermark = time;
    nettrace_emit(reader, &(struct event){.type = EVENT_WATERMARK, .time = time});
}

/* Addresses and thread ids mean something only within one process. */
static bool check_process(struct nettrace *reader, uint32_t pid)
{
    if (!reader->threads_pid)
        reader->threads_pid = pid;
    if (!pid || pid == reader->threads_pid)
        return true;
    return error_set(&reader->error, ERROR_INVALID,
                     "the trace covers several processes, which Flametap cannot tell apart; "
                     "record one with `dotnet-trace collect --process-id PID`");
}

static void read_thread(struct nettrace *reader, struct cursor row)
{
    char name[MAX_THREAD_NAME] = "";
    uint64_t index = cursor_varint(&row);
    uint32_t id = (uint32_t)index;
    uint32_t pid = 0;

    while (cursor_left(&row)) {
        switch (cursor_u8(&row)) {
        case FIELD_NAME:
            nettrace_copy_utf8(&row, name, sizeof name);
            break;
        case FIELD_PROCESS:
            pid = (uint32_t)cursor_varint(&row);
            break;
        case FIELD_THREAD:
            id = (uint32_t)cursor_varint(&row);
            break;
        case FIELD_PROPERTY:
            nettrace_utf8(&row);
            nettrace_utf8(&row);
            break;
        default: /* from a later minor version */
            cursor_skip(&row, cursor_left(&row));
        }
    }
    reader->malformed += row.failed;
    if (row.failed || !check_process(reader, pid))
        return;

    struct nettrace_thread *thread = table_get_pointer(&reader->threads, index);
    if (!thread)
        thread = add_thread(reader, index);
    if (!thread)
        return;
    thread->id = id;
    if (*name)
        nettrace_emit(reader, &(struct event){.type = EVENT_THREAD_NAME,
                                              .thread = id,
                                              .time = reader->latest,
                                              .thread_name = name});
}

void nettrace_read_threads(struct nettrace *reader, struct cursor block)
{
    while (cursor_left(&block) && !reader->error.code)
        read_thread(reader, cursor_slice(&block, cursor_u16(&block)));
}

void nettrace_read_removed_threads(struct nettrace *reader, struct cursor block)
{
    while (cursor_left(&block)) {
        uint64_t index = cursor_varint(&block);
        uint32_t sequence = (uint32_t)cursor_varint(&block);
        struct nettrace_thread *thread = table_get_pointer(&reader->threads, index);

        if (block.failed || !thread)
            continue;
        catch_up(reader, thread, sequence, reader->latest);
        table_remove(&reader->threads, index);
        free(thread);
    }
    reader->malformed += block.failed;
}

/* Before version 6, the only sign that a thread has ended is that a sequence point omits it. */
static void forget_unlisted_threads(struct nettrace *reader)
{
    struct table kept = {0};
    struct table_slot *slot;

    for (size_t position = 0; (slot = table_next(&reader->threads, &position));) {
        struct nettrace_thread *thread = table_pointer(slot->value);

        if (thread->listed && table_put(&kept, slot->key, slot->value)) {
            thread->listed = false;
            continue;
        }
        if (thread->listed)
            error_no_memory(&reader->error);
        free(thread);
    }
    table_free(&reader->threads);
    reader->threads = kept;
}

void nettrace_read_sequence_point(struct nettrace *reader, struct cursor block)
{
    int64_t time = nettrace_time(reader, cursor_u64(&block));
    uint32_t flags = reader->v6 ? cursor_u32(&block) : 0;

    for (uint32_t count = cursor_u32(&block); count && !reader->error.code; count--) {
        uint64_t key = reader->v6 ? cursor_varint(&block) : cursor_u64(&block);
        uint32_t sequence = reader->v6 ? (uint32_t)cursor_varint(&block) : cursor_u32(&block);

        if (block.failed)
            break;
        struct nettrace_thread *thread = nettrace_borrow_thread(reader, key);
        if (thread) {
            catch_up(reader, thread, sequence, MAX(time, thread->time));
            thread->listed = true;
        }
    }
    nettrace_free_cache(reader);
    if (block.failed) {
        reader->malformed++;
        return;
    }
    if (!reader->v6)
        forget_unlisted_threads(reader);
    if (flags & FLUSH_THREADS) {
        nettrace_free_threads(reader);
        reader->threads_flushed = true;
    }
    if (flags & FLUSH_METADATA)
        table_free(&reader->types);
    reader->latest = MAX(reader->latest, time);
    nettrace_advance(reader, time);
}
