/* An excerpt: a borrowed stretch of foreign text, which has no terminator and is not yet clean. */
#ifndef CORE_EXCERPT_H
#define CORE_EXCERPT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Zeroed is empty. */
struct excerpt {
    const char *at;
    const char *end;
};

static inline struct excerpt excerpt_of(const char *text)
{
    return (struct excerpt){text, text + strlen(text)};
}

static inline size_t excerpt_size(struct excerpt text)
{
    return text.at == text.end ? 0 : (size_t)(text.end - text.at);
}

static inline bool excerpt_begins(struct excerpt text, const char *prefix)
{
    size_t size = strlen(prefix);

    return !size || (text.at && excerpt_size(text) >= size && memcmp(text.at, prefix, size) == 0);
}

static inline bool excerpt_ends(struct excerpt text, const char *suffix)
{
    size_t size = strlen(suffix);

    return excerpt_size(text) >= size && (!size || memcmp(text.end - size, suffix, size) == 0);
}

static inline bool excerpt_is(struct excerpt text, const char *other)
{
    return excerpt_size(text) == strlen(other) && excerpt_begins(text, other);
}

/* Where `part` first stands in it, or NULL. */
static inline const char *excerpt_find(struct excerpt text, const char *part)
{
    return text.at == text.end ? NULL : memmem(text.at, excerpt_size(text), part, strlen(part));
}

static inline bool excerpt_is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static inline bool excerpt_is_indented(struct excerpt text)
{
    return text.at != text.end && excerpt_is_blank(*text.at);
}

/* Without the blanks at either end. */
static inline struct excerpt excerpt_trim(struct excerpt text)
{
    while (excerpt_is_indented(text))
        text.at++;
    while (text.at != text.end && excerpt_is_blank(text.end[-1]))
        text.end--;
    return text;
}

/* Each takes one word off `text`, with the blanks before or after it. Empty if there is none. */
struct excerpt excerpt_take_word(struct excerpt *text);
struct excerpt excerpt_take_last_word(struct excerpt *text);

/* Each is false unless all of `text` is one number that fits. Hexadecimal may begin with 0x. */
bool excerpt_read_decimal(struct excerpt text, uint64_t *number);
bool excerpt_read_hex(struct excerpt text, uint64_t *number);

/* What follows its last slash, or all of it. */
struct excerpt excerpt_base_name(struct excerpt path);

/* Without an offset at its end, as in main+0x1c. */
struct excerpt excerpt_without_offset(struct excerpt symbol);

/* Copies it as text_clean() does, and returns `out`. */
const char *excerpt_clean(struct excerpt text, char *out, size_t capacity);

#endif
