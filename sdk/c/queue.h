/* The marks that wait to be sent, already in the form of a batch. Threads fill one buffer while
 * the other is being sent, and the two together hold at most 1 MiB. The caller does the locking. */
#ifndef SDK_QUEUE_H
#define SDK_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define QUEUE_LIMIT (1024 * 1024)
#define MARK_HEAD 24

enum mark_type {
    MARK_BEGIN = 1,
    MARK_END,
    MARK_SWITCH,
    MARK_NAME,
    MARK_TAG,
    MARK_LOST,
    MARK_FRAME,
    MARK_SAMPLE,
    MARK_PUSHED,
};

struct mark {
    enum mark_type type;
    uint8_t flags;
    uint32_t thread;
    uint64_t time;
    uint64_t key;
};

struct queue {
    uint8_t *filling, *sending;
    size_t filled, in_flight; /* the bytes of marks in each */
    uint16_t frames;          /* among those filled. So few fit that this cannot overflow. */
    uint64_t lost, lost_since;
};

bool queue_init(struct queue *queue);
void queue_free(struct queue *queue);
void queue_clear(struct queue *queue);

/* Whether `count` marks with `size` bytes besides their heads fit. If not they are counted as
 * lost, and so is all that follows until the next batch: a mark must never overtake LOST. */
bool queue_admit(struct queue *queue, size_t count, size_t size, uint64_t now);

/* An admitted mark's rest is written at queue_rest(), and then queue_add() is given its end. */
uint8_t *queue_rest(const struct queue *queue);
void queue_add(struct queue *queue, const struct mark *mark, const uint8_t *end);

/* All the marks as one message, and its size, which is 0 if there are none. It stays valid
 * without the lock until the next call. */
const uint8_t *queue_take(struct queue *queue, uint64_t now, size_t *size);

/* Writes the low `size` bytes of a number as the wire has them, and gives their end. */
static inline uint8_t *put_number(uint8_t *to, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = (uint8_t)(number >> 8 * i);
    return to + size;
}

#endif
