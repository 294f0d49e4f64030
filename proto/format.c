/* The table of output formats. */
#include "proto/format.h"

#include <strings.h>

#include "core/heap.h"
#include "core/util.h"

#define TEXT "text/plain; charset=utf-8"
#define JSON "application/json"
#define BYTES "application/octet-stream"

static const struct format formats[] = {
    {"folded", ".folded", TEXT, .write = folded_write},
    {"speedscope", ".json", JSON, .write = speedscope_write, .wants_order = true},
    {"top", ".top", TEXT, .write = top_write, .has_notes = true},
    {"flametap", ".flametap", BYTES, .write = recording_write, .check = recording_check,
     .wants_history = true, .binary = true},
    {"svg", ".svg", "image/svg+xml", .write = svg_write},
    {"dot", ".dot", "text/vnd.graphviz; charset=utf-8", .write = dot_write},
    {"pprof", ".pb.gz", BYTES, .write = pprof_write, .wants_links = true, .binary = true},
    {"otlp", ".otlp", "application/x-protobuf", .write = otlp_write, .wants_links = true,
     .binary = true},
    {"sentry", ".sentry.json", JSON, .write = sentry_write, .check = sentry_check,
     .max_size = 50 * MIB, .wants_order = true, .wants_links = true},
    {"sentry-chunk", ".sentry-chunk.json", "application/x-ndjson", .write = sentry_chunk_write,
     .check = sentry_chunk_check, .wants_order = true, .wants_links = true},
};

const struct format *format_at(size_t index)
{
    return index < COUNT_OF(formats) ? &formats[index] : NULL;
}

void format_prepare(const struct format *format, struct query *query)
{
    query->in_order = format->wants_order;
    query->linked = format->wants_links;
    query->with_history = format->wants_history;
}

const struct format *format_find(const char *name, struct error *error)
{
    struct buffer names = {0};

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    }
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", formats[i].name);
    error_set(error, ERROR_INVALID, "'%.64s' is not a format; use one of %s", name,
              buffer_borrow_text(&names));
    buffer_free(&names);
    return NULL;
}

const struct format *format_default(void)
{
    return &formats[0];
}

static bool ends_with(const char *path, const char *ending)
{
    size_t length = strlen(path);

    return length >= strlen(ending) && strcasecmp(path + length - strlen(ending), ending) == 0;
}

const struct format *format_for_path(const char *path, struct error *error)
{
    /* Whoever names a file so does not want folded stacks in it. */
    static const char *const others[] = {".html", ".png", ".pdf", ".pb", ".gz"};
    const char *extension = path ? strrchr(path, '.') : NULL;

    if (extension && ends_with(path, ".pprof.gz"))
        return format_find("pprof", error);
    /* From the last, so that .sentry.json is tried before .json. */
    for (size_t i = COUNT_OF(formats); extension && i-- > 0;) {
        if (ends_with(path, formats[i].extension) ||
            strcasecmp(extension + 1, formats[i].name) == 0)
            return &formats[i];
    }
    for (size_t i = 0; extension && i < COUNT_OF(others); i++) {
        if (strcasecmp(extension, others[i]) == 0)
            return format_find(extension, error);
    }
    return format_default();
}

bool format_write(const struct format *format, const struct profile *profile,
                  const struct format_options *options, struct buffer *out, struct buffer *notes,
                  struct error *error)
{
    size_t before = out->size;
    size_t notes_before = notes->size;
    uint64_t failures = heap_failures();
    bool written = !format->check || format->check(profile, options, notes, error);

    if (written) {
        format->write(out, profile, options);
        profile_write_notes(profile, notes);
        if (out->size == before && profile_total(profile).time)
            buffer_append_text(notes,
                               "the profile is too short for one count; ask for a higher rate\n");
    }
    if (written && (out->failed || notes->failed || heap_failures() != failures))
        written = error_no_memory(error);
    if (written && format->max_size && out->size - before > format->max_size)
        written = error_set(error, ERROR_LIMIT,
                            "the profile is over the %zuMB that %s allows; ask for less of it",
                            format->max_size / MIB, format->name);
    if (!written) {
        out->size = before;
        notes->size = notes_before;
        out->failed = notes->failed = false;
    }
    return written;
}
