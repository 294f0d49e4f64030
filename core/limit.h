/* The limits of core/limit_table.h, as constants, as settings and as text. */
#ifndef CORE_LIMIT_H
#define CORE_LIMIT_H

#include <stdint.h>
#include <stdio.h>

/* A constant is a count or bytes, unless its name ends in another unit. */
#define LIMIT_SCALE_N 1
#define LIMIT_SCALE_B 1
#define LIMIT_SCALE_KB 1024
#define LIMIT_SCALE_MB (1024 * 1024)
#define LIMIT_SCALE_GB 1
#define LIMIT_SCALE_s 1

enum {
#define SETTING(...)
#define LIMIT(constant, number, unit, ...) constant = LIMIT_SCALE_##unit * (number),
#include "core/limit_table.h"
#undef SETTING
#undef LIMIT
};

/* limit_default_MEMBER is a setting's default, as a user would type it. */
#define SETTING(member, ...) extern const char limit_default_##member[];
#define LIMIT(...)
#include "core/limit_table.h"
#undef SETTING
#undef LIMIT

/* The settings among them that have no home of their own. */
struct limits {
    uint64_t targets;
    uint64_t transactions;
    uint64_t clients;
    uint64_t sdk_clients;
    uint64_t message_size;
    uint64_t message_rate;
    int64_t client_timeout;
    uint64_t unpacked;
};

/* Writes each limit with its default, its reason and what happens past it. */
void limit_write_help(FILE *out);

#endif
