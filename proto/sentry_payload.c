/* What Sentry's two formats have in common. */
#include "proto/sentry_payload.h"

#include <inttypes.h>

#include "core/text.h"
#include "core/util.h"
#include "proto/json.h"

struct payload payload_make(const struct profile *profile, const struct format_options *options,
                            uint32_t link)
{
    return (struct payload){.profile = profile,
                            .options = options,
                            .active = SENTRY_NOBODY,
                            .link = links_at(profile, link),
                            .platform = platform_of(links_at(profile, link))};
}

void payload_free(struct payload *payload)
{
    table_free(&payload->stack_ids);
    table_free(&payload->frame_ids);
    table_free(&payload->thread_ids);
    buffer_free(&payload->stacks);
    buffer_free(&payload->frames);
    buffer_free(&payload->threads);
}

void sentry_write_member(struct buffer *out, const char *name, const char *text)
{
    if (!text || !text[0])
        return;
    buffer_printf(out, ",\"%s\":", name);
    json_write_text(out, text);
}

/* Gives `key` the next id, and begins its item in `list`. */
static uint64_t begin_item(struct table *ids, uint64_t key, struct buffer *list)
{
    uint64_t id = ids->count;

    list->failed |= !table_put(ids, key, id + 1);
    buffer_append(list, ",", id > 0);
    return id;
}

static uint64_t use_frame(struct payload *payload, uint32_t index)
{
    const struct frame *frame = profile_frame(payload->profile, index);
    const char *file = frame->place.file;
    struct buffer *out = &payload->frames;
    uint64_t id = table_get(&payload->frame_ids, index);
    char function[EVENT_MAX_NAME];
    char module[EVENT_MAX_NAME];

    if (id)
        return id - 1;
    id = begin_item(&payload->frame_ids, index, out);
    text_clean(function, sizeof function, frame->name, frame_function_length(frame));
    buffer_append_text(out, "{\"function\":");
    json_write_text(out, function);
    platform_write_module(module, sizeof module, frame);
    sentry_write_member(out, "module", module);
    sentry_write_member(out, "filename", file ? text_base_name(file) : NULL);
    sentry_write_member(out, "abs_path", file);
    if (frame->place.line)
        buffer_printf(out, ",\"lineno\":%u", frame->place.line);
    buffer_printf(out, ",\"in_app\":%s}",
                  platform_is_in_app(payload->platform, frame, payload->options->in_app) ? "true"
                                                                                         : "false");
    return id;
}

uint64_t payload_use_stack(struct payload *payload, uint32_t index)
{
    uint64_t id = table_get(&payload->stack_ids, index);

    if (id)
        return id - 1;
    id = begin_item(&payload->stack_ids, index, &payload->stacks);
    buffer_append_byte(&payload->stacks, '[');

    const struct profile_stack *stack =
        index == SENTRY_IDLE ? NULL : profile_stack(payload->profile, index);
    for (uint32_t i = stack ? stack->depth : 0; i > 0; i--) {
        buffer_append_decimal(&payload->stacks, use_frame(payload, stack->frames[i - 1]));
        buffer_append(&payload->stacks, ",", i > 1);
    }
    buffer_append_byte(&payload->stacks, ']');
    return id;
}

uint64_t payload_thread_id(const struct payload *payload, uint32_t index)
{
    if (index == payload->active && payload->options->thread_id)
        return payload->options->thread_id;
    return profile_thread(payload->profile, index)->id;
}

static uint64_t use_thread(struct payload *payload, uint32_t index)
{
    const char *name = index ? profile_thread(payload->profile, index)->name : "other threads";
    uint64_t id = payload_thread_id(payload, index);

    if (name[0] && !table_get(&payload->thread_ids, id)) {
        (void)begin_item(&payload->thread_ids, id, &payload->threads);
        buffer_printf(&payload->threads, "\"%" PRIu64 "\":{\"name\":", id);
        json_write_text(&payload->threads, name);
        buffer_append_byte(&payload->threads, '}');
    }
    return id;
}

static void write_list(struct buffer *out, const char *before, const struct buffer *list)
{
    buffer_append_text(out, before);
    buffer_append(out, list->data, list->size);
    out->failed |= list->failed;
}

void payload_write_samples(struct buffer *out, struct payload *payload,
                           const struct buffer *samples, int64_t start)
{
    buffer_append_text(out, ",\"profile\":{\"samples\":[");
    for (size_t i = 0; i < BUFFER_COUNT(samples, struct sentry_sample); i++) {
        const struct sentry_sample *sample = &BUFFER_ITEMS(samples, struct sentry_sample)[i];

        buffer_append(out, ",", i > 0);
        if (start < 0)
            buffer_printf(out, "{\"timestamp\":%" PRId64 ".%06" PRId64, sample->time / SECOND,
                          sample->time % SECOND / MICROSECOND);
        else
            buffer_printf(out, "{\"elapsed_since_start_ns\":\"%" PRId64 "\"", sample->time - start);
        buffer_append_text(out, ",\"thread_id\":\"");
        buffer_append_decimal(out, use_thread(payload, sample->thread));
        buffer_append_text(out, "\",\"stack_id\":");
        buffer_append_decimal(out, payload_use_stack(payload, sample->stack));
        buffer_append_byte(out, '}');
    }
    write_list(out, "],\"stacks\":[", &payload->stacks);
    write_list(out, "],\"frames\":[", &payload->frames);
    write_list(out, "],\"thread_metadata\":{", &payload->threads);
    buffer_append_text(out, "}}}\n");
    out->failed |= samples->failed;
}
