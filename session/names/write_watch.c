/* Dates the bytes of files by watching them grow. */
#include "session/names/write_watch.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/heap.h"
#include "core/table.h"
#include "core/thread.h"
#include "core/util.h"
#include "session/system/descriptors.h"

/* Code is collected before its address is used again, and that takes longer than this. */
#define SPACING_MS 4

/* A file tells only when it was last written. We may have been woken late, so several new lines
 * may have begun this much earlier. A date that is too late does more harm than an early one: new
 * code runs at once, and old code has usually been dead for long. */
#define WAKING_TIME (40 * MILLISECOND)

#define MAX_STAMPS 1024

struct watched {
    int fd;
    off_t size;
    int64_t written;
    int64_t looked; /* it had that size then */
    struct buffer stamps;
};

struct write_watch {
    pthread_mutex_t lock;
    struct table files; /* handle -> struct watched */
    int64_t
        behind_since; /* writes since then may wait for us; TIME_LATEST while we wait for them */
    int inotify;
    int release; /* an eventfd */
    pthread_t thread;
};

static bool grew_by_one_line(const struct watched *file, off_t size)
{
    char bytes[KIB];
    ssize_t grown = size - file->size;

    return grown > 0 && grown <= (ssize_t)sizeof bytes &&
           pread(file->fd, bytes, (size_t)grown, file->size) == grown &&
           !memchr(bytes, '\n', (size_t)grown - 1);
}

static void stamp(const struct write_watch *watch, struct watched *file)
{
    int64_t now = clock_now();
    struct stat status;

    if (fstat(file->fd, &status) != 0)
        return;

    int64_t written = clock_of_file(status.st_mtim);
    int64_t since = MIN(written - clock_wall_offset(), now);
    if (!grew_by_one_line(file, status.st_size))
        since = MIN(since - WAKING_TIME, watch->behind_since);

    struct write_stamp fresh = {status.st_size, MAX(since, file->looked)};
    size_t count = BUFFER_COUNT(&file->stamps, struct write_stamp);
    if (count == MAX_STAMPS)
        BUFFER_ITEMS(&file->stamps, struct write_stamp)[count - 1].size = fresh.size;
    else if (status.st_size != file->size || written != file->written)
        BUFFER_PUSH(&file->stamps, fresh);
    file->size = status.st_size;
    file->written = written;
    file->looked = now;
}

/* Stamps the files that were written, and returns whether there were any. */
static bool take_news(struct write_watch *watch)
{
    /* An event about a file has no name after it. */
    struct inotify_event events[256];
    int64_t now = clock_now();
    ssize_t size = read(watch->inotify, events, sizeof events);

    (void)pthread_mutex_lock(&watch->lock);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *events; i++) {
        struct watched *file = table_get_pointer(&watch->files, (uint64_t)events[i].wd);

        if (file && file->looked < now)
            stamp(watch, file);
    }
    watch->behind_since = size > 0 ? now : TIME_LATEST;
    (void)pthread_mutex_unlock(&watch->lock);
    return size > 0;
}

static void *run(void *argument)
{
    struct write_watch *watch = argument;
    struct pollfd waits[] = {{watch->release, POLLIN, 0}, {watch->inotify, POLLIN, 0}};

    while (!waits[0].revents)
        (void)(take_news(watch) ? poll(waits, 1, SPACING_MS) : poll(waits, 2, -1));
    return NULL;
}

struct write_watch *write_watch_create(void)
{
    struct write_watch *watch = heap_malloc(sizeof *watch);

    if (watch)
        *watch = (struct write_watch){.lock = PTHREAD_MUTEX_INITIALIZER,
                                      .behind_since = TIME_LATEST,
                                      .inotify = -1,
                                      .release = -1};
    return watch;
}

static bool start(struct write_watch *watch)
{
    struct error ignored;

    watch->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    watch->release = eventfd(0, EFD_CLOEXEC);
    if (watch->inotify >= 0 && watch->release >= 0 &&
        thread_start(&watch->thread, "write-watch", run, watch, &ignored))
        return true;
    descriptor_close(&watch->inotify);
    descriptor_close(&watch->release);
    return false;
}

void write_watch_destroy(struct write_watch *watch)
{
    if (!watch)
        return;
    if (watch->inotify >= 0) {
        (void)eventfd_write(watch->release, 1);
        (void)pthread_join(watch->thread, NULL);
    }
    descriptor_close(&watch->inotify);
    descriptor_close(&watch->release);
    table_free(&watch->files);
    free(watch);
}

int write_watch_add(struct write_watch *watch, int fd)
{
    struct watched *file = watch ? heap_malloc(sizeof *file) : NULL;
    char path[32];
    int handle = 0;

    if (!file)
        return 0;
    *file = (struct watched){.fd = fd};
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    (void)pthread_mutex_lock(&watch->lock);
    if (watch->inotify >= 0 || start(watch))
        handle = inotify_add_watch(watch->inotify, path, IN_MODIFY);
    if (handle > 0 && !table_get(&watch->files, (uint64_t)handle) &&
        table_put_pointer(&watch->files, (uint64_t)handle, file)) {
        stamp(watch, file);
    } else {
        handle = 0;
        free(file);
    }
    (void)pthread_mutex_unlock(&watch->lock);
    return handle;
}

void write_watch_remove(struct write_watch *watch, int handle)
{
    if (!handle)
        return;
    (void)pthread_mutex_lock(&watch->lock);

    struct watched *file = table_get_pointer(&watch->files, (uint64_t)handle);
    (void)inotify_rm_watch(watch->inotify, handle);
    table_remove(&watch->files, (uint64_t)handle);
    buffer_free(&file->stamps);
    free(file);
    (void)pthread_mutex_unlock(&watch->lock);
}

void write_watch_take(struct write_watch *watch, int handle, struct buffer *stamps)
{
    buffer_free(stamps);
    if (!handle)
        return;
    (void)pthread_mutex_lock(&watch->lock);

    struct watched *file = table_get_pointer(&watch->files, (uint64_t)handle);
    stamp(watch, file);
    *stamps = file->stamps;
    file->stamps = (struct buffer){0};
    (void)pthread_mutex_unlock(&watch->lock);
}
