/* The commands. Each returns the exit status, having said what went wrong. */
#ifndef BRIDGE_COMMANDS_COMMANDS_H
#define BRIDGE_COMMANDS_COMMANDS_H

#include "bridge/settings/settings.h"

enum {
    STATUS_FAILURE = 1,
    STATUS_USAGE = 2,
};

int serve_main(struct settings *settings);
int record_main(struct settings *settings);
int convert_main(struct settings *settings);
int view_main(struct settings *settings);
int watch_main(struct settings *settings);
int ps_main(struct settings *settings);
int helper_main(struct settings *settings);
int demo_main(struct settings *settings);

/* serve_main(), telling `listening` the link with its token before a command is launched. */
int serve_run(struct settings *settings, void (*listening)(void *context, const char *link),
              void *context);

/* watch_main() for a link. Any thread may call it, once libwebsockets has been silenced. */
int watch_run(const struct settings *settings, const char *link);

/* Says the error, and returns STATUS_FAILURE. */
int command_fail(const struct error *error);

/* Says the error, and returns STATUS_USAGE. */
int command_misused(const struct error *error);

/* One or the other, by whether the error is ERROR_INVALID. */
int command_refuse(const struct error *error);

/* False, with the error, if standard output could not take all that was printed. A reader that has
 * left is no error, and leaves the code ERROR_NONE. */
bool command_flush(struct error *error);

/* The same, for a command that only prints. Returns its exit status. */
int command_end_output(void);

#endif
