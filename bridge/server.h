/* The server: one thread's loop over all connections, between them and the owner of history.
 * It holds no history, so nothing that a client does can delay a target's stream. */
#ifndef BRIDGE_SERVER_H
#define BRIDGE_SERVER_H

#include <libwebsockets.h>

#include "bridge/access.h"
#include "bridge/switchboard.h"

struct server {
    /* Set these seven, and zero the rest. */
    struct access access;
    const char *ticket; /* stands for the token where a browser opens a WebSocket */
    struct switchboard board;
    int64_t period;     /* for formats that count samples */
    const char *file;   /* the name of the file that is served, or "" for live targets */
    const char *socket; /* where SDKs are awaited, or NULL */
    void (*write_sinks)(void *sinks, struct buffer *out); /* as JSON; NULL if it can have none */
    void *sinks;

    struct lws_context *context;
    struct lws_vhost *vhost;
    struct lws *listener;
    struct lws *timer;
    bool turn_over;
    size_t streams; /* WebSockets */
    bool leaving;
    size_t unsent; /* connections that have something to send */
};

/* Takes over `listener`. */
bool server_open(struct server *server, int listener, struct error *error);

/* Closes every connection. The backend must still be running. */
void server_close(struct server *server);

/* Serves for about this long. */
void server_run(struct server *server, int64_t duration);

/* Serves until every client has its answers and every WebSocket is closed, or until `deadline`. */
void server_wind_down(struct server *server, int64_t deadline);

/* The rest is for the two kinds of connection. */

struct server *server_of(struct lws *connection);
struct refusal server_check_access(struct lws *connection, enum token_use use);

#endif
