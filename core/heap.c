/* The one way to allocate. */
#include "core/heap.h"

#include <stdatomic.h>

static _Atomic uint64_t failures;

void *heap_check(void *memory)
{
    if (!memory)
        failures++;
    return memory;
}

uint64_t heap_failures(void)
{
    return failures;
}

void *heap_malloc(size_t size)
{
    return heap_check(malloc(size));
}

void *heap_calloc(size_t count, size_t size)
{
    return heap_check(calloc(count, size));
}

void *heap_realloc(void *memory, size_t size)
{
    return heap_check(realloc(memory, size));
}
