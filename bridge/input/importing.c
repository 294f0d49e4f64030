/* Reads another tool's profile with its maps, and says what the user should know of it. */
#include "bridge/input/reading.h"

#include <inttypes.h>

#include "core/limit.h"
#include "core/log.h"
#include "decoders/stack_text.h"
#include "proto/pprof_read.h"
#include "session/recordings/importer.h"

#define PPROF_MEMORY (2048 * MIB)
#define EVENTS_NAMED 10

static void report_bad_lines(const char *name, const struct bad_lines *lines)
{
    struct buffer text = {0};

    if (!lines->count)
        return;
    bad_lines_write(lines, &text);
    log_warning("%s: %s; the rest is used", name, buffer_borrow_text(&text));
    buffer_free(&text);
}

static bool report_map(const char *name, const struct saved_map_report *report, struct error *error)
{
    struct buffer text = {0};

    if (!report->entries && (report->bad_lines.count || report->bad_records)) {
        if (report->bad_lines.count)
            bad_lines_write(&report->bad_lines, &text);
        error_set(error, ERROR_INVALID,
                  "%s; give a jitdump, or a perf map with lines of START SIZE NAME",
                  text.size ? buffer_borrow_text(&text) : "it is damaged");
        buffer_free(&text);
        return false;
    }
    if (!report->entries && !report->dropped)
        log_warning("%s: it is a map with no entries", name);
    report_bad_lines(name, &report->bad_lines);
    if (report->bad_records)
        log_warning("%s: %" PRIu64 " records are damaged or cut short; the rest is used", name,
                    report->bad_records);
    if (report->dropped)
        log_warning("%s: %" PRIu64 " entries are too large or too many, and are left out", name,
                    report->dropped);
    return true;
}

static bool read_map(struct saved_map *map, struct inflow *inflow, struct error *error)
{
    struct buffer bytes = {0};

    for (; inflow_read(inflow, &bytes); bytes.size = 0)
        saved_map_feed(map, bytes.data, bytes.size);
    buffer_free(&bytes);

    struct saved_map_report report = saved_map_end_file(map);
    return (inflow_check(inflow, error) && report_map(inflow_name(inflow), &report, error)) ||
           error_set(error, error->code, "its map %s: %s", inflow_name(inflow), error->text);
}

static bool read_maps(struct importer *importer, const struct input *input, struct error *error)
{
    if (input->maps.size && !(importer->map = saved_map_create()))
        return error_no_memory(error);
    for (size_t i = 0; i < BUFFER_COUNT(&input->maps, struct inflow *); i++) {
        if (!read_map(importer->map, BUFFER_ITEMS(&input->maps, struct inflow *)[i], error))
            return false;
    }
    return true;
}

static void write_event(struct buffer *out, const struct import_event *event)
{
    buffer_append_text(out, event->name);
    if (event->offers)
        buffer_printf(out, " (%" PRIu64 " stack%s)", event->offers, event->offers == 1 ? "" : "s");
}

/* Those that were not chosen. */
static void write_other_events(struct buffer *out, const struct import *import)
{
    for (size_t i = 0, named = 0; i < BUFFER_COUNT(&import->events, struct import_event); i++) {
        if (i + 1 == import->chosen)
            continue;
        if (named++ == EVENTS_NAMED) {
            buffer_append_text(out, " and more");
            return;
        }
        buffer_append_text(out, named > 1 ? ", " : "");
        write_event(out, &BUFFER_ITEMS(&import->events, struct import_event)[i]);
    }
}

static bool report_events(const struct import *import, struct error *error)
{
    const struct import_event *events = BUFFER_ITEMS(&import->events, struct import_event);
    struct buffer text = {0};
    bool found = import->chosen || !import->events.size;

    if (found && BUFFER_COUNT(&import->events, struct import_event) < 2)
        return true;
    if (found) {
        write_event(&text, &events[import->chosen - 1]);
        buffer_append_text(&text, "; --event chooses another of the file's: ");
    }
    write_other_events(&text, import);
    if (found)
        log_line("note: this is the profile of %s", buffer_borrow_text(&text));
    else
        error_set(error, ERROR_NOT_FOUND, "it has no event '%.64s'; give --event one of: %s",
                  import->wanted_event, buffer_borrow_text(&text));
    buffer_free(&text);
    return found;
}

