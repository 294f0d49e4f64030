/* Makes foreign text safe to keep.
 *
 * Clean text is valid UTF-8 with no control characters. All text from a target or a client is
 * cleaned once, on the way in, so no name can break a line or steer a terminal. */
#ifndef CORE_TEXT_H
#define CORE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TEXT_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Copies `size` bytes as clean text into `out`, whose `capacity` includes the terminator and is
 * at least 1. White space controls become a space; other controls and invalid bytes become
 * U+FFFD. What does not fit is cut at a character. Returns the length. */
size_t text_clean(char *out, size_t capacity, const char *bytes, size_t size);

/* The same for `units` little-endian UTF-16 code units. */
size_t text_from_utf16(char *out, size_t capacity, const uint8_t *bytes, size_t units);

/* Decodes the character at `bytes`, of which `size` is at least 1, and returns its length.
 * An invalid byte gives U+FFFD and length 1. */
size_t text_decode(const char *bytes, size_t size, uint32_t *character);

/* Reads exactly 2 * `size` hexadecimal digits, and nothing after them. */
bool text_from_hex(uint8_t *out, size_t size, const char *text);

/* Writes 2 * `size` lowercase digits and a terminator. */
void text_to_hex(char *out, const uint8_t *bytes, size_t size);

/* What follows `prefix` in `text`, or NULL if `text` does not start with it. */
const char *text_after(const char *text, const char *prefix);

/* What follows the last slash of `path`, or all of it. */
const char *text_base_name(const char *path);

#endif
