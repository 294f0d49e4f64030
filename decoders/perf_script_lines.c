/* The two kinds of line in the output of `perf script`.
 *
 * A command's name may hold spaces, digits and colons, so a header is read outwards from its time,
 * or else from its event. Where both are missing, the widths of perf's columns tell numbers apart.
 */
#include "decoders/perf_script_lines.h"

#include "core/clock.h"

#define PERIOD_WIDTH 11 /* with the space before it */
#define LONGEST_COMMAND 15
#define MAX_SECONDS (TIME_LATEST / 2 / SECOND)

static bool is_made_of(struct excerpt word, const char *bytes)
{
    for (const char *at = word.at; at != word.end; at++) {
        if (!*at || !strchr(bytes, *at))
            return false;
    }
    return word.at != word.end;
}

/* 666709.771979: */
static bool read_time(struct excerpt word, int64_t *time)
{
    const char *point = excerpt_ends(word, ":") ? memchr(word.at, '.', excerpt_size(word)) : NULL;
    uint64_t seconds;
    uint64_t fraction;

    if (!point || word.end - point > 11 ||
        !excerpt_read_decimal((struct excerpt){word.at, point}, &seconds) ||
        !excerpt_read_decimal((struct excerpt){point + 1, word.end - 1}, &fraction) ||
        seconds > MAX_SECONDS)
        return false;
    for (const char *place = word.end; place - point < 11; place++)
        fraction *= 10;
    *time = (int64_t)seconds * SECOND + (int64_t)fraction;
    return true;
}

/* perf gives -1 to a thread that had already ended. */
static bool read_id(struct excerpt word, uint32_t *id)
{
    uint64_t number = 0;

    if (!excerpt_is(word, "-1") && (!excerpt_read_decimal(word, &number) || number > INT32_MAX))
        return false;
    *id = (uint32_t)number;
    return true;
}

static bool read_ids(struct excerpt word, struct import_sample *sample)
{
    const char *slash = word.at == word.end ? NULL : memchr(word.at, '/', excerpt_size(word));
    uint32_t pid = 0;

    if ((slash && !read_id((struct excerpt){word.at, slash}, &pid)) ||
        !read_id((struct excerpt){slash ? slash + 1 : word.at, word.end}, &sample->thread))
        return false;
    sample->pid = pid;
    return true;
}

static bool is_cpu(struct excerpt word)
{
    return excerpt_size(word) > 2 && *word.at == '[' && word.end[-1] == ']' &&
           is_made_of((struct excerpt){word.at + 1, word.end - 1}, "0123456789-");
}

/* Takes the period off the end of a header that has no time. */
static void take_period(struct excerpt *text, struct perf_header *header)
{
    struct excerpt rest = *text;
    struct excerpt word = excerpt_take_last_word(&rest);
    struct excerpt earlier = rest;
    struct excerpt before = excerpt_take_last_word(&earlier);
    bool first = before.at == before.end;

    if (excerpt_size(word) && word.end - before.end + first >= PERIOD_WIDTH &&
        excerpt_read_decimal(word, &header->sample.weight)) {
        header->has_period = true;
        *text = rest;
    }
}

/* COMM PID/TID [CPU] MISC TOD, from the right. */
static void read_front(struct excerpt text, struct perf_header *header)
{
    struct excerpt rest = text;
    struct excerpt word = excerpt_take_last_word(&rest);

    /* 2024-05-01 12:00:00.000001 */
    if (excerpt_size(word) > 8 && word.at[2] == ':' && is_made_of(word, "0123456789:.")) {
        (void)excerpt_take_last_word(&rest);
        text = rest;
        word = excerpt_take_last_word(&rest);
    }
    if (excerpt_size(excerpt_trim(rest)) && is_made_of(word, "KUHGgMESp"))
        word = excerpt_take_last_word(&rest);
    if (is_cpu(word)) {
        text = rest;
        word = excerpt_take_last_word(&rest);
    }
    header->has_ids = read_ids(word, &header->sample);
    header->sample.thread_name = excerpt_trim(header->has_ids ? rest : text);
}

/* The last number in a column as wide as an address, and all after it. An earlier one is that of
 * the data. Empty if there is none. */
static struct excerpt find_frame(struct excerpt text)
{
    struct excerpt frame = {text.end, text.end};
    uint64_t address;

