/* The server: one thread's loop over all connections, between them and the owner of history.
 * It holds no history, so nothing that a client does can delay a target's stream. */
#ifndef BRIDGE_SERVER_SERVER_H
#define BRIDGE_SERVER_SERVER_H

#include <libwebsockets.h>

#include "bridge/server/access.h"
#include "bridge/server/tls.h"
#include "bridge/server/visitors.h"
#include "bridge/switchboard.h"

struct server {
    /* Set these, and zero the rest. */
    struct access access;
    const char *tickets[ROLE_COUNT]; /* stand for the tokens where a browser opens a WebSocket */
    struct tls_identity *identity;   /* NULL without TLS */
    struct visitors visitors;
    struct switchboard board;
    struct engine *engine; /* NULL if a file is served */
    int64_t period;        /* for formats that count samples */
    const char *file;      /* the name of the file that is served, or "" for live targets */
    const char *socket;    /* where SDKs are awaited, or NULL */
    struct sinks *sinks;   /* NULL if it can have none */
    size_t sdk_clients;    /* for /metrics; keep it up to date */

    struct lws_context *context;
    struct lws_vhost *vhost;
    lws_retry_bo_t pinging;
    struct lws *listeners[ENTRANCE_COUNT];
    struct lws *timer;
    struct lws *parking;
    bool turn_over;
    bool stopping; /* it is winding down */
    bool leaving;  /* and WebSockets are to be closed */
    size_t unsent; /* connections that have something to send */
};

/* Takes over the listeners. That of ENTRANCE_HEALTH may be -1. */
bool server_open(struct server *server, const int listeners[ENTRANCE_COUNT], struct error *error);

/* Closes every connection. The backend must still be running. */
void server_close(struct server *server);

/* Serves for about this long. */
void server_run(struct server *server, int64_t duration);

/* Serves until every client has its answers and every WebSocket is closed, or until `deadline`. */
void server_wind_down(struct server *server, int64_t deadline);

/* Sends the messages of libwebsockets to the log. Call it before any thread uses that. */
void server_log_library(void);

/* The rest is for the two kinds of connection. */

struct server *server_of(struct lws *connection);
struct refusal server_check_access(struct lws *connection, enum token_use use);
void server_await(struct lws *connection, enum awaited awaited);

/* NULL only while it is being closed. */
struct visitor *server_visitor(struct lws *connection);

#endif
