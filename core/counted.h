/* What weights count when they are not sampled time, as in a file of page faults or of bytes. */
#ifndef CORE_COUNTED_H
#define CORE_COUNTED_H

#include "core/units.h"

enum counted_unit {
    COUNTED_EVENTS,
    COUNTED_BYTES,
    COUNTED_NANOSECONDS, /* time that is no CPU time, and that no number of samples stands for */
    COUNTED_UNIT_COUNT,
};

/* Zeroed means that weights are sampled time. It may be copied by assignment. */
struct counted {
    char name[80]; /* clean text: "page-faults", "samples", "alloc_space" */
    enum counted_unit unit;
};

static inline bool counted_is_set(const struct counted *counted)
{
    return counted->name[0] != '\0';
}

/* Cleans `name`. A `unit` that counted_unit_name() never gives means events. */
struct counted counted_make(const char *name, const char *unit);

/* "count", "bytes" or "nanoseconds", as pprof spells them. */
const char *counted_unit_name(const struct counted *counted);

/* A weight for people, without the name: 48.0ms, 1.25MB, 200 or 3.10G. */
struct units_text counted_write(const struct counted *counted, int64_t weight);

#endif
