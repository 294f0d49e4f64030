/* Windows and coverage as parts of a reply. */
#include "proto/coverage.h"

#include "core/clock.h"
#include "proto/fields.h"
#include "proto/reply.h"

static char **make_kinds(struct arena *arena, unsigned kinds, size_t *count)
{
    char **names = arena_alloc(arena, KIND_COUNT * sizeof(char *));

    for (enum kind kind = KIND_CPU; names && kind < KIND_COUNT; kind++) {
        if (kinds & KIND_BIT(kind))
            names[(*count)++] = (char *)kind_name(kind);
    }
    return names;
}

Flametap__V1__Window *coverage_make_window(struct arena *arena, struct plan_window window)
{
    Flametap__V1__Window *message =
        window.until ? message_create(arena, &flametap__v1__window__descriptor) : NULL;

    if (!message)
        return NULL;
    message->kinds = make_kinds(arena, window.kinds, &message->n_kinds);
    message->until = window.until == TIME_LATEST ? 0 : (uint64_t)window.until;
    message->demanded = window.demanded;
    message->held = window.held;
    return message;
}

void coverage_fill_target(struct arena *arena, Flametap__V1__Target *message,
                          const struct target_info *info)
{
    message->kinds = make_kinds(arena, info->kinds, &message->n_kinds);
    message->window = coverage_make_window(arena, info->window);
    message->schedule = (char *)(info->schedule ? info->schedule : "");
    message->has_stints = info->has_stints;
    message->stints = arena_alloc(arena, info->stint_count * sizeof(void *));
    for (size_t i = 0; message->stints && i < info->stint_count; i++) {
        Flametap__V1__Stint *stint = message_create(arena, &flametap__v1__stint__descriptor);

        if (!stint)
            return;
        stint->kind = (char *)kind_name(info->stints[i].kind);
        stint->time = reply_make_range(arena, info->stints[i].time);
        stint->period = (uint64_t)info->stints[i].period;
        message->stints[message->n_stints++] = stint;
    }
}

static void fill_timeline(struct arena *arena, Flametap__V1__Timeline *message,
                          const struct timeline *timeline)
{
    size_t count = timeline_count(timeline);
    bool whole = true;

    for (size_t i = 0; i < count; i++)
        whole &= timeline_bar(timeline, i)->sampled == timeline_bar(timeline, i)->time;
    if (whole)
        return;
    message->sampled = arena_alloc(arena, count * sizeof(uint64_t));
    message->time = arena_alloc(arena, count * sizeof(uint64_t));
    for (size_t i = 0; i < count && !arena->failed; i++) {
        message->sampled[message->n_sampled++] = (uint64_t)timeline_bar(timeline, i)->sampled;
        message->time[message->n_time++] = (uint64_t)timeline_bar(timeline, i)->time;
    }
}

void coverage_fill_profile(struct arena *arena, Flametap__V1__Profile *message,
                           const struct profile *profile)
{
    const struct coverage *coverage = &profile->coverage;
    size_t count = BUFFER_COUNT(&coverage->ranges, struct time_range);
    Flametap__V1__Coverage *made = coverage->time || coverage->not_profiled
                                       ? message_create(arena, &flametap__v1__coverage__descriptor)
                                       : NULL;

    if (message->timeline)
        fill_timeline(arena, message->timeline, &profile->timeline);
    if (!made)
        return;
    message->coverage = made;
    made->time = (uint64_t)coverage->time;
    made->sampled = (uint64_t)coverage->sampled;
    made->not_profiled = coverage->not_profiled;
    made->ranges = arena_alloc(arena, count * sizeof(void *));
    for (size_t i = 0; made->ranges && i < count; i++)
        made->ranges[made->n_ranges++] =
            reply_make_range(arena, BUFFER_ITEMS(&coverage->ranges, struct time_range)[i]);
}
