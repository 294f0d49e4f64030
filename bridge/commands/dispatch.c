/* From a command line to its command. */
#include "bridge/commands/dispatch.h"

#include <string.h>

#include "bridge/commands/commands.h"
#include "bridge/settings/logging.h"
#include "core/clock.h"
#include "core/heap.h"
#include "core/limit.h"
#include "core/log.h"
#include "core/version.h"
#include "session/dotnet/port_keeper.h"
#include "session/system/aide.h"
#include "session/system/watchdog.h"

#define TARGETS_HELP "TARGETS is --pid PID, --match REGEX, or -- COMMAND... to launch one.\n"

static void write_overview(const struct subcommand *commands, size_t count, FILE *out)
{
    (void)fputs("Flametap profiles a running service, live and request by request.\n\n"
                "Usage: flametap COMMAND ...\n\n",
                out);
    for (size_t i = 0; i < count; i++)
        (void)fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    (void)fputs("\n'flametap COMMAND --help' lists a command's options.\n"
                "'flametap --help limits' lists all limits.\n",
                out);
}

static void write_help(const struct subcommand *command)
{
    printf("Usage: flametap %s %s\n\nTo %s.\n%s\n", command->name, command->usage, command->summary,
           strstr(command->usage, "TARGETS") ? TARGETS_HELP : "");
    settings_write_help(stdout, command->program);
    printf("\nEach option is also a variable, as in FLAMETAP_MIN_DURATION for --min-duration.\n"
           "'flametap --help limits' gives each limit's reason, and the fixed ones.\n");
    if (command->program & (PROGRAM_SERVE | PROGRAM_VIEW | PROGRAM_WATCH | PROGRAM_DEMO))
        printf("FLAMETAP_TOKEN holds the bridge's token. Without it, serve makes one and prints it "
               "in a link.\n");
}

static int run(const struct subcommand *command, char **words)
{
    struct settings settings;
    struct error error;
    int status = 0;
    bool valid = settings_read(&settings, command->program, words, &error);

    logging_begin(&settings, command->program);
    if (heap_failures()) {
        error_no_memory(&error);
        status = command_fail(&error);
    } else if (!valid) {
        log_error("%s (see 'flametap %s --help')", error.text, command->name);
        status = STATUS_USAGE;
    } else if (settings.help) {
        write_help(command);
        status = command_end_output();
    } else {
        status = command->run(&settings);
        if (heap_failures())
            log_warning("it ran out of memory, so what it gave may be incomplete");
        log_own_up(TIME_LATEST);
    }
    settings_free(&settings);
    return status;
}

int dispatch(const struct subcommand *commands, size_t count, int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    bool help = strcmp(word, "help") == 0;

    if (strcmp(word, AIDE_WORD) == 0 && strcmp(argv[0], WATCHDOG_NAME) == 0)
        return watchdog_main();
    if (strcmp(word, AIDE_WORD) == 0 && strcmp(argv[0], PORT_KEEPER_NAME) == 0)
        return port_keeper_main();
    for (size_t i = 0; i < count; i++) {
        if (strcmp(word, commands[i].name) == 0)
            return run(&commands[i], argv + 2);
        if (help && argc > 2 && strcmp(argv[2], commands[i].name) == 0) {
            write_help(&commands[i]);
            return command_end_output();
        }
    }
    if (help || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        if (argc > 2 && strcmp(argv[2], "limits") == 0)
            limit_write_help(stdout);
        else
            write_overview(commands, count, stdout);
        return command_end_output();
    }
    if (strcmp(word, "--version") == 0) {
        printf("flametap " FLAMETAP_VERSION "\n");
        return command_end_output();
    }
    if (argc > 1)
        log_error("there is no command '%.64s' (see 'flametap --help')", word);
    else
        write_overview(commands, count, stderr);
    return STATUS_USAGE;
}
