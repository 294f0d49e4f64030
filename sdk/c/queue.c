#include "queue.h"

#include <stdlib.h>

/* The length, the byte that says what the message is, and the time. */
#define BATCH_HEAD (4 + 1 + 8)
#define BATCH 2

/* This leaves room for LOST, which is not admitted as other marks are. */
#define ROOM (QUEUE_LIMIT - BATCH_HEAD - MARK_HEAD)

bool queue_init(struct queue *queue)
{
    *queue = (struct queue){.filling = malloc(QUEUE_LIMIT), .sending = malloc(QUEUE_LIMIT)};
    return queue->filling && queue->sending;
}

void queue_free(struct queue *queue)
{
    free(queue->filling);
    free(queue->sending);
    *queue = (struct queue){0};
}

void queue_clear(struct queue *queue)
{
    *queue = (struct queue){.filling = queue->filling, .sending = queue->sending};
}

bool queue_admit(struct queue *queue, size_t count, size_t size, uint64_t now)
{
    if (!queue->lost && queue->in_flight + queue->filled + count * MARK_HEAD + size <= ROOM)
        return true;
    if (!queue->lost)
        queue->lost_since = now;
    queue->lost += count;
    return false;
}

uint8_t *queue_rest(const struct queue *queue)
{
    return queue->filling + BATCH_HEAD + queue->filled + MARK_HEAD;
}

void queue_add(struct queue *queue, const struct mark *mark, const uint8_t *end)
{
    uint8_t *at = queue_rest(queue) - MARK_HEAD;
    size_t size = (size_t)(end - at);

    at = put_number(at, mark->type, 1);
    at = put_number(at, mark->flags, 1);
    at = put_number(at, size, 2);
    at = put_number(at, mark->thread, 4);
    at = put_number(at, mark->time, 8);
    put_number(at, mark->key, 8);
    queue->filled += size;
    queue->frames += mark->type == MARK_FRAME;
}

const uint8_t *queue_take(struct queue *queue, uint64_t now, size_t *size)
{
    uint8_t *batch = queue->filling;

    if (queue->lost) {
        struct mark lost = {.type = MARK_LOST, .time = queue->lost_since, .key = queue->lost};

        queue_add(queue, &lost, queue_rest(queue));
    }
    *size = queue->filled ? BATCH_HEAD + queue->filled : 0;
    put_number(put_number(put_number(batch, *size - 4, 4), BATCH, 1), now, 8);
    *queue =
        (struct queue){.filling = queue->sending, .sending = batch, .in_flight = queue->filled};
    return batch;
}
