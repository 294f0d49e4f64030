/* Writes nettrace streams for tests. It shares no code with the reader. */
#include "tests/unit/decoders/writer.h"

#include "core/text.h"

#define TEXT(number) #number
#define TEXT_OF(macro) TEXT(macro)

enum {
    TRACE = 1,
    EVENTS,
    METADATA,
    SEQUENCE_POINT,
    STACKS,
    THREADS,
    REMOVED_THREADS,
    LABELS,
};

struct layout layout_at(size_t index)
{
    return (struct layout){.version = 4 + (unsigned)index / 4,
                           .pointer_size = index & 2 ? 4 : 8,
                           .compressed = index & 1};
}

void put_number(struct buffer *out, uint64_t value, size_t size)
{
    for (; size; size--, value >>= 8)
        buffer_append_byte(out, (uint8_t)value);
}

void put_utf16(struct buffer *out, const char *text)
{
    while (*text) {
        uint32_t character;

        text += text_decode(text, strlen(text), &character);
        put_number(out, character, 2);
    }
    put_number(out, 0, 2);
}

static void put_utf8(struct buffer *out, const char *text)
{
    varint_append(out, strlen(text));
    buffer_append_text(out, text);
}

/* Appends `part` behind its length, and frees it. */
static void put_sized(struct buffer *out, struct buffer *part, size_t length_size)
{
    put_number(out, part->size, length_size);
    buffer_append(out, part->data, part->size);
    buffer_free(part);
}

static bool is_v6(const struct writer *writer)
{
    return writer->layout.version >= 6;
}

/* An index that differs from the id shows whether the reader translates it. */
static uint64_t thread_key(const struct writer *writer, uint32_t thread)
{
    return is_v6(writer) && thread ? thread + UINT64_C(70000) : thread;
}

static void put_block(struct writer *writer, unsigned kind, struct buffer *body)
{
    static const char *const names[] = {"",        "Trace",     "EventBlock", "MetadataBlock",
                                        "SPBlock", "StackBlock"};
    struct buffer *out = &writer->out;

    if (is_v6(writer)) {
        put_number(out, kind << 24 | body->size, 4);
    } else {
        buffer_append_text(out, "\5\5\1");
        put_number(out, kind == TRACE ? 4 : 2, 4); /* version 5 kept these numbers */
        put_number(out, kind == TRACE ? 4 : 2, 4);
        const char *name = kind <= STACKS ? names[kind] : "Unknown";
        put_number(out, strlen(name), 4);
        buffer_printf(out, "%s\6", name);
        if (kind != TRACE)
            put_number(out, body->size, 4 + (-out->size & 3));
    }
    buffer_append(out, body->data, body->size);
    if (!is_v6(writer))
        buffer_append_byte(out, 6);
    buffer_free(body);
}

void writer_flush(struct writer *writer)
{
    if (writer->rows.size)
        put_block(writer, EVENTS, &writer->rows);
}

void writer_block(struct writer *writer, unsigned kind, struct buffer *body)
{
    writer_flush(writer);
    put_block(writer, kind, body);
}

struct writer writer_begin(struct layout layout)
{
    static const uint16_t date[] = {2024, 2, 4, 29, 12, 34, 56, 789};
    struct writer writer = {.layout = layout};
    struct buffer body = {0};

    for (size_t i = 0; i < 8; i++)
        put_number(&body, date[i], 2);
    put_number(&body, WRITER_START, 8);
    put_number(&body, layout.frequency ? layout.frequency : 1000000000, 8);
    put_number(&body, layout.pointer_size, 4);

