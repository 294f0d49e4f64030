/* flametap-helper: the one command that an SDK starts. The linker leaves out what that does not
 * reach, which is the viewer, the server, the sinks and their libraries. */
#include <signal.h>

#include "bridge/commands/dispatch.h"
#include "bridge/helper.h"

static int run_without_port(struct settings *settings)
{
    return helper_run(settings, NULL);
}

int main(int argc, char **argv)
{
    static const struct subcommand helper = {"helper", PROGRAM_HELPER, run_without_port,
                                             HELPER_USAGE, HELPER_SUMMARY};

    (void)signal(SIGPIPE, SIG_IGN);
    return dispatch(&helper, 1, argc, argv);
}
