/* The bridge's own health: /healthz and /metrics. Neither waits for the owner of history. */
#ifndef BRIDGE_SERVER_HEALTH_H
#define BRIDGE_SERVER_HEALTH_H

#include "bridge/server/routes.h"
#include "bridge/server/server.h"

void health_set_verdict(struct response *response, const struct server *server, int64_t now);

/* In Prometheus's text format. No label's value comes from a target or a client. */
void health_set_metrics(struct response *response, const struct server *server, int64_t now);

#endif
