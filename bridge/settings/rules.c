/* Rules for targets. A rule's settings are read by the table's own readers. */
#include "bridge/settings/rules.h"

#include <fnmatch.h>

#include "bridge/settings/settings_table.h"
#include "core/heap.h"
#include "core/table.h"
#include "core/units.h"
#include "core/util.h"
#include "session/system/process_list.h"

#define TAP "tap"

struct rule {
    const struct config_entry *heading; /* its settings follow it */
    size_t count;
    const char *key; /* of the label that chooses; NULL if `command` does */
    const char *glob;
    regex_t *command;
    bool adds_targets;
};

struct rules {
    struct buffer list; /* struct rule */
    struct arena text;
};

static size_t rule_count(const struct rules *rules)
{
    return rules ? BUFFER_COUNT(&rules->list, struct rule) : 0;
}

static struct rule *rule_at(const struct rules *rules, size_t index)
{
    return &BUFFER_ITEMS(&rules->list, struct rule)[index];
}

static bool is_named(const struct config_entry *entry, const char *name)
{
    return strcmp(entry->name, name) == 0;
}

static bool read_heading(struct rules *rules, struct rule *rule, struct error *error)
{
    const char *value = rule->heading->value;

    if (*value && is_named(rule->heading, "service")) {
        rule->key = "service";
        rule->glob = value;
        return true;
    }
    if (is_named(rule->heading, "label") && *value != '=' && strchr(value, '=')) {
        char *key = arena_copy(&rules->text, value, strlen(value) + 1);

        if (!key)
            return error_no_memory(error);
        *strchr(key, '=') = '\0';
        rule->key = key;
        rule->glob = strchr(value, '=') + 1;
        return true;
    }
    if (!*value || !is_named(rule->heading, "command"))
        return error_set(error, ERROR_INVALID,
                         "a heading is [service NAME], [label KEY=VALUE] or [command REGEX]");

    regex_t *command = arena_alloc(&rules->text, sizeof *command);
    if (!command)
        return error_no_memory(error);
    if (!process_pattern_compile(command, value, error))
        return false;
    rule->command = command;
    return true;
}

static bool check_tap(struct rule *rule, const struct config_entry *entry, struct error *error)
{
    if (!units_read_switch(entry->value ? entry->value : "yes", &rule->adds_targets, error))
        return error_set(error, ERROR_INVALID, TAP ": %s", error->text);
    return !rule->adds_targets || rule->command ||
           error_set(error, ERROR_INVALID,
                     "processes are found by their command line, so tap = yes needs a "
                     "[command REGEX] heading");
}

static bool check_setting(struct settings *trial, const struct config_entry *entry,
                          struct error *error)
{
    const struct setting *setting = settings_find(PROGRAM_SERVE, entry->name);

    if (setting && !(setting->traits & PER_TARGET))
        return error_set(error, ERROR_INVALID,
                         "%s is for the whole bridge; move it above the first [heading]",
                         entry->name);
    if (!settings_take_entry(trial, entry, error))
        return false;
    if (trial->query.kind && trial->schedule.count)
        return error_set(error, ERROR_INVALID,
                         "kind and schedule both say what to sample; give one");
    return !tags_find(&trial->labels, "host") ||
           error_set(error, ERROR_INVALID, "a rule cannot change the label host");
}

static bool read_rule(struct rules *rules, struct rule *rule, const char *path, struct error *error)
{
    const struct config_entry *entries = rule->heading + 1;
    struct settings trial = {0};
    bool valid = read_heading(rules, rule, error) || config_blame(path, rule->heading->line, error);

    for (size_t i = 0; valid && i < rule->count; i++) {
        valid = (settings_check_once(entries, i, error) &&
                 (is_named(&entries[i], TAP) ? check_tap(rule, &entries[i], error)
                                             : check_setting(&trial, &entries[i], error))) ||
                config_blame(path, entries[i].line, error);
    }
    settings_free(&trial);
    return valid;
}

struct rules *rules_read(const struct config_file *file, struct error *error)
{
    const struct config_entry *entries = BUFFER_ITEMS(&file->entries, struct config_entry);
    struct rules *rules = heap_calloc(1, sizeof *rules);
    bool valid = rules != NULL;

