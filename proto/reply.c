/* Turns an answer into what a client reads. The messages borrow the answer's text. */
#include "proto/reply.h"

#include "core/text.h"
#include "core/util.h"
#include "proto/describe.h"
#include "proto/fields.h"
#include "proto/json.h"

static char **split_lines(struct arena *arena, struct buffer *text, size_t *count)
{
    size_t most = 0;

    for (size_t i = 0; i < text->size; i++)
        most += text->data[i] == '\n';

    char **lines = arena_alloc(arena, most * sizeof(char *));
    for (const char *line = NULL; lines && (line = buffer_cut_line(text, line));)
        lines[(*count)++] = (char *)arena_text(arena, line);
    return lines;
}

static void add_notes(struct arena *arena, Flametap__V1__Profile *message,
                      const struct profile *profile)
{
    struct buffer notes = {0};

    profile_write_notes(profile, &notes);
    message->notes = split_lines(arena, &notes, &message->n_notes);
    buffer_free(&notes);
}

static void add_threads(struct arena *arena, Flametap__V1__Profile *message,
                        const struct profile *profile)
{
    size_t count = BUFFER_COUNT(&profile->threads, struct profile_thread);

    message->threads = arena_alloc(arena, count * sizeof(void *));
    for (uint32_t i = 0; message->threads && i < count; i++)
        message->threads[message->n_threads++] = describe_thread(arena, profile_thread(profile, i));
}

static void add_sampled(struct arena *arena, Flametap__V1__Timeline *message,
                        const struct timeline *timeline)
{
    size_t count = timeline_count(timeline);
    bool whole = true;

    for (size_t i = 0; i < count; i++)
        whole &= timeline_bar(timeline, i)->sampled == timeline_bar(timeline, i)->time;
    if (whole)
        return;
    message->sampled = arena_alloc(arena, count * sizeof(uint64_t));
    message->time = arena_alloc(arena, count * sizeof(uint64_t));
    for (size_t i = 0; i < count && !arena->failed; i++) {
        message->sampled[message->n_sampled++] = (uint64_t)timeline_bar(timeline, i)->sampled;
        message->time[message->n_time++] = (uint64_t)timeline_bar(timeline, i)->time;
    }
}

static Flametap__V1__Timeline *make_timeline(struct arena *arena, const struct timeline *timeline)
{
    Flametap__V1__Timeline *message = CREATE(arena, timeline);
    size_t count = timeline_count(timeline);

    if (!message)
        return NULL;
    message->start = (uint64_t)timeline->start;
    message->step = (uint64_t)timeline->step;
    message->n_weight = message->n_losses = count;
    message->weight = arena_alloc(arena, count * sizeof(uint64_t));
    message->losses = arena_alloc(arena, count * sizeof(uint64_t));
    message->paused = arena_alloc(arena, count * sizeof(uint64_t));
    for (size_t i = 0; i < count && !arena->failed; i++) {
        message->weight[i] = (uint64_t)timeline_bar(timeline, i)->weight;
        message->losses[i] = timeline_bar(timeline, i)->losses;
        message->paused[i] = (uint64_t)timeline_bar(timeline, i)->paused;
        if (message->paused[i])
            message->n_paused = count;
    }
    add_sampled(arena, message, timeline);
    return message;
}

static void add_coverage(struct arena *arena, Flametap__V1__Profile *message,
                         const struct profile *profile)
{
    const struct coverage *coverage = &profile->coverage;
    size_t count = BUFFER_COUNT(&coverage->ranges, struct time_range);
    Flametap__V1__Coverage *made =
        coverage->time || coverage->not_profiled ? CREATE(arena, coverage) : NULL;

    if (!made)
        return;
    message->coverage = made;
    made->time = (uint64_t)coverage->time;
    made->sampled = (uint64_t)coverage->sampled;
    made->not_profiled = coverage->not_profiled;
    made->ranges = arena_alloc(arena, count * sizeof(void *));
    for (size_t i = 0; made->ranges && i < count; i++)
        made->ranges[made->n_ranges++] =
            describe_range(arena, BUFFER_ITEMS(&coverage->ranges, struct time_range)[i]);
}

