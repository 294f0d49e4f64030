/* A frame: one named step of a stack. Its text is borrowed. */
#ifndef CORE_FRAME_H
#define CORE_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/arena.h"

enum frame_kind {
    FRAME_MANAGED,     /* a function of a runtime's own language, in any tier */
    FRAME_UNKNOWN,     /* an address with no name: [unknown], or [its module] */
    FRAME_MARKER,      /* our own word: [other], [truncated], [unsampled], [no stack] */
    FRAME_AWAIT,       /* [awaiting], and the child span below it */
    FRAME_INTERPRETED, /* an interpreter, running a function that it does not name */
    FRAME_NATIVE,
    FRAME_KERNEL,
    FRAME_BLOCKED, /* [blocked], at the leaf of a wait */
    FRAME_QUEUED,  /* [waiting for CPU], likewise */
    FRAME_TYPE,    /* what was allocated or thrown, at the leaf */
    FRAME_PAUSED,  /* [GC pause], at the leaf of what a collection held up */
    FRAME_KIND_COUNT,
};

const char *frame_kind_name(enum frame_kind kind);

/* Such a frame tells the state of the function before it, and is no function itself. */
static inline bool frame_kind_is_state(enum frame_kind kind)
{
    return kind == FRAME_BLOCKED || kind == FRAME_QUEUED || kind == FRAME_PAUSED;
}

/* A place in source code. Zeroed is unknown. */
struct place {
    const char *file;
    uint32_t line;
};

/* Its file's name goes into `arena`. An empty one is unknown. */
struct place place_copy(struct arena *arena, struct place place);

struct frame {
    const char *name;
    const char *module;
    uint64_t hash; /* its identity, the same in every profile; see frame_make() */
    enum frame_kind kind;
    struct place place;
};

struct frame frame_make(const char *name, const char *module, enum frame_kind kind);

/* In text, it follows the name of a FRAME_KERNEL. */
#define FRAME_KERNEL_SUFFIX "_[k]"

/* That of a name that may have been copied from such text, without the suffix. */
size_t frame_name_length(const char *text);

/* The frame of one line is named "function at file:line". This much of a name is the function. */
size_t frame_function_length(const struct frame *frame);

#endif
