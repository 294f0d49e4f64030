/* The parameters of a COMMAND_DEMAND. */
#include "core/demand.h"

#include <stdio.h>
#include <string.h>

#include "core/clock.h"
#include "core/units.h"

#define USUAL_DURATION (30 * SECOND)

void demand_begin(struct command *command)
{
    command->type = COMMAND_DEMAND;
    command->interval = USUAL_DURATION;
}

/* A URL makes a space of a plus. */
static bool read_kinds(const char *text, unsigned *kinds, struct error *error)
{
    for (;; text++) {
        size_t length = strcspn(text, "+ ");
        char word[64];
        enum kind kind;

        (void)snprintf(word, sizeof word, "%.*s", (int)length, text);
        if (!kind_read(word, &kind, error))
            return false;
        *kinds |= KIND_BIT(kind);
        text += length;
        if (!*text)
            return true;
    }
}

static bool read_duration(const char *text, int64_t *duration, struct error *error)
{
    return units_read_duration(text, duration, error) &&
           (*duration <= LIMIT_DEMAND_SECONDS * SECOND ||
            error_set(error, ERROR_INVALID, "it must be at most %ds; for longer, use --schedule",
                      LIMIT_DEMAND_SECONDS));
}

bool demand_set(struct command *command, const char *parameter, const char *value,
                struct error *error)
{
    bool valid;

    if (strcmp(parameter, "pid") == 0 || strcmp(parameter, "tag") == 0)
        return query_set(&command->query, parameter, value, error);
    if (strcmp(parameter, "kind") == 0)
        valid = read_kinds(value, &command->demanded, error);
    else if (strcmp(parameter, "duration") == 0)
        valid = read_duration(value, &command->interval, error);
    else
        valid = error_set(error, ERROR_INVALID, "a demand takes only kind, duration, pid and tag");
    return valid || error_set(error, ERROR_INVALID, "%.64s: %s", parameter, error->text);
}

bool demand_check(const struct command *command, struct error *error)
{
    return command->demanded || !command->interval ||
           error_set(error, ERROR_INVALID, "kind: say what to sample, as in alloc or wall+alloc");
}
