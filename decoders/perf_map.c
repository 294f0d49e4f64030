/* Decodes a perf map. */
#include "decoders/perf_map.h"

#include <stdlib.h>

#include "core/clock.h"
#include "core/cursor.h"
#include "core/heap.h"
#include "core/text.h"
#include "core/util.h"

#define MAX_LINE (EVENT_MAX_NAME + 128) /* the rest of a line is passed over */

struct perf_map {
    struct event_sink sink;
    struct event code; /* kept, because clearing one for each line would show in the time */
    size_t held;
    bool lost;              /* the start of the unfinished line is missing */
    uint8_t line[MAX_LINE]; /* the start of an unfinished line */
    char name[EVENT_MAX_NAME];
};

/* One more than the value of a hexadecimal digit, and 0 for any other byte. */
static const uint8_t digits[256] = {
    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
    ['A'] = 11, ['B'] = 12, ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16,
};

struct perf_map *perf_map_create(struct event_sink sink)
{
    struct perf_map *decoder = heap_calloc(1, sizeof *decoder);

    if (!decoder)
        return NULL;
    decoder->sink = sink;
    decoder->code = (struct event){.type = EVENT_CODE,
                                   .time = TIME_EARLIEST / 2,
                                   .code = {.name = decoder->name, .change = CODE_LOADED}};
    return decoder;
}

void perf_map_destroy(struct perf_map *decoder)
{
    free(decoder);
}

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static inline void skip_blanks(struct cursor *line)
{
    while (cursor_left(line) && is_blank(*line->at))
        line->at++;
}

static inline bool skip_prefix(struct cursor *line, const char *prefix)
{
    size_t size = strlen(prefix);

    if (cursor_left(line) < size || memcmp(line->at, prefix, size) != 0)
        return false;
    cursor_skip(line, size);
    return true;
}

/* Reads a number, which must end at a blank or with the line, and the blanks after it. */
static inline uint64_t read_number(struct cursor *line)
{
    uint64_t value = 0;

    if (!skip_prefix(line, "0x"))
        skip_prefix(line, "0X");

    const uint8_t *bytes = line->at;
    size_t size = cursor_left(line);
    size_t length = 0;
    while (length < size && digits[bytes[length]] && value >> 60 == 0)
        value = value << 4 | (digits[bytes[length++]] - 1u);
    cursor_skip(line, length);
    if (length == 0 || (length < size && !is_blank(bytes[length])))
        cursor_fail(line);
    skip_blanks(line);
    return value;
}

static void count_malformed(const struct perf_map *decoder)
{
    struct event event = {.type = EVENT_LOSS,
                          .time = decoder->code.time,
                          .loss = {.kind = LOSS_MAP, .count = 1, .since = decoder->code.time}};

    decoder->sink.emit(decoder->sink.context, &event);
}

/* Whether there are eight bytes or more, and all are printable ASCII, which needs no cleaning. */
static bool is_long_and_plain(const uint8_t *bytes, size_t size)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    uint64_t word;
    uint64_t marks = 0;

    if (size < sizeof word)
        return false;
    for (size_t at = 0; at < size; at += sizeof word) {
        memcpy(&word, bytes + MIN(at, size - sizeof word), sizeof word);
        marks |= (word - ones * ' ') | (word + ones); /* a top bit for a byte outside ' ' to '~' */
    }
    return !(marks & ones << 7);
}

static void copy_name(struct perf_map *decoder, const uint8_t *bytes, size_t size)
{
    if (size < sizeof decoder->name && is_long_and_plain(bytes, size)) {
        memcpy(decoder->name, bytes, size);
        decoder->name[size] = '\0';
    } else {
        text_clean(decoder->name, sizeof decoder->name, (const char *)bytes, size);
    }
}

/* False if it is malformed. */
static bool decode_line(struct perf_map *decoder, const uint8_t *bytes, size_t size)
{
    struct cursor line = cursor_over(bytes, MIN(size, MAX_LINE));
    struct event_code *code = &decoder->code.code;

    skip_prefix(&line, TEXT_BYTE_ORDER_MARK);
    skip_blanks(&line);
    while (cursor_left(&line) && is_blank(line.end[-1]))
        line.end--;
    if (!cursor_left(&line))
        return true;
    code->start = read_number(&line);
    code->size = read_number(&line);
    if (!line.failed && code->size == 0)
        return true;
    if (!cursor_left(&line) || code->size > UINT64_MAX - code->start)
        return false;
    copy_name(decoder, line.at, cursor_left(&line));
    decoder->sink.emit(decoder->sink.context, &decoder->code);
    return true;
}

static void hold(struct perf_map *decoder, const uint8_t *bytes, size_t size)
{
    size_t kept = MIN(size, MAX_LINE - decoder->held);

    memcpy(decoder->line + decoder->held, bytes, kept);
    decoder->held += kept;
}

size_t perf_map_feed(struct perf_map *decoder, const uint8_t *bytes, size_t size)
{
    size_t lines = 0;

    for (const uint8_t *end; size && (end = memchr(bytes, '\n', size)); lines++) {
        size_t length = (size_t)(end - bytes);

        if (decoder->held)
            hold(decoder, bytes, length);
        if (!decoder->lost && !(decoder->held ? decode_line(decoder, decoder->line, decoder->held)
                                              : decode_line(decoder, bytes, length)))
            count_malformed(decoder);
        decoder->held = 0;
        decoder->lost = false;
        bytes += length + 1;
        size -= length + 1;
    }
    if (size && !decoder->lost)
        hold(decoder, bytes, size);
    return lines;
}

void perf_map_lose_line(struct perf_map *decoder)
{
    decoder->held = 0;
    decoder->lost = true;
}

void perf_map_peek(struct perf_map *decoder)
{
    (void)decode_line(decoder, decoder->line, decoder->held);
}

bool perf_map_is_waiting(const struct perf_map *decoder)
{
    return decoder->held > 0;
}
