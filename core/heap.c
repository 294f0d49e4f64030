/* The one way to allocate. */
#include "core/heap.h"

#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "core/log.h"

#define INSIST_TRIES 100
#define INSIST_PAUSE_MS 20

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

void heap_wait(int tries)
{
    if (tries > INSIST_TRIES) {
        log_error("out of memory");
        _exit(1);
    }
    (void)poll(NULL, 0, INSIST_PAUSE_MS);
}

void *heap_insist(size_t size)
{
    void *memory;

    for (int tries = 1; !(memory = calloc(1, size)); tries++)
        heap_wait(tries);
    return memory;
}
