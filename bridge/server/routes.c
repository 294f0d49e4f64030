/* The HTTP routes. */
#include "bridge/server/routes.h"

#include "core/clock.h"
#include "core/demand.h"
#include "core/units.h"
#include "core/util.h"
#include "proto/json.h"
#include "proto/reply.h"

#define USUAL_SECONDS 30
#define MOST_SECONDS 3600

static const struct route routes[] = {
    {"/debug/pprof/profile", COMMAND_PROFILE, TOKEN_PASSWORD, true},
    {"/v1/demand", COMMAND_DEMAND, TOKEN_BEARER, false},
    {"/v1/profile", COMMAND_PROFILE, TOKEN_BEARER, false},
    {"/v1/targets", COMMAND_TARGETS, TOKEN_BEARER, false},
    {"/v1/transactions", COMMAND_TRANSACTIONS, TOKEN_BEARER, false},
};

const struct route *route_find(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (strcmp(routes[i].path, path) == 0)
            return &routes[i];
    }
    return NULL;
}

void route_begin(struct route_request *request, const struct route *route)
{
    struct error never;

    request->route = route;
    request->command.type = route->command;
    request->command.query.kind = route->scraped ? KIND_CPU : KIND_DEFAULT;
    if (route->command == COMMAND_DEMAND)
        demand_begin(&request->command);
    request->format = route->scraped ? format_find("pprof", &never) : format_default();
    format_prepare(request->format, &request->command.query);
}

bool route_apply(struct route_request *request, char *argument, struct error *error)
{
    char *value = argument;
    const char *name = strsep(&value, "=");

    if (!*name && !value)
        return true;
    /* An id that a script left empty must not turn into a profile of everything. */
    if (!value || !*value)
        return error_set(error, ERROR_INVALID, "%.64s: it has no value", name);
    if (request->command.type == COMMAND_DEMAND)
        return demand_set(&request->command, name, value, error);
    if (strcmp(name, "format") == 0) {
        request->format = format_find(value, error);
        if (request->format)
            format_prepare(request->format, &request->command.query);
        return request->format || error_set(error, error->code, "format: %s", error->text);
    }
    if (strcmp(name, "step") == 0)
        return error_set(error, ERROR_INVALID, "step: timelines are only on the WebSocket");
    if (request->route->scraped && strcmp(name, "seconds") == 0)
        return units_read_count(value, 1, MOST_SECONDS, &request->seconds, error) ||
               error_set(error, error->code, "seconds: %s", error->text);
    if (format_options_has(name))
        return format_options_set(&request->options, name, value, error);
    return query_set(&request->command.query, name, value, error);
}

bool route_complete(struct route_request *request, int64_t now, struct error *error)
{
    struct query *query = &request->command.query;
    bool has_time = query->last || query->from || query->to;

    if (request->command.type == COMMAND_DEMAND)
        return demand_check(&request->command, error);
    if (request->seconds && has_time)
        return error_set(error, ERROR_INVALID, "give seconds, or else last, from and to");
    if (request->route->scraped && !has_time && (request->seconds || !query_has_id(query))) {
        query->from = now;
        query->to = now + (int64_t)(request->seconds ? request->seconds : USUAL_SECONDS) * SECOND;
    }
    request->options.now = now;
    return query_check(query, error);
}

void response_set_text(struct response *response, unsigned status, const char *line)
{
    response->status = status;
    response->content_type = "text/plain; charset=utf-8";
    buffer_printf(&response->body, "%s\n", line);
}

void response_set_file(struct response *response, const struct page_file *file, bool gzip)
{
    response->status = 200;
    response->content_type = page_content_type(file);
    response->gzip = gzip;
    if (gzip)
        buffer_append(&response->body, file->gzip, file->gzip_size);
    else
        buffer_append(&response->body, file->bytes, file->size);
}

void response_set_hello(struct response *response, const char *ticket, enum role role,
                        const char *file, const char *socket)
{
    struct buffer *body = &response->body;

    response->status = 200;
    response->content_type = "application/json";
    buffer_printf(body, "{\"ticket\":\"%s\",\"read_only\":%s,\"file\":", ticket,
                  role == ROLE_VIEWER ? "true" : "false");
    json_write_text(body, file);
    buffer_append_text(body, ",\"socket\":");
    json_write_text(body, socket ? socket : "");
    buffer_append_text(body, ",\"formats\":[");
    for (size_t i = 0; format_at(i); i++)
        buffer_printf(body, "%s{\"name\":\"%s\",\"extension\":\"%s\"}", i ? "," : "",
                      format_at(i)->name, format_at(i)->extension);
    buffer_append_text(body, "]}\n");
}

void response_set_error(struct response *response, enum error_code code, const char *line)
{
    static const unsigned statuses[] = {
        [ERROR_FAILED] = 500, [ERROR_INVALID] = 400, [ERROR_NOT_FOUND] = 404,
        [ERROR_GONE] = 410,   [ERROR_LIMIT] = 503,   [ERROR_NOT_PROFILED] = 409};

    response_set_text(response, statuses[code], line);
}

void response_set_answer(struct response *response, const struct route_request *request,
                         const struct answer *answer)
{
    if (answer->failure) {
        response_set_error(response, answer->failure, answer->message);
        return;
    }
    response->status = 200;
    if (!answer->profile) {
        response->content_type = "application/json";
        reply_write_list(&response->body, answer);
        return;
    }

    struct buffer *notes = &response->notes;
    struct error error;
    if (!profile_check_coverage(answer->profile, &error) ||
        !format_write(request->format, answer->profile, &request->options, &response->body, notes,
                      &error)) {
        response_set_error(response, error.code, error.text);
        return;
    }
    response->content_type = request->format->content_type;
    notes->size -= notes->size > 0;
    for (size_t i = 0; i < notes->size; i++)
        notes->data[i] = notes->data[i] == '\n' ? '|' : notes->data[i];
}
