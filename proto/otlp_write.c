/* OpenTelemetry profiles: a resource for each target, with one profile of summed weights. */
#include "proto/format.h"

#include "core/util.h"
#include "core/version.h"
#include "proto/fields.h"
#include "proto/otlp.pb-c.h"
#include "proto/platform.h"
#include "proto/tables.h"

#define ZERO_KEY 0

struct writer {
    const struct profile *profile;
    const struct format_options *options;
    struct tables tables;
    struct list resources;
    struct list samples; /* in the order of their resources */
    struct list mappings;
    struct list locations;
    struct list functions;
    struct list links;
    struct list attributes;
    struct list stacks;
    struct table known_stacks; /* a stack and a target, to an index */
};

static void *allocate(struct writer *writer, size_t size)
{
    return arena_alloc(&writer->tables.arena, size);
}

static Otlp__AnyValue *make_value(struct writer *writer, const struct labelled *item)
{
    Otlp__AnyValue *value = message_create(&writer->tables.arena, &otlp__any_value__descriptor);

    if (value && item->text) {
        value->value_case = OTLP__ANY_VALUE__VALUE_STRING_VALUE;
        value->string_value = (char *)arena_text(&writer->tables.arena, item->text);
    } else if (value) {
        value->value_case = OTLP__ANY_VALUE__VALUE_INT_VALUE;
        value->int_value = item->number;
    }
    return value;
}

static int32_t add_attribute(struct writer *writer, const struct labelled *item)
{
    uint64_t key =
        hash_text(item->key, hash_text(item->text ? item->text : "", (uint64_t)item->number));
    int32_t index;
    Otlp__KeyValueAndUnit *attribute = list_add_once(&writer->tables, &writer->attributes, key,
                                                     &otlp__key_value_and_unit__descriptor, &index);

    if (attribute) {
        attribute->key_strindex = tables_string(&writer->tables, item->key);
        attribute->value = make_value(writer, item);
    }
    return index;
}

static int32_t *add_attributes(struct writer *writer, const struct labelling *labelling,
                               size_t *count)
{
    int32_t *indexes = allocate(writer, labelling->count * sizeof *indexes);

    for (*count = 0; indexes && *count < labelling->count; ++*count)
        indexes[*count] = add_attribute(writer, &labelling->items[*count]);
    return indexes;
}

static int32_t add_mapping(struct writer *writer, const char *module)
{
    int32_t name = tables_string(&writer->tables, module);
    int32_t index;
    Otlp__Mapping *mapping = list_add_once(&writer->tables, &writer->mappings, (uint64_t)name,
                                           &otlp__mapping__descriptor, &index);

    if (mapping)
        mapping->filename_strindex = name;
    return index;
}

static int32_t add_function(struct writer *writer, const struct frame *frame)
{
    int32_t name = tables_function(&writer->tables, frame);
    int32_t file = tables_string(&writer->tables, frame->place.file ? frame->place.file : "");
    int32_t index;
    Otlp__Function *function =
        list_add_once(&writer->tables, &writer->functions, (uint64_t)name << 32 | (uint32_t)file,
                      &otlp__function__descriptor, &index);

    if (function) {
        function->name_strindex = name;
        function->filename_strindex = file;
    }
    return index;
}

static const char *frame_type(const struct frame *frame, const struct platform *platform)
{
    if (frame->kind == FRAME_NATIVE || frame->kind == FRAME_KERNEL)
        return frame_kind_name(frame->kind);
    return frame->kind == FRAME_MANAGED || frame->kind == FRAME_INTERPRETED ? platform->frame_type
                                                                            : "";
}

static int32_t add_location(struct writer *writer, const struct frame *frame,
                            const struct platform *platform)
{
    const char *type = frame_type(frame, platform);
    int32_t index;
    Otlp__Location *location =
        list_add_once(&writer->tables, &writer->locations, hash_text(type, frame->hash),
                      &otlp__location__descriptor, &index);
    struct labelling labelling;

    if (!location)
        return index;
    location->lines = (Otlp__Line **)tables_single(&writer->tables, &otlp__line__descriptor);
    if (!location->lines)
        return index;
    location->n_lines = 1;
    location->lines[0]->function_index = add_function(writer, frame);
    location->lines[0]->line = frame->place.line;
    location->mapping_index = add_mapping(writer, frame->module);
    labelling.count = 0;
    labelling_add(&labelling, "profile.frame.type", type, 0);
    location->attribute_indices =
        add_attributes(writer, &labelling, &location->n_attribute_indices);
    return index;
}