    for (size_t i = 0; valid && i < BUFFER_COUNT(&file->entries, struct config_entry); i++) {
        if (entries[i].is_heading)
            valid = buffer_append(&rules->list, &(struct rule){.heading = &entries[i]},
                                  sizeof(struct rule));
        else if (rule_count(rules))
            rule_at(rules, rule_count(rules) - 1)->count++;
    }
    if (!valid)
        error_no_memory(error);
    for (size_t i = 0; valid && i < rule_count(rules); i++)
        valid = read_rule(rules, rule_at(rules, i), file->path, error);
    if (valid)
        return rules;
    rules_destroy(rules);
    return NULL;
}

void rules_destroy(struct rules *rules)
{
    if (!rules)
        return;
    for (size_t i = 0; i < rule_count(rules); i++) {
        if (rule_at(rules, i)->command)
            regfree(rule_at(rules, i)->command);
    }
    buffer_free(&rules->list);
    arena_free(&rules->text);
    free(rules);
}

static uint64_t hash_rules(const struct rules *rules)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < rule_count(rules); i++) {
        const struct rule *rule = rule_at(rules, i);

        for (const struct config_entry *entry = rule->heading; entry <= rule->heading + rule->count;
             entry++)
            hash = hash_text(entry->value ? entry->value : "",
                             hash_text(entry->name, hash + entry->is_heading));
    }
    return hash;
}

bool rules_agree(const struct rules *one, const struct rules *other)
{
    return hash_rules(one) == hash_rules(other);
}

void rules_write_pattern(const struct settings *settings, struct buffer *pattern)
{
    if (settings->match)
        buffer_append_text(pattern, settings->match);
    for (size_t i = 0; i < rule_count(settings->rules); i++) {
        const struct rule *rule = rule_at(settings->rules, i);

        if (rule->adds_targets)
            buffer_printf(pattern, "%s%s", pattern->size ? "|" : "", rule->heading->value);
    }
}

static bool chooses(const struct rule *rule, const struct buffer *labels, const char *command)
{
    if (rule->command)
        return regexec(rule->command, command, 0, NULL, 0) == 0;

    const char *value = tags_find(labels, rule->key);
    return value && fnmatch(rule->glob, value, 0) == 0;
}

static bool has(const struct rule *rule, const char *name)
{
    for (size_t i = 1; i <= rule->count; i++) {
        if (is_named(&rule->heading[i], name))
            return true;
    }
    return false;
}

static void apply(const struct rule *rule, struct ruling *ruling)
{
    struct buffer earlier = ruling->settings.labels;
    struct error ignored;

    /* A schedule would otherwise outweigh the kind of a later rule. */
    if (has(rule, "kind") && !has(rule, "schedule"))
        ruling->settings.schedule = (struct schedule){0};
    ruling->settings.labels = (struct buffer){0};
    for (const struct config_entry *entry = rule->heading + 1; entry <= rule->heading + rule->count;
         entry++) {
        if (is_named(entry, TAP)) {
            (void)units_read_switch(entry->value ? entry->value : "yes", &ruling->tap, &ignored);
            continue;
        }
        (void)settings_take_entry(&ruling->settings, entry, &ignored);
        ruling->steered |= !is_named(entry, "service") && !is_named(entry, "label");
    }
    if (earlier.size)
        buffer_append(&ruling->settings.labels, earlier.data, earlier.size);
    buffer_free(&earlier);
}

void rules_apply(const struct settings *settings, const struct buffer *labels, const char *command,
                 struct ruling *ruling)
{
    *ruling = (struct ruling){.settings = *settings, .tap = true};
    ruling->settings.labels = ruling->settings.values = (struct buffer){0};
    ruling->settings.text = (struct arena){0};
    for (size_t i = 0; i < rule_count(settings->rules); i++) {
        if (chooses(rule_at(settings->rules, i), labels, command))
            apply(rule_at(settings->rules, i), ruling);
    }
}

void ruling_free(struct ruling *ruling)
{
    buffer_free(&ruling->settings.labels);
    buffer_free(&ruling->settings.values);
    arena_free(&ruling->settings.text);
}
