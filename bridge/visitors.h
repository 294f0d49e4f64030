/* The server's connections, from their acceptance on: how many there may be, and how long each may
 * keep us waiting. Every connection has one deadline, which covers its handshake too. */
#ifndef BRIDGE_VISITORS_H
#define BRIDGE_VISITORS_H

#include <libwebsockets.h>

#include "bridge/access.h"
#include "core/limit.h"
#include "core/table.h"

enum entrance {
    ENTRANCE_MAIN,
    ENTRANCE_HEALTH, /* it has places of its own, so that no crowd at the other fails a probe */
    ENTRANCE_COUNT,
};

enum awaited {
    AWAIT_NOTHING,
    AWAIT_REQUEST,
    AWAIT_READING,
};

struct visitor {
    struct lws *connection;
    enum entrance entrance;
    enum role role; /* of its latest request */
    int64_t deadline;
};

/* Set `limits`, and zero the rest. */
struct visitors {
    struct limits limits;
    struct table all; /* the address of a connection -> struct visitor */
    size_t count[ENTRANCE_COUNT];
};

/* Takes in or refuses those who wait at `listener`. False if that must rest, as it would stay
 * readable: the system has no descriptor or memory for the next. */
bool visitors_accept(struct visitors *visitors, int listener, enum entrance entrance,
                     struct lws_vhost *vhost, bool tls);

/* NULL for what is no visitor, such as a listener. */
struct visitor *visitors_find(const struct visitors *visitors, const struct lws *connection);

/* Starts its time anew. */
void visitors_await(struct visitors *visitors, struct lws *connection, enum awaited awaited);

/* When libwebsockets destroys any connection. */
void visitors_forget(struct visitors *visitors, const struct lws *connection);

/* These two close connections at once, so no callback may call them. */
void visitors_close_overdue(struct visitors *visitors, int64_t now);
void visitors_close_role(struct visitors *visitors, enum role role);

/* Once all connections are closed. */
void visitors_free(struct visitors *visitors);

#endif
