/* What a client may take. */
#include "bridge/server/allowance.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "core/clock.h"
#include "core/util.h"
#include "session/system/descriptors.h"

/* So that a bridge whose targets hold most descriptors can still be asked about it. */
#define ALWAYS_LET_IN 4

static _Atomic uint64_t mishaps[MISHAP_COUNT];

/* The kernel gives out the lowest free number, so the numbers that no client keeps stay free. */
bool allowance_spares_descriptor(int fd, size_t held)
{
    struct rlimit limit;

    descriptors_keep_room(fd);
    return held < ALWAYS_LET_IN || getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
           (rlim_t)fd < limit.rlim_cur - limit.rlim_cur / 4;
}

bool pace_admit(struct pace *pace, uint64_t rate, int64_t now, struct error *error)
{
    int64_t until = MAX(pace->busy_until, now) + SECOND / (int64_t)rate;

    if (until <= now + SECOND) {
        pace->busy_until = until;
        return true;
    }
    mishap_add(MISHAP_RATE, 1);
    return error_set(error, ERROR_LIMIT,
                     "a connection may send %" PRIu64 " requests a second; slow down, or raise "
                     "--max-message-rate",
                     rate);
}

void mishap_add(enum mishap mishap, uint64_t count)
{
    mishaps[mishap] += count;
}

uint64_t mishap_count(enum mishap mishap)
{
    return mishaps[mishap];
}

const char *mishap_label(enum mishap mishap)
{
#define MISHAP_LABEL(constant, label) label,
    static const char *const labels[] = {MISHAPS(MISHAP_LABEL)};

    return labels[mishap];
}
