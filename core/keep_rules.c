/* The rules of --keep. */
#include "core/keep_rules.h"

#include <stdio.h>
#include <string.h>

#include "core/units.h"

static bool read_rule(struct keep_rules *rules, char *rule)
{
    size_t length = strlen(rule);
    struct error ignored;

    if (strcmp(rule, "failed") == 0) {
        rules->failed = true;
        return true;
    }
    if (rule[0] == 'p')
        return units_read_number(rule + 1, 100, &rules->percentile, &ignored) &&
               rules->percentile > 0 && rules->percentile < 100;
    if (length && rule[length - 1] == '%') {
        double percent = 0;

        rule[length - 1] = '\0';

        bool valid = units_read_number(rule, 100, &percent, &ignored);
        rules->share = percent / 100;
        return valid;
    }
    return strcmp(rule, "none") == 0 ||
           (units_read_duration(rule, &rules->duration, &ignored) && rules->duration > 0);
}

bool keep_rules_read(struct keep_rules *rules, const char *list, struct error *error)
{
    for (const char *at = list;; at++) {
        char rule[40];

        at += strspn(at, " ");

        size_t length = strcspn(at, ",");
        size_t trimmed = length;
        while (trimmed && at[trimmed - 1] == ' ')
            trimmed--;
        if (snprintf(rule, sizeof rule, "%.*s", (int)trimmed, at) >= (int)sizeof rule ||
            !read_rule(rules, rule))
            return error_set(error, ERROR_INVALID,
                             "'%.*s' is not a rule; give a duration as in 500ms, a percentile as "
                             "in p99, a share as in 1%%, failed or none",
                             (int)strlen(rule) + (at[strlen(rule)] == '%'), at);
        at += length;
        if (!*at)
            return true;
    }
}
