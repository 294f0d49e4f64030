/* Runs the command that a command line names, or prints help or the version. */
#ifndef BRIDGE_COMMANDS_DISPATCH_H
#define BRIDGE_COMMANDS_DISPATCH_H

#include "bridge/settings/settings.h"

/* Both programs have this command. */
#define HELPER_USAGE "--pid PID [OPTIONS]"
#define HELPER_SUMMARY "serve one process's SDK, which starts it, on a private socket"

struct subcommand {
    const char *name;
    enum program program;
    int (*run)(struct settings *settings);
    const char *usage;
    const char *summary;
};

/* Returns the exit status. */
int dispatch(const struct subcommand *commands, size_t count, int argc, char **argv);

#endif
