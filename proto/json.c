/* Wire messages as JSON. The recursion is as deep as the schema, which has no cycle. */
#include "proto/json.h"

#include <jansson.h>
#include <stdio.h>

#include "core/units.h"
#include "core/util.h"
#include "proto/fields.h"

/* NOLINTBEGIN(misc-no-recursion) */

void json_write_text(struct buffer *out, const char *text)
{
    buffer_append_byte(out, '"');
    for (;;) {
        size_t plain = strcspn(text, "\"\\");

        buffer_append(out, text, plain);
        if (!text[plain])
            break;
        buffer_append(out, (char[]){'\\', text[plain]}, 2);
        text += plain + 1;
    }
    buffer_append_byte(out, '"');
}

static void write_base64(struct buffer *out, const ProtobufCBinaryData *bytes)
{
    static const char digits[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";

    buffer_append_byte(out, '"');

    uint8_t *text = buffer_extend(out, (bytes->len + 2) / 3 * 4);
    for (size_t i = 0; text && i < bytes->len; i += 3) {
        size_t count = MIN(bytes->len - i, 3);
        uint32_t group = 0;

        for (size_t j = 0; j < count; j++)
            group |= (uint32_t)bytes->data[i + j] << (16 - 8 * j);
        for (size_t j = 0; j < 4; j++)
            *text++ = (uint8_t)digits[j <= count ? group >> (18 - 6 * j) & 63 : 64];
    }
    buffer_append_byte(out, '"');
}

static void write_value(struct buffer *out, const ProtobufCFieldDescriptor *field,
                        const void *value)
{
    if (field_is_map(field)) {
        const ProtobufCMessage *entry = *(ProtobufCMessage *const *)value;
        const ProtobufCFieldDescriptor *parts = entry->descriptor->fields;

        write_value(out, &parts[0], field_value(entry, &parts[0], 0));
        buffer_append_byte(out, ':');
        write_value(out, &parts[1], field_value(entry, &parts[1], 0));
    } else if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        json_write_message(out, *(ProtobufCMessage *const *)value);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        json_write_text(out, *(char *const *)value);
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        write_base64(out, value);
    } else if (field->type == PROTOBUF_C_TYPE_BOOL) {
        buffer_append_text(out, *(const protobuf_c_boolean *)value ? "true" : "false");
    } else if (field->type == PROTOBUF_C_TYPE_DOUBLE) {
        buffer_printf(out, "%.17g", *(const double *)value);
    } else if (field->type == PROTOBUF_C_TYPE_UINT32) {
        buffer_append_decimal(out, *(const uint32_t *)value);
    } else {
        size_t quotes = field->type == PROTOBUF_C_TYPE_FIXED64;

        buffer_append(out, "\"", quotes);
        buffer_append_decimal(out, *(const uint64_t *)value);
        buffer_append(out, "\"", quotes);
    }
}

void json_write_message(struct buffer *out, const ProtobufCMessage *message)
{
    bool first = true;

    buffer_append_byte(out, '{');
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const char *brackets = field_is_map(field) ? "{}" : "[]";
        size_t count = field_count(message, field);

        if (!count && !field_is_repeated(field))
            continue;
        buffer_append(out, ",", !first);
        first = false;
        json_write_text(out, field->name);
        buffer_append_byte(out, ':');
        buffer_append(out, brackets, field_is_repeated(field));
        for (size_t j = 0; j < count; j++) {
            buffer_append(out, ",", j > 0);
            write_value(out, field, field_value(message, field, j));
        }
        buffer_append(out, brackets + 1, field_is_repeated(field));
    }
    buffer_append_byte(out, '}');
}

static bool read_object(ProtobufCMessage *message, json_t *object, struct arena *arena,
                        struct error *error);

static ProtobufCMessage *create_message(const ProtobufCFieldDescriptor *field, void *slot,
                                        struct arena *arena)
{
    ProtobufCMessage *message = message_create(arena, field->descriptor);

    *(ProtobufCMessage **)slot = message;
    return message;
}

/* 5, 5.0 and "5" are all five. */
static bool read_count(json_t *value, uint64_t *count)
{
    double number = json_is_number(value) ? json_number_value(value) : -1;
    struct error ignored;

    if (json_is_string(value))
        return units_read_count(json_string_value(value), 0, UINT32_MAX, count, &ignored);
    *count = number >= 0 && number <= UINT32_MAX ? (uint64_t)number : 0;
    return (double)*count == number;
}

static bool read_value(const ProtobufCFieldDescriptor *field, void *slot, json_t *value,
                       struct arena *arena, struct error *error)
{
    json_int_t integer = json_integer_value(value);
    char digits[24];
    uint64_t count;

    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        ProtobufCMessage *message = create_message(field, slot, arena);

