/* The man page. */
#include "bridge/settings/manual.h"

#include <stdio.h>

#include "bridge/settings/settings_table.h"
#include "core/version.h"

static const char opening[] =
    ".TH FLAMETAP 1 \"\" \"Flametap " FLAMETAP_VERSION "\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\nflametap \\- profile a running service, live and request by request\n"
    ".SH SYNOPSIS\n.B flametap\n.I COMMAND\n.RI [ OPTIONS ]\n"
    ".SH DESCRIPTION\n"
    "Flametap taps a running service once and keeps listening.\n"
    "It shows where threads run and where they wait, in a browser or to a script.\n"
    ".PP\n.I TARGETS\nis\n.BI \\-\\-pid \" PID\" \\fR,\n.BI \\-\\-match \" REGEX\" \\fR,\nor\n"
    ".BI \\-\\- \" COMMAND...\"\nto launch one.\n"
    "Durations read 250ms, 10s or 5m, and sizes 64MB.\n"
    ".SH COMMANDS\n";

static const char closing[] =
    ".SH ENVIRONMENT\n"
    "Each option is also a variable, as in\n.B FLAMETAP_MIN_DURATION\nfor\n"
    ".BR \\-\\-min\\-duration .\nThe command line wins.\n"
    ".TP\n.B FLAMETAP_TOKEN\n"
    "The bridge's token. Without it, the bridge makes one and prints it in a link.\n"
    ".TP\n.B FLAMETAP_SOCKET\n"
    "Where an SDK finds its bridge. A launched command is given it.\n"
    ".SH EXAMPLES\n"
    ".TP\n.B flametap ps\nLists what can be profiled, and what it lacks.\n"
    ".TP\n.B flametap record \\-\\-format top \\-\\- node app.js\n"
    "Launches a program with the flags that it needs, and shows where its time went.\n"
    ".TP\n.B flametap serve \\-\\-pid 812 \\-\\-requests\n"
    "Prints a link to a live flame graph of a .NET service and of each of its requests.\n"
    ".SH EXIT STATUS\n"
    "0, 1 for a failure, or 2 for wrong usage. That of a launched command is passed on.\n"
    ".SH SEE ALSO\n"
    ".B flametap \\-\\-help limits\nlists all limits.\n"
    "The manual is in\n.IR share/doc/flametap ,\nunder the prefix of this program.\n";

/* The first escape keeps a leading dot or quote from being a request. */
static void write_text(const char *text)
{
    printf("\\&");
    for (; *text; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                                             : NULL;

        printf("%.*s", escape ? 4 : 1, escape ? escape : text);
    }
}

static void write_setting(const struct setting *setting)
{
    printf(".TP\n\\fB\\-\\-");
    write_text(setting->name);
    printf("\\fR \\fI");
    write_text(setting->value ? setting->value : "");
    printf("\\fR\n");
    write_text(setting->help);
    if (setting->traits & REPEATS)
        printf("; may repeat");
    if (setting->fallback) {
        printf(" (default: ");
        write_text(setting->fallback);
        printf(")");
    }
    printf("\n");
}

void manual_write_page(const struct subcommand *commands, size_t count)
{
    (void)fputs(opening, stdout);
    for (const struct subcommand *command = commands; command < commands + count; command++) {
        printf(".SS flametap %s ", command->name);
        write_text(command->usage);
        printf("\nTo ");
        write_text(command->summary);
        printf(".\n");
        for (size_t i = 0; i < settings_count; i++) {
            if (settings_table[i].programs & command->program)
                write_setting(&settings_table[i]);
        }
    }
    (void)fputs(closing, stdout);
}
