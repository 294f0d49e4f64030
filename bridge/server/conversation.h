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

/* `period` is for formats that count samples. `has_reply` is called whenever there is something new
 * to send. NULL when out of memory. */
struct conversation *conversation_create(struct switchboard *board, enum wire_encoding encoding,
                                         int64_t period, void (*has_reply)(void *context),
                                         void *context);

/* Until this is called, it may ask for anything, at any rate. `limits` must outlive it. */
void conversation_restrict(struct conversation *conversation, const struct limits *limits,
                           bool read_only);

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
