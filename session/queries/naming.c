/* Turns a stack of addresses into frames. */
#include "session/queries/naming.h"

#include <stdio.h>

#include "core/text.h"
#include "core/util.h"

/* Such a method's frame seems to have been called by its own first version. */
static bool is_replaced_by(struct codemap *code, uint64_t caller, uint64_t callee, int64_t time)
{
    struct frame first;
    struct frame replacement;

    if (codemap_name(code, callee, time, &replacement) != ROLE_REPLACEMENT)
        return false;
    return codemap_name(code, caller, time, &first) != ROLE_REPLACEMENT &&
           first.hash == replacement.hash;
}

uint32_t naming_resolve(struct codemap *code, const struct stack *stack, int64_t time,
                        uint64_t *addresses)
{
    bool replaced = false;
    uint32_t count = 0;

    for (uint32_t i = 0; i < stack->depth; i++) {
        bool stands_in = event_plain_frame(stack->frames[i]) != stack->frames[i];
        /* A return address may lie just past the end of the caller. */
        uint64_t address = event_plain_frame(stack->frames[i]) - (i > 0);
        bool dropped = stands_in ? !replaced
                                 : !replaced && count && codemap_has_replacements(code) &&
                                       is_replaced_by(code, address, addresses[count - 1], time);

        replaced = dropped && !stands_in;
        if (!dropped)
            addresses[count++] = address;
    }
    return count;
}

/* The frame of one line of a function, or the function's own where no line is known. */
static struct frame frame_at(struct frame function, struct place place, struct arena *text)
{
    char name[2 * EVENT_MAX_NAME + 16];
    char cut[EVENT_MAX_NAME];

    if (!place.line)
        return function;

    int length = snprintf(name, sizeof name, "%s at %s:%u", function.name,
                          text_base_name(place.file), place.line);
    text_clean(cut, sizeof cut, name, (size_t)length);

    struct frame frame = frame_make(arena_text(text, cut), function.module, function.kind);
    frame.place = place;
    return frame;
}

uint32_t naming_name(struct codemap *code, const struct stack *stack, int64_t time,
                     struct arena *lines, struct frame *frames)
{
    uint64_t addresses[EVENT_MAX_DEPTH];
    uint32_t depth = naming_resolve(code, stack, time, addresses);
    uint32_t count = 0;

    if (stack->truncated || depth == EVENT_MAX_DEPTH)
        frames[count++] = frame_make("[truncated]", "", FRAME_MARKER);
    for (uint32_t i = MIN(depth, EVENT_MAX_DEPTH - 1); i-- > 0;) {
        struct frame *frame = &frames[count];
        enum code_role role = codemap_name(code, addresses[i], time, frame);
        bool more_of_the_same =
            count && frame->kind == FRAME_UNKNOWN && frame->hash == frame[-1].hash;

        if (lines)
            *frame = frame_at(*frame, codemap_line(code, addresses[i], time), lines);
        if ((role != ROLE_SAFEPOINT && !more_of_the_same) || count == 0)
            count++;
    }
    if (count == 0)
        frames[count++] = frame_make("[no stack]", "", FRAME_MARKER);
    return count;
}
