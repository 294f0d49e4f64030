/* One client's requests and replies, apart from how they travel.
 *
 * Answers wait here unencoded, so updates can be dropped for a slow client without harming its
 * dictionary. It is told how many it lost. No other client notices. */
#ifndef BRIDGE_SERVER_CONVERSATION_H
#define BRIDGE_SERVER_CONVERSATION_H

#include "bridge/switchboard.h"
#include "core/limit.h"
#include "proto/request.h"

struct conversation;

struct conversation_terms {
    const struct limits *limits; /* which outlive it */
    int64_t period;              /* for formats that count samples */
    bool read_only;
};

/* `has_reply` is called whenever there is something new to send. NULL when out of memory. */
struct conversation *conversation_create(struct switchboard *board, enum wire_encoding encoding,
                                         struct conversation_terms terms,
                                         void (*has_reply)(void *context), void *context);

/* Cancels all that is under way. */
void conversation_destroy(struct conversation *conversation);

/* False if the client should be disconnected: it keeps asking, and does not read. */
bool conversation_hear(struct conversation *conversation, const struct buffer *message);

/* The same for a request that has been read already, and that is refused if `error` has a code.
 * The request is still to be freed. */
bool conversation_take(struct conversation *conversation, struct request *request,
                       struct error *error);

/* The bytes of the replies that wait. */
size_t conversation_backlog(const struct conversation *conversation);

/* Appends the next reply to `out`. False if there is none. */
bool conversation_speak(struct conversation *conversation, struct buffer *out);

#endif
