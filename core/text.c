/* Makes foreign text safe to keep. */
#include "core/text.h"

#include <string.h>

#define REPLACEMENT 0xfffdu

static bool is_surrogate(uint32_t character)
{
    return character >= 0xd800 && character <= 0xdfff;
}

size_t text_decode(const char *bytes, size_t size, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)bytes[0];

    *character = lead < 0x80 ? lead : REPLACEMENT;
    if (lead < 0xc0 || lead >= 0xf8)
        return 1;

    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    uint32_t value = lead & (0x7fu >> length);
    if (length > size)
        return 1;
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)bytes[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | ((uint8_t)bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || is_surrogate(value))
        return 1;
    *character = value;
    return length;
}

/* The embeddings, overrides and isolates, and the three marks: each reorders the text around it. */
static bool is_bidi_control(uint32_t character)
{
    return (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069) || character == 0x200e ||
           character == 0x200f || character == 0x61c;
}

/* Appends the clean form of `character` if it fits, leaving room for the terminator. */
static bool put(char *out, size_t capacity, size_t *length, uint32_t character)
{
    static const uint8_t lead[] = {0, 0, 0xc0, 0xe0, 0xf0};

    if ((character >= '\t' && character <= '\r') || character == 0x2028 || character == 0x2029)
        character = ' ';
    else if (character < 0x20 || (character >= 0x7f && character < 0xa0) ||
             is_surrogate(character) || is_bidi_control(character))
        character = REPLACEMENT;

    size_t size = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    if (*length + size >= capacity)
        return false;
    for (size_t i = size - 1; i > 0; i--) {
        out[*length + i] = (char)(0x80 | (character & 0x3f));
        character >>= 6;
    }
    out[*length] = (char)(lead[size] | character);
    *length += size;
    return true;
}

static bool is_plain(uint32_t character)
{
    return character >= 0x20 && character < 0x7f;
}

size_t text_clean(char *out, size_t capacity, const char *bytes, size_t size)
{
    size_t length = 0;

    for (size_t i = 0; i < size;) {
        uint32_t character = (uint8_t)bytes[i];

        if (is_plain(character) && length + 1 < capacity) {
            out[length++] = bytes[i++];
            continue;
        }
        i += text_decode(bytes + i, size - i, &character);
        if (!put(out, capacity, &length, character))
            break;
    }
    out[length] = '\0';
    return length;
}

static uint32_t unit_at(const uint8_t *bytes, size_t index)
{
    return bytes[2 * index] | (uint32_t)bytes[2 * index + 1] << 8;
}

size_t text_from_utf16(char *out, size_t capacity, const uint8_t *bytes, size_t units)
{
    size_t length = 0;

    for (size_t i = 0; i < units; i++) {
        uint32_t character = unit_at(bytes, i);

        if (is_plain(character) && length + 1 < capacity) {
            out[length++] = (char)character;
            continue;
        }
        if (character >> 10 == 0x36 && i + 1 < units && unit_at(bytes, i + 1) >> 10 == 0x37)
            character = 0x10000 + ((character & 0x3ff) << 10 | (unit_at(bytes, ++i) & 0x3ff));
        if (!put(out, capacity, &length, character))
            break;
    }
    out[length] = '\0';
    return length;
}

static int hex_digit(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    if ((digit | 0x20) >= 'a' && (digit | 0x20) <= 'f')
        return (digit | 0x20) - 'a' + 10;
    return -1;
}

bool text_from_hex(uint8_t *out, size_t size, const char *text)
{
    if (strlen(text) != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++) {
        int high = hex_digit(text[2 * i]);
        int low = hex_digit(text[2 * i + 1]);

        if (high < 0 || low < 0)
            return false;
        out[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

void text_to_hex(char *out, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        *out++ = "0123456789abcdef"[bytes[i] >> 4];
        *out++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *out = '\0';
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}
