/* The server's connections. */
#include "bridge/server/visitors.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "bridge/server/allowance.h"
#include "core/ceiling.h"
#include "core/clock.h"
#include "core/heap.h"
#include "core/log.h"
#include "core/util.h"

#define ACCEPTS_PER_TURN 64
#define EVENTS_PER_TURN 64

/* One that has left looks like one that has only shut its sending half, and awaits its answer. */
#define HALF_CLOSED_PATIENCE (2 * SECOND)

/* What the libraries hold for a connection, besides the headers, which a WebSocket has given up. */
#define PLAIN_COST (8 * KIB)
#define TLS_COST (40 * KIB)

/* The ceiling cannot refuse the libraries, and they allocate only when bytes come. So each
 * connection is charged in advance. */
static bool has_room(const struct visitors *visitors, bool tls)
{
    size_t count = visitors->count[ENTRANCE_MAIN] + 1;

    return count * (tls ? TLS_COST : PLAIN_COST) + (count - visitors->streams) * LIMIT_HEADERS <=
           ceiling_room() / 100 * LIMIT_CLIENTS_SHARE;
}

/* Under TLS there is no way to say why without the cost of a handshake. */
static void turn_away(int fd, bool tls, enum mishap mishap, const char *reason)
{
    char bytes[4096];

    mishap_add(mishap, 1);
    log_warning("a client was refused: %s", reason);
    /* To close with a request unread would reset the connection. */
    (void)recv(fd, bytes, sizeof bytes, 0);

    int size = snprintf(bytes, sizeof bytes,
                        "HTTP/1.1 503 Service Unavailable\r\ncontent-type: text/plain\r\n"
                        "content-length: %zu\r\nconnection: close\r\n\r\n%s\n",
                        strlen(reason) + 1, reason);
    if (!tls)
        (void)send(fd, bytes, (size_t)size, MSG_NOSIGNAL);
    (void)close(fd);
}

static void take_in(struct visitors *visitors, int fd, enum entrance entrance,
                    struct lws_vhost *vhost, bool tls)
{
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    /* It closes the socket itself if it cannot take it. */
    struct lws *connection = lws_adopt_descriptor_vhost(
        vhost, LWS_ADOPT_SOCKET | LWS_ADOPT_HTTP | (tls ? LWS_ADOPT_ALLOW_SSL : 0),
        (lws_sock_file_fd_type){.sockfd = fd}, NULL, NULL);
    if (!connection)
        return;

    struct visitor *visitor = heap_malloc(sizeof *visitor);
    if (!visitor || !table_put_pointer(&visitors->all, (uintptr_t)connection, visitor)) {
        free(visitor);
        lws_set_timeout(connection, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_SYNC);
        return;
    }
    *visitor = (struct visitor){.connection = connection, .entrance = entrance};
    visitors->count[entrance]++;
    visitors_await(visitors, connection, AWAIT_REQUEST);
}

bool visitors_accept(struct visitors *visitors, int listener, enum entrance entrance,
                     struct lws_vhost *vhost, bool tls)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        size_t held = visitors->count[entrance];

        if (fd < 0)
            return !error_lacks_descriptor(errno) && errno != ENOMEM && errno != ENOBUFS;
        if (entrance == ENTRANCE_HEALTH && held >= LIMIT_PROBES)
            turn_away(fd, tls, MISHAP_CROWDED, "too many are connected to --health-listen");
        else if (entrance == ENTRANCE_MAIN && held >= visitors->limits.clients)
            turn_away(fd, tls, MISHAP_CROWDED, "too many are connected; see --max-clients");
        else if (entrance == ENTRANCE_MAIN && !has_room(visitors, tls))
            turn_away(fd, tls, MISHAP_CROWDED, "too many are connected; raise --memory");
        else if (!allowance_spares_descriptor(fd, held))
            turn_away(fd, tls, MISHAP_DESCRIPTORS, ALLOWANCE_NO_DESCRIPTORS);
        else
            take_in(visitors, fd, entrance, vhost, tls);
    }
    return true;
}

struct visitor *visitors_find(const struct visitors *visitors, const struct lws *connection)
{
    return table_get_pointer(&visitors->all, (uintptr_t)connection);
}

void visitors_set_reading(struct lws *connection, bool reading)
{
    (void)lws_rx_flow_control(connection, LWS_RXFLOW_REASON_USER_BOOL |
                                              LWS_RXFLOW_REASON_FLAG_PROCESS_NOW |
                                              (reading ? LWS_RXFLOW_REASON_APPLIES_ENABLE
                                                       : LWS_RXFLOW_REASON_APPLIES_DISABLE));
}

