/* Finds the separate file that holds a stripped binary's symbols. */
#ifndef SESSION_NAMES_DEBUG_FILES_H
#define SESSION_NAMES_DEBUG_FILES_H

#include "session/names/elf_file.h"
#include "session/system/process.h"

/* A file with a .symtab and the build id of `file`, or, if that has none, the checksum in its
 * debug link; else NULL. `file` is at `path` below the folder `root`, which may be -1. That folder
 * is searched first, and then our own root. It must be in folders that are open to `process`, and
 * be readable by all or have the owner of `file`. Beside `file` it must be no symbolic link. The
 * caller closes the result. */
struct elf_file *debug_file_find(const struct elf_file *file, const struct process *process,
                                 int root, const char *path);

#endif
