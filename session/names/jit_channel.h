/* The files in which one process names its compiled code: a jitdump, a perf map, and the map of
 * the process that it was forked from. They are consulted in that order. */
#ifndef SESSION_NAMES_JIT_CHANNEL_H
#define SESSION_NAMES_JIT_CHANNEL_H

#include "session/batch.h"
#include "session/names/jit_file.h"
#include "session/system/regions.h"

enum jit_slot {
    JIT_OWN_DUMP,
    JIT_OWN_MAP,
    JIT_PARENT_MAP,
    JIT_SLOT_COUNT,
};

/* Set `pool` and zero the rest. */
struct jit_channel {
    struct jit_files *pool;
    struct jit_file *files[JIT_SLOT_COUNT]; /* each may be NULL */
    uint64_t malformed;                     /* so far reported */
    uint64_t dropped;
};

void jit_channel_free(struct jit_channel *channel);

/* Follows the map of the process that calls itself `own_pid`, in its folder `temporary`. */
void jit_channel_add_map(struct jit_channel *channel, enum jit_slot slot, int temporary,
                         pid_t own_pid, const struct jit_writer *writer);

/* A JIT announces its jitdump by mapping it. */
bool region_is_jitdump(const struct region *region);
void jit_channel_add_dump(struct jit_channel *channel, const struct region *region,
                          const struct process *process, int root, struct jit_writer writer);

bool jit_channel_has_own_map(const struct jit_channel *channel);

/* Lets `writer` have the map of `own_pid` if the process has that open for writing. It may have
 * opened it as root, or before the wall clock was stepped. */
void jit_channel_find_held_map(const struct process *process, int temporary, pid_t own_pid,
                               struct jit_writer *writer);

/* For a process that was just forked. */
void jit_channel_inherit(struct jit_channel *channel, const struct jit_channel *parent);

/* For one that was forked before we came: the pid in the name of the map that it shares, or 0;
 * and whose that must be. */
pid_t jit_channel_find_forebear(const struct process *process, struct jit_writer *writer);

/* Whether a channel would find a map for it now. It reads none. */
bool jit_channel_has_map(const struct process *process);

/* Polls each file (see jit_file_poll()), and adds the entries that they lost to `losses`. */
void jit_channel_poll(struct jit_channel *channel, uint64_t round, int64_t settled,
                      struct event_batch *losses);
void jit_channel_advance(struct jit_channel *channel, int64_t time);

/* The serial is unique in the channel. A file that is not yet read to its end names nothing. */
bool jit_channel_find(const struct jit_channel *channel, uint64_t address, struct jit_code *code);

/* That of all its files together. */
struct jit_status jit_channel_status(const struct jit_channel *channel);

#endif
