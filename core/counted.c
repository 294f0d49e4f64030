/* What weights count when they are not sampled time. */
#include "core/counted.h"

#include <stdio.h>
#include <string.h>

#include "core/text.h"

/* Fewer events than this are written in full. */
#define LARGE_COUNT 10000000

static const char *const unit_names[COUNTED_UNIT_COUNT] = {"count", "bytes", "nanoseconds"};

struct counted counted_make(const char *name, const char *unit)
{
    struct counted counted = {0};

    text_clean(counted.name, sizeof counted.name, name, strlen(name));
    for (enum counted_unit each = 0; each < COUNTED_UNIT_COUNT; each++) {
        if (strcmp(unit, unit_names[each]) == 0)
            counted.unit = each;
    }
    return counted;
}

const char *counted_unit_name(const struct counted *counted)
{
    return unit_names[counted->unit];
}

struct units_text counted_write(const struct counted *counted, int64_t weight)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    bool bytes = counted->unit == COUNTED_BYTES;
    double value = (double)weight;
    size_t prefix = 0;
    struct units_text out;

    if (!counted_is_set(counted) || counted->unit == COUNTED_NANOSECONDS)
        return units_write_duration(weight);
    for (; value >= 999.5 && (bytes || weight >= LARGE_COUNT); prefix++)
        value /= bytes ? 1024 : 1000;

    int decimals = !prefix || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    (void)snprintf(out.text, sizeof out.text, "%.*f%s%s", decimals, value, prefixes[prefix],
                   bytes ? "B" : "");
    return out;
}
