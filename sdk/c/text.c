#include "text.h"

#include <string.h>

size_t text_character(const char *text)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;

    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t size = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> size);

    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    return code < least[size] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : size;
}

size_t text_room(const char *text, size_t limit)
{
    return text ? strnlen(text, limit) : 0;
}

uint8_t *text_copy(uint8_t *to, const char *text, size_t limit)
{
    for (const uint8_t *end = to + text_room(text, limit); to < end;) {
        size_t size = text_character(text);

        if (size <= 1) {
            *to++ = size ? (uint8_t)*text : '?';
            text++;
        } else if (size <= (size_t)(end - to)) {
            to = mempcpy(to, text, size);
            text += size;
        } else {
            break;
        }
    }
    return to;
}

int hex_digit(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    digit |= 'a' ^ 'A';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

bool hex_read_id(uint8_t *id, size_t size, const char *hex)
{
    bool valid = text_room(hex, 2 * size + 1) == 2 * size;
    int any = 0;

    for (size_t i = 0; valid && i < size; i++) {
        int high = hex_digit(hex[2 * i]), low = hex_digit(hex[2 * i + 1]);

        valid = high >= 0 && low >= 0;
        any |= id[i] = (uint8_t)(high * 16 + low);
    }
    if (!valid)
        memset(id, 0, size);
    return valid && any;
}

void hex_write(char *to, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";

    for (size_t i = 0; i < size; i++) {
        *to++ = digits[bytes[i] >> 4];
        *to++ = digits[bytes[i] & 15];
    }
    *to = '\0';
}

static int base64_digit(char digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    if (digit == '+')
        return 62;
    return digit == '/' ? 63 : -1;
}

bool base64_decode(char *text, size_t *size)
{
    const char *from = text;
    uint32_t bits = 0;
    int held = 0;

    *size = 0;
    for (int digit; (digit = base64_digit(*from)) >= 0; from++) {
        bits = bits << 6 | (uint32_t)digit;
        held += 6;
        if (held >= 8) {
            held -= 8;
            text[(*size)++] = (char)(bits >> held);
        }
    }

    bool whole = held < 6 && from[strspn(from, "=")] == '\0';

    text[*size] = '\0';
    return whole;
}
