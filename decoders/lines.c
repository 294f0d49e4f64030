/* Splits text into lines. */
#include "decoders/lines.h"

#include "core/text.h"

/* An indented name may begin with #, as a private method of JavaScript does. */
static inline bool is_comment(struct excerpt line)
{
    struct excerpt text = line;

    /* Most of the time would go to perf's indentation, a byte at a time. */
    if (excerpt_begins(text, "\t"))
        text.at++;
    while (excerpt_begins(text, "    "))
        text.at += 4;
    text = excerpt_trim(text);
    return excerpt_begins(text, "#") &&
           (text.at == line.at || excerpt_is(text, "#") || excerpt_begins(text, "# "));
}

static inline void pass_on(struct lines *lines, struct excerpt line)
{
    lines->count++;
    /* Files that were joined have one at each seam. */
    if (excerpt_begins(line, TEXT_BYTE_ORDER_MARK))
        line.at += strlen(TEXT_BYTE_ORDER_MARK);
    while (line.at != line.end && excerpt_is_blank(line.end[-1]))
        line.end--;
    if (!is_comment(line))
        lines->take(lines->context, lines->count, line);
    else if (lines->note_comment)
        lines->note_comment(lines->context, lines->count, line);
}

static void hold(struct lines *lines, struct excerpt part)
{
    size_t room = LINES_LONGEST + 1 - lines->held.size;

    if (part.at != part.end)
        buffer_append(&lines->held, part.at, MIN(excerpt_size(part), room));
}

static void pass_on_held(struct lines *lines)
{
    const char *start = (const char *)lines->held.data;
    struct excerpt line = {start, start ? start + lines->held.size : NULL};

    if (lines->held.size > LINES_LONGEST || lines->held.failed)
        bad_lines_add(lines->bad, ++lines->count, line);
    else
        pass_on(lines, line);
    buffer_clear(&lines->held);
}

/* The first `byte` from `at` on, or `end`. */
static const char *find(const char *at, const char *end, char byte)
{
    const char *found = memchr(at, byte, (size_t)(end - at));

    return found ? found : end;
}

void lines_feed(struct lines *lines, const uint8_t *bytes, size_t size)
{
    if (!size)
        return;

    const char *at = (const char *)bytes;
    const char *end = at + size;
    const char *next_return = find(at, end, '\r');
    while (at < end) {
        at += lines->after_return && *at == '\n';
        if (lines->skim && !lines->held.size) {
            struct excerpt rest = {at, end};

            lines->count += lines->skim(lines->context, &rest);
            at = rest.at;
        }
        if (next_return < at)
            next_return = find(at, end, '\r');

        struct excerpt line = {at, find(at, next_return, '\n')};
        lines->after_return = line.end < end && *line.end == '\r';
        if (line.end == end) {
            hold(lines, line);
            return;
        }
        if (lines->held.size) {
            hold(lines, line);
            pass_on_held(lines);
        } else {
            pass_on(lines, line);
        }
        at = line.end + 1;
    }
}

void lines_finish(struct lines *lines, bool whole)
{
    if (whole && lines->held.size)
        pass_on_held(lines);
    buffer_free(&lines->held);
}
