/* The byte stream to a Redis server.
 * hiredis has no TLS before 1.0, and no way to interrupt a call, so the socket is our own. */
#include "bridge/fleet/redis_socket.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <unistd.h>

#include "bridge/server/tls.h"
#include "core/clock.h"
#include "core/util.h"

static bool fail_with(struct error *error, int number)
{
    return error_set(error, ERROR_FAILED, "%s", number ? strerror(number) : "the server hung up");
}

static bool await(const struct redis_socket *socket, short events, struct error *error)
{
    struct pollfd waits[] = {{socket->fd, events, 0}, {socket->interrupt, POLLIN, 0}};
    int ready;

    do
        ready = poll(waits, COUNT_OF(waits), clock_timeout_ms(socket->deadline));
    while (ready < 0 && errno == EINTR);
    if (ready < 0)
        return fail_with(error, errno);
    if (waits[1].revents)
        return error_set(error, ERROR_FAILED, "the wait for it was given up");
    return ready || error_set(error, ERROR_FAILED, "it did not answer in time");
}

/* After a call that returned `result` and moved nothing: waits until it is worth making again. */
static bool await_retry(const struct redis_socket *socket, int result, short events,
                        struct error *error)
{
    int number = errno;

    if (!socket->tls && result < 0 && (number == EAGAIN || number == EINTR))
        return await(socket, events, error);
    if (!socket->tls)
        return fail_with(error, result ? number : 0);

    int kind = SSL_get_error(socket->tls, result);
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
        return await(socket, kind == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, error);

    long verdict = SSL_get_verify_result(socket->tls);
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    if (verdict != X509_V_OK)
        return error_set(error, ERROR_FAILED,
                         "its certificate is not trusted: %s; ca=FILE names an authority",
                         X509_verify_cert_error_string(verdict));
    if (kind == SSL_ERROR_SSL && reason)
        return error_set(error, ERROR_FAILED, "TLS failed: %s", reason);
    return fail_with(error, kind == SSL_ERROR_SYSCALL ? number : 0);
}

static bool connect_to(struct redis_socket *link, const struct addrinfo *peer, struct error *error)
{
    int failure = 0;

    link->fd = socket(peer->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (link->fd < 0 ||
        (connect(link->fd, peer->ai_addr, peer->ai_addrlen) != 0 && errno != EINPROGRESS))
        return fail_with(error, errno);
    if (!await(link, POLLOUT, error))
        return false;
    if (getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure}) != 0)
        failure = errno;
    (void)setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return !failure || fail_with(error, failure);
}

static bool expect_host(SSL *tls, const char *host)
{
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host))
        return true;
    return SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host);
}

static bool shake_hands(struct redis_socket *socket, const struct redis_peer *peer,
                        struct error *error)
{
    SSL_CTX *context = tls_create_client_context();

    if (context && (peer->authority ? SSL_CTX_load_verify_locations(context, peer->authority, NULL)
                                    : SSL_CTX_set_default_verify_paths(context)))
        socket->tls = SSL_new(context);
    SSL_CTX_free(context);
    if (!socket->tls || !expect_host(socket->tls, peer->address.host) ||
        !SSL_set_fd(socket->tls, socket->fd))
        return error_set(error, ERROR_FAILED, "cannot set up TLS with the certificates of %s",
                         peer->authority ? peer->authority : "the system");
    ERR_clear_error();
    for (int result; (result = SSL_connect(socket->tls)) != 1;) {
        if (!await_retry(socket, result, POLLIN, error))
            return false;
    }
    return true;
}

bool redis_socket_open(struct redis_socket *socket, const struct redis_peer *peer,
                       struct error *error)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    bool connected = false;
    char port[16];

    (void)snprintf(port, sizeof port, "%d", peer->address.port);

    int failure = getaddrinfo(peer->address.host, port, &hints, &found);
    if (failure)
        return error_set(error, ERROR_FAILED, "%s", gai_strerror(failure));
    for (const struct addrinfo *next = found; next && !connected; next = next->ai_next) {
        redis_socket_close(socket);
        connected = connect_to(socket, next, error);
    }
    freeaddrinfo(found);
    return connected && (!peer->tls || shake_hands(socket, peer, error));
}

void redis_socket_close(struct redis_socket *socket)
{
    SSL_free(socket->tls);
    socket->tls = NULL;
    if (socket->fd >= 0)
        (void)close(socket->fd);
    socket->fd = -1;
}

bool redis_socket_write(struct redis_socket *socket, const void *bytes, size_t size,
                        struct error *error)
{
    for (const char *rest = bytes; size;) {
        size_t piece = MIN(size, MIB);
        int sent = socket->tls ? SSL_write(socket->tls, rest, (int)piece)
                               : (int)send(socket->fd, rest, piece, MSG_NOSIGNAL);

        if (sent > 0) {
            rest += sent;
            size -= (size_t)sent;
        } else if (!await_retry(socket, sent, POLLOUT, error)) {
            return false;
        }
    }
    return true;
}

size_t redis_socket_read(struct redis_socket *socket, void *bytes, size_t capacity,
                         struct error *error)
{
    for (size_t most = MIN(capacity, MIB);;) {
        int got = socket->tls ? SSL_read(socket->tls, bytes, (int)most)
                              : (int)recv(socket->fd, bytes, most, 0);

        if (got > 0)
            return (size_t)got;
        if (!await_retry(socket, got, POLLIN, error))
            return 0;
    }
}

bool redis_socket_is_abandoned(const struct redis_socket *socket)
{
    return poll(&(struct pollfd){socket->fd, POLLRDHUP, 0}, 1, 0) > 0;
}
