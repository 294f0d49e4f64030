/* The drain: reads the targets' streams and passes the bytes on. */
#include "session/dotnet/drain.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/heap.h"
#include "core/thread.h"
#include "core/util.h"
#include "session/system/descriptors.h"

/* Waking up is most of what the bridge costs, so the drain has two paces.
 *
 * A flush is many small writes, and `gathering` after the first lets one read take them all.
 * `quiet_interval` is how often a quiet stream's watermark moves. Both add to the wait for a
 * profile. The slow pace is for when nobody waits. */
struct pace {
    int64_t gathering;
    int64_t quiet_interval;
};

static const struct pace brisk = {2 * MILLISECOND, 30 * MILLISECOND};
static const struct pace slow = {90 * MILLISECOND, 150 * MILLISECOND};

/* For a report that an answer waits for. */
#define LEAST_INTERVAL (4 * MILLISECOND)

/* So much at once may have filled the socket, so there is no gathering for a while. */
#define FLOOD (96 * KIB)
#define FLOOD_TIME SECOND

/* The runtime may then be behind with its flush, and is given this long to catch up. */
#define FLOOD_SETTLING_TIME (100 * MILLISECOND)

/* A stream that was empty for less than this may be in the middle of a flush. */
#define SETTLING_TIME (4 * MILLISECOND)

#define READ_SIZE (64 * KIB)
#define READS_PER_TURN 16

struct stream {
    int fd;
    struct inlet inlet;
    enum stream_state state;
    int64_t settled; /* from then on, finding it empty means that it is quiet */
};

struct drain {
    const struct engine *engine;
    pthread_t thread;
    int epoll;
    struct watchdog *watchdog;
    int release; /* an eventfd */
    atomic_bool stopping;
    bool idle; /* the thread's own: with no streams it sleeps until a new one sends its header */
    pthread_mutex_t lock; /* held for all that follows, and while reading */
    pthread_cond_t changed;
    struct buffer streams; /* struct stream */
    uint8_t bytes[READ_SIZE];
};

static size_t stream_count(const struct drain *drain)
{
    return BUFFER_COUNT(&drain->streams, struct stream);
}

static struct stream *stream_at(const struct drain *drain, size_t index)
{
    return &BUFFER_ITEMS(&drain->streams, struct stream)[index];
}

static struct stream *find_stream(const struct drain *drain, int fd)
{
    for (size_t i = 0; i < stream_count(drain); i++) {
        if (stream_at(drain, i)->fd == fd)
            return stream_at(drain, i);
    }
    return NULL;
}

static void end_stream(struct drain *drain, struct stream *stream, enum stream_state state)
{
    stream->state = state;
    (void)epoll_ctl(drain->epoll, EPOLL_CTL_DEL, stream->fd, NULL);
    /* The target must never be left writing to a socket that nobody reads. */
    (void)shutdown(stream->fd, SHUT_RDWR);
    (void)pthread_cond_broadcast(&drain->changed);
}

/* Returns how many bytes were read. */
static size_t read_stream(struct drain *drain, struct stream *stream)
{
    size_t total = 0;

    for (int turn = 0; turn < READS_PER_TURN && stream && stream->state == STREAM_FLOWING; turn++) {
        ssize_t size = read(stream->fd, drain->bytes, sizeof drain->bytes);

        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        if (size <= 0) {
            end_stream(drain, stream, STREAM_ENDED);
        } else if (!inlet_feed(stream->inlet, drain->bytes, (size_t)size)) {
            end_stream(drain, stream, STREAM_ABANDONED);
        } else {
            total += (size_t)size;
            stream->settled =
                MAX(stream->settled,
                    clock_now() + (total < FLOOD ? SETTLING_TIME : FLOOD_SETTLING_TIME));
            if ((size_t)size < sizeof drain->bytes)
                break;
        }
    }
    return total;
}

/* A stream that was not read just now was empty at `time`. */
static void report_quiet(struct drain *drain, int64_t time)
{
    for (size_t i = 0; i < stream_count(drain); i++) {
        const struct stream *stream = stream_at(drain, i);

        if (stream->state == STREAM_FLOWING && time >= stream->settled)
            inlet_quiet(stream->inlet, time);
    }
}

/* An answer that is long overdue waits for something else. One that is only just may have been
 * given, with the next yet to be told. */
static int64_t next_report(const struct drain *drain, int64_t last)
{
    int64_t usual = last + (engine_is_awaited(drain->engine) ? brisk : slow).quiet_interval;
    int64_t wanted = engine_quiet_due(drain->engine);

    return wanted < last - brisk.quiet_interval ? usual
                                                : MIN(MAX(wanted, last + LEAST_INTERVAL), usual);
}

static void guard_all(struct drain *drain)
{
    for (size_t i = 0; i < stream_count(drain); i++)
        watchdog_guard(drain->watchdog, stream_at(drain, i)->fd);
}

