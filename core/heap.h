/* The one way to allocate. These are the C library's functions, and free() frees what they give.
 *
 * Running out of memory is sticky. Whoever cannot allocate does without and goes on, and need not
 * report it: failures are counted here, for the whole process, and every profile that goes out
 * after one says so. Any thread may call. */
#ifndef CORE_HEAP_H
#define CORE_HEAP_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* It includes what core/ceiling.h has refused to the calling thread. */
uint64_t heap_failures(void);

/* It includes what the ceiling has refused to any thread. */
uint64_t heap_all_failures(void);

/* Whether data from after this Unix time may be missing. The ceiling's refusals are not sticky. */
bool heap_failed_since(int64_t wall_time);

__attribute__((malloc, alloc_size(1))) void *heap_malloc(size_t size);
__attribute__((malloc, alloc_size(1, 2))) void *heap_calloc(size_t count, size_t size);
__attribute__((alloc_size(2))) void *heap_realloc(void *memory, size_t size);

/* These two are for what cannot be done without, such as a message that somebody waits for. They
 * wait two seconds for memory, and then quick_exit(), which harms no target. Call the first
 * between tries, with the number that have failed. The second gives zeros. Both pass the ceiling,
 * so whoever calls them must bound what waits. */
void heap_wait(int tries);
__attribute__((malloc, alloc_size(1), returns_nonnull)) void *heap_insist(size_t size);

#endif
