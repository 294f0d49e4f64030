/* Reads the blocks of a recording. A right checksum proves no good will, so every number is
 * checked. */
#include "proto/recording.h"

#include "core/clock.h"
#include "core/cursor.h"
#include "core/text.h"
#include "core/util.h"
#include "proto/dictionary.h"
#include "proto/recording.pb-c.h"
#include "proto/wire.h"

/* What begins each of a block's `sites` on the wire: field 3, with a length. */
#define SITES_TAG (3 << 3 | 2)
#define SITES_AT_ONCE 32

/* Notes a failed check, and passes on whether all is still well. */
static bool require(struct recording_reader *reader, bool condition)
{
    reader->senseless |= !condition;
    return !reader->senseless;
}

static int64_t read_time(struct recording_reader *reader, uint64_t time)
{
    return require(reader, time > 0 && time < (uint64_t)RECORDING_LATEST) ? (int64_t)time : 1;
}

static int64_t read_time_or_none(struct recording_reader *reader, uint64_t time)
{
    return time ? read_time(reader, time) : 0;
}

static int64_t read_length(struct recording_reader *reader, uint64_t length)
{
    if (!require(reader, length <= RECORDING_MAX_TOTAL - reader->total_time))
        return 0;
    reader->total_time += length;
    return (int64_t)length;
}

static const char *read_text(struct recording_reader *reader, const char *text)
{
    char clean[EVENT_MAX_NAME];

    text_clean(clean, sizeof clean, text, strlen(text));
    return arena_text(&reader->recording->arena, clean);
}

static void *make_list(struct recording_reader *reader, size_t count, size_t size)
{
    return arena_alloc(&reader->recording->arena, count * size);
}

/* The position of `name`, or `count`. */
static size_t find_name(const char *const *names, size_t count, const char *name)
{
    size_t i = 0;

    while (i < count && strcmp(names[i], name) != 0)
        i++;
    return i;
}

/* The loss with this name, or LOSS_COUNT. */
static enum loss find_loss(const char *name)
{
    enum loss loss = 0;

    while (loss < LOSS_COUNT && strcmp(loss_name(loss), name) != 0)
        loss++;
    return loss;
}

static struct place read_place(struct recording_reader *reader, const char *file, uint32_t line)
{
    return (struct place){*file ? read_text(reader, file) : NULL, line};
}

static struct time_range read_range(struct recording_reader *reader,
                                    const Flametap__V1__TimeRange *range)
{
    return (struct time_range){read_time(reader, range ? range->start : 0),
                               read_time(reader, range ? range->end : 0)};
}

/* Those of a kind that a later release names are left out, as its records are. */
static void read_stints(struct recording_reader *reader, const Flametap__V1__Target *from,
                        struct target_info *info)
{
    struct stint *stints = make_list(reader, from->n_stints, sizeof *stints);

    info->has_stints = from->has_stints;
    info->stints = stints;
    for (size_t i = 0; stints && i < from->n_stints; i++) {
        struct stint stint = {.time = read_range(reader, from->stints[i]->time),
                              .period = read_time_or_none(reader, from->stints[i]->period)};

        if (kind_read(from->stints[i]->kind, &stint.kind, &(struct error){0}))
            stints[info->stint_count++] = stint;
    }
}

static struct target_info read_target_info(struct recording_reader *reader,
                                           const Flametap__V1__Target *from)
{
    struct tag *labels = make_list(reader, from->n_labels, sizeof *labels);
    struct time_range *untraced = make_list(reader, from->n_untraced, sizeof *untraced);
    struct target_info info = {.pid = from->pid,
                               .host = read_text(reader, from->host),
                               .service = read_text(reader, from->service),
                               .runtime = read_text(reader, from->runtime),
                               .sampler = read_text(reader, from->sampler),
                               .hint = read_text(reader, from->hint),
                               .state = "ended",
                               .requests = read_text(reader, from->requests),
                               .started = read_time_or_none(reader, from->started),
                               .history = read_range(reader, from->history),
                               .untraced = untraced,
                               .samples = from->samples,
                               .labels = labels,
                               .counted = counted_make(from->counted, from->unit)};

    for (size_t i = 0; labels && i < MIN(from->n_labels, QUERY_MAX_TAGS); i++)
        labels[info.label_count++] = (struct tag){read_text(reader, from->labels[i]->key),
                                                  read_text(reader, from->labels[i]->value)};
    for (size_t i = 0; untraced && i < from->n_untraced; i++)
        untraced[info.untraced_count++] = read_range(reader, from->untraced[i]);
    for (size_t i = 0; i < from->n_losses; i++) {
        enum loss loss = find_loss(from->losses[i]->key);

        if (loss < LOSS_COUNT)
            info.losses.count[loss] = from->losses[i]->value;
    }
    for (size_t i = 0; i < from->n_kinds; i++) {
        enum kind kind;

        if (kind_read(from->kinds[i], &kind, &(struct error){0}))
            info.kinds |= KIND_BIT(kind);
    }
    read_stints(reader, from, &info);
    require(reader, info.history.start < info.history.end);
    return info;
}

