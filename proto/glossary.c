/* The frames and stacks that a client has been sent. */
#include "proto/glossary.h"

#include "core/text.h"

void glossary_free(struct glossary *glossary)
{
    buffer_free(&glossary->frames);
    buffer_free(&glossary->stacks);
    arena_free(&glossary->arena);
}

static void learn_frame(struct glossary *glossary, const Flametap__V1__Frame *message)
{
    enum frame_kind kind = dictionary_frame_kind(message->kind);
    char name[EVENT_MAX_NAME];

    text_clean(name, sizeof name, message->name, strlen(message->name));

    struct frame frame = frame_make(arena_text(&glossary->arena, name), "", kind);
    BUFFER_PUSH(&glossary->frames, frame);
}

bool glossary_learn(struct glossary *glossary, const Flametap__V1__Dictionary *news,
                    struct error *error)
{
    if (news->reset)
        glossary_free(glossary);
    for (size_t i = 0; i < news->n_frames; i++)
        learn_frame(glossary, news->frames[i]);
    for (size_t i = 0; i < news->n_stacks; i++) {
        const Flametap__V1__Stack *message = news->stacks[i];
        bool valid = message->n_frames > 0 && message->n_frames <= DEEPEST_STACK;

        for (size_t j = 0; valid && j < message->n_frames; j++)
            valid = message->frames[j] < BUFFER_COUNT(&glossary->frames, struct frame);
        if (!valid)
            return error_set(error, ERROR_INVALID, "a stack has a frame that was never sent");

        struct profile_stack stack = {
            arena_copy(&glossary->arena, message->frames, message->n_frames * sizeof(uint32_t)),
            (uint32_t)message->n_frames};
        BUFFER_PUSH(&glossary->stacks, stack);
    }
    return !(glossary->arena.failed || glossary->frames.failed || glossary->stacks.failed) ||
           error_no_memory(error);
}

bool glossary_read_rows(const struct glossary *glossary, const Flametap__V1__Profile *rows,
                        struct profile *profile, struct error *error)
{
    uint32_t frames[DEEPEST_STACK];

    for (size_t i = 0; i < rows->n_stack; i++) {
        if (i >= rows->n_weight || i >= rows->n_samples || rows->weight[i] > UINT64_C(1) << 56 ||
            rows->stack[i] >= BUFFER_COUNT(&glossary->stacks, struct profile_stack))
            return error_set(error, ERROR_INVALID, "a profile has a row that makes no sense");

        const struct profile_stack *stack =
            &BUFFER_ITEMS(&glossary->stacks, struct profile_stack)[rows->stack[i]];
        for (uint32_t j = 0; j < stack->depth; j++)
            frames[j] = profile_add_frame(
                profile, &BUFFER_ITEMS(&glossary->frames, struct frame)[stack->frames[j]]);
        profile_add(profile, (struct profile_row){
                                 .stack = profile_add_stack(profile, frames, stack->depth),
                                 .weight = {rows->samples[i], (int64_t)rows->weight[i], 0}});
    }
    return true;
}
