/* Chance, from the kernel. Any thread may call. */
#ifndef CORE_RANDOM_H
#define CORE_RANDOM_H

#include <stdint.h>
#include <sys/random.h>

/* `limit` is not 0, and so far below 2^64 that the remainder's bias does not matter. */
static inline uint64_t random_below(uint64_t limit)
{
    uint64_t bits = 0;

    (void)!getrandom(&bits, sizeof bits, 0);
    return bits % limit;
}

#endif
