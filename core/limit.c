/* The limits as text. */
#include "core/limit.h"

#include "core/util.h"

#define SUFFIX_N ""
#define SUFFIX_B "B"
#define SUFFIX_KB "KB"
#define SUFFIX_MB "MB"
#define SUFFIX_GB "GB"
#define SUFFIX_s "s"
#define SUFFIX_m "m"

#define SETTING(member, option, number, unit, ...)                                                 \
    const char limit_default_##member[] = #number SUFFIX_##unit;
#define LIMIT(...)
#include "core/limit_table.h"
#undef SETTING
#undef LIMIT

static const struct {
    const char *option;
    const char *value;
    const char *what;
    const char *why;
    const char *past;
} rows[] = {
#define SETTING(member, option, number, unit, ...) {option, limit_default_##member, __VA_ARGS__},
#define LIMIT(constant, number, unit, ...) {NULL, #number SUFFIX_##unit, __VA_ARGS__},
#include "core/limit_table.h"
};

void limit_write_help(FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        (void)fprintf(out, "  %-7s %s", rows[i].value, rows[i].what);
        if (rows[i].option)
            (void)fprintf(out, " (--%s)", rows[i].option);
        (void)fprintf(out, "\n          Why: %s\n          Past it: %s\n", rows[i].why,
                      rows[i].past);
    }
}
