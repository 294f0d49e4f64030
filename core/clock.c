/* The one clock. */
#include "core/clock.h"

#include <limits.h>
#include <time.h>

#include "core/util.h"

static int64_t read_clock(clockid_t id)
{
    struct timespec now = {0};

    (void)clock_gettime(id, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
}

int64_t clock_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_cpu(clockid_t clock)
{
    struct timespec used;

    return clock_gettime(clock, &used) == 0 ? used.tv_sec * SECOND + used.tv_nsec : -1;
}

int64_t clock_wall_offset(void)
{
    /* Being preempted between the reads would skew the result, so take the tightest of three. */
    int64_t offset = 0;
    int64_t tightest = INT64_MAX;

    for (int i = 0; i < 3; i++) {
        int64_t before = clock_now();
        int64_t wall = read_clock(CLOCK_REALTIME);
        int64_t spread = clock_now() - before;

        if (spread < tightest) {
            tightest = spread;
            offset = wall - before - spread / 2;
        }
    }
    return offset;
}

int64_t clock_of_file(struct timespec time)
{
    const int64_t limit = TIME_LATEST / SECOND - 1;

    return MAX(-limit, MIN(time.tv_sec, limit)) * SECOND + time.tv_nsec;
}

int clock_timeout_ms(int64_t deadline)
{
    int64_t wait = (deadline - clock_now() + MILLISECOND - 1) / MILLISECOND;

    return (int)MIN(MAX(wait, 0), INT_MAX);
}
