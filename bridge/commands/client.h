/* A WebSocket client of a bridge, in the binary subprotocol. One thread uses it. */
#ifndef BRIDGE_COMMANDS_CLIENT_H
#define BRIDGE_COMMANDS_CLIENT_H

#include "core/error.h"
#include "proto/flametap.pb-c.h"

struct client;

struct client_options {
    const char *url;       /* a bridge's link, with or without its "#token=" */
    const char *token;     /* used if the link has none; may be NULL */
    const char *authority; /* the certificates to trust, or NULL for the system's */
    int64_t deadline;      /* when to leave */
    /* The first request, and a call for each reply, which returns false to leave. */
    const Flametap__V1__Request *greeting;
    bool (*heard)(void *context, struct client *client, const Flametap__V1__Reply *reply);
    void *context;
};

/* Talks until `heard` or the deadline ends it. False if the connection does. An error that is
 * the user's has the code ERROR_INVALID. */
bool client_run(const struct client_options *options, struct error *error);

/* From within `heard`: sends one request. */
void client_send(struct client *client, const Flametap__V1__Request *request);

#endif
