/* What all the port's clients together have left unread. It must not take the room of history.
 *
 * Once it is over its share of memory and the room is wanted, those who hold the most of it and
 * have stopped reading are closed. */
#ifndef BRIDGE_SERVER_UNREAD_H
#define BRIDGE_SERVER_UNREAD_H

#include "bridge/server/visitors.h"

/* Whether a response of `size` bytes may be added to it. Any callback may call this. */
bool unread_admits(struct visitors *visitors, size_t size, int64_t now);

/* Call it before visitors_tend(). */
void unread_tend(struct visitors *visitors, int64_t now);

#endif
