/* A line of text for each event of a perf map or a jitdump. */
#include "tests/unit/decoders/code_transcript.h"

#include <inttypes.h>

#include "core/clock.h"
#include "core/text.h"
#include "tests/unit/core/check.h"

const char *checked_text(const char *text)
{
    char cleaned[EVENT_MAX_NAME];

    text_clean(cleaned, sizeof cleaned, text, strlen(text));
    assert_string_equal(cleaned, text);
    return text;
}

static void write_code(struct buffer *lines, const struct event_code *code)
{
    assert_true(code->start + code->size > code->start);
    buffer_printf(lines, "%" PRIx64 "+%" PRIx64 " %s", code->start, code->size,
                  checked_text(code->name));
    if (code->change == CODE_MOVED)
        buffer_printf(lines, "from %" PRIx64, code->moved_from);
    assert_ptr_equal(code->place.file, code->line_count ? code->lines[0].place.file : NULL);
    assert_int_equal(code->place.line, code->line_count ? code->lines[0].place.line : 0);
    for (uint32_t i = 0; i < code->line_count; i++) {
        const struct code_line *line = &code->lines[i];

        assert_true(line->offset < code->size && (i == 0 || line->offset > line[-1].offset));
        buffer_printf(lines, " %x=%s:%u", line->offset, checked_text(line->place.file),
                      line->place.line);
    }
}

static void write_event(void *context, const struct event *event)
{
    struct buffer *lines = context;

    assert_true(event->time >= TIME_EARLIEST / 2 && event->time <= TIME_LATEST / 2);
    if (event->type == EVENT_LOSS) {
        assert_int_equal(event->loss.kind, LOSS_MAP);
        assert_int_equal(event->loss.count, 1);
        buffer_append_text(lines, "malformed");
    } else {
        assert_int_equal(event->type, EVENT_CODE);
        if (event->time != TIME_EARLIEST / 2)
            buffer_printf(lines, "@%" PRId64 " ", event->time);
        write_code(lines, &event->code);
    }
    buffer_append_byte(lines, '\n');
}

struct event_sink code_transcript(struct buffer *lines)
{
    return (struct event_sink){write_event, lines};
}
