/* Steps from frame to frame through the copy of a stack. Each step adds a frame, so the greatest
 * depth bounds a walk whatever the rules and the copy hold. */
#include "session/unwind/walk.h"

#include "core/util.h"
#include "decoders/x86_64.h"
#include "session/unwind/walk_chain.h"

/* A frame pointer further above the stack pointer than this is not on the same stack. */
#define LARGEST_FRAME MIB

/* The frames below `main` or a thread's function: the entry point, and two of the C library. */
#define MAX_START_FRAMES 3

/* Bounds on the search for a frame pointer that nobody told us. */
#define MAX_SEARCHED (16 * KIB)
#define MAX_CANDIDATES 64
#define MAX_TRIALS 8

/* Why a walk does not go on from a frame. */
enum stop {
    STOP_NOT,
    STOP_ROOT,     /* its table says that it has no caller */
    STOP_NULL,     /* a null frame pointer or return address says so */
    STOP_COPY,     /* the caller lies beyond the copy */
    STOP_NEEDS_BP, /* the rule needs a frame pointer that is not known */
    STOP_LOST,
    STOP_FULL,
};

struct activation {
    uint64_t ip;
    uint64_t sp;
    uint64_t bp;
    uint64_t bx;
    bool has_bp;
    bool has_bx;
    bool is_exact;  /* `ip` is the next instruction to run, and no return address */
    bool by_record; /* it was reached by a frame pointer */
    enum walk_ground ground;
    struct frame_rule rule;
};

struct walk {
    const struct walk_guide *guide;
    const struct perf_user_state *state;
    struct perf_stack *stack;
    struct walk_chain *chain;
    struct activation frame; /* the last one in `stack` */
    size_t needed;
};

static uint64_t instruction_of(const struct activation *frame)
{
    return frame->ip - !frame->is_exact;
}

static void find_rule(const struct walk_guide *guide, struct activation *frame)
{
    uint64_t address = instruction_of(frame);

    frame->ground = guide->find(guide->context, address, &frame->rule);
    if (frame->ground == GROUND_NONE ||
        (frame->ground != GROUND_TABLE &&
         !guide->find_compiled(guide->context, address, !frame->is_exact, &frame->rule)))
        frame->rule = machine_record_rule();
}

static inline enum stop locate(const struct activation *frame, struct rule_address place,
                               uint64_t top, uint64_t *address)
{
    uint64_t base = place.base == BASE_TOP  ? top
                    : place.base == BASE_SP ? frame->sp
                    : place.base == BASE_BP ? frame->bp
                                            : frame->bx;

    *address = base + (uint64_t)place.offset;
    if (place.base == BASE_TOP || place.base == BASE_SP)
        return STOP_NOT;
    if (place.base == BASE_BP)
        return frame->has_bp ? STOP_NOT : STOP_NEEDS_BP;
    return place.base == BASE_BX && frame->has_bx ? STOP_NOT : STOP_LOST;
}

static enum stop load(const struct walk *walk, uint64_t address, uint64_t *word)
{
    uint64_t above = address - walk->frame.sp;

    if (above > LARGEST_FRAME + cursor_left(&walk->state->copy))
        return STOP_LOST;
    if (walk_read(walk->state, address, word))
        return STOP_NOT;
    /* After a signal frame, the walk may be on another stack than the copy. */
    return address - walk->state->sp < LARGEST_FRAME + cursor_left(&walk->state->copy) ? STOP_COPY
                                                                                       : STOP_LOST;
}

static inline void restore(const struct walk *walk, struct rule_address place, uint64_t top,
                           uint64_t *value, bool *known)
{
    uint64_t address;

    if (place.base == BASE_SAME)
        return;
    if (locate(&walk->frame, place, top, &address) != STOP_NOT)
        *known = false;
    /* Tables go on pointing at a slot after an epilogue has popped it. */
    else if (address >= walk->frame.sp)
        *known = walk_read(walk->state, address, value);
}

/* Compiled code that keeps no frame pointer often has a zero there, or points at one. */
static enum stop stop_at_null(const struct activation *frame)
{
    return frame->by_record || frame->ground == GROUND_TABLE || frame->ground == GROUND_FILE
               ? STOP_NULL
               : STOP_LOST;
}

/* Works out the caller of the walk's frame, and changes nothing. */
static enum stop find_caller(const struct walk *walk, struct activation *caller)
{
    const struct activation *frame = &walk->frame;
    const struct frame_rule *rule = &frame->rule;
    uint64_t slot;

