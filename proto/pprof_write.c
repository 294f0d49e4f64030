/* pprof: a count and a weight for each stack, with its thread, transaction and target as labels. */
#include "proto/format.h"

#include "core/deflate.h"
#include "core/text.h"
#include "proto/counts.h"
#include "proto/pprof.pb-c.h"
#include "proto/tables.h"

struct writer {
    const struct profile *profile;
    const struct format_options *options;
    bool counts; /* a sample has a count before its weight */
    struct tables tables;
    struct list samples;
    struct list locations;
    struct list functions;
    struct list mappings;
    struct list labels;
    struct table stacks; /* a stack to its location ids */
};

static uint64_t id_at(int32_t position)
{
    return (uint64_t)position + 1;
}

static uint64_t add_mapping(struct writer *writer, const char *module)
{
    int32_t name = tables_string(&writer->tables, module);
    int32_t position;
    Pprof__Mapping *mapping = list_add_once(&writer->tables, &writer->mappings, (uint64_t)name,
                                            &pprof__mapping__descriptor, &position);

    if (mapping) {
        mapping->id = id_at(position);
        mapping->filename = name;
        /* These keep pprof from looking for the binary. */
        mapping->has_functions = mapping->has_filenames = mapping->has_line_numbers = true;
    }
    return id_at(position);
}

static uint64_t add_function(struct writer *writer, const struct frame *frame)
{
    int32_t name = tables_function(&writer->tables, frame);
    int32_t file = tables_string(&writer->tables, frame->place.file ? frame->place.file : "");
    uint64_t key = (uint64_t)name << 32 | (uint32_t)file;
    int32_t position;
    Pprof__Function *function = list_add_once(&writer->tables, &writer->functions, key,
                                              &pprof__function__descriptor, &position);

    /* With a system name equal to it, pprof would take the name for C++ and cut it at brackets. */
    if (function) {
        function->id = id_at(position);
        function->name = name;
        function->filename = file;
    }
    return id_at(position);
}

static uint64_t add_location(struct writer *writer, uint32_t index)
{
    const struct frame *frame = profile_frame(writer->profile, index);
    int32_t position;
    Pprof__Location *location = list_add_once(&writer->tables, &writer->locations, index,
                                              &pprof__location__descriptor, &position);

    if (!location)
        return id_at(position);
    location->id = id_at(position);
    location->line = (Pprof__Line **)tables_single(&writer->tables, &pprof__line__descriptor);
    if (!location->line)
        return location->id;
    location->n_line = 1;
    location->line[0]->function_id = add_function(writer, frame);
    location->line[0]->line = frame->place.line;
    location->mapping_id = add_mapping(writer, frame->module);
    return location->id;
}

static uint64_t *add_stack(struct writer *writer, uint32_t index)
{
    const struct profile_stack *stack = profile_stack(writer->profile, index);
    uint64_t *ids = table_get_pointer(&writer->stacks, index);

    if (ids || !(ids = arena_alloc(&writer->tables.arena, stack->depth * sizeof *ids)))
        return ids;
    for (uint32_t i = 0; i < stack->depth; i++)
        ids[stack->depth - 1 - i] = add_location(writer, stack->frames[i]);
    (void)table_put_pointer(&writer->stacks, index, ids);
    return ids;
}

static Pprof__Label *add_label(struct writer *writer, const struct labelled *item)
{
    int64_t parts[] = {tables_string(&writer->tables, item->key),
                       item->text ? tables_string(&writer->tables, item->text) : 0, item->number};
    uint64_t key = hash_bytes(parts, sizeof parts, 0);
    int32_t position;
    Pprof__Label *label =
        list_add_once(&writer->tables, &writer->labels, key, &pprof__label__descriptor, &position);

    if (label) {
        label->key = parts[0];
        label->str = parts[1];
        label->num = parts[2];
    }
    return tables_failed(&writer->tables) ? NULL : list_at(&writer->labels, (size_t)position);
}

static void add_labels(struct writer *writer, Pprof__Sample *sample, const struct profile_row *row)
{
    const struct link *link = links_at(writer->profile, row->link);
    const struct link_transaction *transaction = &link->transaction;
    const struct profile_thread *thread = profile_thread(writer->profile, row->thread);
    struct labelling labelling;
    char trace_id[33] = "";
    char span_id[17] = "";

    labelling.count = 0;
    if (id_is_set(transaction->trace_id, sizeof transaction->trace_id))
        text_to_hex(trace_id, transaction->trace_id, sizeof transaction->trace_id);
    if (id_is_set(transaction->span_id, sizeof transaction->span_id))
        text_to_hex(span_id, transaction->span_id, sizeof transaction->span_id);
    labelling_add(&labelling, "trace_id", trace_id, 0);
    labelling_add(&labelling, "span_id", span_id, 0);
    if (writer->options->labels == LABELS_ALL) {
        labelling_add(&labelling, "pid", NULL, thread->pid ? thread->pid : link->target->pid);
        labelling_add(&labelling, "thread_id", NULL, thread->id);
        labelling_add(&labelling, "thread", thread->name, 0);
        labelling_add(&labelling, "transaction", transaction->name, 0);
        labelling_add(&labelling, "status", transaction->status, 0);
        labelling_add_tags(&labelling, link->target->labels, link->target->label_count);
        labelling_add_tags(&labelling, transaction->tags, transaction->tag_count);
    }
    sample->label = arena_alloc(&writer->tables.arena, labelling.count * sizeof(void *));
    for (size_t i = 0; sample->label && i < labelling.count; i++)
        sample->label[sample->n_label++] = add_label(writer, &labelling.items[i]);
}

