/* The hottest functions, as a table for people. */
#include "proto/format.h"

#include <inttypes.h>

#include "core/units.h"
#include "proto/ranking.h"

#define TOP_LINES 50

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static const char *noun_of(const struct profile *profile)
{
    if (strcmp(profile_unit(profile), "nanoseconds") == 0)
        return "time";
    return strcmp(profile->unit, "count") == 0 ? "events" : profile->unit;
}

void top_write(struct buffer *out, const struct profile *profile,
               const struct format_options *options)
{
    struct weight total = profile_total(profile);
    size_t threads = BUFFER_COUNT(&profile->threads, struct profile_thread) - 1;
    struct buffer notes = {0};

    buffer_printf(out, "%s: %s of %s %s, %" PRIu64 " sample%s, %zu thread%s",
                  format_options_title(options), profile_write_amount(profile, total.time).text,
                  profile_measure(profile), noun_of(profile), total.samples, plural(total.samples),
                  threads, plural(threads));
    if (profile->transactions)
        buffer_printf(out, ", %" PRIu64 " transaction%s", profile->transactions,
                      plural(profile->transactions));
    if (profile->end)
        buffer_printf(out, ", in %s from %s",
                      units_write_duration(profile->end - profile->start).text,
                      units_write_time(profile->start).text);
    buffer_append_byte(out, '\n');

    profile_write_notes(profile, &notes);
    for (const char *line = buffer_borrow_text(&notes); *line; line = strchr(line, '\n') + 1)
        buffer_printf(out, "note: %.*s\n", (int)strcspn(line, "\n"), line);
    buffer_free(&notes);
    buffer_append_byte(out, '\n');
    ranking_write(out, profile, TOP_LINES);
}
