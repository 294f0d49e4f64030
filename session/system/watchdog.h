/* The watchdog: an aide that holds a copy of each connection to a .NET runtime, and shuts them all
 * when the thread that reads them stops answering. A runtime whose reader stalls cannot exit.
 *
 * It runs only while it has something to hold, and ends with the bridge. It lets go of a connection
 * once either side has shut that down, so closing one is not enough. Any thread may call these. */
#ifndef SESSION_SYSTEM_WATCHDOG_H
#define SESSION_SYSTEM_WATCHDOG_H

#include <stdbool.h>
#include <stdint.h>

#define WATCHDOG_NAME "flametap-guard"

struct watchdog;

/* Its calls for a heartbeat come to `epoll`, with a `data.fd` of -1. NULL when out of memory. */
struct watchdog *watchdog_create(int epoll);
void watchdog_destroy(struct watchdog *watchdog);

/* Hands it a copy of a connection. A watchdog that cannot be started is logged, and done without.
 */
void watchdog_guard(struct watchdog *watchdog, int fd);

/* The heartbeat: the reading thread calls it whenever `epoll` says so. */
void watchdog_answer(struct watchdog *watchdog);

/* True if a watchdog has died, and another has just taken its place. All connections must then be
 * guarded again. Call it several times a second while there are any. */
bool watchdog_revive(struct watchdog *watchdog, int64_t now);

/* The aide itself. */
int watchdog_main(void);

#endif
