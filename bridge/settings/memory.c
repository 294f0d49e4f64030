/* What --memory means. */
#include "bridge/settings/memory.h"

#include "core/ceiling.h"
#include "core/util.h"
#include "session/kernel/rings.h"

/* The resident part of the program and its libraries, and the threads' stacks. */
#define PROGRAM_COST (12 * MIB)

/* libcurl and OpenSSL, once they are used. */
#define NETWORK_COST (10 * MIB)

/* It holds the names of an ASP.NET service, and some history. */
#define LEAST_ROOM (20 * MIB)

static size_t fixed_cost(const struct settings *settings)
{
    size_t rings = (rings_least_bytes() + MIB - 1) / MIB * MIB;

    return PROGRAM_COST + rings +
           (settings->sinks.size || settings->fleets.size ? NETWORK_COST : 0);
}

bool memory_check(const struct settings *settings, struct error *error)
{
    size_t least = fixed_cost(settings) + LEAST_ROOM;

    return settings->memory >= least ||
           error_set(error, ERROR_INVALID,
                     "--memory: it must be at least %zuMB here, as the program and its buffers "
                     "take %zuMB",
                     least / MIB, fixed_cost(settings) / MIB);
}

struct hub_limits memory_apply(const struct settings *settings)
{
    ceiling_set(settings->memory, fixed_cost(settings));
    return (struct hub_limits){.history = settings->history, .memory = ceiling_room() / 2};
}
