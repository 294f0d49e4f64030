/* A recording: a stretch of some targets' history. */
#include "core/recording.h"

#define LIST_COUNT 8

/* Every list of every target, one for each index; then NULL. */
static struct buffer *list_at(const struct recording *recording, size_t index)
{
    if (index / LIST_COUNT >= recording_count(recording))
        return NULL;

    struct recorded_target *target = recording_target(recording, index / LIST_COUNT);
    struct buffer *lists[LIST_COUNT] = {&target->threads,      &target->sites,   &target->stacks,
                                        &target->ticks,        &target->samples, &target->losses,
                                        &target->transactions, &target->bursts};
    return lists[index % LIST_COUNT];
}

void recording_free(struct recording *recording)
{
    for (size_t i = 0; list_at(recording, i); i++)
        buffer_free(list_at(recording, i));
    buffer_free(&recording->targets);
    arena_free(&recording->arena);
}

size_t recording_bytes(const struct recording *recording)
{
    size_t bytes = recording->targets.capacity + recording->arena.bytes;

    for (size_t i = 0; list_at(recording, i); i++)
        bytes += list_at(recording, i)->capacity;
    return bytes;
}

bool recording_is_damaged(const struct recording *recording)
{
    bool failed = recording->targets.failed || recording->arena.failed;

    for (size_t i = 0; list_at(recording, i); i++)
        failed |= list_at(recording, i)->failed;
    return failed;
}
