/* Chance, from the kernel. Any thread may call. */
#ifndef CORE_RANDOM_H
#define CORE_RANDOM_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/random.h>

/* `size` is at most 256, which the kernel gives whole or not at all. A failure sets errno. */
static inline bool random_fill(void *bytes, size_t size)
{
    return getrandom(bytes, size, 0) == (ssize_t)size;
}

/* `limit` is not 0, and so far below 2^64 that the remainder's bias does not matter. */
static inline uint64_t random_below(uint64_t limit)
{
    uint64_t bits = 0;

    (void)random_fill(&bits, sizeof bits);
    return bits % limit;
}

#endif
