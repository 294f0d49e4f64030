/* The server: the listener and the loop. */
#include "bridge/server/server.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "bridge/server/allowance.h"
#include "bridge/server/http.h"
#include "bridge/server/stream.h"
#include "bridge/server/unread.h"
#include "core/ceiling.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/util.h"
#include "proto/wire.h"

/* Besides connections: the listeners, the timer, the mailbox, and those of libwebsockets. */
#define OTHER_DESCRIPTORS 16

/* Proxies close a stream that is idle for a minute. */
#define LONGEST_PING_SECONDS 30

struct server *server_of(struct lws *connection)
{
    return lws_context_user(lws_get_context(connection));
}

static const char *copy_header(struct lws *connection, enum lws_token_indexes name, char *out,
                               size_t size)
{
    out[0] = '\0';
    return lws_hdr_copy(connection, out, (int)size, name) < 0 ? NULL : out;
}

struct refusal server_check_access(struct lws *connection, enum token_use use)
{
    char host[300];
    char origin[300];
    char authorization[ACCESS_MAX_HEADER];
    struct credentials credentials = {
        copy_header(connection, WSI_TOKEN_HOST, host, sizeof host),
        copy_header(connection, WSI_TOKEN_ORIGIN, origin, sizeof origin),
        copy_header(connection, WSI_TOKEN_HTTP_AUTHORIZATION, authorization, sizeof authorization)};

    return access_check(&server_of(connection)->access, &credentials, use);
}

struct visitor *server_visitor(struct lws *connection)
{
    return visitors_find(&server_of(connection)->visitors, connection);
}

void server_await(struct lws *connection, enum awaited awaited)
{
    visitors_await(&server_of(connection)->visitors, connection, awaited);
}

/* A listener that cannot accept would stay readable and spin, so it rests until the next turn. */
static void accept_connections(struct server *server, enum entrance entrance)
{
    struct lws *listener = server->listeners[entrance];

    if (!visitors_accept(&server->visitors, lws_get_socket_fd(listener), entrance, server->vhost,
                         server->identity && entrance == ENTRANCE_MAIN))
        visitors_set_reading(listener, false);
}

/* The descriptors that are no connection: the listeners, the timer, the parking, and the answers.
 * libwebsockets has timers of its own, but it spins through the last millisecond of each. */
static int on_descriptor(struct lws *descriptor, enum lws_callback_reasons reason, void *user,
                         void *bytes, size_t size)
{
    (void)user;
    (void)bytes;
    (void)size;
    if (reason != LWS_CALLBACK_RAW_RX_FILE)
        return 0;

    struct server *server = server_of(descriptor);
    if (descriptor == server->listeners[ENTRANCE_MAIN])
        accept_connections(server, ENTRANCE_MAIN);
    else if (descriptor == server->listeners[ENTRANCE_HEALTH])
        accept_connections(server, ENTRANCE_HEALTH);
    else if (descriptor == server->parking)
        visitors_attend_parked(&server->visitors);
    else if (descriptor == server->timer)
        server->turn_over =
            read(lws_get_socket_fd(descriptor), &(uint64_t){0}, sizeof(uint64_t)) > 0;
    else
        switchboard_route(&server->board);
    return 0;
}

/* The first protocol also hears of what concerns all. */
static int on_first_protocol(struct lws *connection, enum lws_callback_reasons reason, void *user,
                             void *bytes, size_t size)
{
    if (reason == LWS_CALLBACK_OPENSSL_LOAD_EXTRA_SERVER_VERIFY_CERTS)
        tls_present(user, server_of(connection)->identity);
    if (reason == LWS_CALLBACK_WSI_DESTROY)
        visitors_forget(&server_of(connection)->visitors, connection);
    return http_callback(connection, reason, user, bytes, size);
}

#define DESCRIPTOR_PROTOCOL "flametap-descriptor"

static const struct lws_protocols protocols[] = {
    {.name = "http", .callback = on_first_protocol, .tx_packet_size = STREAM_FRAGMENT},
    {.name = WIRE_BINARY_NAME,
     .callback = stream_callback,
     .id = WIRE_BINARY,
     .tx_packet_size = STREAM_FRAGMENT},
    {.name = WIRE_JSON_NAME,
     .callback = stream_callback,
     .id = WIRE_JSON,
     .tx_packet_size = STREAM_FRAGMENT},
    {.name = DESCRIPTOR_PROTOCOL, .callback = on_descriptor},
    {0},
};

/* libwebsockets closes `fd` in the end, and also on failure. */
static struct lws *watch_descriptor(struct server *server, int fd)
{
    return fd < 0 ? NULL
                  : lws_adopt_descriptor_vhost(server->vhost, LWS_ADOPT_RAW_FILE_DESC,
                                               (lws_sock_file_fd_type){.filefd = fd},
                                               DESCRIPTOR_PROTOCOL, NULL);
}

/* Its log is the only sign that it has closed a connection for its headers. */
static void log_for_library(int level, const char *line)
{
    (void)level;
    if (!strstr(line, "Ran out of header data space")) {
        log_debug("libwebsockets: %.*s", (int)strcspn(line, "\n"), line);
        return;
    }
    mishap_add(MISHAP_SIZE, 1);
    log_warning("a client was refused: its headers have more than %zu KB; a browser may have to "
                "forget this host's cookies",
                (size_t)LIMIT_HEADERS / KIB);
}

