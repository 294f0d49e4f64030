/* A WebSocket client of a bridge. */
#include "bridge/commands/client.h"

#include <libwebsockets.h>
#include <poll.h>

#include "bridge/server/access.h"
#include "bridge/server/address.h"
#include "bridge/server/routes.h"
#include "bridge/server/tls.h"
#include "core/clock.h"
#include "core/text.h"
#include "core/util.h"
#include "proto/wire.h"

#define LARGEST_REPLY (256 * MIB)

/* A script may start the bridge and us together. */
#define CONNECT_PATIENCE (2 * SECOND)

struct client {
    const struct client_options *options;
    struct address address;
    bool secure;
    struct tls_trust trust;
    char path[512];
    char authorization[ACCESS_MAX_TOKEN + 16];
    struct lws_context *context;
    struct lws *connection;
    lws_sorted_usec_list_t timer;
    struct buffer inbound;
    struct buffer outbound; /* struct buffer: LWS_PRE spare bytes, and one message */
    bool over;
    bool unanswered;     /* nothing listens there */
    struct error *error; /* its code stays ERROR_NONE if we are the ones to leave */
};

/* Behind a proxy, the link has a prefix. It may also be that of the WebSocket itself. */
static bool read_path(struct client *client, const char *path)
{
    size_t length = strcspn(path, "#?");
    size_t own = strlen(STREAM_PATH);

    while (length && path[length - 1] == '/')
        length--;
    if (length >= own && memcmp(path + length - own, STREAM_PATH, own) == 0)
        length -= own;
    (void)snprintf(client->path, sizeof client->path, "%.*s" STREAM_PATH, (int)length, path);
    return length + own < sizeof client->path && !strpbrk(client->path, " \r\n");
}

static bool read_link(struct client *client, struct error *error)
{
    const char *url = client->options->url;
    const char *token = strstr(url, "#token=");
    const char *site = strstr(url, "://") ? strstr(url, "://") + 3 : url;
    char authority[sizeof(struct address_text)];

    client->secure = text_after(url, "https://") || text_after(url, "wss://");
    token = token ? token + strlen("#token=") : client->options->token;
    (void)snprintf(authority, sizeof authority, "%.*s", (int)strcspn(site, "/#?"), site);
    if ((site != url && !client->secure && !text_after(url, "http://") &&
         !text_after(url, "ws://")) ||
        !read_path(client, site + strcspn(site, "/#?")) ||
        !address_read(&client->address, authority) || !client->address.host[0])
        return error_set(
            error, ERROR_INVALID,
            "'%.*s' is not a bridge's link; give it as serve prints it, http://HOST:PORT/",
            (int)strcspn(url, "#"), url);
    if (client->address.port < 0)
        client->address.port = client->secure ? 443 : 80;
    if (!token || !*token || strlen(token) > ACCESS_MAX_TOKEN || strpbrk(token, "\r\n"))
        return error_set(error, ERROR_INVALID,
                         "the bridge's token is needed; give the whole link that serve printed, in "
                         "quotes, or set FLAMETAP_TOKEN");
    (void)snprintf(client->authorization, sizeof client->authorization, "Bearer %s", token);
    return true;
}

void client_send(struct client *client, const Flametap__V1__Request *request)
{
    struct buffer message = {0};

    (void)buffer_extend(&message, LWS_PRE);
    wire_write(&message, WIRE_BINARY, &request->base);
    if (!BUFFER_PUSH(&client->outbound, message))
        buffer_free(&message);
    (void)lws_callback_on_writable(client->connection);
}

static int leave(struct client *client)
{
    client->over = true;
    lws_cancel_service(client->context);
    return -1;
}

static int receive(struct client *client, const void *bytes, size_t size)
{
    struct arena arena = {0};
    ProtobufCMessage *reply;

    if (client->inbound.size > LARGEST_REPLY || !buffer_append(&client->inbound, bytes, size)) {
        error_no_memory(client->error);
        return leave(client);
    }
    if (!lws_is_final_fragment(client->connection) ||
        lws_remaining_packet_payload(client->connection))
        return 0;

    bool stay =
        wire_read(&reply, &flametap__v1__reply__descriptor, WIRE_BINARY, &client->inbound,
                  LARGEST_REPLY, &arena, client->error) &&
        client->options->heard(client->options->context, client, (Flametap__V1__Reply *)reply);
    arena_free(&arena);
    buffer_clear(&client->inbound);
    return stay ? 0 : leave(client);
}

static void drop_request(struct client *client)
{
    buffer_free(BUFFER_ITEMS(&client->outbound, struct buffer));
    buffer_consume(&client->outbound, sizeof(struct buffer));
}

/* The library takes one message each time that it calls. */
static int send_request(struct client *client)
{
    const struct buffer *message = BUFFER_ITEMS(&client->outbound, struct buffer);

    if (!client->outbound.size)
        return client->outbound.failed ? -1 : 0;
    if (client->outbound.failed || message->failed ||
        lws_write(client->connection, message->data + LWS_PRE, message->size - LWS_PRE,
                  LWS_WRITE_BINARY) < 0)
        return -1;
    drop_request(client);
    if (client->outbound.size)
        (void)lws_callback_on_writable(client->connection);
    return 0;
}

