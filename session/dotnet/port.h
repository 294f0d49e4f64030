/* A diagnostic port: a socket of ours at which each .NET runtime of a launched command stops,
 * before its first method, until we have tapped it.
 *
 * The command's children inherit the port, and a runtime would wait at it for ever. So it is kept
 * by an aide. If we are frozen or gone, that lets every runtime pass, for as long as any process
 * has the port in its environment. */
#ifndef SESSION_DOTNET_PORT_H
#define SESSION_DOTNET_PORT_H

#include <sys/types.h>

#include "core/error.h"

struct port;

/* Called for each runtime that descends from the command. It goes on when `held` returns. If it had
 * to be let go before that, `passed` follows. */
struct port_guests {
    void (*held)(void *context, pid_t pid);
    void (*passed)(void *context, pid_t pid);
    void *context;
};

struct port *port_create(struct error *error);

const char *port_path(const struct port *port);

/* Starts the thread that makes those calls. */
bool port_serve(struct port *port, pid_t command, struct port_guests guests, struct error *error);

/* Stops the thread. From now on every runtime passes. */
void port_leave(struct port *port);

/* Removes the port, or leaves that to its keeper if somebody may still come. `port` may be NULL. */
void port_destroy(struct port *port);

#endif