    if (rule->ip.base == BASE_NONE)
        return STOP_ROOT;
    if (rule->top.base == BASE_BP && frame->has_bp && !frame->bp)
        return stop_at_null(frame);

    enum stop stop = locate(frame, rule->top, 0, &caller->sp);
    if (!stop && rule->indirect) {
        stop = load(walk, caller->sp, &caller->sp);
        caller->sp += (uint64_t)rule->addend;
    }
    if (!stop)
        stop = locate(frame, rule->ip, caller->sp, &slot);
    if (!stop)
        stop = load(walk, slot, &caller->ip);
    if (stop)
        return stop;
    if (caller->sp <= frame->sp && !rule->is_signal)
        return STOP_LOST;
    if (!caller->ip)
        return stop_at_null(frame);

    caller->bp = frame->bp;
    caller->bx = frame->bx;
    caller->has_bp = frame->has_bp;
    caller->has_bx = frame->has_bx;
    caller->is_exact = rule->is_signal;
    caller->by_record = machine_has_record(rule);
    restore(walk, rule->bp, caller->sp, &caller->bp, &caller->has_bp);
    restore(walk, rule->bx, caller->sp, &caller->bx, &caller->has_bx);
    if (rule->is_trampoline && frame->has_bp && frame->bp == frame->sp)
        caller->by_record = caller->has_bp = walk_read(walk->state, frame->bp, &caller->bp);
    find_rule(walk->guide, caller);
    /* Only an interpreter calls a trampoline. */
    return caller->ground == GROUND_NONE ||
                   (rule->is_trampoline && caller->ground == GROUND_ANONYMOUS)
               ? STOP_LOST
               : STOP_NOT;
}

/* A signal handler returns to the first instruction of a function that never called it. */
static void append(struct perf_stack *stack, const struct activation *frame)
{
    bool is_exact = frame->is_exact || frame->rule.is_signal;

    stack->frames[stack->depth] = frame->ip + (is_exact && stack->depth);
    stack->depth++;
}

static void need(struct walk *walk, uint64_t end)
{
    walk->needed = MAX(walk->needed, MIN(end - walk->state->sp, cursor_left(&walk->state->copy)));
}

/* A method that replaced its first version on the stack has a record that leads into that version.
 * The true one, with the same frame pointer in it, is at the top of that version's frame. */
static void append_stand_in(struct walk *walk, const struct activation *caller)
{
    struct frame_rule ignored;
    uint64_t word;

    for (uint64_t at = caller->sp; at < caller->bp && walk_read(walk->state, at, &word);
         at += MACHINE_WORD) {
        if (word == caller->bp && walk_read(walk->state, at + MACHINE_WORD, &word) &&
            walk->guide->find(walk->guide->context, word - 1, &ignored) != GROUND_NONE) {
            walk->stack->frames[walk->stack->depth++] = word + EVENT_STAND_IN;
            need(walk, at + MACHINE_RECORD);
            return;
        }
    }
}

static bool is_start(const struct walk *walk)
{
    return walk->guide->is_start(walk->guide->context, instruction_of(&walk->frame));
}

static enum stop step(struct walk *walk)
{
    struct activation *frame = &walk->frame;
    struct activation caller = {0};

    /* There must be room for a stand-in too. */
    if (walk->stack->depth + 2 > EVENT_MAX_DEPTH)
        return STOP_FULL;

    enum stop stop = find_caller(walk, &caller);
    /* A JIT's table may be wrong about the odd corner of a function. */
    if (stop == STOP_LOST && frame->ground != GROUND_TABLE && !machine_has_record(&frame->rule)) {
        frame->rule = machine_record_rule();
        stop = find_caller(walk, &caller);
    }
    if (stop)
        return stop;
    if (!(caller.by_record && walk_chain_reaches(walk->chain, frame->bp)) && !is_start(walk))
        need(walk, caller.sp);
    append(walk->stack, &caller);
    if (walk->guide->replaces_on_stack && frame->ground == GROUND_ANONYMOUS &&
        caller.ground == GROUND_ANONYMOUS && caller.has_bp)
        append_stand_in(walk, &caller);
    *frame = caller;
    return STOP_NOT;
}

static enum stop run(struct walk *walk)
{
    enum stop stop;

    do
        stop = step(walk);
    while (!stop);
    return (stop == STOP_COPY || stop == STOP_NULL || stop == STOP_NEEDS_BP) && is_start(walk)
               ? STOP_ROOT
               : stop;
}

