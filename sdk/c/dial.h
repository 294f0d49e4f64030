/* Finds a bridge, in the order that docs/socket.md gives, and looks after the socket. */
#ifndef SDK_DIAL_H
#define SDK_DIAL_H

#include <stdbool.h>

/* Sets the client's socket, which never blocks, or else says `why` in MESSAGE_SIZE bytes.
 * For the sender, without the lock. */
bool dial(char *why);

/* False if the application has closed our descriptor, as daemons do with all of them. Its number
 * may then belong to a file of theirs. */
bool dial_is_ours(void);

/* Needs the lock. */
void dial_close(void);

/* Writes "cannot ACTION WHAT: the text of errno" to `why`, and gives false. */
bool dial_fail(char *why, const char *action, const char *what);

#endif
