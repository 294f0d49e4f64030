/* The thread that keeps a connection, sends the marks and the calls, and hands out the replies. */
#ifndef SDK_SENDER_H
#define SDK_SENDER_H

/* Runs until the client is STOPPING, and leaves it disconnected. */
void *sender_run(void *unused);

#endif
