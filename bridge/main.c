/* The commands of the whole program. */
#include <signal.h>
#include <string.h>

#include "bridge/commands/commands.h"
#include "bridge/commands/demo_service.h"
#include "bridge/commands/dispatch.h"
#include "bridge/settings/manual.h"
#include "core/util.h"

static const struct subcommand commands[] = {
    {"serve", PROGRAM_SERVE, serve_main, "[OPTIONS] TARGETS",
     "tap the targets, and serve their profiles over HTTP and WebSockets"},
    {"record", PROGRAM_RECORD, record_main, "[OPTIONS] TARGETS",
     "write one profile of the targets, until they end or Ctrl-C"},
    {"convert", PROGRAM_CONVERT, convert_main, "FILE [OPTIONS]",
     "make a profile of a recording, nettrace, pprof, perf script, DTrace or folded file, or of -"},
    {"view", PROGRAM_VIEW, view_main, "FILE [OPTIONS]",
     "open any file that convert reads in the browser"},
    {"watch", PROGRAM_WATCH, watch_main, "[URL] [OPTIONS]",
     "show a bridge's transactions as they end, or its hottest functions"},
    {"ps", PROGRAM_PS, ps_main, "[OPTIONS]",
     "list the processes that can be profiled, and what each one lacks"},
    {"helper", PROGRAM_HELPER, helper_main, HELPER_USAGE, HELPER_SUMMARY},
    {"demo", PROGRAM_DEMO, demo_main, "[OPTIONS]",
     "run a sample service under load, and show its profiles"},
};

/* What `flametap --help WORD` can write for a package. */
static const struct {
    const char *word;
    manual_writer *write;
} manuals[] = {{"man", manual_write_page},
               {"bash", completion_write_bash},
               {"zsh", completion_write_zsh},
               {"fish", completion_write_fish}};

int main(int argc, char **argv)
{
    (void)signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(manuals) && argc == 3; i++) {
        if (strcmp(argv[1], "--help") == 0 && strcmp(argv[2], manuals[i].word) == 0) {
            manuals[i].write(commands, COUNT_OF(commands));
            return command_end_output();
        }
    }

    /* What `demo` launches, and no command for users. */
    if (argc > 1 && strcmp(argv[1], "demo-service") == 0)
        return demo_service_main();
    return dispatch(commands, COUNT_OF(commands), argc, argv);
}
