/* Random messages come back from the wire as they went in. They are made from the schema, so a new
 * field is tested as soon as it is declared. */
#include <jansson.h>

#include "core/util.h"
#include "proto/fields.h"
#include "proto/flametap.pb-c.h"
#include "proto/wire.h"
#include "tests/unit/core/property.h"

#define LIMIT (16 * MIB)

/* NOLINTBEGIN(misc-no-recursion): as deep as the schema, which has no cycle. */

static const char *make_text(uint64_t *seed, struct arena *arena, size_t serial)
{
    static const char *const parts[] = {"a", "\"", "\\", "/", " ", "7", "{", "é", "\u2028", "🔥"};
    struct buffer text = {0};

    for (uint64_t left = random_under(seed, random_under(seed, 20) ? 4 : 600); left; left--)
        buffer_append_text(&text, parts[random_under(seed, COUNT_OF(parts))]);
    if (serial)
        buffer_printf(&text, "#%zu", serial);

    const char *copy = arena_text(arena, buffer_borrow_text(&text));
    buffer_free(&text);
    return copy;
}

static ProtobufCMessage *make_message(uint64_t *seed, struct arena *arena,
                                      const ProtobufCMessageDescriptor *type);

/* A JSON parser that is not ours reads numbers of up to 63 bits. */
static void make_value(uint64_t *seed, struct arena *arena, const ProtobufCFieldDescriptor *field,
                       void *slot, size_t position)
{
    uint64_t number = next_random(seed) >> (1 + random_under(seed, 63));

    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        ProtobufCMessage *inner = make_message(seed, arena, field->descriptor);

        *(ProtobufCMessage **)slot = inner;
        if (field_is_map(field))
            *(const char **)field_value(inner, &inner->descriptor->fields[0], 0) =
                make_text(seed, arena, position + 1);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        *(const char **)slot = make_text(seed, arena, 0);
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        *(ProtobufCBinaryData *)slot =
            (ProtobufCBinaryData){number % 9, arena_copy(arena, seed, sizeof *seed)};
    } else if (field->type == PROTOBUF_C_TYPE_DOUBLE) {
        *(double *)slot = (double)number / 7e5;
    } else if (field_size(field) == sizeof(uint32_t)) {
        *(uint32_t *)slot = (uint32_t)(field->type == PROTOBUF_C_TYPE_BOOL ? number % 2 : number);
    } else {
        *(uint64_t *)slot = number;
    }
}

static ProtobufCMessage *make_message(uint64_t *seed, struct arena *arena,
                                      const ProtobufCMessageDescriptor *type)
{
    ProtobufCMessage *message = message_create(arena, type);
    uint64_t action = random_under(seed, MAX(type->n_fields, 1));

    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        bool is_action = field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
        size_t count = is_action ? i == action : random_under(seed, 4);

        if (is_action && count)
            *(uint32_t *)field_member(message, field->quantifier_offset) = field->id;
        if (field_is_repeated(field)) {
            *(size_t *)field_member(message, field->quantifier_offset) = count;
            *(void **)field_member(message, field->offset) =
                arena_alloc(arena, count * field_size(field));
        }
        for (size_t j = 0; j < (field_is_repeated(field) ? count : count > 0); j++)
            make_value(seed, arena, field, field_value(message, field, j), j);
    }
    return message;
}

static void check_object(const ProtobufCMessage *message, const json_t *object);

static void check_value(const ProtobufCFieldDescriptor *field, const void *slot,
                        const json_t *value)
{
    assert_non_null(value);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        check_object(*(ProtobufCMessage *const *)slot, value);
    else if (field->type == PROTOBUF_C_TYPE_STRING)
        assert_string_equal(json_string_value(value), *(char *const *)slot);
    else if (field->type == PROTOBUF_C_TYPE_BYTES)
        assert_int_equal(json_string_length(value),
                         (((const ProtobufCBinaryData *)slot)->len + 2) / 3 * 4);
    else if (field->type == PROTOBUF_C_TYPE_BOOL)
        assert_ptr_equal(value, json_boolean(*(const protobuf_c_boolean *)slot));
    else if (field->type == PROTOBUF_C_TYPE_DOUBLE)
        assert_true(json_number_value(value) == *(const double *)slot);
    else if (field->type == PROTOBUF_C_TYPE_FIXED64)
        assert_int_equal(strtoull(json_string_value(value), NULL, 10), *(const uint64_t *)slot);
    else if (field_size(field) == sizeof(uint32_t))
        assert_int_equal(json_integer_value(value), *(const uint32_t *)slot);
    else
        assert_int_equal(json_integer_value(value), *(const uint64_t *)slot);
}

static void check_entry(const ProtobufCMessage *entry, const json_t *map)
{
    const ProtobufCFieldDescriptor *parts = entry->descriptor->fields;

    check_value(&parts[1], field_value(entry, &parts[1], 0),
                json_object_get(map, *(char **)field_value(entry, &parts[0], 0)));
}

static void check_object(const ProtobufCMessage *message, const json_t *object)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const json_t *value = json_object_get(object, field->name);
        size_t count = field_count(message, field);

        assert_int_equal(count, field_is_repeated(field)
                                    ? json_array_size(value) + json_object_size(value)
                                    : value != NULL);
        for (size_t j = 0; j < count; j++) {
            const void *slot = field_value(message, field, j);

            if (field_is_map(field))
                check_entry(*(ProtobufCMessage *const *)slot, value);
            else
                check_value(field, slot,
                            field_is_repeated(field) ? json_array_get(value, j) : value);
        }
    }
}

/* NOLINTEND(misc-no-recursion) */

static void expect_back(const ProtobufCMessage *message, enum wire_encoding encoding)
{
    struct buffer sent = {0};
    struct buffer before = {0};
    struct buffer after = {0};
    struct arena arena = {0};
    ProtobufCMessage *back;

    wire_write(&sent, encoding, message);
    assert_true(
        wire_read(&back, message->descriptor, encoding, &sent, LIMIT, &arena, &(struct error){0}));
    wire_write(&before, WIRE_UNCOMPRESSED, message);
    wire_write(&after, WIRE_UNCOMPRESSED, back);
    assert_int_equal(after.size, before.size);
    assert_memory_equal(after.data, before.data, before.size);
    buffer_free(&sent);
    buffer_free(&before);
    buffer_free(&after);
    arena_free(&arena);
}

PROPERTY(a_request_comes_back_from_protobuf_and_from_json, 500)
{
    struct arena arena = {0};
    const ProtobufCMessage *request =
        make_message(seed, &arena, &flametap__v1__request__descriptor);

    expect_back(request, WIRE_BINARY);
    expect_back(request, WIRE_JSON);
    arena_free(&arena);
}

/* Only clients read a reply's JSON. */
PROPERTY(a_reply_comes_back_from_protobuf_and_its_json_says_the_same, 200)
{
    struct arena arena = {0};
    struct buffer text = {0};
    const ProtobufCMessage *reply = make_message(seed, &arena, &flametap__v1__reply__descriptor);

    expect_back(reply, WIRE_BINARY);
    wire_write(&text, WIRE_JSON, reply);

    json_t *root = json_loads(buffer_borrow_text(&text), JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(root);
    check_object(reply, root);
    json_decref(root);
    buffer_free(&text);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(a_request_comes_back_from_protobuf_and_from_json),
        SEEDED(a_reply_comes_back_from_protobuf_and_its_json_says_the_same),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