/* Its other levels quote what clients send, and so their tokens. */
void server_log_library(void)
{
    lws_set_log_level(LLL_ERR | LLL_WARN, log_for_library);
}

/* libwebsockets never takes a descriptor beyond the limit that it first sees. Ours is raised only
 * when need be, as a launched command inherits it, so the library is shown what it may become. */
static struct lws_context *create_context(struct lws_context_creation_info *info, uint64_t places)
{
    struct rlimit limit = {0};
    bool known = getrlimit(RLIMIT_NOFILE, &limit) == 0;

    if (known)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    info->fd_limit_per_thread = (unsigned)MIN(places, known ? limit.rlim_max : places);

    struct lws_context *context = lws_create_context(info);
    if (known)
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    return context;
}

/* A little over that many times --client-timeout. Two of them fit the library's 16 bits. */
static uint16_t whole_seconds(int factor, const struct limits *limits)
{
    int64_t timeout = MIN(limits->client_timeout, UINT16_MAX * SECOND);

    return (uint16_t)MIN(factor * timeout / SECOND + 1, UINT16_MAX / 2);
}

static bool start_library(struct server *server)
{
    const struct limits *limits = &server->visitors.limits;
    /* Its own timeouts come after those of bridge/server/visitors.h. */
    uint16_t seconds = whole_seconds(LIMIT_STALL_FACTOR, limits);
    struct lws_context_creation_info info = {.port = CONTEXT_PORT_NO_LISTEN_SERVER,
                                             .protocols = protocols,
                                             .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
                                             .gid = -1,
                                             .uid = -1,
                                             .user = server,
                                             .max_http_header_data2 = LIMIT_HEADERS,
                                             .alpn = "http/1.1",
                                             .timeout_secs = seconds,
                                             .timeout_secs_ah_idle = seconds,
                                             .keepalive_timeout = seconds,
                                             .retry_and_idle_policy = &server->pinging};

    /* A peer that is gone answers no ping. */
    server->pinging.secs_since_valid_ping = MIN(MAX(seconds / 2, 1), LONGEST_PING_SECONDS);
    server->pinging.secs_since_valid_hangup =
        server->pinging.secs_since_valid_ping + whole_seconds(LIMIT_PONG_FACTOR, limits);
    if (server->identity)
        info.options |=
            LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT | LWS_SERVER_OPTION_CREATE_VHOST_SSL_CTX;
    server_log_library();
    server->context = create_context(&info, limits->clients + LIMIT_PROBES + OTHER_DESCRIPTORS);
    server->vhost = server->context ? lws_create_vhost(server->context, &info) : NULL;
    return server->vhost != NULL;
}

bool server_open(struct server *server, const int listeners[ENTRANCE_COUNT], struct error *error)
{
    bool fine = start_library(server);

    ceiling_favour_thread(FAVOUR_SERVER);
    for (int i = 0; i < ENTRANCE_COUNT; i++) {
        if (listeners[i] >= 0 && !fine)
            (void)close(listeners[i]);
        else if (listeners[i] >= 0)
            fine = (server->listeners[i] = watch_descriptor(server, listeners[i])) != NULL;
    }
    if (fine) {
        server->visitors.parking = epoll_create1(EPOLL_CLOEXEC);
        server->parking = watch_descriptor(server, server->visitors.parking);
    }
    if (server->parking)
        server->timer =
            watch_descriptor(server, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    if (server->timer &&
        watch_descriptor(server, fcntl(server->board.answers->fd, F_DUPFD_CLOEXEC, 0)))
        return true;
    server_close(server);
    return error_set(error, ERROR_FAILED, "cannot start the server: out of memory or descriptors");
}

void server_close(struct server *server)
{
    if (server->context)
        lws_context_destroy(server->context);
    server->context = NULL;
    visitors_free(&server->visitors);
    switchboard_close(&server->board);
}

void server_run(struct server *server, int64_t duration)
{
    for (int i = 0; i < ENTRANCE_COUNT; i++) {
        if (server->listeners[i])
            visitors_set_reading(server->listeners[i], true);
    }
    server->turn_over = false;
    (void)timerfd_settime(lws_get_socket_fd(server->timer), 0,
                          &(struct itimerspec){.it_value = {duration / SECOND, duration % SECOND}},
                          NULL);
    while (!server->turn_over && lws_service(server->context, 0) >= 0)
        continue;
    unread_tend(&server->visitors, clock_now());
    visitors_tend(&server->visitors, clock_now());
    log_own_up(clock_now());
}

void server_wind_down(struct server *server, int64_t deadline)
{
    server->stopping = true;
    while ((server->board.calls.count || server->unsent) && clock_now() < deadline)
        server_run(server, 10 * MILLISECOND);
    server->leaving = true;
    for (const struct lws_protocols *protocol = protocols; protocol->name; protocol++) {
        if (protocol->callback == stream_callback)
            (void)lws_callback_on_writable_all_protocol_vhost(
                server->vhost, lws_vhost_name_to_protocol(server->vhost, protocol->name));
    }
    /* A client that is not reading would never answer the close. */
    deadline = MIN(deadline, clock_now() + 200 * MILLISECOND);
    while (server->visitors.streams && clock_now() < deadline)
        server_run(server, 10 * MILLISECOND);
}
