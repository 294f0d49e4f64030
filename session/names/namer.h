/* Tells one process's session the names of the code that was sampled, and of no other.
 *
 * A JIT's files and the ELF files name far more code than ever runs, so they stay here. For each
 * sampled address the namer makes sure that the session has been told what is there now, and that
 * whatever it was told before has gone. Samples must come in order of time.
 *
 * A name may come after its samples. So an address with no name, or with one from a file that may
 * be lagging, stays *in doubt*, and is looked up again when the files change. */
#ifndef SESSION_NAMES_NAMER_H
#define SESSION_NAMES_NAMER_H

#include "decoders/perf_records.h"
#include "session/names/jit_channel.h"
#include "session/names/kernel_symbols.h"
#include "session/names/layout.h"
#include "session/runtimes/runtimes.h"

#define NAME_SOURCES_CACHE 8192

/* What all namers share. Zero it and set `kernel`. */
struct name_sources {
    struct binaries binaries;
    struct jit_files files;
    struct kernel_symbols *kernel;
    uint64_t epochs;
    uint64_t settled[NAME_SOURCES_CACHE]; /* addresses that need no telling, mixed with an epoch */
};

struct namer {
    struct name_sources *sources;
    const struct process *process;
    const struct runtime *runtime;
    struct event_batch *out;
    int root;       /* the process's; borrowed */
    bool elsewhere; /* another source names its compiled code */
    struct layout layout;
    struct jit_channel jit;

    int64_t nameless_since; /* the first sample in compiled code with no name, or TIME_LATEST */
    bool lost;              /* a sample was outside all the code that we know of */

    struct ranges told;
    struct table told_mappings;
    struct table doubts;
    struct buffer retractions; /* the latest, for code that is told late */
    uint64_t version;          /* of the files, in this epoch */
    uint64_t reviewed;         /* their version when the doubts were last looked up */
    uint64_t epoch;
    int64_t next_pruning;
};

void namer_init(struct namer *namer, struct name_sources *sources, const struct process *process,
                struct event_batch *out);
void namer_free(struct namer *namer);

/* See layout_add(). */
void namer_add_region(struct namer *namer, const struct region *region, bool is_new, int64_t time);
void namer_forget_regions(struct namer *namer, int64_t time);

/* A map never says that code has gone, as that of a worker thread does with its memory, and it may
 * list what cannot run. This forgets both now and then. Call it once the samples up to `now` are
 * in. */
void namer_prune(struct namer *namer, int64_t now);

/* Brings the JIT's files up to the time of the next sample. */
void namer_advance(struct namer *namer, int64_t time);

/* Tells the names of a sample's frames. Each run of frames that are not code at all becomes one
 * frame, so that garbage makes no new stacks. */
void namer_take(struct namer *namer, struct perf_stack *stack, int64_t time);

/* Looks the doubts up again if the files have changed, once the samples up to `now` are in.
 * Returns how many got a name. */
size_t namer_review(struct namer *namer, int64_t now);

/* The files are known to have been whole at `time`. What had no name then never will. */
void namer_give_up(struct namer *namer, int64_t time);

#endif
