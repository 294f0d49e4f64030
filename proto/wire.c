/* One wire message to bytes and back. */
#include "proto/wire.h"

#include <lz4.h>

#include "proto/fields.h"
#include "proto/json.h"

enum {
    BODY_PLAIN,
    BODY_LZ4,
};

#define LZ4_HEADER_SIZE 5
#define SMALLEST_TO_COMPRESS 1024

struct budget {
    struct arena *arena;
    size_t left;
};

/* Replaces the plain message at `start` by a compressed one, if that is smaller. */
static void compress(struct buffer *out, size_t start)
{
    size_t size = out->size - start - 1;

    if (size < SMALLEST_TO_COMPRESS || size > LZ4_MAX_INPUT_SIZE || !buffer_reserve(out, size))
        return;

    uint8_t *message = out->data + start;
    uint8_t *spare = out->data + out->size;
    int packed = LZ4_compress_default((const char *)message + 1, (char *)spare, (int)size,
                                      (int)size - LZ4_HEADER_SIZE);
    if (packed <= 0)
        return;
    message[0] = BODY_LZ4;
    memcpy(message + 1, &(uint32_t){htole32((uint32_t)size)}, 4);
    memcpy(message + LZ4_HEADER_SIZE, spare, (size_t)packed);
    out->size = start + LZ4_HEADER_SIZE + (size_t)packed;
}

void wire_write(struct buffer *out, enum wire_encoding encoding, const ProtobufCMessage *message)
{
    size_t start = out->size;

    if (encoding == WIRE_JSON) {
        json_write_message(out, message);
        return;
    }

    uint8_t *room = buffer_extend(out, 1 + protobuf_c_message_get_packed_size(message));
    if (room) {
        room[0] = BODY_PLAIN;
        protobuf_c_message_pack(message, room + 1);
        if (encoding == WIRE_BINARY)
            compress(out, start);
    }
}

static void *allocate(void *context, size_t size)
{
    struct budget *budget = context;

    if (size > budget->left)
        return NULL;
    budget->left -= size;
    return arena_alloc(budget->arena, size);
}

static void release(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

ProtobufCMessage *wire_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes,
                              size_t size, size_t memory, struct arena *arena)
{
    struct budget budget = {arena, memory};

    return protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, release, &budget}, size,
                                     bytes);
}

static bool expand(struct cursor *body, size_t limit, struct arena *arena, struct error *error)
{
    size_t size = cursor_u32(body);

    if (size > limit)
        return error_set(error, ERROR_LIMIT, "the message expands to more than %zu bytes", limit);

    char *plain = arena_alloc(arena, size);
    if (!plain)
        return error_no_memory(error);
    if (body->failed || LZ4_decompress_safe((const char *)body->at, plain, (int)cursor_left(body),
                                            (int)size) != (int)size)
        return error_set(error, ERROR_INVALID,
                         "the message is not an LZ4 block of the stated size");
    *body = cursor_over(plain, size);
    return true;
}

bool wire_open(struct cursor *body, size_t limit, struct arena *arena, struct error *error)
{
    uint8_t form = cursor_u8(body);

    if (body->failed || form > BODY_LZ4)
        return error_set(error, ERROR_INVALID,
                         "a binary message begins with the byte 0, or 1 for LZ4; for JSON, ask for "
                         "the subprotocol " WIRE_JSON_NAME);
    return form == BODY_PLAIN || expand(body, limit, arena, error);
}

bool wire_read(ProtobufCMessage **message, const ProtobufCMessageDescriptor *type,
               enum wire_encoding encoding, const struct buffer *bytes, size_t limit,
               struct arena *arena, struct error *error)
{
    struct cursor body = cursor_over(bytes->data, bytes->size);

    *message = NULL;
    if (encoding == WIRE_JSON) {
        *message = message_create(arena, type);
        if (!*message)
            return error_no_memory(error);
        return json_read_message(*message, bytes->data, bytes->size, arena, error);
    }

    if (!wire_open(&body, limit, arena, error))
        return false;
    *message = wire_unpack(type, body.at, cursor_left(&body), limit * WIRE_UNPACKED_GROWTH, arena);
    return *message ||
           error_set(error, ERROR_INVALID, "the message is not a protobuf %s", type->name);
}
