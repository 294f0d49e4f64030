/* Guides a walk through one process's code: its layout, its binaries and its JIT's files. */
#include "session/unwind/unwind.h"

#include "core/util.h"
#include "decoders/eh_frame.h"
#include "decoders/x86_64.h"
#include "session/unwind/walk.h"

struct survey {
    struct namer *namer;
    /* Of the layout, by turns. A stack tends to go back and forth between two. */
    struct range recent[2];
    unsigned oldest;
};

/* A place in the process's code. */
struct spot {
    const struct mapped *mapped; /* NULL if it is no code */
    struct binary *binary;       /* or NULL */
    uint64_t offset;             /* in the binary */
};

static const struct mapped *look_up(struct survey *survey, uint64_t address)
{
    struct namer *namer = survey->namer;
    const struct range *range = ranges_find(&namer->layout.ranges, address);

    if (!range)
        return NULL;
    survey->recent[survey->oldest++ % COUNT_OF(survey->recent)] = *range;
    if (!((const struct mapped *)range->value)->tried)
        (void)mapped_borrow_binary(range->value, &namer->sources->binaries, namer->process,
                                   namer->root);
    return range->value;
}

static bool holds(const struct range *range, uint64_t address)
{
    return address - range->start < range->end - range->start;
}

static inline struct spot spot_at(struct survey *survey, uint64_t address)
{
    const struct mapped *mapped = holds(&survey->recent[0], address)   ? survey->recent[0].value
                                  : holds(&survey->recent[1], address) ? survey->recent[1].value
                                                                       : look_up(survey, address);

    if (!mapped)
        return (struct spot){0};
    return (struct spot){mapped, mapped->binary,
                         address - mapped->region.start + mapped->region.offset};
}

static enum walk_ground find(void *context, uint64_t address, struct frame_rule *rule)
{
    struct spot spot = spot_at(context, address);
    const struct frame_rule *found =
        spot.binary ? binary_borrow_rule(spot.binary, spot.offset) : NULL;

    if (found) {
        *rule = *found;
        return GROUND_TABLE;
    }
    return !spot.mapped ? GROUND_NONE : spot.mapped->is_file ? GROUND_FILE : GROUND_ANONYMOUS;
}

static bool find_compiled(void *context, uint64_t address, bool is_call, struct frame_rule *rule)
{
    struct survey *survey = context;
    const struct namer *namer = survey->namer;
    struct spot spot = spot_at(survey, address);
    bool is_trampoline = namer->runtime->has_trampolines && spot.mapped && !spot.mapped->is_file;
    struct jit_code found;

    if (!is_trampoline && !namer->jit.files[JIT_OWN_DUMP])
        return false;
    /* A trampoline may run before its entry is written or read, and makes only one call. */
    if (!jit_channel_find(&namer->jit, address, &found))
        return is_trampoline && is_call && machine_trampoline_rule(1, 0, rule);

    const struct event_code *code = &found.code;
    uint64_t offset = address - code->start;
    return (is_trampoline && machine_trampoline_rule(offset, code->size, rule)) ||
           eh_frame_find_sole(cursor_over(code->unwinding, code->unwinding_size), code->size,
                              offset, rule);
}

static bool is_start(void *context, uint64_t address)
{
    struct spot spot = spot_at(context, address);

    return spot.binary && binary_is_start(spot.binary, spot.offset);
}

static uint32_t least_frame(void *context, uint64_t address)
{
    struct spot spot = spot_at(context, address);

    return spot.binary ? binary_least_frame(spot.binary, spot.offset) : 0;
}

static bool may_have_called(void *context, uint64_t return_address, uint64_t callee)
{
    struct spot from = spot_at(context, return_address - 1);
    struct spot to = spot_at(context, callee);

    return !from.binary || binary_may_call(from.binary, from.offset + 1, to.binary, to.offset);
}

struct unwind_outcome unwind_stack(struct namer *namer, const struct perf_user_state *state,
                                   struct perf_stack *stack)
{
    struct survey survey = {.namer = namer};
    struct walk_guide guide = {.context = &survey,
                               .find = find,
                               .find_compiled = find_compiled,
                               .is_start = is_start,
                               .least_frame = least_frame,
                               .may_have_called = may_have_called,
                               .has_trampolines = namer->runtime->has_trampolines,
                               .has_own_stacks = namer->runtime->has_own_stacks,
                               .replaces_on_stack = namer->runtime->channel == CHANNEL_EVENTPIPE};

    return walk_stack(&guide, state, stack);
}
