/* The byte stream to a Redis server: TCP, with TLS if asked for.
 * Each call blocks until it is done, until `deadline`, or until `interrupt` is readable. */
#ifndef BRIDGE_FLEET_REDIS_SOCKET_H
#define BRIDGE_FLEET_REDIS_SOCKET_H

#include <stddef.h>
#include <stdint.h>

#include "bridge/server/address.h"

struct redis_peer {
    struct address address;
    bool tls;
    const char *authority; /* a file of certificates to trust, or NULL for the system's */
};

struct redis_socket {
    int fd;        /* -1 while it is closed */
    int interrupt; /* or -1 */
    int64_t deadline;
    struct ssl_st *tls;
};

/* The certificate must name the host, and come from a trusted authority. Only looking
 * the name up may outlast the deadline. Close it after a failure too. */
bool redis_socket_open(struct redis_socket *socket, const struct redis_peer *peer,
                       struct error *error);
void redis_socket_close(struct redis_socket *socket);

bool redis_socket_write(struct redis_socket *socket, const void *bytes, size_t size,
                        struct error *error);

/* The number of bytes that came, or 0 after a failure. */
size_t redis_socket_read(struct redis_socket *socket, void *bytes, size_t capacity,
                         struct error *error);

/* Whether the server has hung up. It does not block. */
bool redis_socket_is_abandoned(const struct redis_socket *socket);

#endif