/* The stack is full of records that returned long ago, so one is believed only if it lies above the
 * function's variables, its call may have led here, and it leads on to the root. */
static enum stop search_record(struct walk *walk)
{
    const struct walk_guide *guide = walk->guide;
    uint64_t lowest =
        walk->frame.sp + guide->least_frame(guide->context, instruction_of(&walk->frame));
    uint32_t depth = walk->stack->depth;
    unsigned candidates = 0;
    unsigned trials = 0;
    enum stop failure = STOP_LOST;
    struct frame_rule ignored;
    uint64_t address;

    for (uint64_t above = 0;
         above < MAX_SEARCHED && candidates < MAX_CANDIDATES && trials < MAX_TRIALS;
         above += MACHINE_WORD) {
        uint64_t record = lowest + above;

        if (!walk_read(walk->state, record + MACHINE_WORD, &address))
            return STOP_COPY;
        if (guide->find(guide->context, address - 1, &ignored) == GROUND_NONE)
            continue;
        candidates++;
        if (!guide->may_have_called(guide->context, address, instruction_of(&walk->frame)))
            continue;
        trials++;

        struct walk trial = *walk;
        trial.frame.bp = record;
        trial.frame.has_bp = true;

        enum stop stop = run(&trial);
        if (stop == STOP_ROOT) {
            *walk = trial;
            return stop;
        }
        if (stop == STOP_COPY)
            failure = stop;
        walk->stack->depth = depth;
    }
    return failure;
}

static struct unwind_outcome finish(struct walk *walk, enum stop stop)
{
    const struct activation *frame = &walk->frame;
    bool gapless = machine_has_record(&frame->rule) || frame->rule.is_trampoline;
    struct unwind_outcome outcome = {.whole = stop == STOP_ROOT || stop == STOP_NULL,
                                     .wanted_more = stop == STOP_COPY};

    if ((stop == STOP_COPY || stop == STOP_LOST) && frame->has_bp &&
        walk_chain_reaches(walk->chain, frame->bp)) {
        struct unwind_outcome joined =
            walk_chain_join(walk->chain, walk->guide, gapless, walk->stack);

        if (gapless) {
            outcome.whole = joined.whole;
            outcome.wanted_more &= joined.wanted_more;
        }
    } else if (stop == STOP_LOST && walk->guide->has_own_stacks) {
        /* The thread's stack has been walked as far as the code that switched to it. */
        outcome.whole = frame->ground == GROUND_ANONYMOUS && !frame->is_exact;
    }
    outcome.wanted_more &= walk->state->copy_is_cut;
    outcome.needed = walk->needed;
    return outcome;
}

static struct unwind_outcome walk_copy(const struct walk_guide *guide, struct walk_chain *chain,
                                       struct perf_stack *stack)
{
    const struct perf_user_state *state = chain->state;
    struct walk walk = {.guide = guide,
                        .state = state,
                        .stack = stack,
                        .chain = chain,
                        .frame = {.ip = state->ip,
                                  .sp = state->sp,
                                  .bp = state->bp,
                                  .bx = state->bx,
                                  .has_bp = !state->only_ip_and_sp,
                                  .has_bx = !state->only_ip_and_sp,
                                  .is_exact = true}};

    find_rule(guide, &walk.frame);
    append(stack, &walk.frame);

    enum stop stop = run(&walk);
    if (stop == STOP_NEEDS_BP && state->only_ip_and_sp)
        stop = search_record(&walk);
    return finish(&walk, stop);
}

/* The leaf stays, whatever it is. */
static void drop_start(const struct walk_guide *guide, struct perf_stack *stack)
{
    uint32_t depth = stack->depth;

    for (uint32_t i = depth; i > stack->kernel_depth + 1 && depth - i < MAX_START_FRAMES; i--) {
        if (guide->is_start(guide->context, stack->frames[i - 1] - 1))
            stack->depth = i - 1;
        else if (i < depth)
            break;
    }
}

struct unwind_outcome walk_stack(const struct walk_guide *guide,
                                 const struct perf_user_state *state, struct perf_stack *stack)
{
    struct walk_chain chain;
    struct unwind_outcome outcome;

    walk_chain_take(&chain, state, stack);
    if (state->ip && (cursor_left(&state->copy) || !chain.count) && stack->depth < EVENT_MAX_DEPTH)
        outcome = walk_copy(guide, &chain, stack);
    else
        outcome = walk_chain_judge(&chain, guide, stack);
    drop_start(guide, stack);
    return outcome;
}
