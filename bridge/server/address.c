/* HOST:PORT, and listening there.
 * libwebsockets would listen on every address when asked for one, so the socket is our own. */
#include "bridge/server/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "core/units.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

bool address_read(struct address *address, const char *text)
{
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    size_t length = strspn(host, bracketed ? HOST_CHARACTERS ":%" : HOST_CHARACTERS);
    const char *rest = host + length;
    struct error ignored;
    uint64_t port;

    if (length >= sizeof address->host || (bracketed && *rest++ != ']'))
        return false;
    memcpy(address->host, host, length);
    address->host[length] = '\0';
    address->port = -1;
    if (!*rest)
        return true;
    if (*rest != ':' || !units_read_count(rest + 1, 0, UINT16_MAX, &port, &ignored))
        return false;
    address->port = (int)port;
    return true;
}

struct address_text address_write(const struct address *address)
{
    bool bracketed = strchr(address->host, ':') != NULL;
    struct address_text out;

    (void)snprintf(out.text, sizeof out.text, "%s%s%s:%d", bracketed ? "[" : "", address->host,
                   bracketed ? "]" : "", address->port);
    return out;
}

bool address_is_loopback(const struct address *address)
{
    struct in6_addr six;
    struct in_addr four;

    if (inet_pton(AF_INET, address->host, &four) == 1)
        return ntohl(four.s_addr) >> 24 == 127;
    if (inet_pton(AF_INET6, address->host, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six);
    return strcasecmp(address->host, "localhost") == 0;
}

union socket_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

static bool resolve(const struct address *address, union socket_address *out, socklen_t *size,
                    const char *option, struct error *error)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    char port[16];

    (void)snprintf(port, sizeof port, "%d", address->port);

    int failure = getaddrinfo(address->host, port, &hints, &found);
    if (failure || !found)
        return error_set(error, ERROR_FAILED, "cannot listen on %s: %s; check %s", address->host,
                         gai_strerror(failure), option);

    /* Most clients try a name's IPv4 address sooner or later; not all try its IPv6 one. */
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *next = found; next; next = next->ai_next) {
        if (chosen->ai_family != AF_INET && next->ai_family == AF_INET)
            chosen = next;
    }
    memcpy(out, chosen->ai_addr, chosen->ai_addrlen);
    *size = chosen->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

static bool is_loopback(const union socket_address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->four.sin_addr.s_addr) >> 24 == 127;
    return IN6_IS_ADDR_LOOPBACK(&address->six.sin6_addr);
}

static bool check_loopback(const struct address *address, const union socket_address *where,
                           const char *lack, struct error *error)
{
    return is_loopback(where) ||
           error_set(error, ERROR_INVALID, "listening on %s, beyond loopback, needs %s",
                     address->host, lack);
}

bool address_check_loopback(const struct address *address, const char *lack, struct error *error)
{
    union socket_address where = {0};

    return !resolve(address, &where, &(socklen_t){0}, "", error) ||
           check_loopback(address, &where, lack, error);
}

int address_listen(struct address *address, const char *option, const char *lack,
                   struct error *error)
{
    union socket_address where = {0};
    socklen_t size = 0;

    if (!resolve(address, &where, &size, option, error))
        return -1;
    if (lack && !check_loopback(address, &where, lack, error))
        return -1;

    int fd = socket(where.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, &where.any, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, &where.any, &size) == 0) {
        address->port =
            ntohs(where.any.sa_family == AF_INET ? where.four.sin_port : where.six.sin6_port);
        return fd;
    }
    error_set(error, ERROR_FAILED, "cannot listen on %s: %s; choose another address with %s",
              address_write(address).text, strerror(errno), option);
    if (fd >= 0)
        (void)close(fd);
    return -1;
}
