/* cmocka, behind the headers that it needs. */
#ifndef TESTS_UNIT_CORE_CHECK_H
#define TESTS_UNIT_CORE_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* A fixed sequence for each nonzero seed, so that a failure repeats. */
static inline uint64_t next_random(uint64_t *seed)
{
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return *seed;
}

/* Makes a good seed of a small number. */
static inline uint64_t spread_seed(uint64_t number)
{
    return (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

/* `limit` is not 0. */
static inline uint64_t random_under(uint64_t *seed, uint64_t limit)
{
    return (next_random(seed) >> 11) % limit;
}

#endif
