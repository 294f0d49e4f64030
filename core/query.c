/* A query: which samples. */
#include "core/query.h"

#include <string.h>
#include <strings.h>

#include "core/clock.h"
#include "core/frame.h"
#include "core/table.h"
#include "core/text.h"
#include "core/units.h"
#include "core/util.h"

#define LONGEST_LIST 10000
#define MOST_STACKS 1000000

bool id_is_set(const uint8_t *id, size_t size)
{
    return id[0] != 0 || memcmp(id, id + 1, size - 1) != 0;
}

static bool read_text(struct query *query, const char *value, size_t size, size_t most,
                      const char **out, struct error *error)
{
    char clean[EVENT_MAX_NAME];

    if (size >= most)
        return error_set(error, ERROR_INVALID, "it is longer than %zu bytes", most - 1);
    text_clean(clean, most, value, size);
    *out = arena_text(&query->text, clean);
    return !query->text.failed || error_no_memory(error);
}

static bool read_id(uint8_t *id, size_t size, const char *value, struct error *error)
{
    if (!text_from_hex(id, size, value) || !id_is_set(id, size))
        return error_set(error, ERROR_INVALID,
                         "'%.64s' is not %zu hexadecimal digits, not all zero", value, 2 * size);
    return true;
}

static bool add_number(struct buffer *list, const char *value, struct error *error)
{
    uint64_t count;

    if (!units_read_count(value, 1, UINT32_MAX, &count, error))
        return false;
    if (BUFFER_COUNT(list, uint32_t) == QUERY_MAX_IDS)
        return error_set(error, ERROR_INVALID, "it is given more than %d times", QUERY_MAX_IDS);

    uint32_t number = (uint32_t)count;
    return BUFFER_PUSH(list, number) || error_no_memory(error);
}

bool query_add_tag(struct query *query, const char *key, size_t key_size, const char *value,
                   struct error *error)
{
    struct tag tag;

    if (!key_size)
        return error_set(error, ERROR_INVALID, "it needs a key");
    if (BUFFER_COUNT(&query->tags, struct tag) == QUERY_MAX_TAGS)
        return error_set(error, ERROR_INVALID, "there are more than %d", QUERY_MAX_TAGS);
    return read_text(query, key, key_size, QUERY_MAX_TEXT, &tag.key, error) &&
           read_text(query, value, strlen(value), QUERY_MAX_TEXT, &tag.value, error) &&
           (BUFFER_PUSH(&query->tags, tag) || error_no_memory(error));
}

static bool add_tag(struct query *query, const char *value, struct error *error)
{
    const char *colon = strchr(value, ':');

    if (!colon)
        return error_set(error, ERROR_INVALID, "'%.64s' is not of the form key:value", value);
    return query_add_tag(query, value, (size_t)(colon - value), colon + 1, error);
}

static bool read_last(struct query *query, const char *value, struct error *error)
{
    return units_read_duration(value, &query->last, error) &&
           (query->last > 0 || error_set(error, ERROR_INVALID, "it must be longer than 0"));
}

static bool read_limit(uint32_t *limit, uint32_t most, const char *value, struct error *error)
{
    uint64_t count = 0;
    bool valid = units_read_count(value, 1, most, &count, error);

    *limit = (uint32_t)count;
    return valid;
}

static bool read_step(struct query *query, const char *value, struct error *error)
{
    return units_read_duration(value, &query->step, error) &&
           ((query->step >= MILLISECOND && query->step <= 86400 * SECOND) ||
            error_set(error, ERROR_INVALID, "it must be from 1ms to 24h"));
}

static bool read_max_percentile(struct query *query, const char *value, struct error *error)
{
    return units_read_number(value, 100, &query->max_percentile, error) &&
           (query->max_percentile > 0 || error_set(error, ERROR_INVALID, "it must be above 0"));
}

