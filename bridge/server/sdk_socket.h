/* The Unix socket on which SDKs find us. */
#ifndef BRIDGE_SERVER_SDK_SOCKET_H
#define BRIDGE_SERVER_SDK_SOCKET_H

#include <sys/types.h>

#include "core/error.h"

#define SDK_SOCKET_NAME_SIZE 109

struct sdk_socket {
    int fd;                          /* it does not block; -1 while closed */
    char name[SDK_SOCKET_NAME_SIZE]; /* a path, or @ and an abstract name */
    ino_t file;                      /* that we made at that path, or 0 */
};

/* With a NULL name, it makes up an abstract one. A socket that a dead bridge left is replaced. */
bool sdk_socket_open(struct sdk_socket *listener, const char *name, mode_t mode,
                     struct error *error);

/* Removes its file, if that is still ours. */
void sdk_socket_close(struct sdk_socket *listener);

#endif
