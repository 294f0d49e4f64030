/* Turns a client's message into a command. */
#include "proto/request.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/clock.h"
#include "core/demand.h"
#include "core/text.h"
#include "core/units.h"
#include "proto/fields.h"

#define DEFAULT_INTERVAL SECOND
#define DEFAULT_PUSH_DELAY (150 * MILLISECOND)
#define LONGEST_PUSH_DELAY (10 * SECOND)
#define SHORTEST_INTERVAL (10 * MILLISECOND)

static bool apply_value(struct query *query, const ProtobufCFieldDescriptor *field,
                        const void *value, struct error *error)
{
    char number[40] = "";

    if (field_is_map(field)) {
        const ProtobufCMessage *entry = *(ProtobufCMessage *const *)value;
        const char *key = *(char **)field_value(entry, &entry->descriptor->fields[0], 0);
        const char *text = *(char **)field_value(entry, &entry->descriptor->fields[1], 0);

        return query_add_tag(query, key, strlen(key), text, error) ||
               error_set(error, error->code, "tags: %s", error->text);
    }
    if (field->type == PROTOBUF_C_TYPE_UINT32 &&
        (*(const uint32_t *)value || field_is_repeated(field)))
        (void)snprintf(number, sizeof number, "%u", *(const uint32_t *)value);
    if (field->type == PROTOBUF_C_TYPE_DOUBLE && *(const double *)value != 0)
        (void)snprintf(number, sizeof number, "%.9f", *(const double *)value);

    if (field->type == PROTOBUF_C_TYPE_BOOL && *(const protobuf_c_boolean *)value)
        number[0] = '1';

    const char *text = field->type == PROTOBUF_C_TYPE_STRING ? *(char *const *)value : number;
    if (!*text)
        return true;
    if (strcmp(field->name, "backdate") == 0)
        return units_read_duration(text, &query->last, error) ||
               error_set(error, error->code, "backdate: %s", error->text);
    return query_set(query, field->name, text, error);
}

/* Query, Attach and Detach all name their fields after the parameters of a query. */
static bool apply(struct query *query, const ProtobufCMessage *message, struct error *error)
{
    for (unsigned i = 0; message && i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];

        for (size_t j = 0; j < field_count(message, field); j++) {
            if (!apply_value(query, field, field_value(message, field, j), error))
                return false;
        }
    }
    return query_check(query, error);
}

static bool read_interval(struct command *command, const char *text, struct error *error)
{
    command->interval = DEFAULT_INTERVAL;
    if (*text && !units_read_duration(text, &command->interval, error))
        return error_set(error, error->code, "interval: %s", error->text);
    return command->interval >= SHORTEST_INTERVAL ||
           error_set(error, ERROR_INVALID, "interval: it must be at least %s",
                     units_write_duration(SHORTEST_INTERVAL).text);
}

static bool read_export(struct request *request, const Flametap__V1__Export *export,
                        struct error *error)
{
    request->command.type = COMMAND_PROFILE;
    request->reply = REPLY_FILE;
    request->format = *export->format ? format_find(export->format, error) : format_default();
    if (!request->format)
        return error_set(error, error->code, "format: %s", error->text);
    for (size_t i = 0; i < export->n_options; i++) {
        if (!format_options_set(&request->options, export->options[i]->key,
                                export->options[i]->value, error))
            return error_set(error, error->code, "options: %s", error->text);
    }
    if (!apply(&request->command.query, (const void *)export->query, error))
        return false;
    format_prepare(request->format, &request->command.query);
    return !request->command.query.step ||
           error_set(error, ERROR_INVALID, "step: no format holds a timeline; use get");
}

/* An SDK would send the same again and again, so what is too long is cut rather than refused. */
static bool add_label(struct hello *hello, const char *field, const char *key, const char *value,
                      struct error *error)
{
    char cut_key[QUERY_MAX_TEXT];
    char cut_value[QUERY_MAX_TEXT];
    size_t key_size = text_clean(cut_key, sizeof cut_key, key, strlen(key));

    text_clean(cut_value, sizeof cut_value, value, strlen(value));
    return !*value || query_add_tag(&hello->names, cut_key, key_size, cut_value, error) ||
           error_set(error, error->code, "%s: %s", field, error->text);
}

static bool read_hello(struct hello *hello, const Flametap__V1__Hello *message, struct error *error)
{
    char sampler[32];
    enum kind kind;

    if (!add_label(hello, "sdk", "sdk", message->sdk, error) ||
        !add_label(hello, "service", "service", message->service, error))
        return false;
    for (size_t i = 0; i < message->n_labels; i++) {
        if (!add_label(hello, "labels", message->labels[i]->key, message->labels[i]->value, error))
            return false;
    }
    for (size_t i = 0; i < message->n_pushes; i++) {
        if (!kind_read(message->pushes[i], &kind, error))
            return error_set(error, error->code, "pushes: %s", error->text);
        if (kind_is_of_events(kind))
            return error_set(error, ERROR_INVALID, "an SDK can push cpu or wall, and not %s",
                             kind_name(kind));
        hello->pushes[kind - KIND_CPU] = true;
    }
    text_clean(sampler, sizeof sampler, message->sampler, strlen(message->sampler));
    hello->sampler = arena_text(&hello->names.text, sampler[0] ? sampler : "pushed");
    hello->push_delay = DEFAULT_PUSH_DELAY;
    if (*message->push_delay &&
        !units_read_duration(message->push_delay, &hello->push_delay, error))
        return error_set(error, error->code, "push_delay: %s", error->text);
    return (hello->push_delay > 0 && hello->push_delay <= LONGEST_PUSH_DELAY) ||
           error_set(error, ERROR_INVALID, "push_delay: it must be above 0 and at most %s",
                     units_write_duration(LONGEST_PUSH_DELAY).text);
}

