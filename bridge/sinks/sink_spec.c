/* The table of kinds of sink, and the reading of --sink. */
#include "bridge/sinks/sink_spec.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "bridge/settings/secrets.h"
#include "core/clock.h"
#include "core/limit.h"
#include "core/units.h"
#include "core/util.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define DEFAULT_FLUSH_TIME (5 * SECOND)
#define LEAST_QUEUE KIB

static const struct sink_kind *const kinds[] = {
    &sink_sentry, &sink_pyroscope, &sink_otlp, &sink_arclamp, &sink_fleet,
};

/* The parameters of a query that still mean something when it is asked again for each window. */
static const char *const filters[] = {
    "kind", "pid",   "thread", "name", "status",     "min_duration", "percentile", "max_percentile",
    "tag",  "focus", "lines",  "idle", "max_stacks", "kept",         NULL,
};

static bool is_listed(const char *const *names, const char *name)
{
    while (names && *names && strcmp(*names, name) != 0)
        names++;
    return names && *names;
}

static void write_names(struct buffer *out, const char *const *names)
{
    for (; names && *names; names++)
        buffer_printf(out, "%s, ", *names);
}

static bool find_kind(struct sink_spec *spec, const char *text, size_t length, struct error *error)
{
    struct buffer names = {0};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strlen(kinds[i]->name) == length && memcmp(kinds[i]->name, text, length) == 0)
            spec->kind = kinds[i];
        buffer_printf(&names, "%s%s", i ? ", " : "", kinds[i]->name);
    }
    if (!spec->kind)
        error_set(error, ERROR_INVALID, "write KIND=URL, where KIND is one of %s",
                  buffer_borrow_text(&names));
    buffer_free(&names);
    return spec->kind != NULL;
}

static bool read_interval(struct sink_spec *spec, const char *value, struct error *error)
{
    int64_t longest = spec->kind->longest_interval;

    if (!units_read_duration(value, &spec->interval, error))
        return false;
    if (spec->interval < SHORTEST_INTERVAL)
        return error_set(error, ERROR_INVALID, "it must be at least %s",
                         units_write_duration(SHORTEST_INTERVAL).text);
    return !longest || spec->interval <= longest ||
           error_set(error, ERROR_INVALID, "this backend takes at most %s at a time",
                     units_write_duration(longest).text);
}

static bool read_queue(struct sink_spec *spec, const char *value, struct error *error)
{
    return units_read_size(value, &spec->queue_limit, error) &&
           (spec->queue_limit >= LEAST_QUEUE ||
            error_set(error, ERROR_INVALID, "it must be at least 1KB"));
}

static bool read_authority(struct sink_spec *spec, const char *path, struct error *error)
{
    spec->authority = path;
    return access(path, R_OK) == 0 ||
           error_set(error, ERROR_INVALID, "cannot read %s: %s", path, strerror(errno));
}

/* What was given may be the secret itself, by mistake, so it is not quoted. */
static bool read_variable(struct sink_spec *spec, const char *name, struct error *error)
{
    const char *value = getenv(name);

    spec->variable = name;
    return (value && *value) ||
           error_set(error, ERROR_INVALID, "it must name an environment variable that is set");
}

static bool refuse_parameter(const struct sink_spec *spec, struct error *error)
{
    struct buffer names = {0};

    write_names(&names, filters);
    write_names(&names, spec->kind->options);
    error_set(error, ERROR_INVALID,
              "a sink has no such parameter; use %srate, interval, queue, flush, ca or credentials",
              buffer_borrow_text(&names));
    buffer_free(&names);
    return false;
}

static bool apply(struct sink_spec *spec, struct tag parameter, struct error *error)
{
    const char *name = parameter.key;
    const char *value = parameter.value;

    if (!*value)
        return error_set(error, ERROR_INVALID, "it has no value");
    if (strcmp(name, "rate") == 0)
        return units_read_rate(value, &spec->period, error);
    if (strcmp(name, "interval") == 0)
        return read_interval(spec, value, error);
    if (strcmp(name, "queue") == 0)
        return read_queue(spec, value, error);
    if (strcmp(name, "flush") == 0)
        return units_read_duration(value, &spec->flush_time, error);
    if (strcmp(name, "ca") == 0)
        return read_authority(spec, value, error);
    if (strcmp(name, "credentials") == 0)
        return read_variable(spec, value, error);
    if (is_listed(filters, name))
        return BUFFER_PUSH(&spec->filters, parameter) || error_no_memory(error);
    if (!is_listed(spec->kind->options, name))
        return refuse_parameter(spec, error);
    if (tags_find(&spec->options, name))
        return error_set(error, ERROR_INVALID, "it is given twice");
    return BUFFER_PUSH(&spec->options, parameter) || error_no_memory(error);
}

