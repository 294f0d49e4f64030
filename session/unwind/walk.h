/* The walk behind unwind.h. It does no I/O: all that it knows of the code, it asks. */
#ifndef SESSION_UNWIND_WALK_H
#define SESSION_UNWIND_WALK_H

#include "decoders/frame_rule.h"
#include "session/unwind/unwind.h"

enum walk_ground {
    GROUND_NONE,      /* it is no code */
    GROUND_TABLE,     /* its file's table describes it */
    GROUND_FILE,      /* other code from a file */
    GROUND_ANONYMOUS, /* code that was made in memory */
};

/* Addresses lie within an instruction, unless they are said to be return addresses. */
struct walk_guide {
    void *context;
    /* Sets `rule` only for GROUND_TABLE. */
    enum walk_ground (*find)(void *context, uint64_t address, struct frame_rule *rule);
    /* For code with no table: whether its JIT gives a rule. */
    bool (*find_compiled)(void *context, uint64_t address, bool is_call, struct frame_rule *rule);
    /* Whether it is in the C library's code that starts a process or a thread. */
    bool (*is_start)(void *context, uint64_t address);
    /* The least distance from the stack pointer to the frame's record there; 0 if unknown. */
    uint32_t (*least_frame)(void *context, uint64_t address);
    /* False if what precedes `return_address` cannot have called the function around `callee`. */
    bool (*may_have_called)(void *context, uint64_t return_address, uint64_t callee);
    bool has_trampolines;
    bool has_own_stacks;    /* its compiled code runs on stacks other than the thread's */
    bool replaces_on_stack; /* frames get their stand-ins (see EVENT_STAND_IN) */
};

/* As unwind_stack(). */
struct unwind_outcome walk_stack(const struct walk_guide *guide,
                                 const struct perf_user_state *state, struct perf_stack *stack);

#endif
