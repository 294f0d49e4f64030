/* Chooses the command. */
#include <signal.h>

#include "bridge/commands.h"
#include "bridge/demo_service.h"
#include "core/log.h"
#include "core/util.h"
#include "core/version.h"

static const struct entry {
    const char *name;
    enum program program;
    int (*run)(struct settings *settings);
    const char *usage;
    const char *summary;
} commands[] = {
    {"serve", PROGRAM_SERVE, serve_main, "[OPTIONS] TARGETS",
     "tap the targets, and serve their profiles over HTTP and WebSockets"},
    {"record", PROGRAM_RECORD, record_main, "[OPTIONS] TARGETS",
     "write one profile of the targets, until they end or Ctrl-C"},
    {"convert", PROGRAM_CONVERT, convert_main, "FILE [OPTIONS]",
     "turn a .flametap or a .nettrace file, plain or gzip, into a profile; - is standard input"},
    {"view", PROGRAM_VIEW, view_main, "FILE [OPTIONS]",
     "open a recording or a saved trace in the browser"},
    {"watch", PROGRAM_WATCH, watch_main, "[URL] [OPTIONS]",
     "show a bridge's transactions as they end, or its hottest functions"},
    {"ps", PROGRAM_PS, ps_main, "[OPTIONS]",
     "list the processes that can be profiled, and what each one lacks"},
    {"helper", PROGRAM_HELPER, helper_main, "--pid PID [OPTIONS]",
     "serve one process's SDK, which starts it, on a private socket"},
    {"demo", PROGRAM_DEMO, demo_main, "[OPTIONS]",
     "run a sample service under load, and show its profiles"},
};

#define TARGETS_HELP "TARGETS is --pid PID, --match REGEX, or -- COMMAND... to launch one.\n"

static void write_overview(FILE *out)
{
    (void)fputs("Flametap profiles a running service, live and request by request.\n\n"
                "Usage: flametap COMMAND ...\n\n",
                out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        (void)fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    (void)fputs("\n'flametap COMMAND --help' lists a command's options.\n", out);
}

static void write_help(const struct entry *command)
{
    printf("Usage: flametap %s %s\n\nTo %s.\n%s\n", command->name, command->usage, command->summary,
           strstr(command->usage, "TARGETS") ? TARGETS_HELP : "");
    settings_write_help(stdout, command->program);
    printf("\nEach option is also a variable, as in FLAMETAP_MIN_DURATION for --min-duration.\n");
    if (command->program & (PROGRAM_SERVE | PROGRAM_VIEW | PROGRAM_WATCH | PROGRAM_DEMO))
        printf("FLAMETAP_TOKEN holds the bridge's token. Without it, serve makes one and prints it "
               "in a link.\n");
}

static int printed(void)
{
    struct error error;

    return command_flush(&error) || !error.code ? 0 : command_fail(&error);
}

static int run(const struct entry *command, char **words)
{
    struct settings settings;
    struct error error;
    int status = 0;

    if (!settings_read(&settings, command->program, words, &error)) {
        log_line("%s (see 'flametap %s --help')", error.text, command->name);
        status = STATUS_USAGE;
    } else if (settings.help) {
        write_help(command);
        status = printed();
    } else {
        status = command->run(&settings);
    }
    settings_free(&settings);
    return status;
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    bool help = strcmp(word, "help") == 0;

    (void)signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(word, commands[i].name) == 0)
            return run(&commands[i], argv + 2);
        if (help && argc > 2 && strcmp(argv[2], commands[i].name) == 0) {
            write_help(&commands[i]);
            return printed();
        }
    }
    if (help || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        write_overview(stdout);
        return printed();
    }
    /* What `demo` launches, and no command for users. */
    if (strcmp(word, "demo-service") == 0)
        return demo_service_main();
    if (strcmp(word, "--version") == 0) {
        printf("flametap " FLAMETAP_VERSION "\n");
        return printed();
    }
    if (argc > 1)
        log_line("there is no command '%.64s' (see 'flametap --help')", word);
    else
        write_overview(stderr);
    return STATUS_USAGE;
}