static void *run(void *argument)
{
    struct drain *drain = argument;
    struct epoll_event ready[64];
    int64_t last_report = 0;
    int64_t flood_ends = 0;

    while (!drain->stopping) {
        int64_t before = clock_now();
        int64_t due = next_report(drain, last_report);
        int count = epoll_wait(drain->epoll, ready, COUNT_OF(ready),
                               drain->idle ? -1 : clock_timeout_ms(due));

        if (count > 0 && before >= flood_ends)
            (void)engine_pause(drain->engine, brisk.gathering, slow.gathering, drain->release);
        (void)pthread_mutex_lock(&drain->lock);
        for (int i = 0; i < count; i++) {
            if (ready[i].data.fd < 0)
                watchdog_answer(drain->watchdog);
            else if (read_stream(drain, find_stream(drain, ready[i].data.fd)) >= FLOOD)
                flood_ends = clock_now() + FLOOD_TIME;
        }
        /* Only a time from before the poll returned is safe: we may have been preempted since. */
        if (count == 0 || (count > 0 && count < (int)COUNT_OF(ready) && before >= due)) {
            last_report = MAX(before, due);
            report_quiet(drain, last_report);
        }
        drain->idle = !stream_count(drain);
        if (!drain->idle && watchdog_revive(drain->watchdog, before))
            guard_all(drain);
        (void)pthread_mutex_unlock(&drain->lock);
    }
    return NULL;
}

static void destroy(struct drain *drain)
{
    watchdog_destroy(drain->watchdog);
    descriptor_close(&drain->epoll);
    descriptor_close(&drain->release);
    (void)pthread_cond_destroy(&drain->changed);
    (void)pthread_mutex_destroy(&drain->lock);
    buffer_free(&drain->streams);
    free(drain);
}

struct drain *drain_start(const struct engine *engine, struct error *error)
{
    struct drain *drain = heap_calloc(1, sizeof *drain);
    pthread_condattr_t monotonic;

    if (!drain) {
        error_no_memory(error);
        return NULL;
    }
    drain->engine = engine;
    (void)pthread_mutex_init(&drain->lock, NULL);
    (void)pthread_condattr_init(&monotonic);
    (void)pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    (void)pthread_cond_init(&drain->changed, &monotonic);
    (void)pthread_condattr_destroy(&monotonic);
    drain->epoll = epoll_create1(EPOLL_CLOEXEC);
    drain->release = eventfd(0, EFD_CLOEXEC);
    drain->watchdog = watchdog_create(drain->epoll);
    drain->idle = true;
    if (drain->epoll < 0 || drain->release < 0 ||
        epoll_ctl(drain->epoll, EPOLL_CTL_ADD, drain->release,
                  &(struct epoll_event){EPOLLIN, {.fd = drain->release}}) != 0)
        error_set(error, ERROR_FAILED, "cannot create an epoll descriptor: %s", strerror(errno));
    else if (!drain->watchdog)
        error_no_memory(error);
    else if (thread_start(&drain->thread, "drain", run, drain, error))
        return drain;
    destroy(drain);
    return NULL;
}

void drain_stop(struct drain *drain)
{
    drain->stopping = true;
    (void)eventfd_write(drain->release, 1);
    (void)pthread_join(drain->thread, NULL);
    destroy(drain);
}

struct watchdog *drain_watchdog(const struct drain *drain)
{
    return drain->watchdog;
}

bool drain_add(struct drain *drain, int fd, struct inlet inlet, struct error *error)
{
    struct stream stream = {.fd = fd, .inlet = inlet};
    struct epoll_event interest = {.events = EPOLLIN, .data.fd = fd};

    (void)pthread_mutex_lock(&drain->lock);
    bool added = buffer_reserve_item(&drain->streams, sizeof stream) &&
                 epoll_ctl(drain->epoll, EPOLL_CTL_ADD, fd, &interest) == 0 &&
                 BUFFER_PUSH(&drain->streams, stream);
    (void)pthread_mutex_unlock(&drain->lock);
    if (!added)
        (void)shutdown(fd, SHUT_RDWR);
    return added || error_no_memory(error);
}

enum stream_state drain_wait(struct drain *drain, int fd, int64_t deadline)
{
    struct timespec until = {deadline / SECOND, deadline % SECOND};

    (void)pthread_mutex_lock(&drain->lock);
    while (find_stream(drain, fd)->state == STREAM_FLOWING && clock_now() < deadline)
        (void)pthread_cond_timedwait(&drain->changed, &drain->lock, &until);

    enum stream_state state = find_stream(drain, fd)->state;
    (void)pthread_mutex_unlock(&drain->lock);
    return state;
}

void drain_remove(struct drain *drain, int fd)
{
    (void)pthread_mutex_lock(&drain->lock);

    struct stream *stream = find_stream(drain, fd);
    read_stream(drain, stream);
    if (stream->state == STREAM_FLOWING)
        end_stream(drain, stream, STREAM_ENDED);
    *stream = *stream_at(drain, stream_count(drain) - 1);
    drain->streams.size -= sizeof *stream;
    (void)pthread_mutex_unlock(&drain->lock);
}
