/* The CPU time that we spend on taking in what targets send. */
#include "session/schedule/intake_time.h"

#include <fcntl.h>
#include <stdio.h>

#include "core/util.h"
#include "session/system/process.h"

#define LISTING_INTERVAL (5 * SECOND)

/* As Linux numbers the clock of a thread, for which pthread_getcpuclockid() would need a handle. */
#define CLOCK_OF_THREAD(id) ((clockid_t)(~(uint32_t)(id) << 3 | 6))

static const char *const readers[] = {"rings\n", "tracker\n", "drain\n", "tap\n"};

static bool is_reader(pid_t id, struct buffer *name)
{
    char path[48];
    bool found = false;

    (void)snprintf(path, sizeof path, "/proc/self/task/%d/comm", id);
    if (!proc_read(AT_FDCWD, path, name))
        return false;
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        found |= strcmp(buffer_borrow_text(name), readers[i]) == 0;
    return found;
}

static void list_readers(struct intake_time *intake)
{
    struct buffer ids = {0};
    struct buffer name = {0};
    struct table present = {0};

    (void)proc_list(AT_FDCWD, "/proc/self/task", &ids);
    for (size_t i = 0; i < BUFFER_COUNT(&ids, pid_t); i++) {
        pid_t id = BUFFER_ITEMS(&ids, pid_t)[i];
        uint64_t used = table_get(&intake->threads, (uint64_t)id);

        if (!used && is_reader(id, &name))
            used = (uint64_t)(clock_cpu(CLOCK_OF_THREAD(id)) + 1);
        if (used)
            (void)table_put(&present, (uint64_t)id, used);
    }
    table_free(&intake->threads);
    intake->threads = present;
    buffer_free(&name);
    buffer_free(&ids);
}

int64_t intake_time_take(struct intake_time *intake, int64_t now)
{
    int64_t of_engine = engine_intake_time(intake->engine);
    int64_t time = of_engine - intake->of_engine;
    size_t position = 0;

    intake->of_engine = of_engine;
    for (struct table_slot *slot; (slot = table_next(&intake->threads, &position));) {
        int64_t used = clock_cpu(CLOCK_OF_THREAD(slot->key)) + 1;

        if (used > (int64_t)slot->value) {
            time += used - (int64_t)slot->value;
            slot->value = (uint64_t)used;
        }
    }
    if (now >= intake->next_listing) {
        intake->next_listing = now + LISTING_INTERVAL;
        list_readers(intake);
    }
    return time;
}

void intake_time_free(struct intake_time *intake)
{
    table_free(&intake->threads);
}
