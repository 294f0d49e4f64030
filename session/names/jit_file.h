/* Follows a perf map or a jitdump as it appears, grows, is rewritten or is replaced, and knows the
 * code that is live in it. New code ends all the code that it overlaps, so memory follows the live
 * code and not the length of the file. What was read stays known if the file is removed.
 *
 * Processes of one user that share a file, as a pool's workers do, share its follower. One thread
 * at a time may use a pool and its files. */
#ifndef SESSION_NAMES_JIT_FILE_H
#define SESSION_NAMES_JIT_FILE_H

#include <sys/stat.h>

#include "core/event.h"
#include "core/ranges.h"
#include "core/table.h"
#include "session/names/jit_reading.h"
#include "session/names/write_watch.h"

/* Whose file it must be. It is read if it belongs to `user`, or to root and anybody may read it.
 * But not if it was last written before `started`: an earlier process with the same pid left it.
 * The file that the writer is known to hold is read in any case. */
struct jit_writer {
    uid_t user;
    int64_t started;    /* nanoseconds since the Unix epoch */
    int64_t clock_lead; /* how far its clock is ahead of ours */
    dev_t held_device;
    ino_t held_inode; /* or 0 */
    /* A file is not read from its start while a process that began after `known` has this pid: by
     * then the name is that one's. */
    pid_t pid; /* or 0 */
    int64_t known;
};

bool jit_writer_owns(const struct jit_writer *writer, const struct stat *status);

/* Zeroed is empty. All its files must be put back before it is freed. */
struct jit_files {
    struct table by_name;
    struct write_watch *watch; /* dates the lines of maps; may be NULL */
    size_t ration;             /* 0 but in tests; see session/names/jit_reading.h */
};

struct jit_file;

struct jit_status {
    uint64_t version;   /* changes whenever the live code does */
    uint64_t readings;  /* how often it was read from its start */
    uint64_t malformed; /* lines or records skipped so far; a rewrite counts none twice */
    uint64_t dropped;   /* entries that did not fit in memory, or in its ration */
    int64_t newest;     /* the time of the newest record read, or TIME_EARLIEST */
    bool found;         /* it has been opened */
    bool behind;        /* there is more to read than one poll takes */
};

/* Borrowed until the file is next polled or advanced. */
struct jit_code {
    struct event_code code; /* its start, size, lines, and name as the runtime wrote it */
    uint64_t serial; /* unique in its file; kept while a rewrite or a later line only repeats it */
    int64_t loaded;  /* on our clock, or TIME_EARLIEST if the file does not say */
};

/* The follower of `name` in `folder`, with a reference. The file need not exist yet, and nothing
 * is read until it is polled. `folder` is copied. NULL when out of memory or descriptors. */
struct jit_file *jit_files_get(struct jit_files *files, enum jit_format format, int folder,
                               const char *name, const struct jit_writer *writer);
struct jit_file *jit_file_hold(struct jit_file *file);

/* `file` may be NULL. */
void jit_files_put(struct jit_files *files, struct jit_file *file);
void jit_files_free(struct jit_files *files);

/* Reads a bounded part of what is new. A second call with the same nonzero `round` does nothing.
 * Entries with no time, and those up to `settled`, take effect now. The rest wait for
 * jit_file_advance(). */
void jit_file_poll(struct jit_file *file, uint64_t round, int64_t settled);

/* Lets the records up to `time` take effect. Cheap when there are none. */
void jit_file_advance(struct jit_file *file, int64_t time);

/* The file is known to have been rewritten, so the next poll reads it from its start, and that
 * takes effect at once. */
void jit_file_rewind(struct jit_file *file);

/* Whether it has grown enough since it was last pruned, and is one process's alone. */
bool jit_file_wants_pruning(const struct jit_file *file);

/* See live_code_prune(). */
void jit_file_prune(struct jit_file *file, const struct ranges *usable);

bool jit_file_find(const struct jit_file *file, uint64_t address, struct jit_code *code);

/* It stays at this address for as long as the follower lives. */
const struct jit_status *jit_file_status(const struct jit_file *file);

#endif
