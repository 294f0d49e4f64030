/* The one way to allocate. */
#include "core/heap.h"

#include <malloc.h>
#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "core/ceiling.h"
#include "core/log.h"

#define INSIST_TRIES 100
#define INSIST_PAUSE_MS 20

static _Atomic uint64_t failures;
static _Thread_local uint64_t refusals; /* by the ceiling */
static _Thread_local bool waited;       /* so the next allocation may pass the ceiling */

/* Counts a failure if `memory` is NULL, and returns it. */
static void *check(void *memory)
{
    if (!memory)
        failures++;
    return memory;
}

uint64_t heap_failures(void)
{
    return failures + refusals;
}

uint64_t heap_all_failures(void)
{
    return failures + ceiling_report().refusals;
}

bool heap_failed_since(int64_t wall_time)
{
    struct ceiling_report report = ceiling_report();

    return failures || (report.refusals && report.refused >= wall_time);
}

/* Gives a block of `size` bytes in place of `old`, which has `had` bytes and may be NULL. */
static void *allocate(void *old, size_t had, size_t size, bool zeroed)
{
    size = size ? size : 1;

    size_t more = size > had ? size - had : 0;
    bool insist = waited;

    waited = false;
    if (more && !ceiling_ask(more, insist)) {
        refusals++;
        return NULL;
    }

    char *memory = old ? realloc(old, size) : zeroed ? calloc(1, size) : malloc(size);
    ceiling_take(memory && more ? memory + had : NULL, more);
    return check(memory);
}

void *heap_malloc(size_t size)
{
    return allocate(NULL, 0, size, false);
}

void *heap_calloc(size_t count, size_t size)
{
    return size && count > SIZE_MAX / size ? check(NULL) : allocate(NULL, 0, count * size, true);
}

void *heap_realloc(void *memory, size_t size)
{
    return allocate(memory, malloc_usable_size(memory), size, false);
}

void heap_wait(int tries)
{
    if (tries > INSIST_TRIES) {
        log_error("out of memory");
        quick_exit(1);
    }
    (void)poll(NULL, 0, INSIST_PAUSE_MS);
    waited = true;
}

void *heap_insist(size_t size)
{
    void *memory;

    (void)ceiling_ask(size, true);
    for (int tries = 1; !(memory = calloc(1, size)); tries++)
        heap_wait(tries);
    waited = false;
    ceiling_take(memory, size);
    return memory;
}
