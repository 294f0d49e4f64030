/* The one growable buffer. */
#include "core/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/heap.h"
#include "core/util.h"

/* The ceiling makes a large block resident at once, so room to spare in one is memory in use. */
#define DOUBLES_BELOW (256 * KIB)

static size_t grown(size_t capacity)
{
    return capacity < DOUBLES_BELOW ? MAX(2 * capacity, 64) : capacity + capacity / 4;
}

bool buffer_reserve(struct buffer *buffer, size_t more)
{
    if (buffer->failed || more > SIZE_MAX / 4 - buffer->size) {
        buffer->failed = true;
        return false;
    }
    /* One spare byte keeps `data` non-null and leaves room for a terminator. */
    size_t needed = buffer->size + more + 1;
    if (needed <= buffer->capacity)
        return true;

    size_t capacity = MAX(grown(buffer->capacity), needed);
    uint8_t *data = heap_realloc(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_append_decimal(struct buffer *buffer, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;

    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    buffer_append(buffer, digits + first, sizeof digits - first);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (length < 0) {
        buffer->failed = true;
        return;
    }
    char *room = buffer_extend(buffer, (size_t)length);
    if (!room)
        return;
    va_start(args, format);
    (void)vsnprintf(room, (size_t)length + 1, format, args);
    va_end(args);
}

const char *buffer_borrow_text(struct buffer *buffer)
{
    if (!buffer_reserve(buffer, 0))
        return "";
    buffer->data[buffer->size] = '\0';
    return (const char *)buffer->data;
}

const char *buffer_cut_line(struct buffer *buffer, const char *previous)
{
    const char *line = previous ? previous + strlen(previous) + 1 : buffer_borrow_text(buffer);
    char *end = strchr(line, '\n');

    if (!end)
        return NULL;
    *end = '\0';
    return line;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    if (size >= buffer->size) {
        buffer->size = 0;
        return;
    }
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size);
}

void buffer_trim(struct buffer *buffer)
{
    if (buffer->size == 0) {
        free(buffer->data);
        *buffer = (struct buffer){.failed = buffer->failed};
        return;
    }
    if (buffer->size == buffer->capacity)
        return;

    /* A small one is moved: shrinking it in place would leave a hole too small to reuse. */
    bool moves = buffer->size < DOUBLES_BELOW;
    uint8_t *data = heap_realloc(moves ? NULL : buffer->data, buffer->size);
    if (!data)
        return;
    if (moves) {
        memcpy(data, buffer->data, buffer->size);
        free(buffer->data);
    }
    buffer->data = data;
    buffer->capacity = buffer->size;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_sort(struct buffer *buffer, size_t item_size, int (*order)(const void *, const void *))
{
    if (buffer->size > item_size)
        qsort(buffer->data, buffer->size / item_size, item_size, order);
}
