/* An excerpt: a borrowed stretch of foreign text. */
#include "core/excerpt.h"

#include <ctype.h>

#include "core/text.h"

struct excerpt excerpt_take_word(struct excerpt *text)
{
    struct excerpt word = *text;

    while (excerpt_is_indented(word))
        word.at++;
    for (word.end = word.at; word.end != text->end && !excerpt_is_blank(*word.end);)
        word.end++;
    text->at = word.end;
    return word;
}

struct excerpt excerpt_take_last_word(struct excerpt *text)
{
    struct excerpt word = *text;

    while (word.at != word.end && excerpt_is_blank(word.end[-1]))
        word.end--;
    for (word.at = word.end; word.at != text->at && !excerpt_is_blank(word.at[-1]);)
        word.at--;
    text->end = word.at;
    return word;
}

bool excerpt_read_decimal(struct excerpt text, uint64_t *number)
{
    uint64_t value = 0;

    for (const char *at = text.at; at != text.end; at++) {
        if (*at < '0' || *at > '9' || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *at - '0', &value))
            return false;
    }
    *number = value;
    return text.at != text.end;
}

bool excerpt_read_hex(struct excerpt text, uint64_t *number)
{
    uint64_t value = 0;

    if (excerpt_begins(text, "0x"))
        text.at += 2;
    for (const char *at = text.at; at != text.end; at++) {
        if (!isxdigit((unsigned char)*at) || value >> 60)
            return false;
        value = value << 4 | (uint64_t)(*at <= '9' ? *at - '0' : (*at | 0x20) - 'a' + 10);
    }
    *number = value;
    return text.at != text.end;
}

struct excerpt excerpt_base_name(struct excerpt path)
{
    const char *slash = path.at == path.end ? NULL : memrchr(path.at, '/', excerpt_size(path));

    return (struct excerpt){slash ? slash + 1 : path.at, path.end};
}

struct excerpt excerpt_without_offset(struct excerpt symbol)
{
    struct excerpt stem = symbol;

    while (stem.at != stem.end && isxdigit((unsigned char)stem.end[-1]))
        stem.end--;
    if (stem.end == symbol.end || !excerpt_ends(stem, "+0x"))
        return symbol;
    return (struct excerpt){stem.at, stem.end - strlen("+0x")};
}

const char *excerpt_clean(struct excerpt text, char *out, size_t capacity)
{
    text_clean(out, capacity, text.at, excerpt_size(text));
    return out;
}
