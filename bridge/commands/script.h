/* A shell command that is to end with all that it starts. */
#ifndef BRIDGE_COMMANDS_SCRIPT_H
#define BRIDGE_COMMANDS_SCRIPT_H

#include "bridge/commands/child.h"

/* Zeroed is none. It stays in our process group, so that it has the terminal and its signals. */
struct script {
    struct child shell;
    char mark[64]; /* a variable that its processes inherit, by which orphans are known too */
};

bool script_start(struct script *script, const char *text, bool divert_output, struct error *error);

/* Sends SIGTERM to all its processes that still run, and does not wait for them. */
void script_end(struct script *script);

#endif
