/* The lines of a file that could not be read. */
#include "core/bad_lines.h"

#include <inttypes.h>

#include "core/util.h"

void bad_lines_add(struct bad_lines *lines, uint64_t number, struct excerpt text)
{
    if (!lines->count)
        excerpt_clean(excerpt_trim(text), lines->text, sizeof lines->text);
    if (lines->count < BAD_LINES_NAMED)
        lines->numbers[lines->count] = number;
    lines->count++;
}

void bad_lines_write(const struct bad_lines *lines, struct buffer *out)
{
    buffer_printf(out, "line %" PRIu64, lines->numbers[0]);
    if (lines->text[0])
        buffer_printf(out, " ('%s')", lines->text);
    for (size_t i = 1; i < MIN(lines->count, BAD_LINES_NAMED); i++)
        buffer_printf(out, "%s line %" PRIu64, i + 1 == lines->count ? " and" : ",",
                      lines->numbers[i]);
    if (lines->count > BAD_LINES_NAMED)
        buffer_printf(out, " and %" PRIu64 " more", lines->count - BAD_LINES_NAMED);
    buffer_append_text(out, " cannot be read");
}