/* A row that sums several moments has no place in time, and comes last. */
static void add_offsets(struct arena *arena, Flametap__V1__Profile *message,
                        const struct profile *profile)
{
    message->offset = arena_alloc(arena, profile_row_count(profile) * sizeof(uint64_t));
    for (size_t i = 0; message->offset && i < profile_row_count(profile); i++) {
        int64_t start = profile_row(profile, i)->start;

        message->offset[message->n_offset++] =
            (uint64_t)MAX((start ? start : profile->end) - profile->start, 0);
    }
}

static void add_profile(struct arena *arena, Flametap__V1__Reply *reply,
                        const struct profile *profile, struct dictionary *dictionary)
{
    Flametap__V1__Profile *message = CREATE(arena, profile);
    size_t rows = profile_row_count(profile);

    if (!message)
        return;
    reply->profile = message;
    message->kind = (char *)kind_name(profile->kind);
    message->unit = (char *)profile_unit(profile);
    message->start = (uint64_t)profile->start;
    message->end = (uint64_t)profile->end;
    message->transactions = profile->transactions;
    message->estimated =
        (profile->flags & (PROFILE_CPU_FROM_THREADS | PROFILE_CPU_FROM_STATE)) != 0;
    add_notes(arena, message, profile);
    describe_add_losses(arena, &message->base, &profile->losses);
    add_threads(arena, message, profile);
    if (profile->timeline.step)
        message->timeline = make_timeline(arena, &profile->timeline);
    add_coverage(arena, message, profile);
    if (profile->in_order)
        add_offsets(arena, message, profile);

    message->n_stack = message->n_thread = message->n_weight = message->n_samples = rows;
    message->stack = arena_alloc(arena, rows * sizeof(uint32_t));
    message->thread = arena_alloc(arena, rows * sizeof(uint32_t));
    message->weight = arena_alloc(arena, rows * sizeof(uint64_t));
    message->samples = arena_alloc(arena, rows * sizeof(uint64_t));
    if (arena->failed)
        return;
    for (size_t i = 0; i < rows; i++) {
        message->thread[i] = profile_row(profile, i)->thread;
        message->weight[i] = (uint64_t)profile_row(profile, i)->weight.time;
        message->samples[i] = profile_row(profile, i)->weight.samples;
    }
    reply->dictionary = dictionary_extend(dictionary, profile, message->stack, arena);
}

static void add_lists(struct arena *arena, Flametap__V1__Reply *reply, const struct answer *answer)
{
    const struct transaction_info *transactions =
        BUFFER_ITEMS(&answer->transactions, struct transaction_info);
    size_t transaction_count = BUFFER_COUNT(&answer->transactions, struct transaction_info);
    size_t target_count = BUFFER_COUNT(&answer->targets, struct target_info);

    if (!answer->list) {
        reply->transaction = transaction_count ? describe_transaction(arena, transactions) : NULL;
        return;
    }
    reply->transactions = arena_alloc(arena, transaction_count * sizeof(void *));
    reply->targets = arena_alloc(arena, target_count * sizeof(void *));
    for (size_t i = 0; i < transaction_count && !arena->failed; i++)
        reply->transactions[reply->n_transactions++] =
            describe_transaction(arena, &transactions[i]);
    for (size_t i = 0; i < target_count && !arena->failed; i++)
        reply->targets[reply->n_targets++] =
            describe_target(arena, &BUFFER_ITEMS(&answer->targets, struct target_info)[i]);
}