        return message ? read_object(message, value, arena, error) : error_no_memory(error);
    }
    if (field->type == PROTOBUF_C_TYPE_STRING &&
        (json_is_string(value) || json_is_integer(value))) {
        (void)snprintf(digits, sizeof digits, "%" JSON_INTEGER_FORMAT, integer);
        *(const char **)slot =
            arena_text(arena, json_is_string(value) ? json_string_value(value) : digits);
    } else if (field->type == PROTOBUF_C_TYPE_BOOL && json_is_boolean(value)) {
        *(protobuf_c_boolean *)slot = json_is_true(value);
    } else if (field->type == PROTOBUF_C_TYPE_DOUBLE && json_is_number(value)) {
        *(double *)slot = json_number_value(value);
    } else if (field->type == PROTOBUF_C_TYPE_UINT32 && read_count(value, &count)) {
        *(uint32_t *)slot = (uint32_t)count;
    } else {
        const char *wanted = field->type == PROTOBUF_C_TYPE_UINT32 ? "a whole number" : "a number";

        if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BOOL)
            wanted = field->type == PROTOBUF_C_TYPE_BOOL ? "true or false" : "a string";
        return error_set(error, ERROR_INVALID, "it must be %s", wanted);
    }
    return true;
}

static bool read_map(const ProtobufCFieldDescriptor *field, ProtobufCMessage **entries,
                     json_t *object, struct arena *arena, struct error *error)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        ProtobufCMessage *entry = create_message(field, entries++, arena);

        if (!entry)
            return error_no_memory(error);

        const ProtobufCFieldDescriptor *parts = entry->descriptor->fields;
        *(const char **)field_value(entry, &parts[0], 0) =
            arena_text(arena, json_object_iter_key(at));
        if (!read_value(&parts[1], field_value(entry, &parts[1], 0), json_object_iter_value(at),
                        arena, error))
            return error_set(error, error->code, "%.64s: %s", json_object_iter_key(at),
                             error->text);
    }
    return true;
}

static bool read_list(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                      json_t *value, struct arena *arena, struct error *error)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;

    if (field_is_map(field) && !json_is_object(value))
        return error_set(error, ERROR_INVALID, "it must be an object");
    if (field_is_map(field))
        count = json_object_size(value);

    char *items = arena_alloc(arena, count * field_size(field));
    if (!items)
        return error_no_memory(error);
    if (field_is_map(field) && !read_map(field, (void *)items, value, arena, error))
        return false;
    for (size_t i = 0; !field_is_map(field) && i < count; i++) {
        if (!read_value(field, items + i * field_size(field),
                        json_is_array(value) ? json_array_get(value, i) : value, arena, error))
            return false;
    }
    *(char **)field_member(message, field->offset) = items;
    *(size_t *)field_member(message, field->quantifier_offset) = count;
    return true;
}

static bool read_field(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                       json_t *value, struct arena *arena, struct error *error)
{
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
        uint32_t *chosen = field_member(message, field->quantifier_offset);

        if (*chosen)
            return error_set(error, ERROR_INVALID, "a request has only one action");
        *chosen = field->id;
    }
    if (field_is_repeated(field))
        return read_list(message, field, value, arena, error);
    return read_value(field, field_value(message, field, 0), value, arena, error);
}

static bool read_object(ProtobufCMessage *message, json_t *object, struct arena *arena,
                        struct error *error)
{
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;

    if (!json_is_object(object))
        return error_set(error, ERROR_INVALID, "it must be an object");
    /* In the schema's order, so that a request's id is known even if the rest is wrong. */
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        json_t *value = json_object_get(object, field->name);

        if (value && !json_is_null(value) && !read_field(message, field, value, arena, error))
            return error_set(error, error->code, "%s: %s", field->name, error->text);
    }
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        if (!protobuf_c_message_descriptor_get_field_by_name(descriptor, json_object_iter_key(at)))
            return error_set(error, ERROR_INVALID, "there is no field '%.64s'",
                             json_object_iter_key(at));
    }
    return true;
}

/* NOLINTEND(misc-no-recursion) */

bool json_read_message(ProtobufCMessage *message, const uint8_t *bytes, size_t size,
                       struct arena *arena, struct error *error)
{
    static const uint8_t byte_order_mark[] = {0xef, 0xbb, 0xbf};
    size_t skip = size >= 3 && memcmp(bytes, byte_order_mark, 3) == 0 ? 3 : 0;
    json_error_t problem;
    json_t *root = json_loadb(size ? (const char *)bytes + skip : "", size - skip, 0, &problem);

    if (!root)
        return error_set(error, ERROR_INVALID, "the message is not JSON: %s at byte %d",
                         problem.text, problem.position);

    bool valid = json_is_object(root)
                     ? read_object(message, root, arena, error)
                     : error_set(error, ERROR_INVALID, "the message must be a JSON object");
    json_decref(root);
    return valid && (!arena->failed || error_no_memory(error));
}
