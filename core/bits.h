/* Streams of bits, lowest first, for what is packed in memory. The reader checks nothing, so it is
 * only for what the writer wrote. */
#ifndef CORE_BITS_H
#define CORE_BITS_H

#include "core/buffer.h"

/* A number is its length in bits, and then all of those but the highest. */
#define BITS_OF_LENGTH 4
#define BITS_OF_MORE_LENGTH 6
#define BITS_LONG 15

/* Set the first member of either, and zero the rest. */
struct bit_writer {
    struct buffer *out;
    uint64_t held;
    unsigned count;
};

struct bit_reader {
    const uint8_t *at;
    uint64_t held;
    unsigned count;
};

/* Writes the lowest `count` bits, at most 32. */
static inline void bits_write(struct bit_writer *writer, uint64_t bits, unsigned count)
{
    writer->held |= (bits & ((UINT64_C(1) << count) - 1)) << writer->count;
    for (writer->count += count; writer->count >= 8; writer->count -= 8) {
        buffer_append_byte(writer->out, (uint8_t)writer->held);
        writer->held >>= 8;
    }
}

/* Fills up the last byte. */
static inline void bits_finish(struct bit_writer *writer)
{
    bits_write(writer, 0, (8 - writer->count) % 8);
}

static inline uint32_t bits_read(struct bit_reader *reader, unsigned count)
{
    for (; reader->count < count; reader->count += 8)
        reader->held |= (uint64_t)*reader->at++ << reader->count;

    uint64_t bits = reader->held & ((UINT64_C(1) << count) - 1);
    reader->held >>= count;
    reader->count -= count;
    return (uint32_t)bits;
}

static inline void bits_write_number(struct bit_writer *writer, uint64_t value)
{
    unsigned length = value ? 64 - (unsigned)__builtin_clzll(value) : 0;

    bits_write(writer, length < BITS_LONG ? length : BITS_LONG, BITS_OF_LENGTH);
    if (length >= BITS_LONG)
        bits_write(writer, length - BITS_LONG, BITS_OF_MORE_LENGTH);
    if (length > 32) {
        bits_write(writer, value, 32);
        bits_write(writer, value >> 32, length - 33);
    } else if (length) {
        bits_write(writer, value, length - 1);
    }
}

static inline uint64_t bits_read_number(struct bit_reader *reader)
{
    unsigned length = bits_read(reader, BITS_OF_LENGTH);

    if (length == BITS_LONG)
        length += bits_read(reader, BITS_OF_MORE_LENGTH);
    if (length <= 32)
        return length ? UINT64_C(1) << (length - 1) | bits_read(reader, length - 1) : 0;

    uint64_t low = bits_read(reader, 32);
    return (UINT64_C(1) << (length - 33) | bits_read(reader, length - 33)) << 32 | low;
}

#endif