void reply_write(struct buffer *out, enum wire_encoding encoding, const char *id,
                 const struct answer *answer, struct dictionary *dictionary)
{
    static const char *const codes[] = {
        [ERROR_FAILED] = "failed",       [ERROR_INVALID] = "invalid",
        [ERROR_NOT_FOUND] = "not_found", [ERROR_GONE] = "gone",
        [ERROR_LIMIT] = "limit",         [ERROR_NOT_PROFILED] = "not_profiled"};
    Flametap__V1__Reply reply = FLAMETAP__V1__REPLY__INIT;
    Flametap__V1__Error error = FLAMETAP__V1__ERROR__INIT;
    struct arena arena = {0};

    reply.id = (char *)id;
    reply.last = answer->last;
    reply.dropped = answer->dropped;
    if (answer->failure) {
        error.code = (char *)codes[answer->failure];
        error.message = (char *)answer->message;
        reply.error = &error;
    } else if (answer->message) {
        reply.message = (char *)answer->message;
    }
    if (answer->profile)
        add_profile(&arena, &reply, answer->profile, dictionary);
    reply.window = describe_window(&arena, answer->window);
    add_lists(&arena, &reply, answer);
    out->failed |= arena.failed;
    if (!arena.failed)
        wire_write(out, encoding, &reply.base);
    dictionary->must_reset |= out->failed;
    arena_free(&arena);
}

static void write_failure(struct buffer *out, enum wire_encoding encoding, const char *id,
                          const struct error *error)
{
    reply_write(out, encoding, id,
                &(struct answer){.last = true, .failure = error->code, .message = error->text},
                &(struct dictionary){0});
}

void reply_write_file(struct buffer *out, enum wire_encoding encoding, const char *id,
                      const struct profile *profile, const struct format *format,
                      const struct format_options *options)
{
    Flametap__V1__Reply reply = FLAMETAP__V1__REPLY__INIT;
    Flametap__V1__File file = FLAMETAP__V1__FILE__INIT;
    struct buffer data = {0};
    struct buffer notes = {0};
    struct arena arena = {0};
    struct error error;

    if (profile_check_coverage(profile, &error) &&
        format_write(format, profile, options, &data, &notes, &error)) {
        file.data = (ProtobufCBinaryData){data.size, data.data};
        file.content_type = (char *)format->content_type;
        file.notes = split_lines(&arena, &notes, &file.n_notes);
        reply.id = (char *)id;
        reply.last = true;
        reply.file = &file;
        wire_write(out, encoding, &reply.base);
    } else {
        write_failure(out, encoding, id, &error);
    }
    buffer_free(&data);
    buffer_free(&notes);
    arena_free(&arena);
}

void reply_write_welcome(struct buffer *out, enum wire_encoding encoding, const char *id,
                         const struct answer *answer)
{
    Flametap__V1__Reply reply = FLAMETAP__V1__REPLY__INIT;
    Flametap__V1__Welcome welcome = FLAMETAP__V1__WELCOME__INIT;
    size_t count = BUFFER_COUNT(&answer->targets, struct target_info);

    if (!count) {
        write_failure(out, encoding, id,
                      &(struct error){ERROR_NOT_FOUND, "your process could not be made a target"});
        return;
    }

    /* Those before it are of the programs that the process ran before. */
    const struct target_info *target =
        &BUFFER_ITEMS(&answer->targets, struct target_info)[count - 1];
    struct hex_id profiler_id = profiler_id_of(target->host, target->pid, target->started);
    struct arena arena = {0};
    welcome.pid = target->pid;
    welcome.window = describe_window(&arena, target->window);
    welcome.sampler = (char *)target->sampler;
    welcome.hint = (char *)target->hint;
    welcome.on_demand = target->on_demand;
    welcome.profiler_id = profiler_id.text;
    reply.id = (char *)id;
    reply.last = true;
    reply.welcome = &welcome;
    out->failed |= arena.failed;
    if (!arena.failed)
        wire_write(out, encoding, &reply.base);
    arena_free(&arena);
}

void reply_write_list(struct buffer *out, const struct answer *answer)
{
    Flametap__V1__Reply reply = FLAMETAP__V1__REPLY__INIT;
    struct arena arena = {0};

    add_lists(&arena, &reply, answer);
    out->failed |= arena.failed;

    size_t count = arena.failed ? 0 : reply.n_targets + reply.n_transactions;
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(out, i ? ",\n" : "\n");
        json_write_message(out, i < reply.n_targets
                                    ? &reply.targets[i]->base
                                    : &reply.transactions[i - reply.n_targets]->base);
    }
    buffer_append_text(out, count ? "\n]\n" : "]\n");
    arena_free(&arena);
}