static void park(const struct visitors *visitors, struct visitor *visitor, uint32_t until)
{
    struct epoll_event event = {.events = until | EPOLLONESHOT, .data.ptr = visitor->connection};

    visitor->parked = epoll_ctl(visitors->parking, EPOLL_CTL_ADD,
                                lws_get_socket_fd(visitor->connection), &event) == 0;
    if (visitor->parked)
        visitors_set_reading(visitor->connection, false);
}

static void park_if_choked(const struct visitors *visitors, struct visitor *visitor)
{
    if (visitor->plain && !visitor->parked && lws_send_pipe_choked(visitor->connection))
        park(visitors, visitor, EPOLLOUT);
}

static void unpark(const struct visitors *visitors, struct visitor *visitor)
{
    if (!visitor->parked)
        return;
    visitor->parked = false;
    (void)epoll_ctl(visitors->parking, EPOLL_CTL_DEL, lws_get_socket_fd(visitor->connection), NULL);
    visitors_set_reading(visitor->connection, true);
}

void visitors_attend_parked(struct visitors *visitors)
{
    struct epoll_event events[EVENTS_PER_TURN];
    int count = epoll_wait(visitors->parking, events, EVENTS_PER_TURN, 0);

    for (int i = 0; i < count; i++) {
        struct visitor *visitor = visitors_find(visitors, events[i].data.ptr);

        if (visitor && events[i].events & EPOLLOUT)
            unpark(visitors, visitor);
        else if (visitor)
            visitor->deadline = MIN(visitor->deadline, clock_now() + HALF_CLOSED_PATIENCE);
    }
}

void visitors_await(struct visitors *visitors, struct lws *connection, enum awaited awaited)
{
    struct visitor *visitor = visitors_find(visitors, connection);
    int64_t patience = visitors->limits.client_timeout;

    lws_set_timeout(connection, NO_PENDING_TIMEOUT, 0);
    if (!visitor)
        return;
    visitor->awaited = awaited;
    visitor->awaited_since = clock_now();
    unpark(visitors, visitor);
    if (awaited == AWAIT_ANSWER)
        park(visitors, visitor, EPOLLRDHUP);
    else
        park_if_choked(visitors, visitor);
    if (awaited == AWAIT_NOTHING || awaited == AWAIT_ANSWER)
        visitor->deadline = TIME_LATEST;
    else
        visitor->deadline =
            visitor->awaited_since + (awaited == AWAIT_READING ? LIMIT_STALL_FACTOR : 1) * patience;
}

void visitors_forget(struct visitors *visitors, const struct lws *connection)
{
    struct visitor *visitor = visitors_find(visitors, connection);

    if (!visitor)
        return;
    visitors->count[visitor->entrance]--;
    table_remove(&visitors->all, (uintptr_t)connection);
    free(visitor);
}

/* Closing one changes the table, so they are listed first. Returns how many lost by it: one
 * that has had its answer, and has merely kept its connection, has not. */
static size_t close_some(struct visitors *visitors, int64_t now, enum role role)
{
    struct buffer chosen = {0};
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&visitors->all, &position));) {
        const struct visitor *visitor = table_pointer(slot->value);

        if (visitor->deadline <= now || (role != ROLE_NONE && visitor->role == role))
            buffer_append(&chosen, &visitor->connection, sizeof(struct lws *));
    }

    size_t count = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&chosen, struct lws *); i++) {
        struct lws *connection = BUFFER_ITEMS(&chosen, struct lws *)[i];
        struct visitor *visitor = visitors_find(visitors, connection);

        count += !visitor->plain || visitor->awaited != AWAIT_REQUEST || visitor->parked;
        /* Or else the library would wait to send what it has buffered. */
        (void)shutdown(lws_get_socket_fd(connection), SHUT_RDWR);
        visitor->deadline = TIME_LATEST;
        lws_set_timeout(connection, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_SYNC);
    }
    buffer_free(&chosen);
    return count;
}

void visitors_tend(struct visitors *visitors, int64_t now)
{
    size_t count = close_some(visitors, now, ROLE_NONE);
    size_t position = 0;

    /* The library sends what it has buffered without a word to us. */
    for (struct table_slot *slot; (slot = table_next(&visitors->all, &position));)
        park_if_choked(visitors, table_pointer(slot->value));
    mishap_add(MISHAP_TIMEOUT, count);
    if (count)
        log_debug("closed %zu connections that were silent, or were not being read", count);
}

void visitors_close_role(struct visitors *visitors, enum role role)
{
    (void)close_some(visitors, TIME_EARLIEST, role);
}

void visitors_free(struct visitors *visitors)
{
    table_free_pointers(&visitors->all);
}
