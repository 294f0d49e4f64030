/* Writes the format `flametap`: a recording, in blocks. */
#include "proto/recording.h"

#include <endian.h>
#include <zlib.h>

#include "core/util.h"
#include "proto/describe.h"
#include "proto/dictionary.h"
#include "proto/fields.h"
#include "proto/format.h"
#include "proto/recording.pb-c.h"
#include "proto/wire.h"

#define BLOCK_BYTES (512 * KIB)
#define BLOCK_ROWS 32768

struct writer {
    struct buffer *out;
    struct arena arena; /* for the block under way */
};

static void put_u32(uint8_t *at, size_t value)
{
    memcpy(at, &(uint32_t){htole32((uint32_t)value)}, 4);
}

static void write_block(struct writer *writer, const Flametap__V1__Block *block)
{
    struct buffer *out = writer->out;
    size_t start = out->size;

    out->failed |= writer->arena.failed;
    if (buffer_extend(out, 8))
        wire_write(out, WIRE_BINARY, &block->base);
    if (out->data && !out->failed) {
        size_t size = out->size - start - 8;

        put_u32(out->data + start, size);
        put_u32(out->data + start + 4, crc32_z(0, out->data + start + 8, size));
    }
    arena_free(&writer->arena);
}

static void *make_thread(struct arena *arena, const void *item)
{
    return describe_thread(arena, item);
}

static void *make_site(struct arena *arena, const void *item)
{
    const struct recorded_site *site = item;
    Flametap__V1__Site *message = CREATE(arena, site);

    if (message) {
        message->function = dictionary_make_frame(arena, &site->function);
        message->file = (char *)(site->line.file ? site->line.file : "");
        message->line = site->line.line;
        message->role = (char *)recording_roles[site->role];
    }
    return message;
}

static void *make_stack(struct arena *arena, const void *item)
{
    const struct recorded_stack *stack = item;
    Flametap__V1__RecordedStack *message = CREATE(arena, recorded_stack);

    if (message) {
        message->sites = (uint32_t *)stack->sites;
        message->n_sites = stack->depth;
        message->truncated = stack->truncated;
    }
    return message;
}

static void *make_loss(struct arena *arena, const void *item)
{
    const struct recorded_loss *loss = item;
    Flametap__V1__Loss *message = CREATE(arena, loss);

    if (message) {
        message->name = (char *)loss_name(loss->kind);
        message->count = loss->count;
        message->start = (uint64_t)loss->time.start;
        message->end = (uint64_t)loss->time.end;
    }
    return message;
}

static void *make_transaction(struct arena *arena, const void *item)
{
    const struct recorded_transaction *transaction = item;
    Flametap__V1__RecordedTransaction *message = CREATE(arena, recorded_transaction);

    if (message) {
        message->transaction = describe_transaction(arena, &transaction->info);
        message->attached = transaction->attached;
        message->all_threads = transaction->all_threads;
    }
    return message;
}

/* Writes a list as the repeated field `name` of as many blocks as it takes. */
static void write_list(struct writer *writer, const char *name, const struct buffer *list,
                       size_t item_size, void *(*make)(struct arena *arena, const void *item))
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(&flametap__v1__block__descriptor, name);

    for (size_t at = 0; at < list->size && !writer->out->failed;) {
        Flametap__V1__Block block = FLAMETAP__V1__BLOCK__INIT;
        void **items = arena_alloc(&writer->arena,
                                   MIN((list->size - at) / item_size, BLOCK_ROWS) * sizeof(void *));
        size_t count = 0;

        for (size_t bytes = 0;
             at < list->size && count < BLOCK_ROWS && bytes < BLOCK_BYTES && !writer->arena.failed;
             at += item_size) {
            items[count] = make(&writer->arena, list->data + at);
            bytes += writer->arena.failed ? 0 : protobuf_c_message_get_packed_size(items[count++]);
        }
        *(void ***)field_member(&block.base, field->offset) = items;
        *(size_t *)field_member(&block.base, field->quantifier_offset) = count;
        write_block(writer, &block);
    }
}

static void write_ticks(struct writer *writer, const int64_t *times, size_t count)
{
    Flametap__V1__Block block = FLAMETAP__V1__BLOCK__INIT;
    Flametap__V1__Ticks ticks = FLAMETAP__V1__TICKS__INIT;

    ticks.time = arena_alloc(&writer->arena, count * sizeof *times);
    for (size_t i = 0; ticks.time && i < count; i++)
        ticks.time[ticks.n_time++] = times[i] - (i ? times[i - 1] : 0);
    block.ticks = &ticks;
    write_block(writer, &block);
}

static const char *kind_of(const struct recorded_sample *sample)
{
    if (sample->kind == KIND_PAUSES)
        return RECORDING_PAUSES;
    if (sample->state != SAMPLE_PUSHED)
        return kind_name(sample->kind);
    return sample->kind == KIND_CPU ? RECORDING_PUSHED "cpu" : RECORDING_PUSHED "wall";
}

