/* Bounds what waits for all clients together. */
#include "bridge/server/unread.h"

#include "bridge/server/http.h"
#include "bridge/server/stream.h"
#include "core/ceiling.h"
#include "core/clock.h"
#include "core/util.h"

#define ALWAYS_ADMITTED (256 * KIB)
#define LONGEST_STALL SECOND

static size_t held_for(const struct visitor *visitor)
{
    if (visitor->awaited != AWAIT_READING || !visitor->deadline)
        return 0;
    return visitor->plain ? http_unsent(visitor->connection) : stream_unsent(visitor->connection);
}

/* One that has room to be written to has been waiting for us. */
static bool has_stalled(const struct visitor *visitor, int64_t now)
{
    return now - visitor->awaited_since > LONGEST_STALL &&
           lws_send_pipe_choked(visitor->connection);
}

/* Returns whether the rest is within the share. Those whom it picks go at the next tending. */
static bool make_room(struct visitors *visitors, int64_t now)
{
    size_t share = ceiling_room() / 100 * LIMIT_UNREAD_SHARE;
    size_t total = 0;
    size_t holders = 0;
    struct table_slot *slot;

    for (size_t position = 0; (slot = table_next(&visitors->all, &position));) {
        size_t held = held_for(table_pointer(slot->value));

        total += held;
        holders += held > 0;
    }
    for (size_t position = 0; total > share && (slot = table_next(&visitors->all, &position));) {
        struct visitor *visitor = table_pointer(slot->value);
        size_t held = held_for(visitor);

        if (held > share / MAX(holders, 1) && has_stalled(visitor, now)) {
            visitor->deadline = 0;
            total -= held;
        }
    }
    return total <= share;
}

bool unread_admits(struct visitors *visitors, size_t size, int64_t now)
{
    return size <= ALWAYS_ADMITTED || make_room(visitors, now);
}

void unread_tend(struct visitors *visitors, int64_t now)
{
    if (!ceiling_allows(CEILING_HISTORY))
        (void)make_room(visitors, now);
}
