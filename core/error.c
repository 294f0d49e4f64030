/* The one error type. */
#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/ceiling.h"
#include "core/text.h"

bool error_set(struct error *error, enum error_code code, const char *format, ...)
{
    char raw[sizeof error->text];
    va_list args;

    va_start(args, format);
    (void)vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    text_clean(error->text, sizeof error->text, raw, strlen(raw));
    error->code = code;
    return false;
}

bool error_no_memory(struct error *error)
{
    if (ceiling_report().refusals)
        return error_set(error, ERROR_LIMIT,
                         "out of memory: it does not fit in --memory; ask for less, or raise that");
    return error_set(error, ERROR_LIMIT, "out of memory");
}

bool error_no_descriptors(struct error *error)
{
    return error_set(error, ERROR_LIMIT, "there are no descriptors left; raise ulimit -n");
}