static void fill_records(Flametap__V1__Records *records, struct arena *arena,
                         const struct recorded_sample *samples, size_t count)
{
    records->kind = (char *)kind_of(samples);
    records->n_start = records->n_duration = records->n_weight = records->n_thread =
        records->n_stack = records->n_samples = records->n_state = count;
    records->start = arena_alloc(arena, count * sizeof(int64_t));
    records->weight = arena_alloc(arena, count * sizeof(uint64_t));
    records->duration = arena_alloc(arena, count * sizeof(uint32_t));
    records->thread = arena_alloc(arena, count * sizeof(uint32_t));
    records->stack = arena_alloc(arena, count * sizeof(uint32_t));
    records->samples = arena_alloc(arena, count * sizeof(uint32_t));
    records->state = arena_alloc(arena, count * sizeof(uint32_t));
    for (size_t i = 0; i < count && !arena->failed; i++) {
        records->start[i] = samples[i].start - (i ? samples[i - 1].start : 0);
        records->weight[i] = (uint64_t)samples[i].weight;
        records->duration[i] = samples[i].duration;
        records->thread[i] = samples[i].thread;
        records->stack[i] = samples[i].stack;
        records->samples[i] = samples[i].count;
        records->state[i] = samples[i].state;
    }
}

/* Each run of one kind is one Records. */
static void write_samples(struct writer *writer, const struct recorded_sample *samples,
                          size_t count)
{
    Flametap__V1__Block block = FLAMETAP__V1__BLOCK__INIT;

    block.records = arena_alloc(&writer->arena, count * sizeof(void *));
    for (size_t first = 0, end = 0; block.records && first < count; first = end) {
        Flametap__V1__Records *records = CREATE(&writer->arena, records);

        while (end < count && samples[end].kind == samples[first].kind &&
               (samples[end].state == SAMPLE_PUSHED) == (samples[first].state == SAMPLE_PUSHED))
            end++;
        if (records)
            fill_records(records, &writer->arena, samples + first, end - first);
        block.records[block.n_records++] = records;
    }
    write_block(writer, &block);
}

static void add_bursts(Flametap__V1__RecordedTarget *head, struct arena *arena,
                       const struct buffer *bursts)
{
    size_t count = BUFFER_COUNT(bursts, struct time_range);

    head->bursts = arena_alloc(arena, count * sizeof(void *));
    for (size_t i = 0; head->bursts && i < count; i++)
        head->bursts[head->n_bursts++] =
            describe_range(arena, BUFFER_ITEMS(bursts, struct time_range)[i]);
}

static void write_target(struct writer *writer, const struct recorded_target *target)
{
    Flametap__V1__Block block = FLAMETAP__V1__BLOCK__INIT;
    Flametap__V1__RecordedTarget head = FLAMETAP__V1__RECORDED_TARGET__INIT;
    size_t ticks = BUFFER_COUNT(&target->ticks, int64_t);
    size_t samples = BUFFER_COUNT(&target->samples, struct recorded_sample);

    head.target = describe_target(&writer->arena, &target->info);
    head.sampling = (char *)recording_samplings[target->sampling];
    head.period = (uint64_t)target->period;
    head.id = target->id;
    head.exited = target->exited;
    head.pushed_cpu_since = (uint64_t)target->pushed_since[0];
    head.pushed_wall_since = (uint64_t)target->pushed_since[KIND_WALL - KIND_CPU];
    head.crowded_until = (uint64_t)target->crowded_until;
    head.withheld_until = (uint64_t)target->withheld_until;
    head.unsampled = target->unsampled;
    head.on_demand = target->info.on_demand;
    add_bursts(&head, &writer->arena, &target->bursts);
    block.target = &head;
    write_block(writer, &block);

    write_list(writer, "threads", &target->threads, sizeof(struct profile_thread), make_thread);
    write_list(writer, "sites", &target->sites, sizeof(struct recorded_site), make_site);
    write_list(writer, "stacks", &target->stacks, sizeof(struct recorded_stack), make_stack);
    for (size_t i = 0; i < ticks; i += BLOCK_ROWS)
        write_ticks(writer, BUFFER_ITEMS(&target->ticks, int64_t) + i, MIN(ticks - i, BLOCK_ROWS));
    for (size_t i = 0; i < samples; i += BLOCK_ROWS)
        write_samples(writer, BUFFER_ITEMS(&target->samples, struct recorded_sample) + i,
                      MIN(samples - i, BLOCK_ROWS));
    write_list(writer, "losses", &target->losses, sizeof(struct recorded_loss), make_loss);
    write_list(writer, "transactions", &target->transactions, sizeof(struct recorded_transaction),
               make_transaction);
}

static void write_batch_head(struct writer *writer, const struct batch_head *head)
{
    Flametap__V1__Block block = FLAMETAP__V1__BLOCK__INIT;
    Flametap__V1__Batch batch = FLAMETAP__V1__BATCH__INIT;

    batch.sender = head->sender;
    batch.start = (uint64_t)head->time.start;
    batch.end = (uint64_t)head->time.end;
    batch.interval = (uint64_t)head->interval;
    batch.last = head->last;
    block.batch = &batch;
    write_block(writer, &block);
}

void recording_write_file(struct buffer *out, const struct recording *recording)
{
    struct writer writer = {.out = out};
    Flametap__V1__Block end = FLAMETAP__V1__BLOCK__INIT;

    buffer_append_text(out, RECORDING_MAGIC);
    buffer_append(out, &(uint32_t){htole32(RECORDING_VERSION)}, 4);
    if (recording->batch.interval)
        write_batch_head(&writer, &recording->batch);
    for (size_t i = 0; i < recording_count(recording); i++)
        write_target(&writer, recording_target(recording, i));
    end.end = true;
    write_block(&writer, &end);
}

void recording_write(struct buffer *out, const struct profile *profile,
                     const struct format_options *options)
{
    (void)options;
    recording_write_file(out, profile->recording ? profile->recording : &(struct recording){0});
}
