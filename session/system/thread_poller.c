/* A process's threads, polled slowly. */
#include "session/system/thread_poller.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/heap.h"
#include "core/text.h"
#include "core/util.h"
#include "session/system/descriptors.h"

#define INTERVAL_PER_THREAD MILLISECOND

/* Reading an open file again costs a third of opening it. Threads beyond this many pay that. */
#define MAX_OPEN_FILES 128

/* A thread names itself soon after it starts, if at all. */
#define NAMING_ROUNDS 3

struct thread {
    struct event_thread_time total;
    uint64_t first_round;
    uint64_t last_round;
    uint32_t own_id; /* as the process sees it */
    int schedstat;   /* or -1 */
};

static void free_thread(struct thread_poller *poller, struct thread *thread)
{
    if (thread->schedstat >= 0) {
        (void)close(thread->schedstat);
        poller->open_files--;
    }
    free(thread);
}

void thread_poller_free(struct thread_poller *poller)
{
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&poller->threads, &position));)
        free_thread(poller, table_pointer(slot->value));
    if (poller->tasks)
        (void)closedir(poller->tasks);
    table_free(&poller->threads);
    buffer_free(&poller->file);
}

static bool read_task_file(struct thread_poller *poller, uint32_t id, const char *name)
{
    return process_read_thread(poller->process, id, name, &poller->file);
}

static struct thread *add_thread(struct thread_poller *poller, uint32_t id)
{
    struct thread *thread = heap_malloc(sizeof *thread);
    char path[48];

    if (!thread || !table_put_pointer(&poller->threads, id, thread)) {
        free(thread);
        return NULL;
    }
    *thread = (struct thread){.first_round = poller->round, .own_id = id, .schedstat = -1};
    if (poller->process->own_pid != poller->process->pid && read_task_file(poller, id, "status"))
        thread->own_id = (uint32_t)proc_status_number(&poller->file, "NSpid:");
    (void)snprintf(path, sizeof path, "%u/schedstat", id);
    if (poller->open_files < MAX_OPEN_FILES)
        thread->schedstat = openat(dirfd(poller->tasks), path, O_RDONLY | O_CLOEXEC);
    poller->open_files += thread->schedstat >= 0;
    return thread;
}

static bool read_times(struct thread_poller *poller, uint32_t id, const struct thread *thread,
                       struct event_thread_time *total)
{
    char line[96];
    const char *text = NULL;
    char *rest;

    if (thread->schedstat >= 0) {
        ssize_t size = pread(thread->schedstat, line, sizeof line - 1, 0);

        if (size <= 0)
            return false;
        line[size] = '\0';
        text = line;
    } else if (read_task_file(poller, id, "schedstat")) {
        text = buffer_borrow_text(&poller->file);
    }
    if (text) {
        total->running = strtoll(text, &rest, 10);
        total->queued = strtoll(rest, NULL, 10);
        return true;
    }

    /* Some kernels have no schedstat. These are coarser, and lack the time spent queued. */
    if (!read_task_file(poller, id, "stat"))
        return false;
    int64_t ticks = strtoll(proc_stat_field(&poller->file, STAT_USER_TIME), NULL, 10) +
                    strtoll(proc_stat_field(&poller->file, STAT_SYSTEM_TIME), NULL, 10);
    *total = (struct event_thread_time){ticks * (SECOND / sysconf(_SC_CLK_TCK)), 0};
    return true;
}

static void add_name(struct event_batch *batch, const struct thread *thread, int64_t now,
                     const char *raw)
{
    struct event event = {.type = EVENT_THREAD_NAME, .thread = thread->own_id, .time = now};
    char name[64];

    text_clean(name, sizeof name, raw, strcspn(raw, "\n"));
    event.thread_name = name;
    batch_add(batch, &event);
}

/* Its CPU time goes to `missed`, unless that is NULL. */
static void poll_thread(struct thread_poller *poller, uint32_t id, int64_t now,
                        struct event_unsampled *missed, struct event_batch *batch)
{
    struct thread *thread = table_get_pointer(&poller->threads, id);
    struct event_thread_time total;

    if (!thread)
        thread = add_thread(poller, id);
    if (!thread || !thread->own_id || !read_times(poller, id, thread, &total))
        return;
    thread->last_round = poller->round;
    if (poller->round - thread->first_round < NAMING_ROUNDS && read_task_file(poller, id, "comm"))
        add_name(batch, thread, now, buffer_borrow_text(&poller->file));

    struct event event = {.type = EVENT_THREAD_TIME,
                          .thread = thread->own_id,
                          .time = now,
                          .thread_time = {total.running - thread->total.running,
                                          MAX(total.queued - thread->total.queued, 0)}};
    thread->total = total;
    if (poller->round == 1 || event.thread_time.running <= 0)
        return;
    if (missed)
        missed->weight += event.thread_time.running;
    else
        BUFFER_PUSH(&batch->events, event);
}

static void forget_ended_threads(struct thread_poller *poller, int64_t now,
                                 struct event_batch *batch)
{
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&poller->threads, &position));) {
        struct thread *thread = table_pointer(slot->value);

        if (thread->last_round != poller->round) {
            add_name(batch, thread, now, "");
            table_remove(&poller->threads, slot->key);
            free_thread(poller, thread);
            position--;
        }
    }
}

int64_t thread_poller_poll(struct thread_poller *poller, bool sampled, struct event_batch *batch)
{
    struct event poll = {.type = EVENT_THREAD_POLL, .time = clock_now()};
    struct event missed = {EVENT_UNSAMPLED, 0, poll.time, .unsampled.since = poller->polled};

    if (!poller->tasks)
        poller->tasks = descriptor_list(poller->process->folder, "task");
    poller->round++;
    if (poller->tasks)
        rewinddir(poller->tasks);
    for (const struct dirent *entry; poller->tasks && (entry = readdir(poller->tasks));) {
        if (entry->d_name[0] != '.')
            poll_thread(poller, (uint32_t)strtoul(entry->d_name, NULL, 10), poll.time,
                        sampled ? NULL : &missed.unsampled, batch);
    }
    poller->polled = poll.time;
    if (missed.unsampled.weight)
        BUFFER_PUSH(&batch->events, missed);
    forget_ended_threads(poller, poll.time, batch);
    /* With no threads left, this interval's CPU times are lost, and a poll would call it idle. */
    if (poller->threads.count > 1 || process_is_alive(poller->process))
        BUFFER_PUSH(&batch->events, poll);
    return (int64_t)poller->threads.count * INTERVAL_PER_THREAD;
}
