/* Turns a client's message into a command. */
#ifndef PROTO_REQUEST_H
#define PROTO_REQUEST_H

#include "core/command.h"
#include "core/hello.h"
#include "core/util.h"
#include "proto/flametap.pb-c.h"
#include "proto/format.h"
#include "proto/wire.h"

#define REQUEST_MAX_ID 128 /* with the terminator */

/* What its answer is to be sent as. */
enum reply_form {
    REPLY_PLAIN,
    REPLY_FILE,
    REPLY_WELCOME,
};

struct request {
    char id[REQUEST_MAX_ID]; /* clean text */
    struct command command;  /* all but its ticket */
    enum reply_form reply;
    const struct format *format; /* these two for REPLY_FILE */
    struct format_options options;
    struct hello hello; /* for REPLY_WELCOME */
};

/* It may unpack to `most` bytes. On failure nothing is left to free, and `id` is set if it could be
 * read. */
bool request_read(struct request *request, enum wire_encoding encoding, const struct buffer *bytes,
                  size_t most, struct error *error);

void request_free(struct request *request);

/* For a client: the query's kind, pids, name, status, min_duration, kept and tags as a message,
 * which borrows its text. Check arena->failed. */
Flametap__V1__Query *request_make_filter(const struct query *query, struct arena *arena);

#endif
