/* The HTTP routes: what each path asks of the engine, and how its answer reads. No I/O. */
#ifndef BRIDGE_SERVER_ROUTES_H
#define BRIDGE_SERVER_ROUTES_H

#include "bridge/server/access.h"
#include "bridge/server/page.h"
#include "core/answer.h"
#include "core/command.h"
#include "proto/format.h"

#define STREAM_PATH "/v1/stream"
#define HELLO_PATH "/v1/hello"
#define HEALTH_PATH "/healthz"
#define METRICS_PATH "/metrics"

struct route {
    const char *path;
    enum command_type command;
    enum token_use token;
    bool scraped; /* its profile is pprof, of the CPU, and of the next `seconds`, unless it is told
                   */
};

/* NULL if there is none. */
const struct route *route_find(const char *path);

struct route_request {
    const struct route *route;
    struct command command;
    const struct format *format;
    struct format_options options;
    uint64_t seconds;
};

void route_begin(struct route_request *request, const struct route *route);

/* Applies one decoded "name=value" of the URL. */
bool route_apply(struct route_request *request, char *argument, struct error *error);

/* After the last argument. `now` counts from the Unix epoch. */
bool route_complete(struct route_request *request, int64_t now, struct error *error);

struct response {
    unsigned status;
    const char *content_type;
    bool post;           /* is the method that a 405 allows */
    bool gzip;           /* the body is */
    struct buffer notes; /* for the header Flametap-Notes */
    struct buffer body;  /* the route appends to it */
};

void response_set_text(struct response *response, unsigned status, const char *line);
void response_set_file(struct response *response, const struct page_file *file, bool gzip);

/* What the page must know before it connects. `socket` may be NULL. */
void response_set_hello(struct response *response, const char *ticket, enum role role,
                        const char *file, const char *socket);

void response_set_error(struct response *response, enum error_code code, const char *line);
void response_set_answer(struct response *response, const struct route_request *request,
                         const struct answer *answer);

#endif