static void report(struct importer *importer, const struct input *input)
{
    struct import *import = &importer->import;
    bool in_events =
        counted_is_set(&import->counted) && import->counted.unit != COUNTED_NANOSECONDS;

    report_bad_lines(input->name, &import->bad_lines);
    for (const char *line = NULL; (line = buffer_cut_line(&import->warnings, line));)
        log_warning("%s: %s", input->name, line);
    if (import->losses.count[LOSS_RECORDS])
        log_warning("%s: perf lost %" PRIu64 " records; give perf record a larger -m", input->name,
                    import->losses.count[LOSS_RECORDS]);
    if (!import->weight && !import->samples)
        log_warning("%s has no samples", input->name);
    if (in_events && input->settings->period)
        log_warning("--rate counts time, and is of no use here: the weights are %s",
                    import->counted.name);
    if (import->uneven)
        log_line("note: each sample counts once, though their periods differ; --periods weighs "
                 "them as perf report does");
    if (importer->map && !importer->mapped)
        log_warning("--map named no frame of %s: %s", input->name,
                    importer->unnamed
                        ? "its addresses are not in the map, which must be of the same run"
                        : "it has no bare addresses");
    if (!importer->map && (importer->unnamed > importer->frames / 10 ||
                           importer->unnamed_leaves > importer->stacks / 10))
        log_line("note: many frames are bare addresses; if they are a JIT's, name them with --map");
}

/* `decode` reads the rest of the file into the import. */
static bool import_file(struct reading *reading, const char *format,
                        bool (*decode)(struct reading *reading, struct import *import,
                                       const void *context, struct error *error),
                        const void *context, struct error *error)
{
    struct input *input = reading->input;
    struct importer importer = {.import = {.wanted_event = input->settings->event,
                                           .periods = input->settings->periods,
                                           .keeps_addresses = input->maps.size > 0,
                                           .take = importer_take,
                                           .context = &importer},
                                .hub = reading->hub,
                                .title = input->title,
                                .format = format,
                                .memory = READING_MEMORY};

    reading->begun(reading->context, KIND_CPU);

    bool done =
        read_maps(&importer, input, error) && decode(reading, &importer.import, context, error);
    input->end = importer_finish(&importer);
    done = done && (!importer.failed || error_no_memory(error)) &&
           report_events(&importer.import, error);
    if (done)
        report(&importer, input);
    saved_map_destroy(importer.map);
    import_free(&importer.import);
    return done;
}

static bool decode_text(struct reading *reading, struct import *import, const void *format,
                        struct error *error)
{
    struct stack_reader *reader = stack_reader_create(format, import);
    struct inflow *inflow = reading->input->inflow;
    struct buffer *bytes = &reading->bytes;

    if (!reader)
        return error_no_memory(error);
    for (; bytes->size || inflow_read(inflow, bytes); bytes->size = 0) {
        stack_reader_feed(reader, bytes->data, bytes->size);
        reading_settle(reading);
    }

    bool whole = inflow_check(inflow, error);
    stack_reader_finish(reader, whole);
    import->losses.count[LOSS_STREAM] += !whole;
    if (!whole)
        buffer_printf(&import->warnings, "%s; this is the profile up to line %" PRIu64 "\n",
                      error->text, import->line);
    return true;
}

bool importing_read_text(struct reading *reading, struct error *error)
{
    struct bad_lines bad = {0};
    const struct stack_text *format =
        stack_text_find(reading->bytes.data, reading->bytes.size, &bad);
    struct buffer text = {0};

    if (format)
        return import_file(reading, format->name, decode_text, format, error);
    if (!inflow_check(reading->input->inflow, error))
        return false;
    if (bad.count) {
        bad.count = 1;
        bad_lines_write(&bad, &text);
        buffer_append_text(&text, ", and it is not a nettrace, a recording or a pprof profile");
    }
    error_set(error, ERROR_INVALID,
              "%s; give what dotnet-trace, `perf script`, DTrace or pprof wrote, or folded stacks",
              bad.count ? buffer_borrow_text(&text) : "it is empty, or has only comments");
    buffer_free(&text);
    return false;
}

struct pprof_reading {
    struct reading *reading;
    struct pprof_reader *reader;
};

static bool take_pprof(void *context, struct cursor *bytes, struct error *error)
{
    struct pprof_reading *pprof = context;

    reading_settle(pprof->reading);
    return pprof_read_some(pprof->reader, bytes, error);
}

static bool decode_pprof(struct reading *reading, struct import *import, const void *context,
                         struct error *error)
{
    struct pprof_reader *reader = pprof_reader_create(import, PPROF_MEMORY);
    bool done = reader || error_no_memory(error);
    size_t left = 0;

    (void)context;
    for (int pass = 0; done && pass < PPROF_PASSES; pass++)
        done = reading_pass(reading, LIMIT_PPROF, take_pprof,
                            &(struct pprof_reading){reading, reader}, &left, error) &&
               pprof_end_pass(reader, left, error);
    pprof_reader_destroy(reader);
    return done;
}

bool importing_read_pprof(struct reading *reading, struct error *error)
{
    return import_file(reading, "pprof", decode_pprof, NULL, error);
}
