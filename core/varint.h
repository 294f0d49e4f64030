/* Writing the numbers that cursor_varint() reads, and differences that may have either sign. */
#ifndef CORE_VARINT_H
#define CORE_VARINT_H

#include "core/buffer.h"
#include "core/cursor.h"

static inline void varint_append(struct buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_append_byte(out, (uint8_t)(value | 0x80));
    buffer_append_byte(out, (uint8_t)value);
}

/* Any `value` comes back exactly, and one near `base` is small. */
static inline uint64_t varint_fold(int64_t value, int64_t base)
{
    uint64_t difference = (uint64_t)value - (uint64_t)base;

    return difference << 1 ^ -(difference >> 63);
}

static inline int64_t varint_unfold(uint64_t folded, int64_t base)
{
    return (int64_t)((uint64_t)base + (folded >> 1 ^ -(folded & 1)));
}

static inline void varint_append_near(struct buffer *out, int64_t value, int64_t base)
{
    varint_append(out, varint_fold(value, base));
}

static inline int64_t varint_read_near(struct cursor *in, int64_t base)
{
    return varint_unfold(cursor_varint(in), base);
}

#endif
