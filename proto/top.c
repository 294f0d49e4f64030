/* The hottest functions, as a table for people. */
#include "proto/format.h"

#include <inttypes.h>

#include "core/clock.h"
#include "core/units.h"
#include "proto/markup.h"
#include "proto/ranking.h"

#define TOP_LINES 50

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void top_write(struct buffer *out, const struct profile *profile,
               const struct format_options *options)
{
    struct weight total = profile_total(profile);
    size_t threads = BUFFER_COUNT(&profile->threads, struct profile_thread) - 1;
    struct buffer notes = {0};

    markup_write_heading(out, profile, format_options_title(options));
    if (total.samples || !counted_is_set(&profile->counted))
        buffer_printf(out, ", %" PRIu64 " sample%s", total.samples, plural(total.samples));
    if (threads || !counted_is_set(&profile->counted))
        buffer_printf(out, ", %zu thread%s", threads, plural(threads));
    if (profile->transactions)
        buffer_printf(out, ", %" PRIu64 " transaction%s", profile->transactions,
                      plural(profile->transactions));
    /* A file with no times of its own is given some within the first two seconds. */
    if (profile->end >= 2 * SECOND)
        buffer_printf(out, ", in %s", units_write_duration(profile->end - profile->start).text);
    if (profile_is_dated(profile))
        buffer_printf(out, " from %s", units_write_time(profile->start).text);
    buffer_append_byte(out, '\n');

    profile_write_notes(profile, &notes);
    for (const char *line = NULL; (line = buffer_cut_line(&notes, line));)
        buffer_printf(out, "note: %s\n", line);
    buffer_free(&notes);
    buffer_append_byte(out, '\n');
    ranking_write(out, profile, TOP_LINES);
}
