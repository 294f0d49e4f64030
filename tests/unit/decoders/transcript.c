/* Decodes a stream into text. */
#include "tests/unit/decoders/transcript.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/clock.h"
#include "core/table.h"
#include "core/text.h"
#include "core/util.h"
#include "decoders/eventpipe.h"
#include "tests/unit/core/check.h"
#include "tests/unit/decoders/code_transcript.h"

struct listener {
    struct buffer lines;
    struct table letters; /* span key to letter */
    struct table stacks;  /* stack key to hash of frames */
    int64_t last_sample;
    int64_t watermark;
};

static void note_context(struct listener *listener, const struct span_context *context)
{
    assert_in_range(context->count, 0, EVENT_MAX_CONTEXT);
    buffer_append_text(&listener->lines, " [");
    for (uint32_t i = 0; i < context->count; i++) {
        uint64_t key = context->keys[i];

        assert_int_not_equal(key, 0);
        if (!table_get(&listener->letters, key))
            table_put(&listener->letters, key, 'a' + listener->letters.count % 26);
        buffer_append_byte(&listener->lines, (uint8_t)table_get(&listener->letters, key));
    }
    buffer_append_text(&listener->lines, "]");
}

static void note_span(struct listener *listener, const struct event *event)
{
    static const char *const verbs[] = {"begin", "update", "end"};
    static const char *const roles[] = {"request", "work", "call"};
    static const char *const ranks[] = {"", " inferred", " exact"};
    const struct event_span *span = &event->span;
    struct buffer *out = &listener->lines;

    buffer_printf(out, "%s %s%s", verbs[event->type - EVENT_SPAN_BEGIN], roles[span->role],
                  ranks[span->rank]);
    note_context(listener, &span->context);
    if (event->type == EVENT_SPAN_BEGIN) {
        char trace_id[33];
        char span_id[17];

        text_to_hex(trace_id, span->trace_id, sizeof span->trace_id);
        text_to_hex(span_id, span->span_id, sizeof span->span_id);
        buffer_printf(out, " %s-%s", trace_id, span_id);
    }
    if (*checked_text(span->name))
        buffer_printf(out, " name=%s", span->name);
    if (*checked_text(span->status))
        buffer_printf(out, " status=%s", span->status);
    for (size_t i = 0; i < span->tag_count; i++)
        buffer_printf(out, " %s=%s", checked_text(span->tags[i].key),
                      checked_text(span->tags[i].value));
}

static void note_sample(struct listener *listener, const struct event *event)
{
    const struct event_sample *sample = &event->sample;
    uint64_t hash = hash_bytes(sample->frames, sample->depth * sizeof *sample->frames, 7) | 1;
    uint64_t known = table_get(&listener->stacks, sample->stack_key);

    assert_true(sample->stack_key && (!known || known == hash));
    table_put(&listener->stacks, sample->stack_key, hash);
    assert_in_range(sample->depth, 0, EVENT_MAX_DEPTH);
    assert_true(event->time >= listener->last_sample);
    listener->last_sample = event->time;

    buffer_append_text(&listener->lines, sample->state == SAMPLE_RUNNING ? "running" : "external");
    for (uint32_t i = 0; i < MIN(sample->depth, 3); i++)
        buffer_printf(&listener->lines, " %" PRIx64, sample->frames[i]);
    if (sample->depth > 3)
        buffer_printf(&listener->lines, " of %" PRIu32, sample->depth);
    if (sample->truncated)
        buffer_append_text(&listener->lines, " truncated");
}

static void note_counted(struct buffer *out, const struct event *event)
{
    const struct event_sample *sample = &event->counted.sample;

    assert_true(kind_is_of_events(event->counted.kind) && sample->weight >= 0);
    buffer_printf(out, "%s %" PRId64, kind_name(event->counted.kind), sample->weight);
    if (*checked_text(event->counted.type))
        buffer_printf(out, " %s", event->counted.type);
    if (sample->depth)
        buffer_printf(out, " at %" PRIx64, sample->frames[0]);
}

static void note_code(struct buffer *out, const struct event_code *code)
{
    static const char *const changes[] = {"loaded", "present", "unloaded"};
    static const char *const roles[] = {"", " safepoint", " wait", " replacement"};

    assert_true(code->start + code->size >= code->start);
    buffer_printf(out, "%s %" PRIx64 "+%" PRIx64 " module=%" PRIu64 " %s%s", changes[code->change],
                  code->start, code->size, code->module, checked_text(code->name),
                  roles[code->role]);
}