static int32_t add_stack(struct writer *writer, uint32_t number, const struct link *link)
{
    const struct profile_stack *stack = profile_stack(writer->profile, number);
    uint64_t key = (uint64_t)link->owner << 32 | number;
    int32_t index = (int32_t)table_get(&writer->known_stacks, key);
    int32_t *locations = index ? NULL : allocate(writer, stack->depth * sizeof *locations);

    if (!locations)
        return index;

    const struct platform *platform = platform_of(link);
    for (uint32_t i = 0; i < stack->depth; i++)
        locations[stack->depth - 1 - i] =
            add_location(writer, profile_frame(writer->profile, stack->frames[i]), platform);

    Otlp__Stack *entry = list_add_once(&writer->tables, &writer->stacks,
                                       hash_bytes(locations, stack->depth * sizeof *locations, 0),
                                       &otlp__stack__descriptor, &index);
    if (entry) {
        entry->n_location_indices = stack->depth;
        entry->location_indices = locations;
    }
    if (index > 0)
        (void)table_put(&writer->known_stacks, key, (uint64_t)index);
    return index;
}

/* Time outside a span has the ids of all zeros, which are entry 0. */
static int32_t add_link(struct writer *writer, const struct link_transaction *transaction)
{
    const uint8_t *trace = transaction->trace_id;
    const uint8_t *span = transaction->span_id;
    uint64_t key = hash_bytes(span, sizeof transaction->span_id,
                              hash_bytes(trace, sizeof transaction->trace_id, 0));
    int32_t index;
    Otlp__Link *link =
        list_add_once(&writer->tables, &writer->links, key, &otlp__link__descriptor, &index);

    if (link) {
        link->trace_id = (ProtobufCBinaryData){sizeof transaction->trace_id, (uint8_t *)trace};
        link->span_id = (ProtobufCBinaryData){sizeof transaction->span_id, (uint8_t *)span};
    }
    return index;
}

static void add_sample(struct writer *writer, struct profile_row row)
{
    uint64_t key = tables_narrow_row(writer->profile, writer->options->labels, &row);
    const struct link *link = links_at(writer->profile, row.link);
    const struct profile_thread *thread = profile_thread(writer->profile, row.thread);
    struct labelling labelling;
    int32_t index;
    Otlp__Sample *sample =
        list_add_once(&writer->tables, &writer->samples, key, &otlp__sample__descriptor, &index);

    if (sample) {
        labelling.count = 0;
        labelling_add(&labelling, "thread.id", NULL, thread->id);
        labelling_add(&labelling, "thread.name", thread->name, 0);
        if (writer->options->labels == LABELS_ALL) {
            labelling_add(&labelling, "transaction", link->transaction.name, 0);
            labelling_add(&labelling, "status", link->transaction.status, 0);
            labelling_add_tags(&labelling, link->transaction.tags, link->transaction.tag_count);
        }
        sample->attribute_indices =
            add_attributes(writer, &labelling, &sample->n_attribute_indices);
        sample->stack_index = add_stack(writer, row.stack, link);
        sample->link_index = add_link(writer, &link->transaction);
        sample->n_values = 1;
        sample->values = allocate(writer, sizeof *sample->values);
    }
    if (!tables_failed(&writer->tables))
        ((Otlp__Sample *)list_at(&writer->samples, (size_t)index))->values[0] += row.weight.time;
}

static const char *conventional_key(const char *key)
{
    if (strcmp(key, "service") == 0)
        return "service.name";
    if (strcmp(key, "host") == 0)
        return "host.name";
    return strcmp(key, "container") == 0 ? "container.id" : key;
}

static void describe_target(struct writer *writer, Otlp__Resource *resource,
                            const struct link_target *target)
{
    struct labelling labelling = {0};

    labelling_add(&labelling, "service.version", writer->options->release, 0);
    labelling_add(&labelling, "deployment.environment.name", writer->options->environment, 0);
    labelling_add(&labelling, "process.pid", NULL, target->pid);
    for (size_t i = 0; i < target->label_count; i++)
        labelling_add(&labelling, conventional_key(target->labels[i].key), target->labels[i].value,
                      0);
    labelling_add(&labelling, "host.name", target->host, 0);
    labelling_add(&labelling, "process.runtime.description", target->runtime, 0);

    resource->attributes = allocate(writer, labelling.count * sizeof(void *));
    for (size_t i = 0; resource->attributes && i < labelling.count; i++) {
        Otlp__KeyValue *attribute =
            message_create(&writer->tables.arena, &otlp__key_value__descriptor);

        if (!attribute)
            return;
        attribute->key = (char *)labelling.items[i].key;
        attribute->value = make_value(writer, &labelling.items[i]);
        resource->attributes[resource->n_attributes++] = attribute;
    }
}

