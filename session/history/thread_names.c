/* The names of a target's threads. */
#include "session/history/thread_names.h"

#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "core/heap.h"
#include "core/text.h"

#define MAX_NAMES 65536

struct thread_name {
    int64_t ended;
    char text[48];
};

void thread_names_free(struct thread_names *names)
{
    table_free_pointers(&names->by_id);
}

void thread_names_set(struct thread_names *names, uint32_t thread, int64_t time, const char *name)
{
    struct thread_name *entry = table_get_pointer(&names->by_id, thread);

    if (!entry && name[0] && names->by_id.count < MAX_NAMES) {
        entry = heap_malloc(sizeof *entry);
        if (entry && !table_put_pointer(&names->by_id, thread, entry)) {
            free(entry);
            return;
        }
    }
    if (!entry)
        return;
    entry->ended = name[0] ? TIME_LATEST : time;
    if (name[0])
        text_clean(entry->text, sizeof entry->text, name, strlen(name));
}

const char *thread_names_borrow(const struct thread_names *names, uint32_t thread)
{
    const struct thread_name *entry = table_get_pointer(&names->by_id, thread);

    return entry ? entry->text : "";
}

void thread_names_prune(struct thread_names *names, int64_t horizon)
{
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&names->by_id, &position));) {
        struct thread_name *entry = table_pointer(slot->value);

        /* Removing moves entries, so this pass may miss one. The next pass finds it. */
        if (entry->ended <= horizon) {
            table_remove(&names->by_id, slot->key);
            free(entry);
            position--;
        }
    }
}
