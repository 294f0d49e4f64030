/* Kinds: what a profile measures. */
#include "core/kind.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    struct counted counted;
} kinds_table[KIND_COUNT] = {
    [KIND_DEFAULT] = {.name = "wall"},
    [KIND_CPU] = {.name = "cpu"},
    [KIND_WALL] = {.name = "wall"},
    [KIND_ALLOC] = {"alloc", {"alloc_space", COUNTED_BYTES}},
    [KIND_CONTENTION] = {"contention", {"delay", COUNTED_NANOSECONDS}},
    [KIND_EXCEPTION] = {"exception", {"exceptions", COUNTED_EVENTS}},
};

const char *kind_name(enum kind kind)
{
    return kinds_table[kind].name;
}

bool kind_read(const char *text, enum kind *kind, struct error *error)
{
    for (*kind = KIND_CPU; *kind < KIND_COUNT; (*kind)++) {
        if (strcmp(text, kind_name(*kind)) == 0)
            return true;
    }
    *kind = KIND_DEFAULT;
    return error_set(error, ERROR_INVALID, "'%.64s' is not a kind that is recorded; use one of %s",
                     text, kinds_write(KINDS_ALL, ", ").text);
}

struct counted kind_counted(enum kind kind)
{
    return kinds_table[kind].counted;
}

bool kind_counts(enum kind kind, const struct counted *counted)
{
    const struct counted *own = &kinds_table[kind].counted;

    return counted_is_set(own) && strcmp(own->name, counted->name) == 0 &&
           own->unit == counted->unit;
}

struct kinds_text kinds_write(unsigned kinds, const char *separator)
{
    struct kinds_text out = {""};

    for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++) {
        size_t used = strlen(out.text);

        if (kinds & KIND_BIT(kind))
            (void)snprintf(out.text + used, sizeof out.text - used, "%s%s", used ? separator : "",
                           kind_name(kind));
    }
    return out;
}
