/* Connects to a socket on which a target listens. Anybody may put a socket in a shared folder, so
 * the other end is checked before a byte is sent. `what` names the socket in errors. */
#ifndef SESSION_SYSTEM_OWN_SOCKET_H
#define SESSION_SYSTEM_OWN_SOCKET_H

#include "session/system/process.h"

/* A connection that does not block, whose other end is `process` and no other; or -1.
 * `socket_file` is an O_PATH descriptor. The error is ERROR_GONE if nobody listens there. */
int own_socket_connect(int socket_file, const struct process *process, const char *what,
                       struct error *error);

/* Says that we may not use `what` of the process, and who may. Returns false. */
bool own_socket_deny(const struct process *process, const char *what, struct error *error);

#endif