    buffer_append_text(&writer.out, "Nettrace");
    if (is_v6(&writer)) {
        put_number(&writer.out, 0, 4);
        put_number(&writer.out, layout.version, 8);
        put_number(&body, 2, 4);
        put_utf8(&body, "ProcessId");
        put_utf8(&body, TEXT_OF(WRITER_PID));
        put_utf8(&body, "ExpectedCPUSamplingRate");
        put_utf8(&body, "1000000");
    } else {
        put_number(&writer.out, 20, 4);
        buffer_append_text(&writer.out, "!FastSerialization.1");
        put_number(&body, WRITER_PID, 4);
        put_number(&body, 2, 4);
        put_number(&body, 1000000, 4);
    }
    put_block(&writer, TRACE, &body);
    return writer;
}

static bool has_activity(const struct row *row)
{
    return memcmp(row->activity, (uint8_t[16]){0}, 16) != 0;
}

static void put_plain_header(struct writer *writer, const struct row *row)
{
    struct buffer *out = &writer->rows;
    size_t size = writer->payload.size;

    put_number(out, is_v6(writer) ? 48 + size : 76 + size + (-size & 3), 4);
    put_number(out, row->type | (uint32_t)!row->sorted << 31, 4);
    put_number(out, row->sequence, 4);
    put_number(out, thread_key(writer, row->thread), 8);
    put_number(out, thread_key(writer, row->writer), 8);
    put_number(out, 1, 4);
    put_number(out, row->stack, 4);
    put_number(out, row->ticks, 8);
    if (is_v6(writer)) {
        put_number(out, has_activity(row) ? writer->labels : 0, 4);
    } else {
        buffer_append(out, row->activity, 16);
        put_number(out, 0, 16);
    }
    put_number(out, size, 4);
}

static void put_compressed_header(struct writer *writer, const struct row *row)
{
    struct buffer *out = &writer->rows;
    const struct row *last = &writer->last;
    bool jumps = row->type && (row->writer != last->writer || row->sequence != last->sequence + 1);
    bool moves = memcmp(row->activity, last->activity, 16) != 0;
    unsigned flags = (row->type != last->type) | jumps << 1 | (row->thread != last->thread) << 2 |
                     (row->stack != last->stack) << 3 | moves << 4 |
                     (moves && !is_v6(writer)) << 5 | row->sorted << 6 |
                     (writer->payload.size != writer->last_size) << 7;

    put_number(out, flags, 1);
    if (flags & 1)
        varint_append(out, row->type);
    if (flags & 2) {
        varint_append(out, (uint32_t)(row->sequence - last->sequence - 1));
        varint_append(out, thread_key(writer, row->writer));
        varint_append(out, 1);
    }
    if (flags & 4)
        varint_append(out, thread_key(writer, row->thread));
    if (flags & 8)
        varint_append(out, row->stack);
    varint_append(out, row->ticks - last->ticks);
    if (moves && is_v6(writer)) {
        varint_append(out, has_activity(row) ? writer->labels : 0);
    } else if (moves) {
        buffer_append(out, row->activity, 16);
        buffer_append(out, last->activity, 16);
    }
    if (flags & 128)
        varint_append(out, writer->payload.size);
}

/* Labels of other kinds surround the activity, so that the reader has to step over them. */
static void put_labels(struct writer *writer, const uint8_t *activity)
{
    struct buffer body = {0};

    put_number(&body, ++writer->labels, 4);
    put_number(&body, 1, 4);
    put_number(&body, 5, 1);
    put_utf8(&body, "key");
    put_utf8(&body, "value");
    put_number(&body, 6, 1);
    put_utf8(&body, "count");
    varint_append(&body, 300);
    put_number(&body, 1, 1);
    buffer_append(&body, activity, 16);
    put_number(&body, 0x84, 1);
    put_number(&body, 77, 8);
    writer_block(writer, LABELS, &body);
}