static void read_target(struct recording_reader *reader,
                        const Flametap__V1__RecordedTarget *message)
{
    struct recording *recording = reader->recording;
    size_t sampling = find_name(recording_samplings, SAMPLING_COUNT, message->sampling);

    reader->too_new = sampling == SAMPLING_COUNT;
    if (!require(reader, !reader->too_new && message->target))
        return;

    struct recorded_target target = {.info = read_target_info(reader, message->target),
                                     .sampling = (enum sampling)sampling,
                                     .period = read_length(reader, message->period),
                                     .id = message->id,
                                     .exited = message->exited,
                                     .unsampled = message->unsampled};
    uint64_t pushed[] = {message->pushed_cpu_since, message->pushed_wall_since};

    for (size_t i = 0; i < COUNT_OF(pushed); i++)
        target.pushed_since[i] = read_time_or_none(reader, pushed[i]);
    target.crowded_until = read_time_or_none(reader, message->crowded_until);
    target.withheld_until = read_time_or_none(reader, message->withheld_until);
    require(reader, MAX(target.crowded_until, target.withheld_until) <= target.info.history.end);
    target.info.on_demand = message->on_demand;
    for (size_t i = 0; i < message->n_bursts; i++) {
        struct time_range burst = read_range(reader, message->bursts[i]);

        BUFFER_PUSH(&target.bursts, burst);
    }
    reader->earlier_bytes += reader->target ? recorded_target_bytes(reader->target) : 0;
    if (BUFFER_PUSH(&recording->targets, target))
        reader->target = recording_target(recording, recording_count(recording) - 1);
    else
        buffer_free(&target.bursts);
}

static void read_site(struct recording_reader *reader, const Flametap__V1__Site *message)
{
    const Flametap__V1__Frame *function = message->function;
    size_t role = find_name(recording_roles, COUNT_OF(recording_roles), message->role);

    if (!require(reader, function != NULL))
        return;

    struct recorded_site site = {
        frame_make(read_text(reader, function->name), read_text(reader, function->module),
                   dictionary_frame_kind(function->kind)),
        read_place(reader, message->file, message->line),
        role < COUNT_OF(recording_roles) ? (enum code_role)role : ROLE_PLAIN};
    site.function.place = read_place(reader, function->file, function->line);
    BUFFER_PUSH(&reader->target->sites, site);
}

static void read_stack(struct recording_reader *reader, const Flametap__V1__RecordedStack *message)
{
    struct recorded_stack stack = {.depth = (uint32_t)message->n_sites,
                                   .truncated = message->truncated};

    for (size_t i = 0; i < message->n_sites; i++)
        require(reader,
                message->sites[i] < BUFFER_COUNT(&reader->target->sites, struct recorded_site));
    if (require(reader, message->n_sites <= EVENT_MAX_DEPTH) && stack.depth)
        stack.sites =
            arena_copy(&reader->recording->arena, message->sites, stack.depth * sizeof(uint32_t));
    BUFFER_PUSH(&reader->target->stacks, stack);
}

static void read_ticks(struct recording_reader *reader, const Flametap__V1__Ticks *message)
{
    struct buffer *ticks = &reader->target->ticks;
    int64_t time = 0;

    for (size_t i = 0; i < message->n_time; i++) {
        size_t count = BUFFER_COUNT(ticks, int64_t);

        time = read_time(reader, (uint64_t)time + (uint64_t)message->time[i]);
        require(reader, !count || time > BUFFER_ITEMS(ticks, int64_t)[count - 1]);
        BUFFER_PUSH(ticks, time);
    }
}

