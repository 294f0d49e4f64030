/* One wire message to bytes and back, in either subprotocol.
 *
 * A binary message is one byte and a body: 0 and the protobuf, or 1, the protobuf's size in four
 * little-endian bytes, and the protobuf as an LZ4 block. */
#ifndef PROTO_WIRE_H
#define PROTO_WIRE_H

#include <protobuf-c/protobuf-c.h>

#include "core/arena.h"
#include "core/buffer.h"
#include "core/cursor.h"
#include "core/error.h"

#define WIRE_BINARY_NAME "flametap.v1"
#define WIRE_JSON_NAME "flametap.v1.json"

/* Unpacked messages are larger than packed ones: two bytes can ask for a whole struct. */
#define WIRE_UNPACKED_GROWTH 16

enum wire_encoding {
    WIRE_BINARY,
    WIRE_JSON,
    WIRE_UNCOMPRESSED, /* binary, for a client that has no LZ4 */
};

/* Appends the message to `out`. */
void wire_write(struct buffer *out, enum wire_encoding encoding, const ProtobufCMessage *message);

/* The message, allocated from `arena`. It may expand to `limit` bytes at most. On failure this
 * returns false, and *message is NULL or holds the fields that could be read. Its text is not
 * clean. */
bool wire_read(ProtobufCMessage **message, const ProtobufCMessageDescriptor *type,
               enum wire_encoding encoding, const struct buffer *bytes, size_t limit,
               struct arena *arena, struct error *error);

/* A bare protobuf, allocated from `arena`. NULL if it is none, or would take more than `memory`. */
ProtobufCMessage *wire_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes,
                              size_t size, size_t memory, struct arena *arena);

/* Moves a cursor over a binary message to its protobuf, which may be expanded into `arena`. */
bool wire_open(struct cursor *body, size_t limit, struct arena *arena, struct error *error);

#endif
