/* What hub.c, which serves consumers, shares with hub_bounds.c, which bounds history. */
#ifndef SESSION_HUB_INTERNAL_H
#define SESSION_HUB_INTERNAL_H

#include "session/hub.h"
#include "session/schedule/windows.h"
#include "session/transactions/keeper.h"

TAILQ_HEAD(consumer_list, consumer);

struct hub {
    struct hub_limits limits;
    struct outlet outlet;
    int64_t wall_offset;
    bool more_targets;
    struct hub_fleet fleet;
    struct keeper keeper;
    size_t keep_memory;
    size_t history_cut;     /* what history and the kept must shrink to while memory is short, */
    size_t kept_cut;        /* or SIZE_MAX */
    struct buffer sessions; /* struct session * */
    struct consumer_list active; /* all but the parked, which therefore cost nothing per step */
    struct table by_ticket;
    struct window_watches windows;
    struct losses departed; /* of the sessions whose history has gone */
    struct table parked;    /* the address of an open attached transaction -> its consumer */
};

static inline size_t session_count(const struct hub *hub)
{
    return BUFFER_COUNT(&hub->sessions, struct session *);
}

static inline struct session **session_at(const struct hub *hub, size_t index)
{
    return &BUFFER_ITEMS(&hub->sessions, struct session *)[index];
}

size_t hub_history_bytes(const struct hub *hub);

/* Packs or frees a little. True if it should be called again at once. */
bool hub_keep_bounds(struct hub *hub, int64_t now, bool consumers_working);

#endif
