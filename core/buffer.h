/* The one growable buffer, for bytes or for an array of one type.
 *
 * A zeroed buffer is empty. Running out of memory is sticky: `failed` is set, later appends do
 * nothing, and the owner checks once at the end. */
#ifndef CORE_BUFFER_H
#define CORE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Makes room for `more` bytes after `size`. Pointers into the buffer do not survive this. */
bool buffer_reserve(struct buffer *buffer, size_t more);

/* Adds `size` uninitialised bytes and returns them, or NULL. */
static inline void *buffer_extend(struct buffer *buffer, size_t size)
{
    if ((buffer->failed || size >= buffer->capacity - buffer->size) &&
        !buffer_reserve(buffer, size))
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline bool buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    void *room = buffer_extend(buffer, size);

    if (room && size)
        memcpy(room, bytes, size);
    return room != NULL;
}

/* Appends an item that is whole by itself. Unlike the others it tries even after a failure, so that
 * a list which lives long is not closed for good; `failed` still says that an item is missing. */
static inline bool buffer_push(struct buffer *buffer, const void *item, size_t size)
{
    bool failed = buffer->failed;

    buffer->failed = false;

    bool pushed = buffer_append(buffer, item, size);
    buffer->failed |= failed;
    return pushed;
}

/* Makes sure that the next buffer_push() of `size` bytes will succeed. */
static inline bool buffer_reserve_item(struct buffer *buffer, size_t size)
{
    bool failed = buffer->failed;

    buffer->failed = false;

    bool reserved = buffer_reserve(buffer, size);
    buffer->failed = failed;
    return reserved;
}

static inline bool buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    return buffer_append(buffer, &byte, 1);
}

static inline bool buffer_append_text(struct buffer *buffer, const char *text)
{
    return buffer_append(buffer, text, strlen(text));
}

void buffer_append_decimal(struct buffer *buffer, uint64_t value);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The contents with a terminator that `size` does not count; "" after a failure. */
const char *buffer_borrow_text(struct buffer *buffer);

/* Takes text apart in place: the line after `previous`, or the first if that is NULL, without its
 * newline. NULL when no newline is left, and after a failure. */
const char *buffer_cut_line(struct buffer *buffer, const char *previous);

/* Removes the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);

/* Gives back the memory beyond `size`. A failure stays. */
void buffer_trim(struct buffer *buffer);

/* Empties the buffer and forgets a failure, keeping its memory. */
static inline void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

/* Leaves a zeroed buffer. */
void buffer_free(struct buffer *buffer);

/* qsort over a buffer of items, which may be empty. */
void buffer_sort(struct buffer *buffer, size_t item_size, int (*order)(const void *, const void *));

#define BUFFER_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)
#define BUFFER_COUNT(buffer, type) ((buffer)->size / sizeof(type))
#define BUFFER_PUSH(buffer, item) buffer_push((buffer), &(item), sizeof(item))

#endif