    for (const char *before = text.at; before != text.end; before = text.at) {
        struct excerpt word = excerpt_take_word(&text);

        if (word.end - before >= PERF_ADDRESS_WIDTH && !excerpt_begins(word, "0x") &&
            excerpt_read_hex(word, &address))
            frame.at = word.at;
    }
    return frame;
}

static bool is_event(struct excerpt word)
{
    return excerpt_size(word) > 1 && word.end[-1] == ':';
}

static void read_event(struct excerpt word, struct excerpt rest, struct perf_header *header)
{
    struct perf_frame frame;

    header->event = (struct excerpt){word.at, word.end - 1};
    header->rest = rest;
    header->frame = find_frame(rest);
    /* The columns are gone from text that has been through a web page. */
    if (!excerpt_size(header->frame) && perf_frame_read(rest, &frame) && excerpt_size(frame.file))
        header->frame = excerpt_trim(rest);
}

/* PERIOD EVENT: TRACE FRAME */
static void read_after_time(struct excerpt text, struct perf_header *header)
{
    struct excerpt rest = text;
    struct excerpt word = excerpt_take_word(&rest);
    struct excerpt later = rest;

    if ((word.end - text.at < PERF_ADDRESS_WIDTH || is_event(excerpt_take_word(&later))) &&
        excerpt_read_decimal(word, &header->sample.weight)) {
        header->has_period = true;
        text = rest;
        word = excerpt_take_word(&rest);
    }
    if (is_event(word) && !excerpt_begins(word, "PERF_RECORD_")) {
        read_event(word, rest, header);
    } else {
        header->rest = text;
        header->frame = find_frame(text);
    }
}

/* A command's name may end in a colon too, or have a word that does, as in "tmux: server". */
static struct excerpt find_event(struct excerpt line)
{
    const char *start = excerpt_trim(line).at;
    struct excerpt event = {0};

    for (struct excerpt word; excerpt_size(word = excerpt_take_word(&line));) {
        if (!is_event(word))
            continue;
        if (word.end - start > LONGEST_COMMAND)
            return word;
        event = word;
    }
    return event;
}

static void read_without_time(struct excerpt line, struct perf_header *header)
{
    struct excerpt frame = find_frame(line);
    struct excerpt front = {line.at, frame.at};
    struct excerpt event = find_event(front);

    if (excerpt_size(event)) {
        read_event(event, (struct excerpt){event.end, line.end}, header);
        front.end = event.at;
    } else {
        header->frame = frame;
    }
    take_period(&front, header);
    read_front(front, header);
}

struct perf_header perf_header_read(struct excerpt line)
{
    struct perf_header header = {0};
    struct excerpt rest = line;

    for (struct excerpt word; excerpt_size(word = excerpt_take_word(&rest));) {
        if (read_time(word, &header.sample.time)) {
            header.has_time = true;
            read_front((struct excerpt){line.at, word.at}, &header);
            read_after_time(rest, &header);
            return header;
        }
    }
    read_without_time(line, &header);
    return header;
}

/* Symbols and paths both may hold spaces and parentheses, so a file is known by how it begins. */
static const char *find_file(struct excerpt text)
{
    for (const char *at = text.end; excerpt_ends(text, ")") && at-- > text.at;) {
        struct excerpt inside = {at + 1, text.end - 1};

        if (*at != '(' || (at > text.at && !excerpt_is_blank(at[-1])))
            continue;
        if (excerpt_begins(inside, "/") || excerpt_begins(inside, "[") ||
            excerpt_begins(inside, "./") || excerpt_is(inside, "inlined") ||
            excerpt_is(inside, "unknown") || excerpt_is(inside, "vmlinux"))
            return at;
    }
    return NULL;
}

bool perf_frame_read(struct excerpt line, struct perf_frame *frame)
{
    *frame = (struct perf_frame){0};
    if (!excerpt_read_hex(excerpt_take_word(&line), &frame->address))
        return false;

    const char *file = find_file(line);
    if (file) {
        frame->file = excerpt_without_offset((struct excerpt){file + 1, line.end - 1});
        line.end = file;
    }
    if (excerpt_ends(frame->file, " (deleted)"))
        frame->file.end -= strlen(" (deleted)");
    frame->symbol = excerpt_without_offset(excerpt_trim(line));
    return true;
}
