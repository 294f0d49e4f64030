/* The names of the kernel's functions, read from /proc/kallsyms when first needed.
 * One thread at a time may use it. */
#ifndef SESSION_NAMES_KERNEL_SYMBOLS_H
#define SESSION_NAMES_KERNEL_SYMBOLS_H

#include "session/names/binaries.h"

struct kernel_symbols;

/* `path` is /proc/kallsyms outside tests, and must outlive it. NULL when out of memory. */
struct kernel_symbols *kernel_symbols_create(const char *path);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

/* The symbol's range always holds `address`. It has no name if the kernel hides its addresses. */
void kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address,
                         struct native_symbol *symbol);

#endif