static bool read_demand(struct command *command, const Flametap__V1__Demand *message,
                        struct error *error)
{
    Flametap__V1__Query targets = FLAMETAP__V1__QUERY__INIT;

    targets.n_pid = message->n_pid;
    targets.pid = message->pid;
    targets.n_tags = message->n_tags;
    targets.tags = (Flametap__V1__Query__TagsEntry **)message->tags;
    demand_begin(command);
    return (!*message->kind || demand_set(command, "kind", message->kind, error)) &&
           (!*message->duration || demand_set(command, "duration", message->duration, error)) &&
           apply(&command->query, &targets.base, error) && demand_check(command, error);
}

static bool convert(struct request *converted, const Flametap__V1__Request *request,
                    struct error *error)
{
    struct command *command = &converted->command;
    const void *parameters = NULL;

    switch (request->action_case) {
    case FLAMETAP__V1__REQUEST__ACTION_ATTACH:
        command->type = COMMAND_ATTACH;
        parameters = request->attach;
        break;
    case FLAMETAP__V1__REQUEST__ACTION_DETACH:
        command->type = COMMAND_STOP;
        parameters = request->detach;
        break;
    case FLAMETAP__V1__REQUEST__ACTION_GET:
        command->type = COMMAND_PROFILE;
        parameters = request->get;
        break;
    case FLAMETAP__V1__REQUEST__ACTION_FOLLOW:
        command->type = COMMAND_FOLLOW;
        command->confirm = request->follow->confirm;
        parameters = request->follow->query;
        if (!read_interval(command, request->follow->interval, error))
            return false;
        break;
    case FLAMETAP__V1__REQUEST__ACTION_WATCH:
        command->type = COMMAND_WATCH;
        command->profiles = request->watch->profiles;
        command->confirm = request->watch->confirm;
        parameters = request->watch->query;
        break;
    case FLAMETAP__V1__REQUEST__ACTION_CANCEL:
        command->type = COMMAND_CANCEL;
        break;
    case FLAMETAP__V1__REQUEST__ACTION_LIST_TARGETS:
        command->type = COMMAND_TARGETS;
        parameters = request->list_targets;
        break;
    case FLAMETAP__V1__REQUEST__ACTION_LIST_TRANSACTIONS:
        command->type = COMMAND_TRANSACTIONS;
        parameters = request->list_transactions;
        break;
    case FLAMETAP__V1__REQUEST__ACTION_EXPORT:
        return read_export(converted, request->export, error);
    case FLAMETAP__V1__REQUEST__ACTION_DEMAND:
        return read_demand(command, request->demand, error);
    case FLAMETAP__V1__REQUEST__ACTION_WATCH_WINDOWS:
        command->type = COMMAND_WINDOWS;
        parameters = request->watch_windows;
        break;
    case FLAMETAP__V1__REQUEST__ACTION_HELLO:
        command->type = COMMAND_TARGETS;
        converted->reply = REPLY_WELCOME;
        return read_hello(&converted->hello, request->hello, error);
    default:
        return error_set(error, ERROR_INVALID,
                         "a request needs an action: attach, detach, get, export, follow, watch, "
                         "cancel, demand, watch_windows, list_targets or list_transactions");
    }
    return apply(&command->query, parameters, error);
}

bool request_read(struct request *request, enum wire_encoding encoding, const struct buffer *bytes,
                  size_t most, struct error *error)
{
    struct arena arena = {0};
    ProtobufCMessage *base;
    bool valid =
        wire_read(&base, &flametap__v1__request__descriptor, encoding, bytes, most, &arena, error);
    const Flametap__V1__Request *message = (const Flametap__V1__Request *)base;
    const char *id = message ? message->id : "";

    *request = (struct request){.id = ""};
    text_clean(request->id, sizeof request->id, id, strlen(id));
    if (strcmp(request->id, id) != 0)
        request->id[0] = '\0';
    if (valid && !request->id[0])
        valid = error_set(error, ERROR_INVALID, "a request needs an id of 1 to %d bytes of text",
                          REQUEST_MAX_ID - 1);
    valid = valid && message && convert(request, message, error);
    if (!valid)
        request_free(request);
    arena_free(&arena);
    return valid;
}

void request_free(struct request *request)
{
    query_free(&request->command.query);
    hello_free(&request->hello);
}

Flametap__V1__Query *request_make_filter(const struct query *query, struct arena *arena)
{
    Flametap__V1__Query *message = message_create(arena, &flametap__v1__query__descriptor);
    char duration[32];

    if (!message)
        return NULL;
    (void)snprintf(duration, sizeof duration, "%" PRId64 "ns", query->min_duration);
    message->kind = (char *)(query->kind == KIND_DEFAULT ? "" : kind_name(query->kind));
    message->pid = BUFFER_ITEMS(&query->pids, uint32_t);
    message->n_pid = BUFFER_COUNT(&query->pids, uint32_t);
    message->name = (char *)(query->name ? query->name : "");
    message->status = (char *)(query->status ? query->status : "");
    message->min_duration = (char *)arena_text(arena, query->min_duration ? duration : "");
    message->kept = query->kept;
    message_add_tags(arena, &message->base, "tags", BUFFER_ITEMS(&query->tags, struct tag),
                     BUFFER_COUNT(&query->tags, struct tag));
    return message;
}
