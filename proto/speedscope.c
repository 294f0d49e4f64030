/* speedscope's file format: a sampled profile for each thread, weighted by and in order of time.
 * Transactions hop between threads, so theirs is one profile. */
#include "proto/format.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/util.h"
#include "core/version.h"
#include "proto/json.h"

/* A row, sorted by the profile that it goes into. */
struct placed_row {
    uint32_t thread;
    uint32_t row;
    uint64_t start;
};

static int order_rows(const void *left, const void *right)
{
    const struct placed_row *a = left;
    const struct placed_row *b = right;

    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->row, b->row);
}

static void write_frames(struct buffer *out, const struct profile *profile)
{
    buffer_append_text(out, "\"shared\":{\"frames\":[");
    for (uint32_t i = 0; i < BUFFER_COUNT(&profile->frames, struct frame); i++) {
        const struct frame *frame = profile_frame(profile, i);

        buffer_append_text(out, i ? ",\n{\"name\":" : "\n{\"name\":");
        json_write_text(out, frame->name);
        if (frame->place.file || frame->module[0]) {
            buffer_append_text(out, ",\"file\":");
            json_write_text(out, frame->place.file ? frame->place.file : frame->module);
        }
        if (frame->place.line)
            buffer_printf(out, ",\"line\":%u", frame->place.line);
        buffer_append_byte(out, '}');
    }
    buffer_append_text(out, "]}");
}

static bool has_several_hosts(const struct profile *profile)
{
    const char *first = NULL;

    for (uint32_t i = 1; i < BUFFER_COUNT(&profile->threads, struct profile_thread); i++) {
        const char *host = profile_thread(profile, i)->host;

        if (host[0] && first && strcmp(host, first) != 0)
            return true;
        first = host[0] ? host : first;
    }
    return false;
}

static void write_name(struct buffer *out, const struct profile *profile, uint32_t index,
                       const char *title, bool with_host)
{
    const struct profile_thread *thread = profile_thread(profile, index);
    struct buffer name = {0};

    if (index)
        buffer_printf(&name, "%s%sthread %u of process %u", thread->name,
                      thread->name[0] ? ", " : "", thread->id, thread->pid);
    if (index && with_host && thread->host[0])
        buffer_printf(&name, " on %s", thread->host);
    json_write_text(out, index ? buffer_borrow_text(&name) : title);
    buffer_free(&name);
}

static const char *unit_of(const struct profile *profile)
{
    const char *unit = profile_unit(profile);

    return strcmp(unit, "nanoseconds") == 0 || strcmp(unit, "bytes") == 0 ? unit : "none";
}

static void write_profile(struct buffer *out, const struct profile *profile,
                          const struct placed_row *rows, size_t count, const char *title,
                          bool with_host)
{
    uint64_t total = 0;

    buffer_append_text(out, "\n{\"type\":\"sampled\",\"name\":");
    write_name(out, profile, count ? rows[0].thread : 0, title, with_host);
    buffer_printf(out, ",\"unit\":\"%s\",\"samples\":[", unit_of(profile));
    for (size_t i = 0; i < count; i++) {
        const struct profile_stack *stack =
            profile_stack(profile, profile_row(profile, rows[i].row)->stack);

        buffer_append_text(out, i ? ",[" : "[");
        for (uint32_t j = 0; j < stack->depth; j++) {
            buffer_append(out, ",", j > 0);
            buffer_append_decimal(out, stack->frames[j]);
        }
        buffer_append_byte(out, ']');
    }
    buffer_append_text(out, "],\"weights\":[");
    for (size_t i = 0; i < count; i++) {
        uint64_t time = (uint64_t)profile_row(profile, rows[i].row)->weight.time;

        buffer_append(out, ",", i > 0);
        buffer_append_decimal(out, time);
        total += time;
    }
    buffer_append_text(out, "],\"startValue\":0,\"endValue\":");
    buffer_append_decimal(out, total);
    buffer_append_byte(out, '}');
}

void speedscope_write(struct buffer *out, const struct profile *profile,
                      const struct format_options *options)
{
    size_t count = profile_row_count(profile);
    struct placed_row *rows = heap_calloc(count + 1, sizeof *rows);

    if (!rows) {
        out->failed = true;
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct profile_row *row = profile_row(profile, i);

        rows[i] = (struct placed_row){profile->transactions ? 0 : row->thread, i,
                                      row->start ? (uint64_t)row->start : UINT64_MAX};
    }
    qsort(rows, count, sizeof *rows, order_rows);

    buffer_append_text(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                            "\"exporter\":\"flametap@" FLAMETAP_VERSION "\",\"name\":");
    json_write_text(out, format_options_title(options));
    buffer_append_byte(out, ',');
    write_frames(out, profile);
    buffer_append_text(out, ",\"profiles\":[");

    /* It opens at the thread whose stack changed most often. */
    size_t richest = 0;
    bool with_host = has_several_hosts(profile);
    size_t most_rows = 0;
    for (size_t first = 0, index = 0; first < count || index == 0; index++) {
        size_t end = first;

        while (end < count && rows[end].thread == rows[first].thread)
            end++;
        buffer_append(out, ",", index > 0);
        write_profile(out, profile, rows + first, end - first, format_options_title(options),
                      with_host);
        if (end - first > most_rows) {
            most_rows = end - first;
            richest = index;
        }
        first = end;
    }
    buffer_printf(out, "],\n\"activeProfileIndex\":%zu}\n", richest);
    free(rows);
}
