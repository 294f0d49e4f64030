/* Names the stubs through which an x86-64 file calls other files, which have no symbols. */
#ifndef SESSION_NAMES_PLT_H
#define SESSION_NAMES_PLT_H

#include "session/names/binaries.h"
#include "session/names/elf_file.h"

/* `gap` is the nameless range around `offset`. Narrows it to the stub there, named `function@plt`
 * if that can be told, or else so that it holds no stub. */
void plt_find(const struct elf_file *file, uint64_t offset, struct native_symbol *gap);

#endif
