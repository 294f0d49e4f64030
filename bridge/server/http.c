/* HTTP connections. */
#include "bridge/server/http.h"

#include <stdlib.h>

#include "bridge/server/allowance.h"
#include "bridge/server/health.h"
#include "bridge/server/routes.h"
#include "bridge/server/server.h"
#include "bridge/server/stream.h"
#include "bridge/server/unread.h"
#include "bridge/sinks/sinks.h"
#include "core/clock.h"
#include "core/heap.h"
#include "core/log.h"
#include "core/util.h"
#include "proto/wire.h"

#define SINKS_PATH "/v1/sinks"

#define MAX_ARGUMENT (EVENT_MAX_NAME + 64)

/* Proxies take 4 KB of headers. Each target may have a note of its own. */
#define MAX_NOTES 3000
#define MORE_NOTES "|more notes are left out; format=top has them all"

/* One request, from its headers to the last byte of its response. */
struct exchange {
    struct call call;
    struct lws *connection;
    struct route_request request;
    struct response response; /* its body begins with LWS_PRE spare bytes */
    size_t sent;              /* 0 until the headers are out */
    bool head;
};

static bool add_header(struct lws *connection, const char *name, const char *value, uint8_t **at,
                       uint8_t *end)
{
    return lws_add_http_header_by_name(connection, (const uint8_t *)name, (const uint8_t *)value,
                                       (int)strlen(value), at, end) == 0;
}

static const char *fit_notes(struct buffer *notes)
{
    if (notes->size > MAX_NOTES) {
        const uint8_t *cut = memrchr(notes->data, '|', MAX_NOTES);

        notes->size = cut ? (size_t)(cut - notes->data) : 0;
        buffer_append_text(notes, &MORE_NOTES[!cut]);
    }
    return buffer_borrow_text(notes);
}

static bool send_headers(struct lws *connection, struct response *response, bool final)
{
    uint8_t bytes[LWS_PRE + 4096];
    uint8_t *start = bytes + LWS_PRE;
    uint8_t *at = start;
    uint8_t *end = bytes + sizeof bytes;
    const char *notes = fit_notes(&response->notes);

    return !response->body.failed &&
           lws_add_http_common_headers(connection, response->status, response->content_type,
                                       response->body.size - LWS_PRE, &at, end) == 0 &&
           add_header(connection, "cache-control:", "no-store", &at, end) &&
           add_header(connection, "x-content-type-options:", "nosniff", &at, end) &&
           add_header(connection, "content-security-policy:", PAGE_POLICY, &at, end) &&
           add_header(connection, "referrer-policy:", "no-referrer", &at, end) &&
           (response->status != 401 ||
            add_header(connection, "www-authenticate:", "Bearer", &at, end)) &&
           (response->status != 405 ||
            add_header(connection, "allow:", response->post ? "POST" : "GET, HEAD", &at, end)) &&
           (!response->gzip || add_header(connection, "content-encoding:", "gzip", &at, end)) &&
           (!*notes || add_header(connection, "flametap-notes:", notes, &at, end)) &&
           lws_finalize_http_header(connection, &at, end) == 0 &&
           lws_write(connection, start, (size_t)(at - start),
                     LWS_WRITE_HTTP_HEADERS | (final ? LWS_WRITE_H2_STREAM_END : 0)) >= 0;
}

static void free_response(struct response *response)
{
    buffer_free(&response->notes);
    buffer_free(&response->body);
}

static void end_exchange(struct lws *connection)
{
    struct exchange *exchange = lws_get_opaque_user_data(connection);

    if (!exchange)
        return;
    server_of(connection)->unsent -= exchange->response.status != 0;
    switchboard_cancel(&server_of(connection)->board, &exchange->call);
    query_free(&exchange->request.command.query);
    free_response(&exchange->response);
    free(exchange);
    lws_set_opaque_user_data(connection, NULL);
}

static void respond(struct exchange *exchange)
{
    server_of(exchange->connection)->unsent++;
    server_await(exchange->connection, AWAIT_READING);
    (void)lws_callback_on_writable(exchange->connection);
}

static void answered(struct call *call, struct answer *answer)
{
    struct exchange *exchange = (struct exchange *)call;
    struct response *response = &exchange->response;

    response_set_answer(response, &exchange->request, answer);
    answer_destroy(answer);
    if (!unread_admits(&server_of(exchange->connection)->visitors, response->body.size,
                       clock_now())) {
        mishap_add(MISHAP_ANSWER, 1);
        free_response(response);
        (void)buffer_extend(&response->body, LWS_PRE);
        response_set_error(response, ERROR_LIMIT,
                           "other large answers are still being read; ask again soon, or raise "
                           "--memory");
    }
    respond(exchange);
}

size_t http_unsent(struct lws *connection)
{
    const struct exchange *exchange = lws_get_opaque_user_data(connection);

    return exchange ? exchange->response.body.size : 0;
}

