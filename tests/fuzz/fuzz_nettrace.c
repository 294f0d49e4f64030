/* .NET's traces: the container, and its events through a session to a profile. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/fuzz/script.h"
#include "tests/fuzz/survey.h"
#include "tests/unit/decoders/payloads.h"
#include "tests/unit/decoders/transcript.h"

#define MEMORY (4 * MIB)

static void check_splitting(struct cursor trace, size_t step)
{
    struct transcript whole = transcript_of(trace.at, cursor_left(&trace), SIZE_MAX / 2);
    struct transcript split = transcript_of(trace.at, cursor_left(&trace), step);

    REQUIRE(is_same(&whole.lines, &split.lines) && strcmp(whole.error.text, split.error.text) == 0);
    REQUIRE(!whole.error.code || is_explained(&whole.error));
    buffer_free(&whole.lines);
    buffer_free(&split.lines);
}

/* As a live target's two streams, of which each takes its own events from the trace. */
static void profile_live(struct cursor trace, uint8_t choice)
{
    static const enum source_id sources[] = {SOURCE_SAMPLES, SOURCE_SPANS};
    struct target target = {.host = "", .pid = WRITER_PID, .runtime = "", .sampler = ""};
    struct session *session = session_create(&target, demands_create(), MEMORY, 0);
    struct survey survey;
    struct error error;

    survey_open(&survey, (struct hub_limits){60 * SECOND, MEMORY});
    hub_set_wall_offset(survey.hub, 1000 * SECOND);
    hub_add_session(survey.hub, session);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        REQUIRE(session_open(session, sources[i], 0, &error));
        (void)session_feed(session, sources[i], trace.at, cursor_left(&trace), &error);
    }
    survey_settle(&survey, 20 * SECOND);
    session_end(session, 20 * SECOND);
    survey_all(&survey, 20 * SECOND, choice);
    survey_close(&survey);
}

static void run_trace(struct cursor trace, uint8_t choice)
{
    if (choice & 4)
        check_splitting(trace, 7 + choice / 8 * 11);
    else if (choice & 8)
        profile_live(trace, choice);
    else
        survey_file(trace, choice);
}

static void sow_traces(struct seeds *seeds)
{
    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        struct writer writer = payloads_tour(layout_at(i));

        sow(seeds, (uint8_t)(i % 3 * 4), writer.out.data, writer.out.size);
        sow(seeds, 4, writer.out.data, writer.out.size);
        writer_free(&writer);
    }
    sow_files(seeds, 4, "../shared/fixtures/nettrace/*.net[tp]*[ef]");
}

/* A script's verb is a type of payloads.h, and its bytes are the payload, or it is one of these,
 * which say how the events after it are written. */
enum {
    THREAD = 32,
    WAIT,
    ACTIVITY,
    STACK,
    SKIP,
    SEQUENCE_POINT,
};

static void take_step(struct writer *writer, struct row *row, uint32_t *sequences, struct step step)
{
    uint64_t frames[32];
    size_t depth = 0;
    char path[17];

    if (step.verb < THREAD) {
        row->type = (uint32_t)step.verb;
        row->writer = step.verb == TYPE_SAMPLE ? 0 : row->thread;
        row->sequence = ++sequences[row->writer];
        row->writer = row->writer ? row->writer : SAMPLER_THREAD;
        buffer_append(&writer->payload, step.bytes.at, cursor_left(&step.bytes));
        writer_event(writer, *row);
    } else if (step.verb == THREAD) {
        row->thread = 1 + step.value % 3;
    } else if (step.verb == WAIT) {
        row->ticks += step.value;
    } else if (step.verb == ACTIVITY) {
        (void)snprintf(path, sizeof path, "%.0" PRIx64, step.value);
        payloads_guid(row->activity, path);
    } else if (step.verb == STACK) {
        while (cursor_left(&step.bytes) && depth < COUNT_OF(frames))
            frames[depth++] = cursor_u16(&step.bytes);
        writer_stack(writer, ++row->stack, frames, depth);
    } else if (step.verb == SKIP) {
        sequences[step.value % 4]++;
    } else {
        writer_sequence_point(writer, row->ticks, 0, &(struct position){1, sequences[1]}, 1);
        row->stack = 0;
    }
}

/* Writing the metadata anew would take a quarter of the time. */
static struct writer begin_trace(size_t layout)
{
    static struct writer starts[LAYOUT_COUNT];
    struct writer writer = {.layout = layout_at(layout)};

    if (!starts[layout].out.size)
        starts[layout] = payloads_begin(writer.layout);
    buffer_append(&writer.out, starts[layout].out.data, starts[layout].out.size);
    return writer;
}

static void run_events(struct cursor script, uint8_t choice)
{
    struct writer writer = begin_trace(cursor_left(&script) % LAYOUT_COUNT);
    struct row row = {.thread = 1, .ticks = WRITER_START};
    uint32_t sequences[4] = {0};

    for (struct step step; script_next(&script, &step);)
        take_step(&writer, &row, sequences, step);
    writer_end(&writer);
    run_trace(cursor_over(writer.out.data, writer.out.size), choice);
    writer_free(&writer);
}

