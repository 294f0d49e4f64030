/* The names and unwind rules of native code: ELF files and the vDSO.
 *
 * A file's tables are loaded once, however many processes map it. The file is untrusted, and may
 * change or shrink while we read it. One thread at a time may use a pool and its binaries. */
#ifndef SESSION_NAMES_BINARIES_H
#define SESSION_NAMES_BINARIES_H

#include "core/event.h"
#include "core/table.h"
#include "decoders/frame_rule.h"
#include "session/system/process.h"

/* Zeroed is empty. All its binaries must be put back before it is freed. */
struct binaries {
    struct table by_file;
};

struct binary;

/* A function, or with an empty name the whole gap between two. */
struct native_symbol {
    uint64_t start;
    uint64_t size;             /* not 0 */
    char name[EVENT_MAX_NAME]; /* clean, demangled, and without parameters */
};

/* The binary in the plain file `fd`, with a reference; NULL if it is no ELF file. Takes over `fd`.
 * Its separate debug file is looked for by `path` and build id, below the folder `root` (which may
 * be -1) and then below our own root, with the rights of `process`. */
struct binary *binaries_get(struct binaries *binaries, int fd, const struct process *process,
                            int root, const char *path);

/* The kernel gives every 64-bit process the same vDSO as ours. NULL if there is none. */
struct binary *binaries_get_vdso(struct binaries *binaries);

struct binary *binary_hold(struct binary *binary);

/* `binary` may be NULL. One that nobody holds is kept until the second binaries_prune(), for the
 * next run of a short-lived program. */
void binary_put(struct binary *binary);
void binaries_prune(struct binaries *binaries);
void binaries_free(struct binaries *binaries);

/* What is at `offset` in the file. The symbol's start is an offset in the file too, and its range
 * always holds `offset`. */
void binary_find(const struct binary *binary, uint64_t offset, struct native_symbol *symbol);

/* The unwind rule at `offset`, borrowed until the next call; NULL if the file has none for it. */
const struct frame_rule *binary_borrow_rule(struct binary *binary, uint64_t offset);

/* Whether `offset` is in a function with which the C library starts a process or a thread. */
bool binary_is_start(struct binary *binary, uint64_t offset);

/* The least that the function around `offset` has taken from the stack by then; 0 if unknown. */
uint32_t binary_least_frame(struct binary *binary, uint64_t offset);

/* False if no call ends at `return_offset`, or if it plainly leads elsewhere than to the function
 * around `offset` in `callee`. That is NULL for code outside any binary. */
bool binary_may_call(struct binary *binary, uint64_t return_offset, const struct binary *callee,
                     uint64_t offset);

#endif