static int refused(struct client *client, unsigned status)
{
    const char *reason =
        "nothing answers there; check that flametap serve is running, the link, and whether that "
        "is http or https";

    if (client->trust.objection && !client->over) {
        error_set(client->error, ERROR_FAILED,
                  "cannot trust the certificate of %s: %s; check the link's host, and --tls-ca",
                  address_write(&client->address).text, client->trust.objection);
        return leave(client);
    }
    if (status == 401)
        reason = "the token is wrong; use the link that serve printed, or its FLAMETAP_TOKEN";
    else if (status == 403)
        reason = "it does not go by that name; start serve with --allow-host";
    else if (status == 503)
        reason = "it takes no more clients for now";
    else if (status)
        reason = "what answers there is not a bridge; check the link";
    client->unanswered = !client->over && !status;
    if (!client->over)
        error_set(client->error, ERROR_FAILED, "cannot connect to %s: %s",
                  address_write(&client->address).text, reason);
    return leave(client);
}

static int callback(struct lws *connection, enum lws_callback_reasons reason, void *user,
                    void *bytes, size_t size)
{
    struct client *client = user;

    switch (reason) {
    case LWS_CALLBACK_CLIENT_APPEND_HANDSHAKE_HEADER:
        return lws_add_http_header_by_token(
            connection, WSI_TOKEN_HTTP_AUTHORIZATION, (const uint8_t *)client->authorization,
            (int)strlen(client->authorization), bytes, *(uint8_t **)bytes + size);
    case LWS_CALLBACK_CLIENT_CONNECTION_ERROR:
        return refused(client, lws_http_client_http_response(connection));
    case LWS_CALLBACK_CLIENT_ESTABLISHED:
        client->connection = connection;
        client_send(client, client->options->greeting);
        return 0;
    case LWS_CALLBACK_CLIENT_WRITEABLE:
        return send_request(client);
    case LWS_CALLBACK_CLIENT_RECEIVE:
        return client->over ? -1 : receive(client, bytes, size);
    case LWS_CALLBACK_CLIENT_CLOSED:
        if (!client->over)
            error_set(client->error, ERROR_FAILED, "the bridge at %s has gone away",
                      address_write(&client->address).text);
        return leave(client);
    default:
        return 0;
    }
}

static void time_is_up(lws_sorted_usec_list_t *timer)
{
    (void)leave(lws_container_of(timer, struct client, timer));
}

/* Returns whether it is worth trying again. */
static bool converse(const struct client_options *options, struct error *error)
{
    static const struct lws_protocols protocols[] = {
        {.name = WIRE_BINARY_NAME, .callback = callback}, {0}};
    struct client client = {.options = options, .error = error};

    error->code = ERROR_NONE;
    if (!read_link(&client, error) ||
        (client.secure &&
         !tls_trust_open(&client.trust, client.address.host, options->authority, error))) {
        tls_trust_close(&client.trust);
        return false;
    }
    client.context = lws_create_context(&(struct lws_context_creation_info){
        .port = CONTEXT_PORT_NO_LISTEN,
        .protocols = protocols,
        .options = client.secure ? LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT : 0,
        .provided_client_ssl_ctx = client.trust.context,
        .gid = -1,
        .uid = -1,
        .fd_limit_per_thread = 8,
        .http_proxy_address = ""});
    if (!client.context) {
        tls_trust_close(&client.trust);
        return error_no_memory(error);
    }

    struct address_text host = address_write(&client.address);
    if (!lws_client_connect_via_info(
            &(struct lws_client_connect_info){.context = client.context,
                                              .address = client.address.host,
                                              .port = client.address.port,
                                              .ssl_connection = client.secure ? LCCSCF_USE_SSL : 0,
                                              .alpn = "http/1.1",
                                              .path = client.path,
                                              .host = host.text,
                                              .protocol = WIRE_BINARY_NAME,
                                              .userdata = &client}))
        (void)refused(&client, 0);
    if (options->deadline != TIME_LATEST)
        lws_sul_schedule(client.context, 0, &client.timer, time_is_up,
                         MAX(options->deadline - clock_now(), 0) / MICROSECOND + 1);
    while (!client.over && lws_service(client.context, 0) >= 0)
        continue;
    lws_context_destroy(client.context);
    tls_trust_close(&client.trust);
    buffer_free(&client.inbound);
    while (client.outbound.size)
        drop_request(&client);
    buffer_free(&client.outbound);
    return client.unanswered;
}

bool client_run(const struct client_options *options, struct error *error)
{
    int64_t deadline = clock_now() + CONNECT_PATIENCE;

    while (converse(options, error) && clock_now() < deadline)
        (void)poll(NULL, 0, 50);
    return error->code == ERROR_NONE;
}