static void read_records(struct recording_reader *reader, const Flametap__V1__Records *rows)
{
    size_t stacks = BUFFER_COUNT(&reader->target->stacks, struct recorded_stack);
    size_t count = rows->n_start;
    const char *pushed = text_after(rows->kind, RECORDING_PUSHED);
    enum kind kind = KIND_PAUSES;
    int64_t start = 0;

    if (strcmp(rows->kind, RECORDING_PAUSES) != 0 &&
        !kind_read(pushed ? pushed : rows->kind, &kind, &(struct error){0})) {
        reader->skipped += count;
        return;
    }
    require(reader, rows->n_duration == count && rows->n_weight == count &&
                        rows->n_thread == count && rows->n_stack == count &&
                        rows->n_samples == count && rows->n_state == count);
    for (size_t i = 0; i < count && !reader->senseless; i++) {
        start = read_time(reader, (uint64_t)start + (uint64_t)rows->start[i]);

        struct recorded_sample sample = {.start = start,
                                         .weight = read_length(reader, rows->weight[i]),
                                         .duration = rows->duration[i],
                                         .thread = rows->thread[i],
                                         .stack = rows->stack[i],
                                         .count = (uint16_t)rows->samples[i],
                                         .kind = (uint8_t)kind,
                                         .state = (uint8_t)rows->state[i]};
        require(reader,
                sample.duration > 0 && sample.stack <= stacks && rows->samples[i] <= UINT16_MAX &&
                    (pushed ? rows->state[i] == SAMPLE_PUSHED : rows->state[i] <= SAMPLE_QUEUED));
        require(reader, kind <= KIND_WALL || sample.state == SAMPLE_RUNNING);
        require(reader, !kind_is_of_events(kind) || sample.duration == 1);
        BUFFER_PUSH(&reader->target->samples, sample);
    }
}

static void read_loss(struct recording_reader *reader, const Flametap__V1__Loss *message)
{
    struct recorded_loss loss = {
        {read_time(reader, message->start), read_time(reader, message->end)},
        message->count,
        find_loss(message->name)};

    /* A loss that a later release names is still a loss. */
    if (loss.kind == LOSS_COUNT)
        loss.kind = LOSS_MALFORMED;
    BUFFER_PUSH(&reader->target->losses, loss);
}

static void read_id(struct recording_reader *reader, uint8_t *id, size_t size, const char *text)
{
    require(reader, !*text || text_from_hex(id, size, text));
}

static const struct part *read_parts(struct recording_reader *reader,
                                     Flametap__V1__Part *const *messages, size_t count,
                                     uint64_t whole)
{
    struct part *parts = make_list(reader, count, sizeof *parts);

    for (size_t i = 0; parts && i < count; i++) {
        const Flametap__V1__Part *part = messages[i];

        if (!require(reader, part->offset <= whole && part->duration <= whole - part->offset))
            break;
        parts[i] = (struct part){.offset = (int64_t)part->offset,
                                 .duration = read_length(reader, part->duration),
                                 .thread = part->thread,
                                 .name = read_text(reader, part->name),
                                 .within = part->within};
        read_id(reader, parts[i].span_id, sizeof parts[i].span_id, part->span_id);
    }
    return parts;
}

static void read_transaction(struct recording_reader *reader,
                             const Flametap__V1__RecordedTransaction *message)
{
    const Flametap__V1__Transaction *from = message->transaction;

    if (!require(reader,
                 from && from->n_tags <= QUERY_MAX_TAGS && !(message->attached && from->n_spans)))
        return;

    struct tag *tags = make_list(reader, from->n_tags, sizeof *tags);
    struct transaction_info info = {
        .pid = reader->target->info.pid,
        .name = read_text(reader, from->name),
        .status = read_text(reader, from->status),
        .start = read_time(reader, from->start),
        .duration = read_length(reader, from->duration),
        .incomplete = from->incomplete,
        .failed = from->failed,
        .kept = from->kept,
        .tags = tags,
        .slices = read_parts(reader, from->slices, from->n_slices, from->duration),
        .slice_count = from->n_slices,
        .spans = read_parts(reader, from->spans, from->n_spans, from->duration),
        .span_count = from->n_spans};

    for (size_t i = 0; tags && i < from->n_tags; i++)
        tags[info.tag_count++] = (struct tag){read_text(reader, from->tags[i]->key),
                                              read_text(reader, from->tags[i]->value)};
    read_id(reader, info.trace_id, sizeof info.trace_id, from->trace_id);
    read_id(reader, info.span_id, sizeof info.span_id, from->span_id);

    struct recorded_transaction transaction = {info, message->attached, message->all_threads};
    BUFFER_PUSH(&reader->target->transactions, transaction);
}

static void read_transactions(struct recording_reader *reader, const Flametap__V1__Block *block)
{
    for (size_t i = 0; i < block->n_transactions; i++)
        read_transaction(reader, block->transactions[i]);
}

static void check_transactions(struct recording_reader *reader, const Flametap__V1__Block *block)
{
    struct arena *arena = &reader->recording->arena;
    struct arena lasting = *arena;

    *arena = (struct arena){0};
    read_transactions(reader, block);
    lasting.failed |= arena->failed;
    buffer_free(&reader->target->transactions);
    arena_free(arena);
    *arena = lasting;
}