void writer_event(struct writer *writer, struct row row)
{
    if (is_v6(writer) && has_activity(&row))
        put_labels(writer, row.activity);
    if (!writer->rows.size) {
        put_number(&writer->rows, 20, 2);
        put_number(&writer->rows, writer->layout.compressed, 2);
        put_number(&writer->rows, 0, 8);
        put_number(&writer->rows, INT64_MAX, 8);
        writer->last = (struct row){0};
        writer->last_size = 0;
    }
    if (writer->layout.compressed)
        put_compressed_header(writer, &row);
    else
        put_plain_header(writer, &row);
    buffer_append(&writer->rows, writer->payload.data, writer->payload.size);
    if (!writer->layout.compressed && !is_v6(writer))
        put_number(&writer->rows, 0, -writer->rows.size & 3);
    writer->last = row;
    writer->last_size = writer->payload.size;
    buffer_clear(&writer->payload);
}

void writer_type(struct writer *writer, uint32_t type, const char *provider, uint32_t id,
                 const char *name)
{
    struct buffer *row = &writer->payload;

    writer_flush(writer);
    if (is_v6(writer)) {
        varint_append(row, type);
        put_utf8(row, provider);
        varint_append(row, id);
        put_utf8(row, name);
        put_number(row, 0, 4); /* no fields, no options */
        put_number(&writer->rows, 0, 2);
        put_sized(&writer->rows, row, 2);
    } else {
        put_number(row, type, 4);
        put_utf16(row, provider);
        put_number(row, id, 4);
        put_utf16(row, name);
        put_number(row, 0, 20); /* keywords, version, level, no fields */
        if (writer->layout.version == 5) {
            put_number(row, 1, 4);
            put_number(row, 0x0a01, 2); /* an opcode tag */
        }
        writer_event(writer, (struct row){0});
    }
    put_block(writer, METADATA, &writer->rows);
}

void writer_stack(struct writer *writer, uint32_t id, const uint64_t *frames, size_t depth)
{
    struct buffer body = {0};

    put_number(&body, id, 4);
    put_number(&body, 1, 4);
    put_number(&body, depth * writer->layout.pointer_size, 4);
    for (size_t i = 0; i < depth; i++)
        put_number(&body, frames[i], writer->layout.pointer_size);
    writer_block(writer, STACKS, &body);
}

static void put_position(const struct writer *writer, struct buffer *out, struct position position)
{
    if (is_v6(writer)) {
        varint_append(out, thread_key(writer, position.thread));
        varint_append(out, position.sequence);
    } else {
        put_number(out, position.thread, 8);
        put_number(out, position.sequence, 4);
    }
}

void writer_sequence_point(struct writer *writer, uint64_t ticks, uint32_t flags,
                           const struct position *positions, size_t count)
{
    struct buffer body = {0};

    put_number(&body, ticks, 8);
    if (is_v6(writer))
        put_number(&body, flags, 4);
    put_number(&body, count, 4);
    for (size_t i = 0; i < count; i++)
        put_position(writer, &body, positions[i]);
    writer_block(writer, SEQUENCE_POINT, &body);
}

void writer_thread(struct writer *writer, uint32_t thread, uint32_t pid, const char *name)
{
    struct buffer row = {0};
    struct buffer body = {0};

    if (!is_v6(writer))
        return;
    varint_append(&row, thread_key(writer, thread));
    if (name) {
        put_number(&row, 1, 1);
        put_utf8(&row, name);
    }
    put_number(&row, 2, 1);
    varint_append(&row, pid);
    put_number(&row, 3, 1);
    varint_append(&row, thread);
    put_sized(&body, &row, 2);
    writer_block(writer, THREADS, &body);
}

void writer_remove_thread(struct writer *writer, struct position position)
{
    struct buffer body = {0};

    if (!is_v6(writer))
        return;
    put_position(writer, &body, position);
    writer_block(writer, REMOVED_THREADS, &body);
}

void writer_end(struct writer *writer)
{
    writer_flush(writer);
    put_number(&writer->out, !is_v6(writer), is_v6(writer) ? 4 : 1);
}

void writer_free(struct writer *writer)
{
    buffer_free(&writer->out);
    buffer_free(&writer->payload);
    buffer_free(&writer->rows);
}
