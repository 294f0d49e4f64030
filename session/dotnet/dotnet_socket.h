/* Finds a .NET process's diagnostics socket, or works out why it has none.
 * Errors read well after "cannot attach to process N: ". */
#ifndef SESSION_DOTNET_DOTNET_SOCKET_H
#define SESSION_DOTNET_DOTNET_SOCKET_H

#include "session/system/process.h"

/* A descriptor that holds the socket's file, for dotnet_socket_connect(), or -1. A process that
 * has only just started is given a few seconds to create it. The error is ERROR_NOT_FOUND if the
 * process does not run .NET. */
int dotnet_socket_find(const struct process *process, struct error *error);

/* The variable in the contents of `environ` that turns diagnostics off, or NULL. */
const char *dotnet_socket_off_switch(struct buffer *environment);

/* A connection that does not block, whose other end is `process` and no other; or -1. */
int dotnet_socket_connect(int socket_file, const struct process *process, struct error *error);

#endif
