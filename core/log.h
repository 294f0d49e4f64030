/* Messages for people: one line each, on standard error. Any thread may call.
 *
 * A message is cleaned (core/text.h), and logging allocates nothing. Each place in the code that
 * logs is one kind of message. A kind may say LOG_BURST lines at once, and then one a second. What
 * is left out for that reason, or because standard error is full, is counted and owned up to. */
#ifndef CORE_LOG_H
#define CORE_LOG_H

#include <stdbool.h>
#include <stdint.h>

#define LOG_BURST 100

enum log_level {
    LEVEL_DEBUG,   /* for finding a fault: refused clients, and what libraries say */
    LEVEL_INFO,    /* what happens in the usual course, and hints */
    LEVEL_WARNING, /* something is lost or left out, and we go on */
    LEVEL_ERROR,   /* the command, a target or a sink cannot go on */
};

#define log_debug(...) LOG_HERE(LEVEL_DEBUG, __VA_ARGS__)
#define log_line(...) LOG_HERE(LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) LOG_HERE(LEVEL_WARNING, __VA_ARGS__) /* as text, after "warning: " */
#define log_error(...) LOG_HERE(LEVEL_ERROR, __VA_ARGS__)

struct log_options {
    enum log_level level; /* the least that is written */
    bool json;
    /* Every line is written, however long that takes. It is for commands that nobody waits on. */
    bool patient;
};

/* May be called again at any time. Until it is, the log is patient text from LEVEL_INFO up. */
void log_configure(struct log_options options);

/* Says how many lines have been left out, at most every 10 s. With TIME_LATEST, at once. */
void log_own_up(int64_t now);

struct log_counts {
    uint64_t written[LEVEL_ERROR + 1];
    uint64_t limited; /* left out by their kind's rate */
    uint64_t refused; /* standard error was full or closed */
};

struct log_counts log_count(void);
const char *log_level_name(enum log_level level);

/* The rest is for the macros. */

struct log_kind {
    int64_t debt; /* the time at which it has its whole burst again */
    uint64_t left_out;
    enum log_level level;
    struct log_kind *next; /* among those with lines left out */
    char last[160];
};

#define LOG_HERE(level, ...)                                                                       \
    __extension__({                                                                                \
        static struct log_kind log_kind_here;                                                      \
        log_write(&log_kind_here, level, __VA_ARGS__);                                             \
    })

void log_write(struct log_kind *kind, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