static bool read_arguments(struct exchange *exchange, struct error *error)
{
    struct lws *connection = exchange->connection;
    char argument[MAX_ARGUMENT];

    for (int i = 0;; i++) {
        if (lws_hdr_fragment_length(connection, WSI_TOKEN_HTTP_URI_ARGS, i) >= MAX_ARGUMENT)
            return error_set(error, ERROR_INVALID, "a parameter is longer than %d bytes",
                             MAX_ARGUMENT - 1);
        if (lws_hdr_copy_fragment(connection, argument, sizeof argument, WSI_TOKEN_HTTP_URI_ARGS,
                                  i) < 0)
            return route_complete(&exchange->request, clock_now() + clock_wall_offset(), error);
        /* libwebsockets makes a slash of an empty last argument, as in "?last=1s&". */
        if (strcmp(argument, "/") != 0 && !route_apply(&exchange->request, argument, error))
            return false;
    }
}

static bool accepts_gzip(struct lws *connection)
{
    char accepted[256];

    return lws_hdr_copy(connection, accepted, sizeof accepted, WSI_TOKEN_HTTP_ACCEPT_ENCODING) >
               0 &&
           page_may_be_gzip(accepted);
}

static void set_sinks(struct response *response, const struct server *server)
{
    response->status = 200;
    response->content_type = "application/json";
    sinks_write_status(server->sinks, &response->body);
}

static void refuse(struct response *response, struct refusal refusal)
{
    if (refusal.status == 401 || refusal.status == 403)
        mishap_add(MISHAP_DENIED, 1);
    log_debug("refused a request with %u: %s", refusal.status, refusal.reason);
    response_set_text(response, refusal.status, refusal.reason);
}

static bool is_health(const char *path)
{
    return strcmp(path, HEALTH_PATH) == 0 || strcmp(path, METRICS_PATH) == 0;
}

/* The listener for probes gives no secret away, and probes call it by any name. */
static struct refusal check_access(struct lws *connection, const char *path, enum token_use use)
{
    struct visitor *visitor = server_visitor(connection);

    if (!visitor || (visitor->entrance == ENTRANCE_HEALTH && !is_health(path)))
        return access_refuse(404, "only " HEALTH_PATH " and " METRICS_PATH " are served here");
    if (visitor->entrance == ENTRANCE_HEALTH)
        return (struct refusal){0};

    struct refusal refusal = server_check_access(connection, use);
    visitor->role = refusal.role;
    return refusal;
}

/* Returns having set a response, or having made a call. */
static void dispatch(struct exchange *exchange, const char *path)
{
    struct lws *connection = exchange->connection;
    struct response *response = &exchange->response;
    const struct route *route = route_find(path);
    const struct page_file *file = page_find(path);
    const struct server *server = server_of(connection);
    bool hello = strcmp(path, HELLO_PATH) == 0;
    bool sinks = server->sinks && strcmp(path, SINKS_PATH) == 0;
    bool verdict = strcmp(path, HEALTH_PATH) == 0;
    struct refusal refusal = check_access(connection, path,
                                          file || verdict ? TOKEN_NONE
                                          : route         ? route->token
                                                          : TOKEN_BEARER);
    struct error error;

    if (route && !refusal.status && refusal.role != ROLE_OWNER &&
        !command_only_reads(route->command))
        refusal = access_refuse(403, ACCESS_READ_ONLY);
    response->post = route && !command_only_reads(route->command);
    if (route)
        route_begin(&exchange->request, route);
    if (refusal.status)
        refuse(response, refusal);
    else if (strcmp(path, STREAM_PATH) == 0)
        response_set_text(response, 400,
                          "this is a WebSocket; connect with the subprotocol " WIRE_JSON_NAME);
    else if (!route && !file && !hello && !sinks && !is_health(path))
        response_set_text(
            response, 404,
            "there is no such route; use /v1/profile, /v1/transactions or /v1/targets");
    else if (response->post
                 ? !lws_hdr_total_length(connection, WSI_TOKEN_POST_URI)
                 : !exchange->head && !lws_hdr_total_length(connection, WSI_TOKEN_GET_URI))
        response_set_text(response, 405,
                          response->post ? "only POST is served here" : "only GET is served");
    else if (file)
        response_set_file(response, file, accepts_gzip(connection));
    else if (hello)
        response_set_hello(response, server->tickets[refusal.role], refusal.role, server->file,
                           server->socket);
    else if (sinks)
        set_sinks(response, server);
    else if (!route)
        (verdict ? health_set_verdict : health_set_metrics)(response, server, clock_now());
    else if (!read_arguments(exchange, &error) ||
             !switchboard_call(&server_of(connection)->board, &exchange->call,
                               &exchange->request.command, &error))
        response_set_error(response, error.code, error.text);
}

static int begin_exchange(struct lws *connection, const char *path)
{
    struct exchange *exchange = heap_malloc(sizeof *exchange);
    struct visitor *visitor = server_visitor(connection);

    end_exchange(connection);
    if (!exchange)
        return -1;
    if (visitor)
        visitor->plain = true;
    *exchange = (struct exchange){.call.answered = answered,
                                  .connection = connection,
                                  .request = {.options.period = server_of(connection)->period},
                                  .head = lws_hdr_total_length(connection, WSI_TOKEN_HEAD_URI) > 0};
    lws_set_opaque_user_data(connection, exchange);
    if (!buffer_extend(&exchange->response.body, LWS_PRE))
        return -1;
    dispatch(exchange, path);
    if (exchange->response.status)
        respond(exchange);
    else
        server_await(connection, AWAIT_ANSWER);
    return 0;
}

