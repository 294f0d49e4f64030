/* Finds a thread's callers from its registers and a copy of the top of its stack.
 *
 * Code with unwind tables is followed by them, and compiled code without them by its frame pointer,
 * in any alternation. Where the copy ends, the kernel's own walk of frame pointers takes over if it
 * is known to have passed through the same frame. All the input is untrusted: garbage ends the
 * walk. The C library's frames that start a process or a thread are left out, so that a stack has
 * the same root whichever way it was walked. */
#ifndef SESSION_UNWIND_UNWIND_H
#define SESSION_UNWIND_UNWIND_H

#include "session/names/namer.h"

struct unwind_outcome {
    bool whole;       /* it reached the thread's first frame */
    bool wanted_more; /* it is not whole, and a longer copy might have made it so */
    size_t needed;    /* how much of the copy gave what frame pointers alone would not have */
};

/* On entry `stack` holds what the kernel walked, if anything: its own frames, and then the user's.
 * Replaces the user's. The JIT's files must have been advanced to the sample's time. */
struct unwind_outcome unwind_stack(struct namer *namer, const struct perf_user_state *state,
                                   struct perf_stack *stack);

#endif
