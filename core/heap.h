/* The one way to allocate. These are the C library's functions, and free() frees what they give.
 *
 * Running out of memory is sticky. Whoever cannot allocate does without and goes on, and need not
 * report it: failures are counted here, for the whole process, and every profile that goes out
 * after one says so. Any thread may call. */
#ifndef CORE_HEAP_H
#define CORE_HEAP_H

#include <stdint.h>
#include <stdlib.h>

/* Counts a failure if `memory` is NULL, and returns it. It is for what a library allocated. */
void *heap_check(void *memory);

uint64_t heap_failures(void);

__attribute__((malloc, alloc_size(1))) void *heap_malloc(size_t size);
__attribute__((malloc, alloc_size(1, 2))) void *heap_calloc(size_t count, size_t size);
__attribute__((alloc_size(2))) void *heap_realloc(void *memory, size_t size);

/* For a message that cannot be done without, because somebody would wait for it for ever. It waits
 * two seconds for memory, and then ends the process, which harms no target. */
__attribute__((malloc, alloc_size(1), returns_nonnull)) void *heap_insist(size_t size);

#endif