static bool apply(struct query *query, const char *name, const char *value, struct error *error)
{
    if (strcmp(name, "kind") == 0)
        return kind_read(value, &query->kind, error);
    if (strcmp(name, "pid") == 0)
        return add_number(&query->pids, value, error);
    if (strcmp(name, "thread") == 0)
        return add_number(&query->threads, value, error);
    if (strcmp(name, "last") == 0)
        return read_last(query, value, error);
    if (strcmp(name, "from") == 0)
        return units_read_time(value, &query->from, error);
    if (strcmp(name, "to") == 0)
        return units_read_time(value, &query->to, error);
    if (strcmp(name, "trace_id") == 0)
        return read_id(query->trace_id, sizeof query->trace_id, value, error);
    if (strcmp(name, "span_id") == 0)
        return read_id(query->span_id, sizeof query->span_id, value, error);
    if (strcmp(name, "name") == 0)
        return read_text(query, value, strlen(value), QUERY_MAX_TEXT, &query->name, error);
    if (strcmp(name, "status") == 0)
        return read_text(query, value, strlen(value), QUERY_MAX_TEXT, &query->status, error);
    if (strcmp(name, "min_duration") == 0)
        return units_read_duration(value, &query->min_duration, error);
    if (strcmp(name, "percentile") == 0)
        return units_read_number(value, 100, &query->percentile, error);
    if (strcmp(name, "tag") == 0)
        return add_tag(query, value, error);
    if (strcmp(name, "focus") == 0)
        return read_text(query, value, frame_name_length(value), EVENT_MAX_NAME, &query->focus,
                         error);
    if (strcmp(name, "lines") == 0)
        return units_read_switch(value, &query->lines, error);
    if (strcmp(name, "idle") == 0)
        return units_read_switch(value, &query->idle, error);
    if (strcmp(name, "kept") == 0)
        return units_read_switch(value, &query->kept, error);
    if (strcmp(name, "limit") == 0)
        return read_limit(&query->limit, LONGEST_LIST, value, error);
    if (strcmp(name, "max_percentile") == 0)
        return read_max_percentile(query, value, error);
    if (strcmp(name, "max_stacks") == 0)
        return read_limit(&query->max_stacks, MOST_STACKS, value, error);
    if (strcmp(name, "step") == 0)
        return read_step(query, value, error);
    if (strcmp(name, "in_order") == 0)
        return units_read_switch(value, &query->in_order, error);
    return error_set(error, ERROR_INVALID,
                     "there is no such parameter; use kind, pid, thread, last, from, to, trace_id, "
                     "span_id, name, status, min_duration, percentile, max_percentile, tag, focus, "
                     "kept, lines, idle, max_stacks, step, in_order or limit");
}

bool query_set(struct query *query, const char *parameter, const char *value, struct error *error)
{
    return apply(query, parameter, value, error) ||
           error_set(error, error->code, "%.64s: %s", parameter, error->text);
}

bool query_check(const struct query *query, struct error *error)
{
    if (query->last && query->from)
        return error_set(error, ERROR_INVALID, "give last or from, not both");
    if (query->from && query->to && query->from >= query->to)
        return error_set(error, ERROR_INVALID, "from must be earlier than to");
    if (query->max_percentile > 0 && query->max_percentile < query->percentile)
        return error_set(error, ERROR_INVALID, "percentile must not be above max_percentile");
    if (query->step && query->focus)
        return error_set(error, ERROR_INVALID, "a timeline has no stacks; give step or focus");
    return true;
}

void query_free(struct query *query)
{
    buffer_free(&query->pids);
    buffer_free(&query->threads);
    buffer_free(&query->tags);
    arena_free(&query->text);
    *query = (struct query){0};
}

bool query_has_id(const struct query *query)
{
    return id_is_set(query->trace_id, sizeof query->trace_id) ||
           id_is_set(query->span_id, sizeof query->span_id);
}

bool query_has_percentile(const struct query *query)
{
    return query->percentile > 0 || query->max_percentile > 0;
}

bool query_names_transactions(const struct query *query)
{
    return query_has_id(query) || query->name || query->status || query->min_duration ||
           query_has_percentile(query) || query->kept;
}

static bool allows(const struct buffer *list, uint32_t number)
{
    for (size_t i = 0; i < BUFFER_COUNT(list, uint32_t); i++) {
        if (BUFFER_ITEMS(list, uint32_t)[i] == number)
            return true;
    }
    return list->size == 0;
}

bool query_wants_pid(const struct query *query, uint32_t pid)
{
    return allows(&query->pids, pid);
}

bool query_wants_thread(const struct query *query, uint32_t thread)
{
    return allows(&query->threads, thread);
}

bool query_hides_idle(const struct query *query)
{
    return !query->idle && !query->threads.size && !query->focus;
}

bool query_wants_status(const struct query *query, const char *status)
{
    const char *wanted = query->status;

    if (!wanted || strcmp(wanted, status) == 0)
        return true;
    return strlen(status) == 3 && wanted[0] == status[0] && strcasecmp(wanted + 1, "xx") == 0;
}

uint64_t tags_hash(const struct tag *tags, size_t count)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < count; i++)
        hash += hash_text(tags[i].value, hash_text(tags[i].key, 0));
    return hash;
}

const char *tags_find(const struct buffer *tags, const char *key)
{
    for (size_t i = 0; i < BUFFER_COUNT(tags, struct tag); i++) {
        if (strcmp(BUFFER_ITEMS(tags, struct tag)[i].key, key) == 0)
            return BUFFER_ITEMS(tags, struct tag)[i].value;
    }
    return NULL;
}
