/* Decides when requests are traced. Tracing costs the target per request, so above a set rate it
 * runs in windows, with rests that bring the mean back to that rate. */
#ifndef SESSION_DOTNET_PACING_H
#define SESSION_DOTNET_PACING_H

#include <stdint.h>

/* Set the last two when a window opens. `limit` is transactions a second. */
struct pacing {
    uint64_t limit;
    int64_t since;
    uint64_t counted;
};

/* Given the transactions begun so far, says for how long to rest from now; 0 to go on. */
int64_t pacing_rest(struct pacing *pacing, uint64_t begun, int64_t now);

#endif
