/* The frames and stacks that one connection has been sent. */
#include "proto/dictionary.h"

#include "core/text.h"

/* One profile on its way into a dictionary. */
struct extension {
    struct dictionary *dictionary;
    const struct profile *profile;
    struct arena *arena;
    Flametap__V1__Dictionary *news;
};

void dictionary_free(struct dictionary *dictionary)
{
    table_free(&dictionary->numbers);
    *dictionary = (struct dictionary){0};
}

static void remember(struct extension *extension, uint64_t hash, uint32_t number)
{
    extension->arena->failed |= !table_put(&extension->dictionary->numbers, hash, number + 1);
}

Flametap__V1__Frame *dictionary_make_frame(struct arena *arena, const struct frame *frame)
{
    Flametap__V1__Frame *message = arena_alloc(arena, sizeof *message);

    if (!message)
        return NULL;
    flametap__v1__frame__init(message);
    message->name = (char *)frame->name;
    message->module = (char *)frame->module;
    message->kind = (char *)frame_kind_name(frame->kind);
    if (frame->place.file)
        message->file = (char *)frame->place.file;
    message->line = frame->place.line;
    return message;
}

enum frame_kind dictionary_frame_kind(const char *name)
{
    enum frame_kind kind = FRAME_KIND_COUNT - 1;

    while (kind != FRAME_MANAGED && strcmp(name, frame_kind_name(kind)) != 0)
        kind--;
    return kind;
}

static uint32_t number_frame(struct extension *extension, const struct frame *frame)
{
    uint32_t known = (uint32_t)table_get(&extension->dictionary->numbers, frame->hash);
    Flametap__V1__Frame *message = known ? NULL : dictionary_make_frame(extension->arena, frame);

    if (!message)
        return known - 1;
    extension->news->frames[extension->news->n_frames++] = message;
    remember(extension, frame->hash, extension->dictionary->frames);
    return extension->dictionary->frames++;
}

static uint32_t number_stack(struct extension *extension, const struct profile_stack *stack)
{
    uint64_t hashes[DEEPEST_STACK];

    for (uint32_t i = 0; i < stack->depth; i++)
        hashes[i] = profile_frame(extension->profile, stack->frames[i])->hash;

    uint64_t hash = hash_bytes(hashes, stack->depth * sizeof *hashes, 0);
    uint32_t known = (uint32_t)table_get(&extension->dictionary->numbers, hash);
    Flametap__V1__Stack *message = known ? NULL : arena_alloc(extension->arena, sizeof *message);
    uint32_t *frames =
        message ? arena_alloc(extension->arena, stack->depth * sizeof *frames) : NULL;
    if (!frames)
        return known - 1;
    for (uint32_t i = 0; i < stack->depth && !extension->arena->failed; i++)
        frames[i] = number_frame(extension, profile_frame(extension->profile, stack->frames[i]));
    flametap__v1__stack__init(message);
    message->frames = frames;
    message->n_frames = stack->depth;
    extension->news->stacks[extension->news->n_stacks++] = message;
    remember(extension, hash, extension->dictionary->stacks);
    return extension->dictionary->stacks++;
}

Flametap__V1__Dictionary *dictionary_extend(struct dictionary *dictionary,
                                            const struct profile *profile, uint32_t *numbers,
                                            struct arena *arena)
{
    size_t frames = BUFFER_COUNT(&profile->frames, struct frame);
    size_t stacks = BUFFER_COUNT(&profile->stacks, struct profile_stack);
    Flametap__V1__Dictionary *news = arena_alloc(arena, sizeof *news);
    struct extension extension = {dictionary, profile, arena, news};

    if (!news)
        return NULL;
    flametap__v1__dictionary__init(news);
    news->frames = arena_alloc(arena, frames * sizeof(void *));
    news->stacks = arena_alloc(arena, stacks * sizeof(void *));
    news->reset =
        dictionary->must_reset || (dictionary->numbers.count &&
                                   dictionary->numbers.count + frames + stacks > DICTIONARY_LIMIT);
    if (news->reset)
        dictionary_free(dictionary);
    for (size_t i = 0; i < profile_row_count(profile) && !arena->failed; i++)
        numbers[i] =
            number_stack(&extension, profile_stack(profile, profile_row(profile, i)->stack));
    return news->reset || news->n_stacks ? news : NULL;
}
