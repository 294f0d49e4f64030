/* The server: the listener and the loop. */
#include "bridge/server.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "bridge/http.h"
#include "bridge/stream.h"
#include "core/clock.h"
#include "core/util.h"
#include "proto/wire.h"

/* libwebsockets sizes its tables by this, and refuses connections beyond it. */
#define MAX_CONNECTIONS 2048

/* Browsers send every cookie that any program on localhost has set. */
#define MAX_HEADER_BYTES (32 * KIB)

#define ACCEPTS_PER_TURN 64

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

static void accept_connections(struct server *server, struct lws *listener)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(lws_get_socket_fd(listener), NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

        /* The listener would stay readable and spin, so it rests until the next turn. */
        if (fd < 0 && (errno == EMFILE || errno == ENFILE))
            (void)lws_rx_flow_control(listener, LWS_RXFLOW_REASON_USER_BOOL |
                                                    LWS_RXFLOW_REASON_APPLIES_DISABLE |
                                                    LWS_RXFLOW_REASON_FLAG_PROCESS_NOW);
        if (fd < 0)
            return;
        (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        /* It closes the socket itself if it cannot take it. */
        (void)lws_adopt_socket_vhost(server->vhost, fd);
    }
}

/* The descriptors that are no connection: the listener, the timer, and the mailbox of answers.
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
    if (descriptor == server->listener)
        accept_connections(server, descriptor);
    else if (descriptor == server->timer)
        server->turn_over =
            read(lws_get_socket_fd(descriptor), &(uint64_t){0}, sizeof(uint64_t)) > 0;
    else
        switchboard_route(&server->board);
    return 0;
}

#define DESCRIPTOR_PROTOCOL "flametap-descriptor"

static const struct lws_protocols protocols[] = {
    {.name = "http", .callback = http_callback, .tx_packet_size = STREAM_FRAGMENT},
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

bool server_open(struct server *server, int listener, struct error *error)
{
    struct lws_context_creation_info info = {.port = CONTEXT_PORT_NO_LISTEN_SERVER,
                                             .protocols = protocols,
                                             .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
                                             .gid = -1,
                                             .uid = -1,
                                             .user = server,
                                             .fd_limit_per_thread = MAX_CONNECTIONS,
                                             .max_http_header_data2 = MAX_HEADER_BYTES};

    lws_set_log_level(0, NULL);
    server->context = lws_create_context(&info);
    server->vhost = server->context ? lws_create_vhost(server->context, &info) : NULL;
    if (server->vhost)
        server->listener = watch_descriptor(server, listener);
    else
        (void)close(listener);
    if (server->listener)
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
    switchboard_close(&server->board);
}

void server_run(struct server *server, int64_t duration)
{
    (void)lws_rx_flow_control(server->listener, LWS_RXFLOW_REASON_USER_BOOL |
                                                    LWS_RXFLOW_REASON_APPLIES_ENABLE |
                                                    LWS_RXFLOW_REASON_FLAG_PROCESS_NOW);
    server->turn_over = false;
    (void)timerfd_settime(lws_get_socket_fd(server->timer), 0,
                          &(struct itimerspec){.it_value = {duration / SECOND, duration % SECOND}},
                          NULL);
    while (!server->turn_over && lws_service(server->context, 0) >= 0)
        continue;
}

void server_wind_down(struct server *server, int64_t deadline)
{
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
    while (server->streams && clock_now() < deadline)
        server_run(server, 10 * MILLISECOND);
}
