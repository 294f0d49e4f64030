/* Text and figures for the formats that are pictures. */
#include "proto/markup.h"

#include <inttypes.h>

#include "core/text.h"
#include "core/util.h"

void markup_write_text(struct buffer *out, const char *text)
{
    for (size_t left = strlen(text); left;) {
        uint32_t character;
        size_t size = text_decode(text, left, &character);

        /* These two are valid UTF-8, and no XML. */
        if (character == 0xfffe || character == 0xffff)
            buffer_append_text(out, "\xef\xbf\xbd");
        else if (size == 1 && strchr("&<>\"", *text))
            buffer_printf(out, "&#%u;", character);
        else
            buffer_append(out, text, size);
        text += size;
        left -= size;
    }
}

void markup_write_share(struct buffer *out, const struct profile *profile, int64_t weight,
                        int64_t whole, uint64_t count)
{
    buffer_printf(out, "%s (%.3g%%)", counted_write(&profile->counted, weight).text,
                  100 * (double)weight / (double)MAX(whole, 1));
    if (!counted_is_set(&profile->counted))
        buffer_printf(out, ", %" PRIu64 " sample%s", count, count == 1 ? "" : "s");
}

void markup_write_origin(struct buffer *out, const struct frame *frame)
{
    buffer_append_text(out, frame->place.file ? frame->place.file : frame->module);
    if (frame->place.file && frame->place.line)
        buffer_printf(out, ":%u", frame->place.line);
}

void markup_write_heading(struct buffer *out, const struct profile *profile, const char *title)
{
    buffer_printf(out, counted_is_set(&profile->counted) ? "%s: %s %s" : "%s: %s of %s time", title,
                  counted_write(&profile->counted, profile_total(profile).time).text,
                  profile_measure(profile));
}
