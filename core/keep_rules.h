/* The rules of --keep: which transactions outlive history. */
#ifndef CORE_KEEP_RULES_H
#define CORE_KEEP_RULES_H

#include <stdint.h>

#include "core/error.h"

/* A transaction is kept if any rule says so. A zeroed member is no rule. */
struct keep_rules {
    int64_t duration;  /* it took longer than this */
    double percentile; /* it took longer than this percentile of those with its name */
    double share;      /* by chance, from 0 to 1 */
    bool failed;
};

/* Adds the rules in a list with commas: 500ms, p99, failed, 1% or none. */
bool keep_rules_read(struct keep_rules *rules, const char *list, struct error *error);

#endif
