/* The settings of `serve` with those of its configuration file. */
#include "bridge/settings/config.h"

#include <inttypes.h>

#include "bridge/fleet/fleet_reader.h"
#include "bridge/server/front.h"
#include "bridge/settings/memory.h"
#include "bridge/settings/settings_table.h"
#include "bridge/sinks/sink.h"
#include "bridge/sinks/sinks.h"
#include "core/heap.h"
#include "core/log.h"
#include "core/text.h"
#include "decoders/dotnet_providers.h"
#include "session/system/process_list.h"

static size_t value_count(const struct settings *settings)
{
    return BUFFER_COUNT(&settings->values, struct setting_value);
}

static const struct setting_value *value_at(const struct settings *settings, size_t index)
{
    return &BUFFER_ITEMS(&settings->values, struct setting_value)[index];
}

/* Those before the first heading. */
static size_t count_general(const struct config_file *file)
{
    const struct config_entry *entries = BUFFER_ITEMS(&file->entries, struct config_entry);
    size_t count = 0;

    while (count < BUFFER_COUNT(&file->entries, struct config_entry) && !entries[count].is_heading)
        count++;
    return count;
}

/* A line is checked even if a flag overrides it, as the flag may be left out one day. */
static bool check_entries(const struct config_file *file, struct error *error)
{
    const struct config_entry *entries = BUFFER_ITEMS(&file->entries, struct config_entry);
    struct settings trial = {0};
    bool valid = true;

    for (size_t i = 0, count = count_general(file); valid && i < count; i++) {
        valid = settings_check_once(entries, i, error) &&
                settings_take_entry(&trial, &entries[i], error);
        if (valid && (trial.config || trial.check))
            valid =
                error_set(error, ERROR_INVALID, "%s belongs on the command line", entries[i].name);
        if (!valid)
            config_blame(file->path, entries[i].line, error);
    }
    settings_free(&trial);
    return valid;
}

static void tell_overridden(const struct config *config)
{
    const struct config_entry *entries = BUFFER_ITEMS(&config->file.entries, struct config_entry);

    for (size_t i = 0, count = count_general(&config->file); i < count; i++) {
        bool used = false;

        for (size_t j = 0; j < value_count(&config->settings); j++)
            used |= value_at(&config->settings, j)->line == entries[i].line;
        if (!used)
            log_line("note: %s:%" PRIu64 ": %s is overridden by the command line or the "
                     "environment",
                     config->file.path, entries[i].line, entries[i].name);
    }
}

static bool blame_value(const struct settings *settings, const struct setting_value *value,
                        struct error *error)
{
    const char *rest = text_after(error->text, "--");

    if (!value->line)
        return false;
    error_set(error, error->code, "%s", rest ? rest : error->text);
    return config_blame(settings->config, value->line, error);
}

bool config_locate(const struct settings *settings, struct error *error)
{
    const char *option = text_after(error->text, "--");
    const struct setting_value *found = NULL;

    for (size_t i = 0; option && i < value_count(settings); i++) {
        const struct setting_value *value = value_at(settings, i);
        const char *rest = text_after(option, value->setting->name);

        if (rest && (*rest == ':' || *rest == ' ') && (!found || strstr(rest, value->text)))
            found = value;
    }
    return found && blame_value(settings, found, error);
}

/* Some values are understood only by the module that uses them. */
static bool check_value(const struct settings *settings, const struct setting_value *value,
                        struct error *error)
{
    const char *name = value->setting->name;
    bool valid = true;

    if (strcmp(name, "sink") == 0) {
        struct sink *sink = sink_create(value->text, settings->history, DEFAULT_PERIOD, error);

        valid = sink != NULL;
        sink_destroy(sink);
    } else if (strcmp(name, "fleet") == 0) {
        struct settings alone = *settings;

        alone.fleets = (struct buffer){.data = (uint8_t *)&value->text, .size = sizeof value->text};

        struct fleet_readers *readers = fleet_readers_create(&alone, error);
        valid = readers != NULL;
        fleet_readers_destroy(readers);
    } else if (strcmp(name, "activity-source") == 0) {
        struct arena text = {0};

        valid = dotnet_providers_spans(&(struct dotnet_providers){0}, false, &value->text, 1, &text,
                                       error);
        arena_free(&text);
    } else if (strcmp(name, "match") == 0) {
        regex_t regex;

        valid = process_pattern_compile(&regex, value->text, error) ||
                error_set(error, error->code, "--match %s", error->text);
        if (valid)
            regfree(&regex);
    }
    return valid || blame_value(settings, value, error);
}

static bool check_whole(const struct settings *settings, struct error *error)
{
    struct buffer pattern = {0};
    struct front front = {0};

    for (size_t i = 0; i < value_count(settings); i++) {
        if (!check_value(settings, value_at(settings, i), error))
            return false;
    }
    if (!memory_check(settings, error) || !sinks_check_count(settings, error) ||
        !front_read_addresses(&front, settings, error) ||
        (settings->check && !front_check_exposure(&front, error)))
        return config_locate(settings, error);
    rules_write_pattern(settings, &pattern);

    bool has_targets = pattern.size || settings_have_targets(settings);
    buffer_free(&pattern);
    return has_targets ||
           error_set(error, ERROR_INVALID,
                     "%s names nothing to profile; give pid, match, socket or fleet, or a "
                     "[command REGEX] with tap = yes",
                     settings->config);
}

static bool load(struct config *config, const struct settings *given, struct error *error)
{
    if (given->config && !(config_file_read(&config->file, given->config, error) &&
                           check_entries(&config->file, error) &&
                           (config->rules = rules_read(&config->file, error))))
        return false;
    if (!settings_read_with(&config->settings, PROGRAM_SERVE, given->words, &config->file, error))
        return config_locate(&config->settings, error);
    config->settings.rules = config->rules;
    if (!check_whole(&config->settings, error))
        return false;
    tell_overridden(config);
    return true;
}

struct config *config_load(const struct settings *given, struct error *error)
{
    struct config *config = heap_calloc(1, sizeof *config);
    uint64_t failures = heap_failures();

    if (config && load(config, given, error) && heap_failures() == failures)
        return config;
    if (!config || heap_failures() != failures)
        error_no_memory(error);
    config_destroy(config);
    return NULL;
}

void config_destroy(struct config *config)
{
    if (!config)
        return;
    settings_free(&config->settings);
    rules_destroy(config->rules);
    config_file_free(&config->file);
    free(config);
}

/* The text of the next value of that setting, or NULL. */
static const char *next_text(const struct settings *settings, const struct setting *setting,
                             size_t *position)
{
    while (*position < value_count(settings)) {
        const struct setting_value *value = value_at(settings, (*position)++);

        if (value->setting == setting)
            return value->text;
    }
    return NULL;
}

bool config_agrees(const struct settings *one, const struct settings *other,
                   const struct setting *setting)
{
    for (size_t i = 0, j = 0;;) {
        const char *left = next_text(one, setting, &i);
        const char *right = next_text(other, setting, &j);

        if (!left || !right || strcmp(left, right) != 0)
            return !left && !right;
    }
}
