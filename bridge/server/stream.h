/* WebSocket connections: carries a conversation's messages in and out. */
#ifndef BRIDGE_SERVER_STREAM_H
#define BRIDGE_SERVER_STREAM_H

#include <libwebsockets.h>

#define STREAM_FRAGMENT 65536

int stream_callback(struct lws *connection, enum lws_callback_reasons reason, void *user,
                    void *bytes, size_t size);

/* The bytes that are held until it has read them. */
size_t stream_unsent(struct lws *connection);

#endif
