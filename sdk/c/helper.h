/* Starts a private helper so that the application does not notice: it gets no SIGCHLD, its wait()
 * finds no child of ours, and the helper holds none of its descriptors. */
#ifndef SDK_HELPER_H
#define SDK_HELPER_H

#include "client.h"

/* Gives the helper's address once it is ready, or else says `why`. For the sender, without the
 * lock. */
bool helper_start(char address[ADDRESS_SIZE], char *why);

#endif
