/* Takes the idle threads of pools out of a wall profile. */
#include "core/idle.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/links.h"
#include "core/util.h"

#define IDLE_PERCENT 99

struct thread_time {
    int64_t all;
    uint32_t idle_stack; /* or 0 */
};

static bool has_frame(const struct profile *profile, const struct profile_stack *stack,
                      const char *part)
{
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (strstr(profile_frame(profile, stack->frames[i])->name, part))
            return true;
    }
    return false;
}

static bool has_any(const struct profile *profile, const struct profile_stack *stack,
                    const char *const *parts)
{
    while (*parts && !has_frame(profile, stack, *parts))
        parts++;
    return *parts != NULL;
}

/* Threads that are all stuck on one lock, or on one database, look like a pool, and are just what
 * is being looked for. */
static bool waits_for_work(const struct profile *profile, const struct profile_stack *stack)
{
    static const char *const parkings[] = {"futex",  "pthread_cond_", "sem_",    "epoll_",
                                           "accept", "park",          "Condvar", NULL};
    static const char *const locks[] = {"pthread_mutex_",
                                        "pthread_rwlock_",
                                        "lll_lock_wait",
                                        "lock_contended",
                                        "Monitor.Enter",
                                        "Monitor.ReliableEnter",
                                        "Threading.Lock.",
                                        "ObjectMonitor::enter",
                                        "ReentrantLock.lock",
                                        "lock_PyThread_acquire_lock",
                                        NULL};

    /* Python builds its conditions out of locks. */
    return has_frame(profile, stack, "Condition.wait") ||
           (has_any(profile, stack, parkings) && !has_any(profile, stack, locks));
}

static bool is_of_a_language(const struct frame *frame)
{
    return frame->kind == FRAME_MANAGED || frame->kind == FRAME_INTERPRETED;
}

static bool has_runtime(const struct profile *profile)
{
    for (uint32_t i = 0; i < BUFFER_COUNT(&profile->frames, struct frame); i++) {
        if (is_of_a_language(profile_frame(profile, i)))
            return true;
    }
    return false;
}

/* A runtime's helpers each wait in a place of their own, and run none of the program's code. */
static bool is_helper(const struct profile *profile, const struct profile_stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (is_of_a_language(profile_frame(profile, stack->frames[i])))
            return false;
    }
    return strcmp(profile_frame(profile, stack->frames[0])->name, "main") != 0;
}

/* A thread that is idle there counts this much towards a pool of two. */
static unsigned weigh_idleness(const struct profile *profile, uint32_t index, bool runtime)
{
    const struct profile_stack *stack = profile_stack(profile, index);

    if (stack->depth < 2 ||
        profile_frame(profile, stack->frames[stack->depth - 1])->kind != FRAME_BLOCKED)
        return 0;
    return runtime && is_helper(profile, stack) ? 2 : waits_for_work(profile, stack);
}

/* Sets each thread's idle stack, and counts in `pools` the threads that have each. */
static void find_idle(const struct profile *profile, struct thread_time *threads,
                      struct table *pools)
{
    bool runtime = has_runtime(profile);
    struct table sums = {0};

    for (size_t i = 0; i < profile_row_count(profile); i++)
        threads[profile_row(profile, i)->thread].all += profile_row(profile, i)->weight.time;
    for (size_t i = 0; i < profile_row_count(profile); i++) {
        const struct profile_row *row = profile_row(profile, i);
        struct thread_time *thread = &threads[row->thread];
        uint64_t key = (uint64_t)row->thread << 32 | row->stack;
        uint64_t sum = table_get(&sums, key) + (uint64_t)row->weight.time;

        if (!sum || thread->idle_stack || !table_put(&sums, key, sum))
            continue;
        if (!row->thread || thread->all < (profile->end - profile->start) / 2 ||
            (int64_t)sum < thread->all / 100 * IDLE_PERCENT)
            continue;

        unsigned idleness = weigh_idleness(profile, row->stack, runtime);
        if (idleness && table_put(pools, row->stack, table_get(pools, row->stack) + idleness))
            thread->idle_stack = row->stack;
    }
    table_free(&sums);
}

static void hide(struct profile *profile, bool spares_transactions)
{
    size_t count = BUFFER_COUNT(&profile->threads, struct profile_thread);
    struct thread_time *threads = heap_calloc(count, sizeof *threads);
    struct table pools = {0};
    size_t kept = 0;

    if (!threads)
        return;
    find_idle(profile, threads, &pools);
    for (size_t i = 0; i < count; i++)
        profile->idle_threads += table_get(&pools, threads[i].idle_stack) > 1;
    /* What little they did stays. */
    for (size_t i = 0; i < profile_row_count(profile); i++) {
        struct profile_row row = *profile_row(profile, i);

        if (row.stack != threads[row.thread].idle_stack || table_get(&pools, row.stack) < 2 ||
            (spares_transactions && link_has_transaction(links_at(profile, row.link))))
            *profile_row(profile, kept++) = row;
    }
    profile->rows.size = kept * sizeof(struct profile_row);
    table_free(&pools);
    free(threads);
}

void idle_hide(struct profile *profile)
{
    hide(profile, false);
}

void idle_hide_outside_transactions(struct profile *profile)
{
    hide(profile, true);
}