static bool read_parameters(struct sink_spec *spec, const char *text, struct error *error)
{
    struct buffer list = {0};
    bool valid = url_read_parameters(&list, text, &spec->text, error);

    for (size_t i = 0; valid && i < BUFFER_COUNT(&list, struct tag); i++) {
        struct tag parameter = BUFFER_ITEMS(&list, struct tag)[i];

        valid = apply(spec, parameter, error) ||
                error_set(error, error->code, "%.64s: %s", parameter.key, error->text);
    }
    buffer_free(&list);
    return valid;
}

/* `text` is what follows the kind: =URL?PARAMETERS, ?PARAMETERS or nothing. */
static bool read_url(struct sink_spec *spec, const char *text, struct error *error)
{
    const struct sink_kind *kind = spec->kind;
    const char *inherited = secret_copy_variable(kind->url_variable, &spec->text);
    bool given = text[0] == '=' && text[1] && text[1] != '?';
    const char *parameters = strchr(text, '?');

    if (!given && !inherited)
        return error_set(error, ERROR_INVALID, "it needs a URL; write %s=URL%s%s", kind->name,
                         kind->url_variable ? ", or set " : "",
                         kind->url_variable ? kind->url_variable : "");
    if (!url_read(&spec->url, given ? text + 1 : inherited, &spec->text, error))
        return given ? false
                     : error_set(error, error->code, "%s: %s", kind->url_variable, error->text);
    if (spec->url.user[0] && !kind->takes_user)
        return error_set(error, ERROR_INVALID, "its URL takes no user; put credentials in %s",
                         kind->variable);
    return read_parameters(spec, parameters ? parameters + 1 : "", error);
}

static bool read_credentials(struct sink_spec *spec, struct error *error)
{
    spec->credentials = secret_copy_variable(spec->variable, &spec->text);
    for (const char *at = spec->credentials; at && *at; at++) {
        if (iscntrl((unsigned char)*at))
            return error_set(error, ERROR_INVALID, "%s holds a control character", spec->variable);
    }
    return true;
}

static bool check_kind(const struct sink_spec *spec, struct error *error)
{
    if (!kind_is_of_events(spec->only))
        return true;
    if (spec->kind->only_time)
        return error_set(error, ERROR_INVALID, "kind: %s; send %s to pyroscope or otlp",
                         spec->kind->only_time, kind_name(spec->only));
    return !spec->period ||
           error_set(error, ERROR_INVALID,
                     "rate: only samples of time are thinned, and %s is sent whole",
                     kind_name(spec->only));
}

static bool check(struct sink_spec *spec, int64_t history, struct error *error)
{
    struct query query = {0};
    bool valid = sink_spec_query(spec, &query, error) && query_check(&query, error);

    spec->only = query.kind;
    valid = valid && check_kind(spec, error);
    query_free(&query);
    if (!spec->interval)
        spec->interval = MAX(MIN(spec->kind->interval, history / 2), SHORTEST_INTERVAL);
    return valid && (spec->interval <= history / 2 ||
                     error_set(error, ERROR_INVALID,
                               "interval: it must be at most half of --history, which is %s",
                               units_write_duration(history).text));
}

static void make_name(struct sink_spec *spec)
{
    const struct url *url = &spec->url;
    struct buffer name = {0};

    buffer_printf(&name, "%s=", spec->kind->name);
    url_write_site(&name, url);
    buffer_append_text(&name, url->path);
    spec->name = arena_text(&spec->text, buffer_borrow_text(&name));
    buffer_free(&name);
}

bool sink_spec_read(struct sink_spec *spec, const char *text, int64_t history, struct error *error)
{
    size_t length = strcspn(text, "=?");

    *spec = (struct sink_spec){.flush_time = DEFAULT_FLUSH_TIME, .queue_limit = LIMIT_SINK_QUEUE};
    if (!find_kind(spec, text, length, error))
        return false;
    spec->variable = spec->kind->variable;
    if (!read_url(spec, text + length, error) || !read_credentials(spec, error) ||
        !check(spec, history, error))
        return false;
    make_name(spec);
    return !spec->text.failed || error_no_memory(error);
}

void sink_spec_free(struct sink_spec *spec)
{
    buffer_free(&spec->filters);
    buffer_free(&spec->options);
    arena_free(&spec->text);
}

bool sink_spec_query(const struct sink_spec *spec, struct query *query, struct error *error)
{
    for (size_t i = 0; i < BUFFER_COUNT(&spec->filters, struct tag); i++) {
        const struct tag *filter = &BUFFER_ITEMS(&spec->filters, struct tag)[i];

        if (!query_set(query, filter->key, filter->value, error))
            return false;
    }
    return true;
}
