/* One line of progress on a terminal. */
#include "bridge/commands/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"

#define REDRAW_INTERVAL (200 * MILLISECOND)

struct progress_line progress_begin(void)
{
    return (struct progress_line){.next = isatty(STDERR_FILENO) ? clock_now() + REDRAW_INTERVAL
                                                                : TIME_LATEST};
}

void progress_show(struct progress_line *line, const char *format, ...)
{
    char text[80];
    va_list args;

    if (clock_now() < line->next)
        return;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    (void)fprintf(stderr, "\r%s\033[K", text);
    line->next = clock_now() + REDRAW_INTERVAL;
    line->shown = true;
}

void progress_end(struct progress_line *line)
{
    if (line->shown)
        (void)fputs("\r\033[K", stderr);
    line->shown = false;
}
