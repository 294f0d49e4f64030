/* Messages for people. */
#include "core/log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/text.h"
#include "core/units.h"
#include "core/util.h"

#define MAX_MESSAGE 1024

/* Room for a message of quotes alone, and less than PIPE_BUF, so that a pipe takes all or none. */
#define MAX_LINE (2 * MAX_MESSAGE + 128)

#define OWN_UP_INTERVAL (10 * SECOND)

static struct {
    _Atomic(enum log_level) level;
    atomic_bool json;
    atomic_bool patient;
    atomic_bool torn; /* the last line went out in part */
    _Atomic uint64_t written[LEVEL_ERROR + 1];
    _Atomic uint64_t limited;
    _Atomic uint64_t refused;

    pthread_mutex_t lock; /* for the rest and for every kind; it is never held over a write */
    struct log_kind *owing;
    uint64_t refusals_told;
    int64_t next_owning_up;
} state = {.level = LEVEL_INFO, .patient = true, .lock = PTHREAD_MUTEX_INITIALIZER};

const char *log_level_name(enum log_level level)
{
    static const char *const names[] = {"debug", "info", "warning", "error"};

    return names[level];
}

void log_configure(struct log_options options)
{
    state.level = options.level;
    state.json = options.json;
    state.patient = options.patient;
}

struct log_counts log_count(void)
{
    struct log_counts counts = {.limited = state.limited, .refused = state.refused};

    for (size_t i = 0; i < COUNT_OF(counts.written); i++)
        counts.written[i] = state.written[i];
    return counts;
}

/* O_NONBLOCK on standard error itself would also apply to a command that we launched, and to the
 * shell. So a pipe or a terminal is opened anew, and where that is not allowed, it is asked first.
 */
static ssize_t write_at_once(const char *line, size_t size)
{
    struct stat status;
    struct pollfd room = {STDERR_FILENO, POLLOUT, 0};

    if (fstat(STDERR_FILENO, &status) != 0 || S_ISREG(status.st_mode))
        return write(STDERR_FILENO, line, size);
    if (S_ISSOCK(status.st_mode))
        return send(STDERR_FILENO, line, size, MSG_DONTWAIT | MSG_NOSIGNAL);

    int own = open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (own < 0)
        return poll(&room, 1, 0) == 1 ? write(STDERR_FILENO, line, size) : -1;

    ssize_t written = write(own, line, size);
    (void)close(own);
    return written;
}

static size_t compose_json(char *line, enum log_level level, const char *message)
{
    int length =
        sprintf(line, "{\"time\":\"%s\",\"level\":\"%s\",\"message\":\"",
                units_write_time(clock_now() + clock_wall_offset()).text, log_level_name(level));

    for (; *message; message++) {
        if (*message == '"' || *message == '\\')
            line[length++] = '\\';
        line[length++] = *message;
    }
    return (size_t)length + (size_t)sprintf(line + length, "\"}\n");
}

static size_t compose_text(char *line, enum log_level level, const char *message)
{
    static const char *const marks[] = {"debug: ", "", "warning: ", ""};

    /* On a terminal, a line of progress may be in the way. */
    return (size_t)sprintf(line, "%sflametap: %s%s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "",
                           marks[level], message);
}

static bool emit(enum log_level level, const char *raw)
{
    char message[MAX_MESSAGE];
    char line[MAX_LINE] = "\n";
    size_t size = state.torn;

    text_clean(message, sizeof message, raw, strlen(raw));
    size += (state.json ? compose_json : compose_text)(line + size, level, message);

    ssize_t written = state.patient ? write(STDERR_FILENO, line, size) : write_at_once(line, size);
    if (written > 0)
        state.torn = (size_t)written < size;
    state.written[level] += written == (ssize_t)size;
    return written == (ssize_t)size;
}

static bool is_within_rate(struct log_kind *kind, enum log_level level, const char *raw)
{
    int64_t now = clock_now();

    (void)pthread_mutex_lock(&state.lock);

    bool within = kind->debt < now + (LOG_BURST - 1) * SECOND + 1;
    if (within) {
        kind->debt = MAX(kind->debt, now) + SECOND;
    } else {
        if (!kind->left_out++) {
            kind->next = state.owing;
            state.owing = kind;
        }
        kind->level = level;
        text_clean(kind->last, sizeof kind->last, raw, strlen(raw));
        state.limited++;
    }
    (void)pthread_mutex_unlock(&state.lock);
    return within;
}

void log_write(struct log_kind *kind, enum log_level level, const char *format, ...)
{
    char raw[MAX_MESSAGE];
    va_list args;

    if (level < state.level)
        return;
    va_start(args, format);
    (void)vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    if ((state.patient || is_within_rate(kind, level, raw)) && !emit(level, raw))
        state.refused++;
}

/* False if no kind has lines left out. */
static bool own_up_to_one_kind(void)
{
    char raw[MAX_MESSAGE];
    struct log_kind copy = {0};

    (void)pthread_mutex_lock(&state.lock);
    if (state.owing) {
        copy = *state.owing;
        state.owing->left_out = 0;
        state.owing = copy.next;
    }
    (void)pthread_mutex_unlock(&state.lock);
    if (!copy.left_out)
        return false;
    (void)snprintf(raw, sizeof raw, "%" PRIu64 " more messages like this were left out: %s",
                   copy.left_out, copy.last);
    state.refused += !emit(copy.level, raw);
    return true;
}

void log_own_up(int64_t now)
{
    char raw[MAX_MESSAGE];

    (void)pthread_mutex_lock(&state.lock);

    uint64_t refused = state.refused;
    uint64_t untold = refused - state.refusals_told;
    bool due = (state.owing || untold) && now >= state.next_owning_up;
    if (due && now != TIME_LATEST)
        state.next_owning_up = now + OWN_UP_INTERVAL;
    (void)pthread_mutex_unlock(&state.lock);
    if (!due)
        return;
    /* Bounded, as other threads may be adding kinds as fast as they are taken off. */
    for (int i = 0; i < LOG_BURST && own_up_to_one_kind(); i++)
        continue;
    (void)snprintf(raw, sizeof raw,
                   "%" PRIu64 " messages were left out, because standard error was not being read",
                   untold);
    if (untold && emit(LEVEL_WARNING, raw)) {
        (void)pthread_mutex_lock(&state.lock);
        state.refusals_told = refused;
        (void)pthread_mutex_unlock(&state.lock);
    }
}
