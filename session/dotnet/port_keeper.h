/* The keeper of a diagnostic port: the aide that takes every connection to it, so that no runtime
 * ever waits on the bridge alone. What follows is shared with session/dotnet/port.c. */
#ifndef SESSION_DOTNET_PORT_KEEPER_H
#define SESSION_DOTNET_PORT_KEEPER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PORT_KEEPER_NAME "flametap-port"

enum port_word {
    /* To the keeper. */
    PORT_LISTENER, /* the descriptor that comes with it */
    PORT_COMMAND,  /* the launched process */
    PORT_TAPPED,   /* the answer to each PORT_HELD, in their order */
    /* To the bridge. */
    PORT_HELD,   /* a runtime waits before its first method */
    PORT_PASSED, /* it was let go before the answer came */
};

struct port_message {
    enum port_word word;
    pid_t pid;
};

/* Whether a process has the port at `path` in its environment. Only those are looked at that began
 * no earlier than `since`, in clock ticks after boot. */
bool port_is_inherited(const char *path, uint64_t since);

int port_keeper_main(void);

#endif
