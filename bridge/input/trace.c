/* Reads a saved .NET trace into a session. */
#include "bridge/input/reading.h"

#include "core/log.h"

/* False, with the reason, if the trace ends before it should. */
static bool feed_trace(struct reading *reading, struct session *session, struct error *error)
{
    const struct input *input = reading->input;
    struct buffer *bytes = &reading->bytes;
    bool whole = true;

    for (; whole && (bytes->size || inflow_read(input->inflow, bytes)); bytes->size = 0) {
        whole = session_feed(session, SOURCE_SAMPLES, bytes->data, bytes->size, error);
        reading_settle(reading);
    }

    struct error failure;
    bool read = inflow_check(input->inflow, &failure);
    whole = session_close(session, SOURCE_SAMPLES, INPUT_AFTERWARDS, error) && whole;
    if (!read)
        *error = failure;
    return read && whole;
}

bool trace_read(struct reading *reading, struct error *error)
{
    struct input *input = reading->input;
    struct target target = {.host = "", .runtime = ".NET", .sampler = "eventpipe"};

    target_add_label(&target, "service", input->title);

    struct session *session = session_create(&target, NULL, READING_MEMORY, TIME_EARLIEST);
    hub_add_session(reading->hub, session);
    reading->begun(reading->context, KIND_WALL);
    if (!session_open(session, SOURCE_SAMPLES, TIME_EARLIEST, error))
        return false;

    bool whole = feed_trace(reading, session, error);
    const struct history *history = &session->history;
    if (!session->has_header)
        return false;
    if (!whole)
        log_warning("%s: %s; this is the profile up to there", input->name, error->text);
    if (!history->samples && !(history->kinds & KINDS_OF_EVENTS))
        log_warning("%s has no samples; record it with the provider "
                    "Microsoft-DotNETCore-SampleProfiler",
                    input->name);
    else if (!history->samples && !kind_is_of_events(input->kind))
        log_warning("%s has no samples of time; ask for the kind %s", input->name,
                    kinds_write(history->kinds, " or ").text);

    /* A trace lasts as long as its samples and events do. */
    input->end = history->samples || history->kinds ? history_latest(history) : 1;
    input->period = history->period;
    session->began = input->end - 1;
    for (size_t i = 0; i < history_chunk_count(history); i++)
        session->began = MIN(session->began, history_chunk(history, i)->start);
    if (history->horizon != TIME_EARLIEST)
        session->began = TIME_EARLIEST;
    session_end(session, input->end);
    hub_set_wall_offset(reading->hub, session->wall_offset);
    return true;
}
