/* Reads settings from the command line and the environment, and writes --help. */
#include "bridge/settings/settings_table.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "bridge/settings/plan.h"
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

const struct setting *settings_find(unsigned programs, const char *name)
{
    return find_setting(programs, name, strlen(name));
}

static bool take(struct settings *settings, const struct setting *setting, const char *text,
                 uint64_t line, struct error *error)
{
    struct setting_value value = {setting, text, line};

    return setting->read(settings, setting, text, error) &&
           (BUFFER_PUSH(&settings->values, value) || error_no_memory(error));
}

static bool was_given(const struct settings *settings, const char *name)
{
    for (size_t i = 0; i < BUFFER_COUNT(&settings->values, struct setting_value); i++) {
        const struct setting_value *value =
            &BUFFER_ITEMS(&settings->values, struct setting_value)[i];

        if (!value->line && strcmp(value->setting->name, name) == 0)
            return true;
    }
    return false;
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
    return take(settings, setting, value, 0, error) ||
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
    if (!value)
        return true;
    for (char *rest = (char *)arena_text(&settings->text, value); rest && *rest;) {
        if (!take(settings, setting, strsep(&rest, (setting->traits & REPEATS) ? "," : ""), 0,
                  error))
            return error_set(error, ERROR_INVALID, "%s: %s", variable, error->text);
    }
    return true;
}

bool settings_take_entry(struct settings *settings, const struct config_entry *entry,
                         struct error *error)
{
    const struct setting *setting = settings_find(PROGRAM_SERVE, entry->name);

    if (!setting && settings_find(~0u, entry->name))
        return error_set(error, ERROR_INVALID, "%s is a setting of another command", entry->name);
    if (!setting)
        return error_set(error, ERROR_INVALID,
                         "there is no setting %.64s (see 'flametap serve --help')", entry->name);
    if (!entry->value && setting->value)
        return error_set(error, ERROR_INVALID, "%s needs a value, as in %s = %s", setting->name,
                         setting->name, setting->value);
    return take(settings, setting, entry->value ? entry->value : "true", entry->line, error) ||
           error_set(error, error->code, "%s: %s", setting->name, error->text);
}

bool settings_check_once(const struct config_entry *entries, size_t index, struct error *error)
{
    const struct setting *setting = settings_find(PROGRAM_SERVE, entries[index].name);

    for (size_t i = 0; i < index && !(setting && (setting->traits & REPEATS)); i++) {
        if (strcmp(entries[i].name, entries[index].name) == 0)
            return error_set(error, ERROR_INVALID, "%s was set on line %" PRIu64 " already",
                             entries[i].name, entries[i].line);
    }
    return true;
}

static bool is_of_plan(const char *name)
{
    return strcmp(name, "kind") == 0 || strcmp(name, "schedule") == 0;
}

/* Several settings may be ways to say one thing. */
static bool is_overridden(const struct settings *settings, const char *name)
{
    if (strcmp(name, "pid") == 0 || strcmp(name, "match") == 0)
        return settings->launch || was_given(settings, "pid") || was_given(settings, "match");
    if (is_of_plan(name))
        return was_given(settings, "kind") || was_given(settings, "schedule");
    return was_given(settings, name);
}

static bool read_file(struct settings *settings, const struct config_file *file,
                      struct error *error)
{
    for (size_t i = 0; i < BUFFER_COUNT(&file->entries, struct config_entry); i++) {
        const struct config_entry *entry = &BUFFER_ITEMS(&file->entries, struct config_entry)[i];

        if (entry->is_heading)
            break;
        if (!is_overridden(settings, entry->name) && !settings_take_entry(settings, entry, error))
            return config_blame(file->path, entry->line, error);
    }
    return true;
}

static bool read_defaults(struct settings *settings, enum program program, struct error *error)
{
    bool given[MAX_SETTINGS] = {false};

    for (size_t i = 0; i < BUFFER_COUNT(&settings->values, struct setting_value); i++)
        given[BUFFER_ITEMS(&settings->values, struct setting_value)[i].setting - settings_table] =
            true;
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];

        if (!(setting->programs & program) || given[i] || !setting->fallback)
            continue;
        if (!setting->read(settings, setting, setting->fallback, error))
            return false;
    }
    return true;
}

bool settings_have_targets(const struct settings *settings)
{
    return settings->pids.size || settings->match || settings->launch || settings->socket ||
           settings->fleets.size;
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
    return settings_read_with(settings, program, words, &(struct config_file){0}, error);
}

bool settings_read_with(struct settings *settings, enum program program, char **words,
                        const struct config_file *file, struct error *error)
{
    bool given[MAX_SETTINGS] = {false};

    *settings = (struct settings){.words = words, .token = getenv("FLAMETAP_TOKEN")};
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
    /* Only `record` has a use for both a kind and a schedule. */
    bool has_plan = program != PROGRAM_RECORD && (settings->query.kind || settings->schedule.count);
    for (size_t i = 0; i < settings_count && !settings->help; i++) {
        given[i] |= has_targets && setting_is_target(&settings_table[i]);
        given[i] |= has_plan && is_of_plan(settings_table[i].name);
        /* FLAMETAP_PID names a live target, and says nothing about a file. */
        given[i] |= program == PROGRAM_CONVERT && strcmp(settings_table[i].name, "pid") == 0;
        if ((settings_table[i].programs & program) && !given[i] &&
            !read_variable(settings, &settings_table[i], error))
            return false;
    }
    if (!read_file(settings, file, error) || !read_defaults(settings, program, error))
        return false;
    if ((program & TAPPING) && !settings->help && !settings->config &&
        !settings_have_targets(settings))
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
    buffer_free(&settings->values);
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
                      (setting->traits & REPEATS) ? "; may repeat" : "");
        if (setting->fallback)
            (void)fprintf(out, " (default: %s)", setting->fallback);
        (void)fputc('\n', out);
    }
}
