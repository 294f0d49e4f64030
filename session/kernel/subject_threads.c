/* The live threads of a process that the kernel samples. */
#include "session/kernel/subject_threads.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/heap.h"
#include "core/text.h"

#define MAX_THREADS 65536

struct subject_thread *subject_threads_next(const struct subject_threads *threads, size_t *position)
{
    const struct table_slot *slot = table_next(&threads->by_id, position);

    return slot ? table_pointer(slot->value) : NULL;
}

static void free_thread(struct subject_thread *thread, struct probes *probes)
{
    probes_close_all(probes, &thread->probes);
    switches_free(&thread->switches);
    free(thread);
}

void subject_threads_free(struct subject_threads *threads, struct probes *probes)
{
    size_t position = 0;

    for (struct subject_thread *thread; (thread = subject_threads_next(threads, &position));)
        free_thread(thread, probes);
    table_free(&threads->by_id);
}

struct subject_thread *subject_threads_get(struct subject_threads *threads, uint32_t id)
{
    struct subject_thread *thread = table_get_pointer(&threads->by_id, id);

    if (thread || threads->by_id.count == MAX_THREADS)
        return thread;
    thread = heap_malloc(sizeof *thread);
    if (!thread || !table_put_pointer(&threads->by_id, id, thread)) {
        free(thread);
        return NULL;
    }
    *thread = (struct subject_thread){.id = id};
    return thread;
}

void subject_threads_doubt_names(struct subject_threads *threads)
{
    size_t position = 0;

    for (struct subject_thread *thread; (thread = subject_threads_next(threads, &position));)
        thread->name_in_doubt = true;
}

static void tell_name(const struct subject_thread *thread, const char *raw, int64_t time,
                      struct event_batch *out)
{
    char name[3 * sizeof thread->name];

    text_clean(name, sizeof name, raw, strlen(raw));
    if (thread->own_id)
        batch_add(out,
                  &(struct event){EVENT_THREAD_NAME, thread->own_id, time, .thread_name = name});
}

void subject_threads_remove(struct subject_threads *threads, struct probes *probes, uint32_t id,
                            int64_t time, struct event_batch *out)
{
    struct subject_thread *thread = table_get_pointer(&threads->by_id, id);

    if (!thread)
        return;
    tell_name(thread, "", time, out);
    table_remove(&threads->by_id, id);
    free_thread(thread, probes);
}

void subject_thread_rename(struct subject_thread *thread, const char *name, int64_t time,
                           struct event_batch *out)
{
    (void)snprintf(thread->name, sizeof thread->name, "%.*s", (int)strcspn(name, "\n"), name);
    tell_name(thread, thread->name, time, out);
}

uint32_t subject_thread_introduce(struct subject_thread *thread, const struct process *process,
                                  int64_t time, struct event_batch *out)
{
    struct buffer file = {0};

    if (thread->own_id && !thread->name_in_doubt)
        return thread->own_id;
    /* One that has ended already keeps the id by which we knew it. */
    if (!thread->own_id && process->own_pid != process->pid &&
        process_read_thread(process, thread->id, "status", &file))
        thread->own_id = (uint32_t)proc_status_number(&file, "NSpid:");
    if (!thread->own_id)
        thread->own_id = thread->id;
    if ((!thread->name[0] || thread->name_in_doubt) &&
        process_read_thread(process, thread->id, "comm", &file))
        subject_thread_rename(thread, buffer_borrow_text(&file), time, out);
    else
        tell_name(thread, thread->name, time, out);
    thread->name_in_doubt = false;
    buffer_free(&file);
    return thread->own_id;
}