/* Adds the payload that has been filled in, and a sample a millisecond later. */
static void add_event(struct buffer *script, struct writer *writer, enum type type)
{
    script_add(script, type, writer->payload.data, writer->payload.size);
    buffer_clear(&writer->payload);
    script_add_value(script, WAIT, MILLISECOND);
    script_add(script, TYPE_SAMPLE, "\2\0\0", 4);
}

static void add_diagnostic(struct buffer *script, struct writer *writer, enum type type,
                           uint64_t activity, const char *text)
{
    script_add_value(script, ACTIVITY, activity);
    payloads_diagnostic(writer, text);
    add_event(script, writer, type);
}

static void add_code(struct buffer *script, struct writer *writer)
{
    static const enum type changes[] = {TYPE_LOAD, TYPE_UNLOAD, TYPE_PRESENT, TYPE_ENTRY_POINT};

    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        payloads_method(writer, 0x2000, i ? "A+<B>d__3" : "System.Threading.Thread", "Sleep");
        add_event(script, writer, changes[i]);
    }
    payloads_module(writer, 7, "/app/Shop.dll");
    add_event(script, writer, TYPE_MODULE);
    script_add_value(script, SKIP, 0);
    script_add_value(script, SEQUENCE_POINT, 0);
}

#define REQUEST "Microsoft.AspNetCore|Microsoft.AspNetCore."
#define CALL "HttpHandlerDiagnosticListener|System.Net.Http.HttpRequestOut"
#define IDS "|TraceId|4bf92f3577b34da6a3ce929d0e0e4736|SpanId|00f067aa0ba902b7"

static void add_request(struct buffer *script, struct writer *writer)
{
    uint8_t guid[16];

    add_diagnostic(script, writer, TYPE_REQUEST_START, 0x11,
                   REQUEST "Hosting.HttpRequestIn.Start|Method|GET" IDS);
    payloads_log(writer, "Microsoft.AspNetCore.Routing.EndpointRoutingMiddleware",
                 "Request matched endpoint 'HTTP: GET /a/{id}'");
    add_event(script, writer, TYPE_LOG);
    add_diagnostic(script, writer, TYPE_DIAGNOSTIC, 0x11, REQUEST "Mvc.BeforeAction|Template|a");
    add_diagnostic(script, writer, TYPE_CALL_START, 0x111, CALL ".Start|Method|GET|Host|h" IDS);
    script_add_value(script, THREAD, 1);
    payloads_guid(guid, "11");
    buffer_append(&writer->payload, guid, sizeof guid);
    add_event(script, writer, TYPE_SWITCH);
    add_diagnostic(script, writer, TYPE_CALL_STOP, 0x111, CALL ".Stop");
    add_diagnostic(script, writer, TYPE_REQUEST_STOP, 0x11,
                   REQUEST "Hosting.HttpRequestIn.Stop|StatusCode|200|Path|/a/5|Values|[id, 5]");
}

static void add_work(struct buffer *script, struct writer *writer)
{
    add_diagnostic(script, writer, TYPE_ACTIVITY_START, 0x12, "Jobs|job" IDS);
    add_diagnostic(script, writer, TYPE_ACTIVITY_START, 0x121, "Jobs|part");
    script_add_value(script, SKIP, 1);
    add_diagnostic(script, writer, TYPE_ACTIVITY_STOP, 0x121, "Jobs|part|DisplayName|mail");
    add_diagnostic(script, writer, TYPE_ACTIVITY_STOP, 0x12, "Jobs|job|Status|Error");
}

static void add_counts(struct buffer *script, struct writer *writer)
{
    payloads_allocation_tick(writer, 0, 102400);
    add_event(script, writer, TYPE_ALLOCATION_TICK);
    payloads_allocation_sample(writer, "List`1[System.Int32][]", 64);
    add_event(script, writer, TYPE_ALLOCATION_SAMPLE);
    put_number(&writer->payload, 1, 4);
    add_event(script, writer, TYPE_SUSPENSION);
    add_event(script, writer, TYPE_CONTENTION_START);
    add_event(script, writer, TYPE_RESTART);
    payloads_contention_stop(writer, 1e6);
    add_event(script, writer, TYPE_CONTENTION_STOP);
    put_utf16(&writer->payload, "System.Exception");
    add_event(script, writer, TYPE_EXCEPTION);
}

static void sow_events(struct seeds *seeds)
{
    static void (*const stories[])(struct buffer *, struct writer *) = {add_code, add_request,
                                                                        add_work, add_counts};

    for (size_t i = 0; i < 3 * COUNT_OF(stories); i++) {
        struct writer writer = {0};
        struct buffer script = {0};

        script_add(&script, STACK, "\x10\x20\x30\x30", 4);
        stories[i / 3](&script, &writer);
        sow_buffer(seeds, (uint8_t)(i % 3 * 4), &script);
        writer_free(&writer);
    }
}

const struct fuzz_target nettrace_target = {
    "nettrace", 6 * KIB, {{run_trace, sow_traces, false}, {run_events, sow_events, true}}};
