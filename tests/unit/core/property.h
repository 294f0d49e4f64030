/* Tests of what must hold for every seed. One that fails prints its seed. TEST_SEED=N runs that
 * seed alone, and TEST_SEEDS=N the first N. */
#ifndef TESTS_UNIT_CORE_PROPERTY_H
#define TESTS_UNIT_CORE_PROPERTY_H

#include <stdlib.h>

#include "tests/unit/core/check.h"

/* The body follows, and draws from `uint64_t *seed`. List it with SEEDED(). */
#define PROPERTY(name, count)                                                                      \
    static void name##_for(uint64_t *seed);                                                        \
    static void name(void **state)                                                                 \
    {                                                                                              \
        property_run(name##_for, count, state);                                                    \
    }                                                                                              \
    static void name##_for(uint64_t *seed)

#define SEEDED(name) cmocka_unit_test_teardown(name, property_report)

static inline void property_run(void (*body)(uint64_t *seed), unsigned long count, void **state)
{
    static unsigned long number;
    const char *only = getenv("TEST_SEED");
    const char *last = only ? only : getenv("TEST_SEEDS");

    count = last ? strtoul(last, NULL, 10) : count;
    *state = &number;
    for (number = only ? count : 1; number <= count; number++)
        body(&(uint64_t){spread_seed(number)});
    *state = NULL;
}

static inline int property_report(void **state)
{
    if (*state)
        print_error("repeat this failure with TEST_SEED=%lu\n", *(unsigned long *)*state);
    return 0;
}

/* The size of the next piece of a stream that has `left` bytes to go: mostly small, at times all.
 */
static inline size_t random_piece(uint64_t *seed, size_t left)
{
    size_t size = 1 + random_under(seed, UINT64_C(1) << random_under(seed, 12));

    return size < left ? size : left;
}

#endif