static void read_lists(struct recording_reader *reader, const Flametap__V1__Block *block)
{
    for (size_t i = 0; i < block->n_threads; i++) {
        struct profile_thread thread = {reader->target->info.pid, block->threads[i]->id,
                                        read_text(reader, block->threads[i]->name), NULL};

        BUFFER_PUSH(&reader->target->threads, thread);
    }
    for (size_t i = 0; i < block->n_sites; i++)
        read_site(reader, block->sites[i]);
    for (size_t i = 0; i < block->n_stacks; i++)
        read_stack(reader, block->stacks[i]);
    if (block->ticks)
        read_ticks(reader, block->ticks);
    for (size_t i = 0; i < block->n_records; i++)
        read_records(reader, block->records[i]);
    for (size_t i = 0; i < block->n_losses; i++)
        read_loss(reader, block->losses[i]);
    (reader->drops_transactions ? check_transactions : read_transactions)(reader, block);
}

static void read_batch_head(struct recording_reader *reader, const Flametap__V1__Batch *message)
{
    struct batch_head head = {message->sender,
                              {read_time(reader, message->start), read_time(reader, message->end)},
                              read_length(reader, message->interval),
                              message->last};

    if (require(reader, head.time.start <= head.time.end && head.interval > 0 &&
                            head.interval <= BATCH_LONGEST_INTERVAL))
        reader->recording->batch = head;
}

static void read_fields(struct recording_reader *reader, const Flametap__V1__Block *block)
{
    if (block->batch)
        read_batch_head(reader, block->batch);
    if (block->target)
        read_target(reader, block->target);
    if (reader->target)
        read_lists(reader, block);
}

static void read_cached_site(struct recording_reader *reader, struct cursor bytes, uint64_t key,
                             struct arena *arena)
{
    struct buffer *sites = &reader->target->sites;
    struct recorded_site site;

    if (site_cache_find(reader->cache, key, &reader->recording->arena, &site)) {
        BUFFER_PUSH(sites, site);
        return;
    }

    ProtobufCMessage *message = wire_unpack(&flametap__v1__site__descriptor, bytes.at,
                                            cursor_left(&bytes), RECORDING_MAX_BLOCK, arena);
    if (require(reader, message != NULL))
        read_site(reader, (const Flametap__V1__Site *)message);
    if (!reader->senseless && !sites->failed && !reader->recording->arena.failed)
        site_cache_add(reader->cache, key, (const void *)(sites->data + sites->size - sizeof site));
}

static void read_cached_sites(struct recording_reader *reader, struct cursor body,
                              struct arena *arena)
{
    while (cursor_left(&body) && !reader->senseless) {
        struct cursor bytes[SITES_AT_ONCE];
        uint64_t keys[SITES_AT_ONCE];
        size_t count = 0;

        for (; count < SITES_AT_ONCE && cursor_u8(&body) == SITES_TAG; count++) {
            bytes[count] = cursor_slice(&body, cursor_varint(&body));
            keys[count] = site_cache_key(bytes[count]);
        }
        site_cache_warm(reader->cache, keys, count);
        for (size_t i = 0; i < count; i++)
            read_cached_site(reader, bytes[i], keys[i], arena);
    }
}

/* Whether the protobuf is a list of sites and nothing else, of a size that we write. */
static bool has_only_sites(struct cursor body)
{
    if (cursor_left(&body) > MIB)
        return false;
    while (cursor_left(&body) && *body.at == SITES_TAG) {
        cursor_skip(&body, 1);
        cursor_skip(&body, cursor_varint(&body));
    }
    return !body.failed && !cursor_left(&body);
}

bool recording_read_block(struct recording_reader *reader, struct cursor body)
{
    struct arena arena = {0};
    bool open = require(reader, wire_open(&body, RECORDING_MAX_BLOCK, &arena, &(struct error){0}));
    bool last = false;

    if (open && reader->cache && reader->target && has_only_sites(body)) {
        read_cached_sites(reader, body, &arena);
    } else if (open) {
        const Flametap__V1__Block *block = (const Flametap__V1__Block *)wire_unpack(
            &flametap__v1__block__descriptor, body.at, cursor_left(&body),
            (size_t)RECORDING_MAX_BLOCK * WIRE_UNPACKED_GROWTH, &arena);

        if (require(reader, block != NULL))
            read_fields(reader, block);
        last = block && block->end;
    }
    arena_free(&arena);
    return last;
}
