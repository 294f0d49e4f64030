/* One line of progress on standard error, if that is a terminal and the work is long. */
#ifndef BRIDGE_COMMANDS_PROGRESS_H
#define BRIDGE_COMMANDS_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress_line {
    int64_t next; /* when it may next be drawn */
    bool shown;
};

struct progress_line progress_begin(void);
void progress_show(struct progress_line *line, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void progress_end(struct progress_line *line);

#endif