/* It takes the samples from `first` on. */
static void describe_profile(struct writer *writer, Otlp__Profile *message, size_t first)
{
    const struct profile *profile = writer->profile;
    int64_t duration = profile->end - profile->start;

    message->sample_type = message_create(&writer->tables.arena, &otlp__value_type__descriptor);
    if (!message->sample_type)
        return;
    message->sample_type->type_strindex = tables_string(&writer->tables, profile_measure(profile));
    message->sample_type->unit_strindex = tables_string(&writer->tables, profile_unit(profile));
    if (writer->options->period && !counted_is_set(&profile->counted)) {
        message->period_type = message->sample_type;
        message->period = writer->options->period;
    }
    message->time_unix_nano =
        (uint64_t)(profile_is_dated(profile) ? profile->start
                                             : MAX(writer->options->now - duration, 0));
    message->duration_nano = (uint64_t)duration;
    message->n_samples = list_count(&writer->samples) - first;
    message->samples =
        arena_copy(&writer->tables.arena, BUFFER_ITEMS(&writer->samples.items, void *) + first,
                   message->n_samples * sizeof(void *));
}

static void add_resource(struct writer *writer, uint32_t owner, size_t first)
{
    struct tables *tables = &writer->tables;
    Otlp__ResourceProfiles *resource =
        list_add(tables, &writer->resources, owner, &otlp__resource_profiles__descriptor);
    Otlp__Resource *target = message_create(&tables->arena, &otlp__resource__descriptor);
    Otlp__Scope *scope = message_create(&tables->arena, &otlp__scope__descriptor);
    Otlp__ScopeProfiles **scopes =
        (Otlp__ScopeProfiles **)tables_single(tables, &otlp__scope_profiles__descriptor);
    Otlp__Profile **profiles = (Otlp__Profile **)tables_single(tables, &otlp__profile__descriptor);

    if (!resource || !target || !scope || !scopes || !profiles)
        return;
    describe_target(writer, target, links_at(writer->profile, owner)->target);
    describe_profile(writer, profiles[0], first);
    scope->name = "flametap";
    scope->version = FLAMETAP_VERSION;
    scopes[0]->scope = scope;
    scopes[0]->n_profiles = 1;
    scopes[0]->profiles = profiles;
    resource->resource = target;
    resource->n_scope_profiles = 1;
    resource->scope_profiles = scopes;
}

static int order_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void add_rows(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    struct buffer order = {0}; /* each row's target, and below that its position */
    size_t first = 0;

    for (size_t i = 0; i < profile_row_count(profile); i++) {
        uint64_t place =
            (uint64_t)links_at(profile, profile_row(profile, i)->link)->owner << 32 | i;

        BUFFER_PUSH(&order, place);
    }
    writer->tables.failed |= order.failed;
    buffer_sort(&order, sizeof(uint64_t), order_numbers);

    const uint64_t *places = BUFFER_ITEMS(&order, uint64_t);
    size_t count = BUFFER_COUNT(&order, uint64_t);
    for (size_t i = 0; i < count && !tables_failed(&writer->tables); i++) {
        add_sample(writer, *profile_row(profile, (uint32_t)places[i]));
        if (i + 1 == count || places[i + 1] >> 32 != places[i] >> 32) {
            add_resource(writer, (uint32_t)(places[i] >> 32), first);
            first = list_count(&writer->samples);
        }
    }
    buffer_free(&order);
}

void otlp_write(struct buffer *out, const struct profile *profile,
                const struct format_options *options)
{
    struct writer writer = {.profile = profile, .options = options};
    struct tables *tables = &writer.tables;
    Otlp__Request request = OTLP__REQUEST__INIT;
    Otlp__Dictionary dictionary = OTLP__DICTIONARY__INIT;

    (void)tables_string(tables, "");
    (void)add_link(&writer, &links_at(profile, 0)->transaction);
    (void)list_add(tables, &writer.mappings, ZERO_KEY, &otlp__mapping__descriptor);
    (void)list_add(tables, &writer.locations, ZERO_KEY, &otlp__location__descriptor);
    (void)list_add(tables, &writer.functions, ZERO_KEY, &otlp__function__descriptor);
    (void)list_add(tables, &writer.attributes, ZERO_KEY, &otlp__key_value_and_unit__descriptor);
    (void)list_add(tables, &writer.stacks, ZERO_KEY, &otlp__stack__descriptor);
    add_rows(&writer);

    LIST_LEND(&writer.mappings, dictionary, mapping_table);
    LIST_LEND(&writer.locations, dictionary, location_table);
    LIST_LEND(&writer.functions, dictionary, function_table);
    LIST_LEND(&writer.links, dictionary, link_table);
    LIST_LEND(&tables->strings, dictionary, string_table);
    LIST_LEND(&writer.attributes, dictionary, attribute_table);
    LIST_LEND(&writer.stacks, dictionary, stack_table);
    LIST_LEND(&writer.resources, request, resource_profiles);
    request.dictionary = &dictionary;
    tables_pack(tables, &request.base, out);

    list_free(&writer.resources);
    list_free(&writer.samples);
    list_free(&writer.mappings);
    list_free(&writer.locations);
    list_free(&writer.functions);
    list_free(&writer.links);
    list_free(&writer.attributes);
    list_free(&writer.stacks);
    table_free(&writer.known_stacks);
    tables_free(tables);
}
