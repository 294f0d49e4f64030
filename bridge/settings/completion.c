/* Completions for bash, zsh and fish. */
#include "bridge/settings/manual.h"

#include <stdio.h>
#include <string.h>

#include "bridge/settings/settings_table.h"
#include "core/kind.h"
#include "proto/format.h"

static bool takes_path(const struct setting *setting)
{
    return setting->value &&
           (strcmp(setting->value, "FILE") == 0 || strcmp(setting->value, "PATH") == 0);
}

/* The words that its value may be, between spaces. In a|B, only a is a word. */
static void write_choices(const struct setting *setting)
{
    const char *value = setting->value;

    if (strcmp(value, "KIND") == 0)
        printf("%s", kinds_write(KINDS_ALL, " ").text);
    for (size_t i = 0; strcmp(value, "FORMAT") == 0 && format_at(i); i++)
        printf("%s ", format_at(i)->name);
    for (; *value; value++) {
        if (*value == '|' || (strchr(setting->value, '|') && *value >= 'a'))
            putchar(*value == '|' ? ' ' : *value);
    }
}

/* For within single quotes. A backslash goes before each of `special`. */
static void write_quoted(const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            printf("'\\''");
        else
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

/* `after` is NULL for the command's first. Returns NULL after its last. */
static const struct setting *next_setting(const struct subcommand *command,
                                          const struct setting *after)
{
    for (const struct setting *setting = after ? after + 1 : settings_table;
         setting < settings_table + settings_count; setting++) {
        if (setting->programs & command->program)
            return setting;
    }
    return NULL;
}

static bool takes_file(const struct subcommand *command)
{
    return strstr(command->usage, "FILE") != NULL;
}

static bool launches(const struct subcommand *command)
{
    return strstr(command->usage, "TARGETS") != NULL;
}

static void write_bash_command(const struct subcommand *command)
{
    printf("    %s)\n        case $3 in\n        -o) return ;;\n", command->name);
    for (const struct setting *each = NULL; (each = next_setting(command, each));) {
        if (takes_path(each)) {
            printf("        --%s) return ;;\n", each->name);
        } else if (each->value) {
            printf("        --%s) words='", each->name);
            write_choices(each);
            printf("' ;;\n");
        }
    }
    printf("        *)%s\n            words='",
           takes_file(command) ? " [[ $2 == -* ]] || return" : "");
    for (const struct setting *each = NULL; (each = next_setting(command, each));)
        printf("--%s ", each->name);
    printf("' ;;\n        esac ;;\n");
}

/* The names of those that take a command after --. */
static void write_launchers(const struct subcommand *commands, size_t count, const char *between)
{
    for (size_t i = 0, written = 0; i < count; i++) {
        if (launches(&commands[i]))
            printf("%s%s", written++ ? between : "", commands[i].name);
    }
}

/* To return with no words leaves it to the shell, which completes files. */
void completion_write_bash(const struct subcommand *commands, size_t count)
{
    printf("_flametap() {\n    local words= before=\" ${COMP_WORDS[*]:0:COMP_CWORD} \"\n"
           "    if [[ $before == *' -- '* ]]; then\n"
           "        case ${COMP_WORDS[1]}${before#* -- } in ");
    write_launchers(commands, count, "|");
    printf(") mapfile -t COMPREPLY < <(compgen -c -- \"$2\") ;; esac\n"
           "        return\n    fi\n"
           "    case ${COMP_WORDS[COMP_CWORD > 1]} in\n");
    for (size_t i = 0; i < count; i++)
        write_bash_command(&commands[i]);
    printf("    *) ((COMP_CWORD > 1)) || words='");
    for (size_t i = 0; i < count; i++)
        printf("%s ", commands[i].name);
    printf("' ;;\n    esac\n    compopt +o default\n"
           "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n"
           "complete -o default -F _flametap flametap\n");
}

static void write_zsh_command(const struct subcommand *command)
{
    printf("%s) _arguments -S", command->name);
    for (const struct setting *each = NULL; (each = next_setting(command, each));) {
        printf(" \\\n    '%s--%s%s[", (each->traits & REPEATS) ? "*" : "", each->name,
               each->value ? "=" : "");
        write_quoted(each->help, "[]:\\");
        printf("]");
        if (takes_path(each)) {
            printf(":file:_files");
        } else if (each->value) {
            printf(":value:(");
            write_choices(each);
            printf(")");
        }
        printf("'");
    }
    printf("%s ;;\n", takes_file(command) || launches(command) ? " '*:file:_files'" : "");
}

void completion_write_zsh(const struct subcommand *commands, size_t count)
{
    printf("#compdef flametap\nif ((CURRENT == 2)); then\n    local -a names=(\n");
    for (size_t i = 0; i < count; i++) {
        printf("        '%s:", commands[i].name);
        write_quoted(commands[i].summary, "");
        printf("'\n");
    }
    printf("    )\n    _describe command names\n    return\nfi\n"
           "local dashes=${words[(i)--]}\nif ((dashes < CURRENT)) && [[ $words[2] == (");
    write_launchers(commands, count, "|");
    printf(") ]]; then\n"
           "    shift $dashes words\n    ((CURRENT -= dashes))\n    _normal\n    return\nfi\n"
           "shift words\n((CURRENT--))\ncase $words[1] in\n");
    for (size_t i = 0; i < count; i++)
        write_zsh_command(&commands[i]);
    printf("esac\n");
}

void completion_write_fish(const struct subcommand *commands, size_t count)
{
    printf("complete -c flametap -a '(__fish_complete_command)' -n '__fish_seen_subcommand_from ");
    write_launchers(commands, count, " ");
    printf("; and set -l typed (commandline -opc); and test $typed[-1] = --; "
           "and not contains -- -- $typed[..-2]'\n");
    for (const struct subcommand *command = commands; command < commands + count; command++) {
        printf("complete -c flametap -f -n __fish_use_subcommand -a %s -d '", command->name);
        write_quoted(command->summary, "\\");
        printf("'\n");
        for (const struct setting *each = NULL; (each = next_setting(command, each));) {
            printf("complete -c flametap -n '__fish_seen_subcommand_from %s' -l %s", command->name,
                   each->name);
            if (takes_path(each)) {
                printf(" -r");
            } else if (each->value) {
                printf(" -x -a '");
                write_choices(each);
                printf("'");
            }
            printf(" -d '");
            write_quoted(each->help, "\\");
            printf("'\n");
        }
    }
}
