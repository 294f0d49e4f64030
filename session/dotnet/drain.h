/* The drain: a thread that does nothing but read the targets' streams and pass the bytes on.
 *
 * A runtime whose reader stalls buffers events, then drops them, and cannot exit. So nothing that
 * a client or a query does can delay this thread. Any thread may call these. */
#ifndef SESSION_DOTNET_DRAIN_H
#define SESSION_DOTNET_DRAIN_H

#include "session/engine.h"
#include "session/system/watchdog.h"

struct drain;

enum stream_state {
    STREAM_FLOWING,
    STREAM_ENDED,     /* by the target */
    STREAM_ABANDONED, /* by us, because the engine could not keep up */
};

struct drain *drain_start(const struct engine *engine, struct error *error);

/* All streams must have been removed. */
void drain_stop(struct drain *drain);

/* It frees the runtimes if this thread stalls all the same. Have it guard each connection. */
struct watchdog *drain_watchdog(const struct drain *drain);

/* Reads `fd`, which does not block, into an open inlet, and tells it whenever `fd` is quiet. */
bool drain_add(struct drain *drain, int fd, struct inlet inlet, struct error *error);

/* Waits until the stream stops flowing, or for `deadline`. */
enum stream_state drain_wait(struct drain *drain, int fd, int64_t deadline);

/* Passes on what is left to read. The caller then closes `fd` and the inlet. */
void drain_remove(struct drain *drain, int fd);

#endif
