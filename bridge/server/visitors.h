/* The server's connections, from their acceptance on: how many there may be, and how long each may
 * keep us waiting. Every connection has one deadline, which covers its handshake too.
 *
 * libwebsockets 4.1 does not read an HTTP connection while it is being answered, yet polls it. So
 * the client's next request, or its leaving, would make the loop spin. Such a connection is
 * therefore parked: the library ignores it, and we watch it for room to write and for its end. */
#ifndef BRIDGE_SERVER_VISITORS_H
#define BRIDGE_SERVER_VISITORS_H

#include <libwebsockets.h>

#include "bridge/server/access.h"
#include "core/limit.h"
#include "core/table.h"

enum entrance {
    ENTRANCE_MAIN,
    ENTRANCE_HEALTH, /* it has places of its own, so that no crowd at the other fails a probe */
    ENTRANCE_COUNT,
};

enum awaited {
    AWAIT_NOTHING,
    AWAIT_ANSWER, /* ours, to its HTTP request */
    AWAIT_REQUEST,
    AWAIT_READING,
};

struct visitor {
    struct lws *connection;
    enum entrance entrance;
    enum role role; /* of its latest request */
    enum awaited awaited;
    int64_t awaited_since;
    int64_t deadline; /* 0 if it is to go for what it has left unread */
    bool plain;       /* it has made an HTTP request, and is no WebSocket */
    bool parked;
};

/* Set the first two, and zero the rest. */
struct visitors {
    struct limits limits;
    int parking;      /* an epoll descriptor; call visitors_attend_parked() when it is readable */
    struct table all; /* the address of a connection -> struct visitor */
    size_t count[ENTRANCE_COUNT];
    size_t streams; /* those at ENTRANCE_MAIN that are WebSockets; stream.c counts them */
};

/* Takes in or refuses those who wait at `listener`. False if that must rest, as it would stay
 * readable: the system has no descriptor or memory for the next. */
bool visitors_accept(struct visitors *visitors, int listener, enum entrance entrance,
                     struct lws_vhost *vhost, bool tls);

/* NULL for what is no visitor, such as a listener. */
struct visitor *visitors_find(const struct visitors *visitors, const struct lws *connection);

/* Whether libwebsockets reads it. It may be a listener too. */
void visitors_set_reading(struct lws *connection, bool reading);

/* Starts its time anew. */
void visitors_await(struct visitors *visitors, struct lws *connection, enum awaited awaited);

void visitors_attend_parked(struct visitors *visitors);

/* When libwebsockets destroys any connection. */
void visitors_forget(struct visitors *visitors, const struct lws *connection);

/* These two close connections at once, so no callback may call them. The first closes the overdue,
 * and is to be called several times a second. */
void visitors_tend(struct visitors *visitors, int64_t now);
void visitors_close_role(struct visitors *visitors, enum role role);

/* Once all connections are closed. */
void visitors_free(struct visitors *visitors);

#endif
