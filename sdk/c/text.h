/* UTF-8, hexadecimal and base64. */
#ifndef SDK_TEXT_H
#define SDK_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most bytes in a mark's text, and in a frame's. */
#define TEXT_LIMIT 255
#define FRAME_TEXT_LIMIT 1023

/* The size of the character at `text`, or 0 if that is not UTF-8. It reads nothing after a NUL. */
size_t text_character(const char *text);

/* No fewer bytes than text_copy() writes. For both, NULL is the empty text. */
size_t text_room(const char *text, size_t limit);

/* Copies whole characters, and '?' for each stray byte. Adds no NUL, and gives the end. */
uint8_t *text_copy(uint8_t *to, const char *text, size_t limit);

/* The value of a hex digit, or -1. */
int hex_digit(char digit);

/* False, with `id` all zeros, unless `hex` is exactly `size` bytes that are not all zeros. */
bool hex_read_id(uint8_t *id, size_t size, const char *hex);

/* Adds a NUL. */
void hex_write(char *to, const uint8_t *bytes, size_t size);

/* Decodes a text in place, and adds a NUL. False if it is not base64. */
bool base64_decode(char *text, size_t *size);

#endif