static void note(void *context, const struct event *event)
{
    struct listener *listener = context;
    struct buffer *out = &listener->lines;

    assert_true((event->type == EVENT_HEADER) == (out->size == 0));
    assert_true(event->time >= TIME_EARLIEST / 2 && event->time <= TIME_LATEST / 2);
    buffer_printf(out, "%" PRId64 " %" PRIu32 " ", event->time, event->thread);
    switch (event->type) {
    case EVENT_HEADER:
        buffer_printf(out, "header pid=%" PRIu32 " period=%" PRId64 " wall=%" PRId64,
                      event->header.pid, event->header.period, event->header.wall_time);
        break;
    case EVENT_SAMPLE:
        note_sample(listener, event);
        break;
    case EVENT_COUNTED:
        note_counted(out, event);
        break;
    case EVENT_PAUSE:
        buffer_printf(out, "pause since %" PRId64, event->pause.since);
        break;
    case EVENT_CODE:
        note_code(out, &event->code);
        break;
    case EVENT_MODULE:
        buffer_printf(out, "module %" PRIu64 " %s", event->module.id,
                      checked_text(event->module.name));
        break;
    case EVENT_THREAD_NAME:
        buffer_printf(out, "named %s", checked_text(event->thread_name));
        break;
    case EVENT_SWITCH:
        buffer_append_text(out, "switch");
        note_context(listener, &event->context);
        break;
    case EVENT_LOSS:
        assert_true(event->loss.count && event->loss.since <= event->time);
        buffer_printf(out, "%s %" PRIu64 " since %" PRId64, loss_name(event->loss.kind),
                      event->loss.count, event->loss.since);
        break;
    case EVENT_WINDOW:
        break;
    case EVENT_WATERMARK:
        assert_true(event->time > listener->watermark);
        listener->watermark = event->time;
        buffer_append_text(out, "watermark");
        break;
    default:
        assert_in_range(event->type, EVENT_SPAN_BEGIN, EVENT_SPAN_END);
        note_span(listener, event);
    }
    buffer_append_byte(out, '\n');
}

struct transcript transcript_of(const uint8_t *bytes, size_t size, size_t step)
{
    struct listener listener = {0};
    struct eventpipe *decoder = eventpipe_create((struct event_sink){note, &listener});
    struct error error = {0};
    struct error first = {0};

    assert_non_null(decoder);
    for (size_t at = 0; at < size; at += step) {
        size_t count = MIN(step, size - at);
        uint8_t *copy = malloc(count);

        if (!copy)
            abort();
        bool fed = eventpipe_feed(decoder, memcpy(copy, bytes + at, count), count, &error);
        free(copy);
        assert_true(!fed || !first.code);
        if (!fed && !first.code)
            first = error;
    }
    bool whole = eventpipe_finish(decoder, &error);
    assert_true(whole == (error.code == ERROR_NONE));
    if (first.code)
        assert_string_equal(first.text, error.text);

    eventpipe_destroy(decoder);
    table_free(&listener.letters);
    table_free(&listener.stacks);
    buffer_borrow_text(&listener.lines);
    return (struct transcript){listener.lines, error};
}

static struct transcript finish(struct writer *writer)
{
    writer_end(writer);
    struct transcript transcript = transcript_of(writer->out.data, writer->out.size, 4096);
    writer_free(writer);
    return transcript;
}

void transcript_expect(struct writer *writer, const char *lines)
{
    struct transcript transcript = finish(writer);
    const char *text = buffer_borrow_text(&transcript.lines);

    assert_string_equal(transcript.error.text, "");
    assert_string_equal(text + strcspn(text, "\n") + 1, lines);
    buffer_free(&transcript.lines);
}

void transcript_expect_error(struct writer *writer, const char *cause, const char *cure)
{
    struct transcript transcript = finish(writer);

    if (!strstr(transcript.error.text, cause) || !strstr(transcript.error.text, cure))
        fail_msg("'%s' lacks '%s' or '%s'", transcript.error.text, cause, cure);
    buffer_free(&transcript.lines);
}
