/* HTTP connections: reads a request, hands it to its route, and sends the response. */
#ifndef BRIDGE_SERVER_HTTP_H
#define BRIDGE_SERVER_HTTP_H

#include <libwebsockets.h>

int http_callback(struct lws *connection, enum lws_callback_reasons reason, void *user, void *bytes,
                  size_t size);

/* The bytes that are held until it has read them. */
size_t http_unsent(struct lws *connection);

#endif
