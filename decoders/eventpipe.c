/* Gives meaning to the records of a nettrace stream: one table says which reader takes which. */
#include "decoders/eventpipe.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/util.h"
#include "decoders/dotnet_records.h"

#define SAMPLE_IN_MANAGED_CODE 2
#define BY_NAME UINT32_MAX

struct eventpipe {
    struct nettrace *reader;
    struct event_sink sink;
    struct dotnet_counts counts;
    struct event
        sample; /* the last one; clearing a new event for each run would show in the profile */
};

/* A record's kind is 0 to skip it, KIND_SAMPLE, or KIND_FIRST_ROW plus its row in `rows`. */
enum {
    KIND_SAMPLE = 1,
    KIND_FIRST_ROW,
};

static const struct {
    const char *provider;
    uint32_t id;
    const char *name; /* where the id differs between runtimes */
    bool (*read)(const struct dotnet_output *output, struct nettrace_record *record);
} rows[] = {
    {DOTNET_RUNTIME, 3, NULL, dotnet_read_restart},
    {DOTNET_RUNTIME, 9, NULL, dotnet_read_suspension},
    {DOTNET_RUNTIME, 10, NULL, dotnet_read_allocation_tick},
    {DOTNET_RUNTIME, 80, NULL, dotnet_read_exception},
    {DOTNET_RUNTIME, 81, NULL, dotnet_read_contention_start},
    {DOTNET_RUNTIME, 91, NULL, dotnet_read_contention_stop},
    {DOTNET_RUNTIME, 143, NULL, dotnet_read_method_load},
    {DOTNET_RUNTIME, 144, NULL, dotnet_read_method_unload},
    {DOTNET_RUNTIME, 152, NULL, dotnet_read_module},
    {DOTNET_RUNTIME, 159, NULL, dotnet_read_entry_point},
    {DOTNET_RUNTIME, 303, NULL, dotnet_read_allocation_sample},
    {DOTNET_RUNDOWN, 143, NULL, dotnet_read_method_present},
    {DOTNET_RUNDOWN, 144, NULL, dotnet_read_method_present},
    {DOTNET_RUNDOWN, 153, NULL, dotnet_read_module},
    {DOTNET_RUNDOWN, 154, NULL, dotnet_read_module},
    {DOTNET_TASKS, 25, NULL, dotnet_read_switch},
    {DOTNET_DIAGNOSTICS, BY_NAME, "ActivityStart", dotnet_read_activity_start},
    {DOTNET_DIAGNOSTICS, BY_NAME, "ActivityStop", dotnet_read_activity_stop},
    {DOTNET_DIAGNOSTICS, BY_NAME, "Activity1Start", dotnet_read_http},
    {DOTNET_DIAGNOSTICS, BY_NAME, "Activity1Stop", dotnet_read_http},
    {DOTNET_DIAGNOSTICS, BY_NAME, "RecursiveActivity1Start", dotnet_read_http},
    {DOTNET_DIAGNOSTICS, BY_NAME, "RecursiveActivity1Stop", dotnet_read_http},
    {DOTNET_DIAGNOSTICS, BY_NAME, "Event", dotnet_read_action},
    {DOTNET_LOGGING, BY_NAME, "FormattedMessage", dotnet_read_log},
};

static bool classify(const struct nettrace_type *type, uint32_t *kind, struct error *error)
{
    if (strcmp(type->provider, "Universal.Events") == 0)
        return error_set(error, ERROR_INVALID,
                         "it holds the kernel samples of `dotnet-trace collect-linux`, which "
                         "Flametap does not read; record with `dotnet-trace collect`");

    *kind = strcmp(type->provider, DOTNET_SAMPLER) == 0 && type->id == 0 ? KIND_SAMPLE : 0;
    for (uint32_t i = 0; i < COUNT_OF(rows); i++) {
        if (strcmp(type->provider, rows[i].provider) == 0 &&
            (rows[i].name ? strcmp(type->name, rows[i].name) == 0 : type->id == rows[i].id))
            *kind = KIND_FIRST_ROW + i;
    }
    return true;
}

static size_t read_samples(struct eventpipe *decoder, const struct nettrace_record *records,
                           size_t count)
{
    struct event *event = &decoder->sample;
    size_t malformed = 0;

    for (const struct nettrace_record *record = records; record < records + count; record++) {
        const struct nettrace_stack *stack = record->stack;
        struct cursor payload = record->payload;
        uint32_t where = cursor_u32(&payload);

        if (payload.failed) {
            malformed++;
            continue;
        }
        event->thread = record->thread;
        /* One thread writes all samples, but only an honest stream can be relied on for that. */
        event->time = MAX(event->time, record->time);
        event->sample.frames = stack->frames;
        event->sample.stack_key = stack->key;
        event->sample.depth = stack->depth;
        event->sample.state = where == SAMPLE_IN_MANAGED_CODE ? SAMPLE_RUNNING : SAMPLE_EXTERNAL;
        event->sample.truncated = dotnet_is_truncated(stack);
        decoder->sink.emit(decoder->sink.context, event);
    }
    return malformed;
}

static size_t read_records(void *context, uint32_t kind, struct nettrace_record *records,
                           size_t count)
{
    struct eventpipe *decoder = context;

    if (kind == KIND_SAMPLE)
        return read_samples(decoder, records, count);

    struct dotnet_output output = {decoder->sink, nettrace_pid(decoder->reader),
                                   nettrace_pointer_size(decoder->reader), &decoder->counts};
    size_t malformed = 0;
    for (size_t i = 0; i < count; i++)
        malformed += !rows[kind - KIND_FIRST_ROW].read(&output, &records[i]);
    return malformed;
}

struct eventpipe *eventpipe_create(struct event_sink sink)
{
    struct eventpipe *decoder = heap_calloc(1, sizeof *decoder);

    if (!decoder)
        return NULL;
    decoder->sink = sink;
    decoder->sample.type = EVENT_SAMPLE;
    decoder->reader =
        nettrace_create(&(struct nettrace_handler){classify, read_records, decoder, sink});
    if (!decoder->reader) {
        free(decoder);
        return NULL;
    }
    return decoder;
}

void eventpipe_destroy(struct eventpipe *decoder)
{
    if (!decoder)
        return;
    nettrace_destroy(decoder->reader);
    dotnet_counts_free(&decoder->counts);
    free(decoder);
}

bool eventpipe_feed(struct eventpipe *decoder, const uint8_t *bytes, size_t size,
                    struct error *error)
{
    return nettrace_feed(decoder->reader, bytes, size, error);
}

bool eventpipe_finish(struct eventpipe *decoder, struct error *error)
{
    return nettrace_finish(decoder->reader, error);
}