static void add_row(struct writer *writer, struct profile_row row, uint64_t count)
{
    uint64_t key = tables_narrow_row(writer->profile, writer->options->labels, &row);
    int32_t position;
    Pprof__Sample *sample = list_add_once(&writer->tables, &writer->samples, key,
                                          &pprof__sample__descriptor, &position);

    if (sample) {
        sample->n_location_id = profile_stack(writer->profile, row.stack)->depth;
        sample->location_id = add_stack(writer, row.stack);
        sample->n_value = 1 + writer->counts;
        sample->value = arena_alloc(&writer->tables.arena, 2 * sizeof *sample->value);
        add_labels(writer, sample, &row);
    }
    if (tables_failed(&writer->tables))
        return;
    sample = list_at(&writer->samples, (size_t)position);
    sample->value[0] += writer->counts ? (int64_t)count : 0;
    sample->value[writer->counts] += row.weight.time;
}

static void add_notes(struct writer *writer, struct buffer *comments)
{
    struct buffer notes = {0};

    profile_write_notes(writer->profile, &notes);
    for (const char *line = NULL; (line = buffer_cut_line(&notes, line));) {
        int64_t comment = tables_string(&writer->tables, line);

        BUFFER_PUSH(comments, comment);
    }
    buffer_free(&notes);
}

/* Backends know a kind by these words, which are those of Go's own profiles. */
static void describe_period(struct writer *writer, Pprof__ValueType *period)
{
    static const char *const words[KIND_COUNT][2] = {
        [KIND_ALLOC] = {"space", "bytes"}, [KIND_CONTENTION] = {"contentions", "count"}};
    const char *const *own = words[writer->profile->kind];

    if (own[0]) {
        period->type = tables_string(&writer->tables, own[0]);
        period->unit = tables_string(&writer->tables, own[1]);
    }
}

static void pack(struct writer *writer, struct buffer *out)
{
    const struct profile *profile = writer->profile;
    struct tables *tables = &writer->tables;
    Pprof__Profile message = PPROF__PROFILE__INIT;
    Pprof__ValueType count = PPROF__VALUE_TYPE__INIT;
    Pprof__ValueType weight = PPROF__VALUE_TYPE__INIT;
    Pprof__ValueType *types[] = {&count, &weight};
    struct buffer comments = {0};

    count.type = tables_string(tables, "samples");
    count.unit = tables_string(tables, "count");
    weight.type = tables_string(tables, profile_measure(profile));
    weight.unit = tables_string(tables, profile_unit(profile));
    add_notes(writer, &comments);

    Pprof__ValueType period = weight;
    describe_period(writer, &period);
    message.n_sample_type = 1 + writer->counts;
    message.sample_type = types + !writer->counts;
    message.period_type = &period;
    message.period = writer->counts ? writer->options->period : 0;
    message.time_nanos = profile_is_dated(profile) ? profile->start : 0;
    message.duration_nanos = profile->end - profile->start;
    message.n_comment = BUFFER_COUNT(&comments, int64_t);
    message.comment = BUFFER_ITEMS(&comments, int64_t);
    LIST_LEND(&writer->samples, message, sample);
    LIST_LEND(&writer->locations, message, location);
    LIST_LEND(&writer->functions, message, function);
    LIST_LEND(&writer->mappings, message, mapping);
    LIST_LEND(&tables->strings, message, string_table);
    tables_pack(tables, &message.base, out);
    buffer_free(&comments);
}

void pprof_write(struct buffer *out, const struct profile *profile,
                 const struct format_options *options)
{
    struct writer writer = {
        .profile = profile, .options = options, .counts = !counted_is_set(&profile->counted)};
    struct buffer packed = {0};
    struct counts counts;

    writer.tables.failed = !counts_make(&counts, profile, options->period);
    (void)tables_string(&writer.tables, "");
    for (size_t i = 0; i < profile_row_count(profile) && !tables_failed(&writer.tables); i++)
        add_row(&writer, *profile_row(profile, i), counts.rows[i]);
    pack(&writer, &packed);
    out->failed |= packed.failed;
    deflate_append(out, packed.data, packed.size);

    buffer_free(&packed);
    counts_free(&counts);
    list_free(&writer.samples);
    list_free(&writer.locations);
    list_free(&writer.functions);
    list_free(&writer.mappings);
    list_free(&writer.labels);
    table_free(&writer.stacks);
    tables_free(&writer.tables);
}
