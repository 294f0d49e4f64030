/* A recording: a stretch of some targets' history. */
#include "core/recording.h"

#define LIST_COUNT 8

static struct buffer *list_at(struct recorded_target *target, size_t index)
{
    struct buffer *lists[LIST_COUNT] = {&target->threads,      &target->sites,   &target->stacks,
                                        &target->ticks,        &target->samples, &target->losses,
                                        &target->transactions, &target->bursts};

    return lists[index];
}

void recording_free(struct recording *recording)
{
    for (size_t i = 0; i < recording_count(recording) * LIST_COUNT; i++)
        buffer_free(list_at(recording_target(recording, i / LIST_COUNT), i % LIST_COUNT));
    buffer_free(&recording->targets);
    arena_free(&recording->arena);
}

size_t recording_bytes_from(const struct recording *recording, size_t first)
{
    size_t bytes = recording->targets.capacity + recording->arena.bytes;

    for (size_t i = first; i < recording_count(recording); i++)
        bytes += recorded_target_bytes(recording_target(recording, i));
    return bytes;
}

size_t recorded_target_bytes(struct recorded_target *target)
{
    size_t bytes = 0;

    for (size_t i = 0; i < LIST_COUNT; i++)
        bytes += list_at(target, i)->capacity;
    return bytes;
}

bool recording_is_damaged_from(const struct recording *recording, size_t first)
{
    bool failed = recording->targets.failed || recording->arena.failed;

    for (size_t i = first * LIST_COUNT; i < recording_count(recording) * LIST_COUNT; i++)
        failed |= list_at(recording_target(recording, i / LIST_COUNT), i % LIST_COUNT)->failed;
    return failed;
}
