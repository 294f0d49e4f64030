/* Reads settings from the command line and the environment, and writes --help. */
#include "bridge/settings_table.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "bridge/plan.h"
#include "core/clock.h"
#include "core/text.h"
#include "core/util.h"

static const struct setting *find_setting(unsigned programs, const char *name, size_t length)
{
    for (size_t i = 0; i < settings_count; i++) {
        if ((settings_table[i].programs & programs) && strlen(settings_table[i].name) == length &&
            memcmp(settings_table[i].name, name, length) == 0)
            return &settings_table[i];
    }
    return NULL;
}

/* Reads the option at **words, and leaves *words at its last word. */
static bool read_option(struct settings *settings, enum program program, char ***words,
                        bool given[], struct error *error)
{
    const char *word = **words;
    const char *name = text_after(word, "--");
    const char *value = strchr(word, '=');
    const struct setting *setting = name ? find_setting(program, name, strcspn(name, "=")) : NULL;

    if (text_after(word, "-o")) {
        setting = find_setting(program, "output", strlen("output"));
        value = word[2] ? word + 1 + (word[2] == '=') : NULL;
    }
    if (!setting && name && find_setting(~0u, name, strcspn(name, "=")))
        return error_set(error, ERROR_INVALID, "%.*s is an option of another command",
                         (int)strcspn(word, "="), word);
    if (!setting)
        return error_set(error, ERROR_INVALID, "there is no option %.*s", (int)strcspn(word, "="),
                         word);
    if (value)
        value++;
    else if (!setting->value)
        value = "true";
    else if ((*words)[1] && !text_after((*words)[1], "--"))
        value = *++*words;
    else
        return error_set(error, ERROR_INVALID, "--%s needs a value, %s", setting->name,
                         setting->value);
    given[setting - settings_table] = true;
    return setting->read(settings, setting, value, error) ||
           error_set(error, ERROR_INVALID, "--%s: %s", setting->name, error->text);
}

/* A setting that may repeat is a list with commas in the environment. */
static bool read_variable(struct settings *settings, const struct setting *setting,
                          struct error *error)
{
    char variable[64];

    (void)snprintf(variable, sizeof variable, "FLAMETAP_%s", setting->name);
    for (char *at = variable; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));

    const char *value = getenv(variable);
    if (!value || !*value)
        return !setting->fallback || setting->read(settings, setting, setting->fallback, error);
    for (char *rest = (char *)arena_text(&settings->text, value); rest && *rest;) {
        if (!setting->read(settings, setting, strsep(&rest, setting->repeats ? "," : ""), error))
            return error_set(error, ERROR_INVALID, "%s: %s", variable, error->text);
    }
    return true;
}

static bool read_word(struct settings *settings, enum program program, char ***words, bool given[],
                      struct error *error)
{
    const char *word = **words;

    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        settings->help = true;
        return true;
    }
    if (word[0] == '-' && word[1])
        return read_option(settings, program, words, given, error);
    if (settings->operand || !(program & (PROGRAM_CONVERT | PROGRAM_VIEW | PROGRAM_WATCH)))
        return error_set(error, ERROR_INVALID, "'%.200s' is one word too many%s", word,
                         program & TAPPING ? "; give a process with --pid, or a command after --"
                                           : "");
    settings->operand = word;
    return true;
}

static bool check_writing(const struct settings *settings, struct error *error)
{
    if (settings->format->binary && !settings->output && isatty(STDOUT_FILENO))
        return error_set(error, ERROR_INVALID,
                         "%s is not text; give -o FILE, or redirect the output",
                         settings->format->name);
    return query_check(&settings->query, error);
}

bool settings_read(struct settings *settings, enum program program, char **words,
                   struct error *error)
{
    bool given[MAX_SETTINGS] = {false};

    *settings = (struct settings){.token = getenv("FLAMETAP_TOKEN")};
    if (settings->token && !settings->token[0])
        settings->token = NULL;
    for (; *words && strcmp(*words, "--") != 0; words++) {
        if (!read_word(settings, program, &words, given, error))
            return false;
    }
    if (*words && (program & TAPPING) && !words[1])
        return error_set(error, ERROR_INVALID, "a command must follow --");
    if (*words && (program & TAPPING))
        settings->launch = words + 1;
    else if (*words && (program & (PROGRAM_CONVERT | PROGRAM_VIEW)) && !settings->operand &&
             words[1] && !words[2])
        settings->operand = words[1];
    else if (*words)
        return error_set(error, ERROR_INVALID, "only serve and record take a command after --");

    /* Targets on the command line replace all those in the environment. */
    bool has_targets = settings->pids.size || settings->match || settings->launch;
    for (size_t i = 0; i < settings_count && !settings->help; i++) {
        given[i] |= has_targets && setting_is_target(&settings_table[i]);
        /* FLAMETAP_PID names a live target, and says nothing about a file. */
        given[i] |= program == PROGRAM_CONVERT && strcmp(settings_table[i].name, "pid") == 0;
        if ((settings_table[i].programs & program) && !given[i] &&
            !read_variable(settings, &settings_table[i], error))
            return false;
    }
    if ((program & TAPPING) && !settings->help && !settings->pids.size && !settings->match &&
        !settings->launch && !settings->socket && !settings->fleets.size)
        return error_set(
            error, ERROR_INVALID,
            "there is nothing to profile; give --pid PID, --match REGEX%s or -- COMMAND",
            program == PROGRAM_SERVE ? ", --socket PATH, --fleet URL" : "");
    if (!settings->help && !plan_check(settings, program, error))
        return false;
    if (!settings->format)
        settings->format = format_for_path(settings->output, error);
    if (!settings->format)
        return error_set(error, ERROR_INVALID, "--output: %s", error->text);
    if ((program & WRITING) && !settings->help && !check_writing(settings, error))
        return false;
    format_prepare(settings->format, &settings->query);
    return !settings->text.failed || error_no_memory(error);
}

void settings_free(struct settings *settings)
{
    buffer_free(&settings->pids);
    buffer_free(&settings->labels);
    buffer_free(&settings->allowed_hosts);
    buffer_free(&settings->activity_sources);
    buffer_free(&settings->sinks);
    buffer_free(&settings->fleets);
    buffer_free(&settings->maps);
    query_free(&settings->query);
    arena_free(&settings->text);
}

void settings_write_help(FILE *out, enum program program)
{
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        char option[48];

        if (!(setting->programs & program))
            continue;
        (void)snprintf(option, sizeof option, "--%s %s", setting->name,
                       setting->value ? setting->value : "");
        (void)fprintf(out, "  %-29s %s%s", option, setting->help,
                      setting->repeats ? "; may repeat" : "");
        if (setting->fallback)
            (void)fprintf(out, " (default: %s)", setting->fallback);
        (void)fputc('\n', out);
    }
}
