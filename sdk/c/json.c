#include "json.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

#define PREFIX sizeof(uint32_t)

static void put(struct message *message, const char *bytes, size_t size)
{
    if (!message->data && !message->error) {
        message->size = PREFIX;
        message->data = malloc(PREFIX + REQUEST_LIMIT);
        message->error = message->data ? 0 : -ENOMEM;
    }
    if (!message->error && size > PREFIX + REQUEST_LIMIT - message->size)
        message->error = -EINVAL;
    if (message->error)
        return;
    memcpy(message->data + message->size, bytes, size);
    message->size += size;

    uint32_t length = htole32((uint32_t)(message->size - PREFIX));

    memcpy(message->data, &length, PREFIX);
}

static void put_string(struct message *message, const char *text)
{
    put(message, "\"", 1);
    while (*text && !message->error) {
        size_t size = text_character(text);
        char escape[8];

        if (size == 0)
            put(message, "?", 1);
        else if ((uint8_t)*text < ' ' || *text == '"' || *text == '\\')
            put(message, escape,
                (size_t)snprintf(escape, sizeof escape, "\\u%04x", (uint8_t)*text));
        else
            put(message, text, size);
        text += size ? size : 1;
    }
    put(message, "\"", 1);
}

static void put_key(struct message *message, const char *key)
{
    if (message->data && !strchr("{[", message->data[message->size - 1]))
        put(message, ",", 1);
    if (key) {
        put_string(message, key);
        put(message, ":", 1);
    }
}

void json_open(struct message *message, const char *key, char bracket)
{
    put_key(message, key);
    put(message, &bracket, 1);
}

void json_close(struct message *message, char bracket)
{
    put(message, &bracket, 1);
}

void json_put_text(struct message *message, const char *key, const char *value)
{
    if (value) {
        put_key(message, key);
        put_string(message, value);
    }
}

void json_put_pairs(struct message *message, const char *key, const char *const *pairs)
{
    if (!pairs)
        return;
    json_open(message, key, '{');
    for (; pairs[0] && pairs[1]; pairs += 2)
        json_put_text(message, pairs[0], pairs[1]);
    json_close(message, '}');
}

/* What follows `token`, without the white space around that. */
static const char *after(const char *at, char token)
{
    static const char space[] = " \t\r\n";

    if (!at || *(at += strspn(at, space)) != token)
        return NULL;
    return at + 1 + strspn(at + 1, space);
}

static const char *skip_string(const char *at)
{
    for (at++; *(at += strcspn(at, "\"\\")) == '\\' && at[1];)
        at += 2;
    return *at == '"' ? at + 1 : NULL;
}

/* It counts brackets and does not recurse, so that no reply can exhaust the stack. */
static const char *skip_value(const char *at)
{
    for (size_t depth = 0; at && *at;) {
        if (*at == '"') {
            at = skip_string(at);
            continue;
        }

        bool closes = *at == '}' || *at == ']';

        if (depth == 0 && (closes || *at == ','))
            return at;
        depth += *at == '{' || *at == '[';
        depth -= closes;
        at++;
    }
    return NULL;
}

const char *json_member(const char *object, const char *key)
{
    size_t size = strlen(key);

    for (const char *at = after(object, '{'); at && *at == '"';) {
        const char *value = after(skip_string(at), ':');

        if (strncmp(at + 1, key, size) == 0 && at[1 + size] == '"')
            return value;
        at = json_next(value);
    }
    return NULL;
}

const char *json_first(const char *array)
{
    const char *first = after(array, '[');

    return first && *first != ']' ? first : NULL;
}

const char *json_next(const char *element)
{
    return after(skip_value(element), ',');
}

bool json_is_true(const char *value)
{
    return value && strncmp(value, "true", 4) == 0;
}

/* `*at` is at the u of an escape, and moves past its digits. */
static uint32_t take_unit(const char **at)
{
    uint32_t unit = 0;

    ++*at;
    for (int i = 0; i < 4 && hex_digit(**at) >= 0; i++)
        unit = unit * 16 + (uint32_t)hex_digit(*(*at)++);
    return unit;
}

/* `*at` follows a backslash, and moves past the escape. Gives its size in UTF-8. */
static size_t unescape(const char **at, char character[4])
{
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    static const uint8_t leads[] = {[2] = 0xc0, [3] = 0xe0, [4] = 0xf0};

    if (**at != 'u') {
        const char *letter = strchr(letters, **at);

        character[0] = *(letter ? &controls[letter - letters] : *at);
        ++*at;
        return 1;
    }

    uint32_t code = take_unit(at);

    if (code >> 10 == 0xd800 >> 10 && strncmp(*at, "\\u", 2) == 0) {
        ++*at;
        code = 0x10000 + ((code & 0x3ff) << 10 | (take_unit(at) & 0x3ff));
    }
    if (code == 0 || code >> 11 == 0xd800 >> 11)
        code = '?';

    size_t size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        character[i] = (char)(0x80 | (code & 0x3f));
    character[0] = (char)(leads[size] | code);
    return size;
}

bool json_text(const char *value, char *to, size_t room)
{
    bool valid = value && *value == '"' && skip_string(value);

    for (const char *at = valid ? value + 1 : "\""; *at != '"';) {
        char character[4] = {*at++};
        size_t size = character[0] == '\\' ? unescape(&at, character) : 1;

        if (size >= room)
            break;
        for (size_t i = 0; i < size; i++)
            *to++ = character[i];
        room -= size;
    }
    *to = '\0';
    return valid;
}
