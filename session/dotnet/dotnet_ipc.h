/* A client of the .NET diagnostics protocol. Each command uses a connection of its own, and
 * blocks until it is answered, its deadline passes, or `cancel` becomes readable.
 * Errors read well after "cannot attach to process N: ". */
#ifndef SESSION_DOTNET_DOTNET_IPC_H
#define SESSION_DOTNET_DOTNET_IPC_H

#include "decoders/dotnet_providers.h"
#include "session/system/process.h"
#include "session/system/watchdog.h"

#define DOTNET_COOKIE_SIZE 16

/* Set the first four members and zero the rest. */
struct dotnet_ipc {
    const struct process *process;
    struct watchdog *watchdog;
    int socket_file; /* from dotnet_socket_find() */
    int cancel;      /* or -1 */
    size_t dialect;  /* the newest way to start a session that was not refused */
};

struct dotnet_stream {
    int fd; /* nettrace bytes; it does not block */
    uint64_t id;
};

/* Writes the runtime's version, as in "10.0.1", or "" if it is too old to say. */
bool dotnet_ipc_version(struct dotnet_ipc *ipc, char *version, size_t size, struct error *error);

/* The runtime holds up to `buffer_mb` of events for a reader that falls behind. */
bool dotnet_ipc_start(struct dotnet_ipc *ipc, const struct dotnet_providers *providers,
                      uint32_t buffer_mb, struct dotnet_stream *stream, struct error *error);

/* Once a session has been started: whether the runtime can leave out the stacks of events. */
bool dotnet_ipc_spares_walks(const struct dotnet_ipc *ipc);

/* The stream must be drained meanwhile: the runtime writes its rundown before it answers. */
bool dotnet_ipc_stop(struct dotnet_ipc *ipc, const struct dotnet_stream *stream, int64_t deadline,
                     struct error *error);

/* On a connection that a runtime made to a diagnostic port, once that is readable: reads its
 * greeting, which comes in one piece. It does not wait. */
bool dotnet_ipc_read_greeting(int fd, uint8_t cookie[DOTNET_COOKIE_SIZE]);

/* On such a connection: lets the runtime go on with its start-up. It does not wait either, so keep
 * the connection until the answer makes it readable. */
void dotnet_ipc_resume(int fd);

#endif
