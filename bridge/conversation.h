/* One client's requests and replies, apart from how they travel.
 *
 * Answers wait here unencoded, so updates can be dropped for a slow client without harming its
 * dictionary. It is told how many it lost. No other client notices. */
#ifndef BRIDGE_CONVERSATION_H
#define BRIDGE_CONVERSATION_H

#include "bridge/switchboard.h"
#include "proto/wire.h"

struct conversation;

/* `has_reply` is called whenever there is something new to send. NULL when out of memory. */
struct conversation *conversation_create(struct switchboard *board, enum wire_encoding encoding,
                                         void (*has_reply)(void *context), void *context);

/* Cancels all that is under way. */
void conversation_destroy(struct conversation *conversation);

/* False if the client should be disconnected: it keeps asking, and does not read. */
bool conversation_hear(struct conversation *conversation, const struct buffer *message);

/* Appends the next reply to `out`. False if there is none. */
bool conversation_speak(struct conversation *conversation, struct buffer *out);

#endif
