/* Kinds: what a profile measures. Two are sampled time. The others count events of a runtime. */
#ifndef CORE_KIND_H
#define CORE_KIND_H

#include <stdbool.h>

#include "core/counted.h"
#include "core/error.h"

enum kind {
    KIND_DEFAULT, /* wall for transactions, cpu for a stretch of time */
    KIND_CPU,
    KIND_WALL,
    KIND_ALLOC,      /* bytes allocated, by stack and type */
    KIND_CONTENTION, /* time waited for locks, by stack */
    KIND_EXCEPTION,  /* exceptions thrown, by stack and type */
    KIND_COUNT,
};

/* The kind of the records of pauses for garbage collection, which make no profile of their own. */
#define KIND_PAUSES KIND_COUNT

/* A set of kinds is an unsigned with these bits. */
#define KIND_BIT(kind) (1U << (kind))
#define KINDS_OF_TIME (KIND_BIT(KIND_CPU) | KIND_BIT(KIND_WALL))
#define KINDS_OF_EVENTS                                                                            \
    (KIND_BIT(KIND_ALLOC) | KIND_BIT(KIND_CONTENTION) | KIND_BIT(KIND_EXCEPTION))
#define KINDS_ALL (KINDS_OF_TIME | KINDS_OF_EVENTS)

static inline bool kind_is_of_events(enum kind kind)
{
    return (KIND_BIT(kind) & KINDS_OF_EVENTS) != 0;
}

const char *kind_name(enum kind kind);
bool kind_read(const char *text, enum kind *kind, struct error *error);

/* What its weights count. That is not set for sampled time. */
struct counted kind_counted(enum kind kind);

/* Whether that is what another tool's weights count. */
bool kind_counts(enum kind kind, const struct counted *counted);

struct kinds_text {
    char text[64];
};

/* The names in a set, as in "cpu+alloc". `separator` has at most four bytes. */
struct kinds_text kinds_write(unsigned kinds, const char *separator);

#endif
