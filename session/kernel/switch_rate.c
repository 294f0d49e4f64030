/* How often a process's threads are given a CPU. */
#include "session/kernel/switch_rate.h"

#include <stdlib.h>

#include "core/clock.h"
#include "core/util.h"

/* A thread's reading takes about a thousandth of this. */
#define INTERVAL_PER_THREAD (10 * MILLISECOND)

void switch_rate_update(struct switch_rate *rate, const struct process *process, int64_t now)
{
    struct buffer threads = {0};
    struct buffer file = {0};
    uint64_t count = 0;

    if (now < rate->next_reading)
        return;
    (void)proc_list(process->folder, "task", &threads);

    size_t thread_count = BUFFER_COUNT(&threads, pid_t);
    for (size_t i = 0; i < thread_count; i++) {
        uint32_t id = (uint32_t)BUFFER_ITEMS(&threads, pid_t)[i];
        const char *last_field = process_read_thread(process, id, "schedstat", &file)
                                     ? strrchr(buffer_borrow_text(&file), ' ')
                                     : NULL;

        count += last_field ? strtoull(last_field, NULL, 10) : 0;
    }
    /* A thread that ends takes its count with it, and then the last rate stands. */
    if (rate->read_at && count >= rate->count)
        rate->rate = (double)(count - rate->count) / (double)(now - rate->read_at);
    rate->count = count;
    rate->read_at = now;
    rate->next_reading = now + MAX(SECOND, (int64_t)thread_count * INTERVAL_PER_THREAD);
    buffer_free(&threads);
    buffer_free(&file);
}
