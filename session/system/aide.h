/* An aide: a process of this same program that does one small job which must go on while the
 * bridge is frozen.
 *
 * It has a session of its own, so no signal to the bridge's process group reaches it. It holds
 * nothing of the bridge's but a link, on which whole messages pass, each with at most one
 * descriptor. It is started by exec, so any thread may start one, and it needs no file but
 * /proc/self/exe. */
#ifndef SESSION_SYSTEM_AIDE_H
#define SESSION_SYSTEM_AIDE_H

#include <sys/types.h>

#include "core/error.h"

/* An aide's command line is its name and this. */
#define AIDE_WORD "--stand-by"

/* Its own end of the link. */
#define AIDE_LINK 0

/* Set `link` to -1 and zero the rest. */
struct aide {
    int link; /* readable for a message, and when the aide has ended */
    pid_t pid;
    int64_t next_start;
};

/* One that keeps dying is started no more often than this allows. */
bool aide_may_start(const struct aide *aide, int64_t now);
bool aide_start(struct aide *aide, const char *name, struct error *error);

/* Closes the link, if there is one, and waits for the aide to end. */
void aide_dismiss(struct aide *aide);

/* Closes the link, and lets the aide run on. */
void aide_leave(struct aide *aide);

/* The first thing that an aide does. */
void aide_settle(const char *name);

enum link_news {
    LINK_QUIET,
    LINK_MESSAGE,
    LINK_CLOSED,
};

/* For both ends. Neither waits. `fd` is -1, or NULL, for none; *fd becomes -1 if none came. */
bool link_send(int link, const void *message, size_t size, int fd);
enum link_news link_receive(int link, void *message, size_t size, int *fd);

/* Whether the process is one. All that is known of it is its `cmdline`. */
bool aide_has_command(const char *command, size_t size);

#endif
