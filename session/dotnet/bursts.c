/* When a costly sampler that runs on demand is wanted. */
#include "session/dotnet/bursts.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

bool bursts_follow(struct bursts *bursts, struct error *error)
{
    bursts->signal = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bursts->signal < 0)
        return error_set(error, ERROR_FAILED, "cannot create an eventfd: %s", strerror(errno));
    bursts->on_demand = true;
    return true;
}

void bursts_free(struct bursts *bursts)
{
    if (bursts->on_demand)
        (void)close(bursts->signal);
}

void bursts_count(struct bursts *bursts, int change)
{
    bursts->sampled += change;
    if (change <= 0)
        return;
    bursts->begun = true;
    if (atomic_exchange(&bursts->resting, false))
        (void)eventfd_write(bursts->signal, 1);
}

bool bursts_are_wanted(struct bursts *bursts)
{
    /* First, so that a transaction that begins meanwhile is either seen or signalled. */
    bursts->resting = true;
    if (!atomic_exchange(&bursts->begun, false) && bursts->sampled <= 0)
        return false;
    bursts->resting = false;
    return true;
}