static int send_more(struct lws *connection)
{
    struct exchange *exchange = lws_get_opaque_user_data(connection);

    if (!exchange || !exchange->response.status)
        return 0;

    struct buffer *body = &exchange->response.body;
    if (!exchange->sent) {
        bool final = exchange->head || body->size == LWS_PRE;

        if (!send_headers(connection, &exchange->response, final))
            return -1;
        exchange->sent = final ? body->size : LWS_PRE;
    } else {
        size_t size = MIN(body->size - exchange->sent, STREAM_FRAGMENT);

        if (lws_write(connection, body->data + exchange->sent, size,
                      exchange->sent + size == body->size ? LWS_WRITE_HTTP_FINAL : LWS_WRITE_HTTP) <
            0)
            return -1;
        exchange->sent += size;
    }
    if (exchange->sent < body->size) {
        server_await(connection, AWAIT_READING);
        (void)lws_callback_on_writable(connection);
        return 0;
    }
    end_exchange(connection);
    if (lws_http_transaction_completed(connection))
        return -1;
    server_await(connection, lws_partial_buffered(connection) ? AWAIT_READING : AWAIT_REQUEST);
    return 0;
}

struct offer {
    bool ours; /* a subprotocol that we speak */
    enum role ticket;
};

static struct offer read_offer(struct lws *connection)
{
    struct offer offer = {0};
    char offered[1024] = "";

    (void)lws_hdr_copy(connection, offered, sizeof offered, WSI_TOKEN_PROTOCOL);
    for (char *rest = offered; rest;) {
        const char *name = strsep(&rest, ", ");

        offer.ours |= strcmp(name, WIRE_BINARY_NAME) == 0 || strcmp(name, WIRE_JSON_NAME) == 0;
        for (enum role role = ROLE_VIEWER; role < ROLE_COUNT; role++) {
            if (access_is_ticket(server_of(connection)->tickets[role], name))
                offer.ticket = role;
        }
    }
    return offer;
}

static struct refusal check_upgrade(struct lws *connection)
{
    struct offer offer = read_offer(connection);
    struct refusal refusal =
        check_access(connection, STREAM_PATH, offer.ticket ? TOKEN_NONE : TOKEN_BEARER);
    char path[sizeof STREAM_PATH + 1] = "";

    (void)lws_hdr_copy(connection, path, sizeof path, WSI_TOKEN_GET_URI);
    if (refusal.status)
        return refusal;
    if (offer.ticket)
        server_visitor(connection)->role = offer.ticket;
    if (strcmp(path, STREAM_PATH) != 0)
        return access_refuse(404, "the WebSocket is at " STREAM_PATH);
    if (!offer.ours)
        return access_refuse(400,
                             "ask for the subprotocol " WIRE_BINARY_NAME " or " WIRE_JSON_NAME);
    return refusal;
}

/* This is the last moment at which an upgrade can be refused with a status. */
static int confirm_websocket(struct lws *connection)
{
    struct refusal refusal = check_upgrade(connection);
    struct response response = {0};

    if (!refusal.status)
        return 0;
    if (!buffer_extend(&response.body, LWS_PRE))
        return -1;
    refuse(&response, refusal);

    bool sent = send_headers(connection, &response, false) &&
                lws_write(connection, response.body.data + LWS_PRE, response.body.size - LWS_PRE,
                          LWS_WRITE_HTTP_FINAL) >= 0;
    free_response(&response);
    return sent ? 1 : -1;
}

/* `protocol` is the header itself. libwebsockets has no result that declines an upgrade, but it
 * reads the header again after this, and goes on in HTTP/1.1 if that names nothing it knows.
 *
 * It has refused any other protocol already. 4.1 asks all the same, and by then may have freed the
 * headers. */
static int confirm_upgrade(struct lws *connection, char *protocol)
{
    if (!lws_hdr_total_length(connection, WSI_TOKEN_UPGRADE))
        return -1;
    if (strcasecmp(protocol, "h2c") == 0) {
        protocol[0] = '\0';
        return 0;
    }
    return strcasecmp(protocol, "websocket") == 0 ? confirm_websocket(connection) : -1;
}

int http_callback(struct lws *connection, enum lws_callback_reasons reason, void *user, void *bytes,
                  size_t size)
{
    (void)user;
    (void)size;
    switch (reason) {
    case LWS_CALLBACK_HTTP:
        return begin_exchange(connection, bytes);
    case LWS_CALLBACK_HTTP_WRITEABLE:
        return send_more(connection);
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
        return confirm_upgrade(connection, bytes);
    case LWS_CALLBACK_CLOSED_HTTP:
    case LWS_CALLBACK_HTTP_DROP_PROTOCOL:
        end_exchange(connection);
        return 0;
    case LWS_CALLBACK_ESTABLISHED:
        /* The client named this callback's protocol before ours. */
        return -1;
    default:
        return 0;
    }
}
