/* What a request may say about how its profile is written. */
#include "proto/format_options.h"

#include <stddef.h>

#include "core/text.h"
#include "core/units.h"
#include "core/util.h"

#define MOST_NODES 1000000

static bool read_rate(void *member, const char *value, struct error *error)
{
    return units_read_rate(value, member, error);
}

static bool read_text(void *member, const char *value, struct error *error)
{
    if (strlen(value) >= QUERY_MAX_TEXT)
        return error_set(error, ERROR_INVALID, "it is longer than %d bytes", QUERY_MAX_TEXT - 1);
    text_clean(member, QUERY_MAX_TEXT, value, strlen(value));
    return true;
}

/* Sentry's SDKs write a UUID with its dashes or without. */
static bool read_id(void *member, const char *value, struct error *error)
{
    char digits[sizeof(struct hex_id) + 1];
    size_t count = 0;
    uint8_t id[16];

    for (const char *at = value; *at && count < sizeof digits - 1; at++) {
        if (*at != '-')
            digits[count++] = *at;
    }
    digits[count] = '\0';
    if (!text_from_hex(id, sizeof id, digits) || !id_is_set(id, sizeof id))
        return error_set(error, ERROR_INVALID, "'%.64s' is not 32 hexadecimal digits, not all zero",
                         value);
    text_to_hex(((struct hex_id *)member)->text, id, sizeof id);
    return true;
}

static bool read_labels(void *member, const char *value, struct error *error)
{
    static const char *const names[] = {"all", "ids", "none"};

    for (enum format_labels labels = LABELS_ALL; labels <= LABELS_NONE; labels++) {
        if (strcmp(value, names[labels]) == 0) {
            *(enum format_labels *)member = labels;
            return true;
        }
    }
    return error_set(error, ERROR_INVALID, "'%.64s' is not one of all, ids and none", value);
}

static bool read_nodes(void *member, const char *value, struct error *error)
{
    return units_read_count(value, 1, MOST_NODES, member, error);
}

static bool read_thread(void *member, const char *value, struct error *error)
{
    return units_read_count(value, 1, INT64_MAX, member, error);
}

#define AT(member) offsetof(struct format_options, member)

static const struct option {
    const char *name;
    bool (*read)(void *member, const char *value, struct error *error);
    size_t member;
} table[] = {
    {"rate", read_rate, AT(period)},           {"title", read_text, AT(title)},
    {"labels", read_labels, AT(labels)},       {"nodes", read_nodes, AT(nodes)},
    {"release", read_text, AT(release)},       {"environment", read_text, AT(environment)},
    {"platform", read_text, AT(platform)},     {"in_app", read_text, AT(in_app)},
    {"event_id", read_id, AT(event_id)},       {"transaction_id", read_id, AT(transaction_id)},
    {"profiler_id", read_id, AT(profiler_id)}, {"thread_id", read_thread, AT(thread_id)},
};

static const struct option *find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (strcmp(table[i].name, name) == 0)
            return &table[i];
    }
    return NULL;
}

bool format_options_has(const char *name)
{
    return find(name) != NULL;
}

static bool refuse(const char *name, struct error *error)
{
    struct buffer names = {0};

    for (size_t i = 0; i < COUNT_OF(table); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", table[i].name);
    error_set(error, ERROR_INVALID, "%.64s: no format has this option; use one of %s", name,
              buffer_borrow_text(&names));
    buffer_free(&names);
    return false;
}

bool format_options_set(struct format_options *options, const char *name, const char *value,
                        struct error *error)
{
    const struct option *option = find(name);

    if (!option)
        return refuse(name, error);
    return option->read((char *)options + option->member, value, error) ||
           error_set(error, error->code, "%s: %s", name, error->text);
}

const char *format_options_title(const struct format_options *options)
{
    if (options->title[0])
        return options->title;
    return options->source ? options->source : "flametap";
}
