/* A profile: time by named stack and thread. */
#include "core/profile.h"

#include <stdlib.h>
#include <string.h>

#include "core/ceiling.h"
#include "core/heap.h"
#include "core/links.h"
#include "core/recording.h"
#include "core/util.h"

size_t profile_bytes(const struct profile *profile)
{
    return sizeof *profile + profile->frames.capacity + profile->stacks.capacity +
           profile->threads.capacity + profile->rows.capacity + profile->links.capacity +
           table_bytes(&profile->index) + profile->arena.bytes + profile->timeline.bars.capacity;
}

size_t profile_limit(const struct profile *profile)
{
    return profile->limit == SIZE_MAX ? SIZE_MAX : ceiling_fit(profile->limit);
}

/* Many stacks may be named before any has its weight. Room for a row is set aside with each, or
 * names could fill the profile and leave all the weight to [other]. */
static size_t rows_set_aside(const struct profile *profile)
{
    size_t stacks = BUFFER_COUNT(&profile->stacks, struct profile_stack);

    return stacks - MIN(stacks, profile_row_count(profile));
}

static bool has_room(const struct profile *profile)
{
    size_t owed =
        rows_set_aside(profile) * (sizeof(struct profile_row) + sizeof(struct table_slot));

    return !profile->arena.failed && profile_bytes(profile) + owed < profile_limit(profile);
}

/* Appends `item` to `list` under `key`, and returns its position plus one, or 0. */
static uint32_t enter(struct profile *profile, uint64_t key, struct buffer *list, const void *item,
                      size_t size)
{
    uint32_t entry = (uint32_t)(list->size / size) + 1;

    if (profile->arena.failed || !buffer_append(list, item, size))
        return 0;
    if (!table_put(&profile->index, key, entry)) {
        list->size -= size;
        return 0;
    }
    return entry;
}

uint32_t profile_add_frame(struct profile *profile, const struct frame *frame)
{
    uint32_t entry = (uint32_t)table_get(&profile->index, frame->hash);

    if (!entry && has_room(profile)) {
        struct frame copy = *frame;

        copy.name = arena_text(&profile->arena, frame->name);
        copy.module = arena_text(&profile->arena, frame->module);
        if (frame->place.file)
            copy.place.file = arena_text(&profile->arena, frame->place.file);
        entry = enter(profile, frame->hash, &profile->frames, &copy, sizeof copy);
    }
    return entry ? entry - 1 : 0;
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, uint32_t depth)
{
    uint64_t key = hash_bytes(frames, depth * sizeof *frames, PROFILE_SEED_STACK);
    uint32_t entry = (uint32_t)table_get(&profile->index, key);

    if (!entry && has_room(profile)) {
        struct profile_stack copy = {arena_copy(&profile->arena, frames, depth * sizeof *frames),
                                     depth};

        entry = enter(profile, key, &profile->stacks, &copy, sizeof copy);
    }
    return entry ? entry - 1 : 0;
}

uint32_t profile_add_thread(struct profile *profile, const struct profile_thread *thread)
{
    const char *host = thread->host ? thread->host : "";
    uint64_t key =
        hash_bytes((uint32_t[]){thread->pid, thread->id}, 8, hash_text(host, PROFILE_SEED_THREAD));
    uint32_t entry = (uint32_t)table_get(&profile->index, key);

    if (!entry && has_room(profile)) {
        struct profile_thread copy = *thread;

        copy.name = arena_text(&profile->arena, thread->name);
        copy.host = arena_text(&profile->arena, host);
        entry = enter(profile, key, &profile->threads, &copy, sizeof copy);
    }
    return entry ? entry - 1 : 0;
}

static uint64_t key_of(const struct profile_row *row)
{
    return hash_bytes((uint32_t[]){row->stack, row->thread, row->link}, 12, PROFILE_SEED_ROW);
}

void profile_add(struct profile *profile, struct profile_row row)
{
    struct weight weight = row.weight;

    if (profile->in_order && row.start && profile_bytes(profile) < profile_limit(profile) / 2 &&
        BUFFER_PUSH(&profile->rows, row))
        return;

    /* A row is better off without its transaction than without its stack. */
    uint32_t owner = row.link ? links_at(profile, row.link)->owner : 0;
    if (row.link != owner && profile_bytes(profile) >= profile_limit(profile) / 2 &&
        !table_get(&profile->index, key_of(&row))) {
        row.link = owner;
        profile->flags |= PROFILE_LINKS_LOST;
    }

    uint64_t key = key_of(&row);
    uint32_t entry = row.stack ? (uint32_t)table_get(&profile->index, key) : 0;
    if (!entry && row.stack && (rows_set_aside(profile) || has_room(profile))) {
        row = (struct profile_row){.stack = row.stack, .thread = row.thread, .link = row.link};
        entry = enter(profile, key, &profile->rows, &row, sizeof row);
    }
    if (profile->in_order)
        profile->flags |= PROFILE_ORDER_LOST;
    profile->losses.count[LOSS_STACKS] += !entry;
    weight_add(&profile_row(profile, entry ? entry - 1 : 0)->weight, weight);
}

struct profile *profile_create(enum kind kind, size_t limit)
{
    struct profile *profile = heap_calloc(1, sizeof *profile);
    struct frame other = frame_make("[other]", "", FRAME_MARKER);
    struct profile_row overflow = {0};

    if (!profile)
        return NULL;
    profile->kind = kind;
    profile->limit = SIZE_MAX;
    profile_add_frame(profile, &other);
    profile_add_stack(profile, (uint32_t[]){0}, 1);
    profile_add_thread(profile, &(struct profile_thread){.name = ""});
    if (!BUFFER_PUSH(&profile->rows, overflow) || profile->index.count != 3) {
        profile_destroy(profile);
        return NULL;
    }
    profile->limit = limit;
    return profile;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    buffer_free(&profile->frames);
    buffer_free(&profile->stacks);
    buffer_free(&profile->threads);
    buffer_free(&profile->rows);
    buffer_free(&profile->links);
    buffer_free(&profile->hints);
    buffer_free(&profile->coverage.ranges);
    buffer_free(&profile->timeline.bars);
    if (profile->recording)
        recording_free(profile->recording);
    free(profile->recording);
    table_free(&profile->index);
    arena_free(&profile->arena);
    free(profile);
}

const char *profile_measure(const struct profile *profile)
{
    return counted_is_set(&profile->counted) ? profile->counted.name : kind_name(profile->kind);
}

const char *profile_unit(const struct profile *profile)
{
    return counted_is_set(&profile->counted) ? counted_unit_name(&profile->counted) : "nanoseconds";
}

void profile_add_marker(struct profile *profile, enum frame_kind kind, const char *name,
                        const char *detail, int64_t start, int64_t time)
{
    const char *names[] = {name, detail};
    uint32_t frames[2];
    uint32_t depth = 0;

    for (; depth < 2 && names[depth]; depth++) {
        struct frame frame = frame_make(names[depth], "", kind);

        frames[depth] = profile_add_frame(profile, &frame);
    }
    profile_add(
        profile,
        (struct profile_row){
            profile_add_stack(profile, frames, depth), 0, {.time = time}, start, profile->link});
}

void profile_add_hint(struct profile *profile, const char *hint)
{
    uint64_t key = hash_text(hint, PROFILE_SEED_HINT);

    if (hint[0] && !table_get(&profile->index, key) && table_put(&profile->index, key, 1))
        buffer_printf(&profile->hints, "%s\n", hint);
}

void profile_cover(struct profile *profile, int64_t start, int64_t end)
{
    bool first = !profile->start && !profile->end;

    profile->start = first ? start : MIN(profile->start, start);
    profile->end = first ? end : MAX(profile->end, end);
}

void profile_merge(struct profile *profile, const struct profile *other, const struct query *query)
{
    uint32_t frames[EVENT_MAX_DEPTH + 1];

    for (size_t i = 0; i < profile_row_count(other); i++) {
        const struct profile_row *row = profile_row(other, i);
        const struct profile_stack *stack = profile_stack(other, row->stack);
        const struct profile_thread *thread = profile_thread(other, row->thread);
        bool wanted = !query->focus;

        for (uint32_t j = 0; j < stack->depth && !wanted; j++)
            wanted = strcmp(profile_frame(other, stack->frames[j])->name, query->focus) == 0;
        if (!wanted || !query_wants_thread(query, thread->id) || (i == 0 && !row->weight.time))
            continue;
        for (uint32_t j = 0; j < stack->depth; j++)
            frames[j] = profile_add_frame(profile, profile_frame(other, stack->frames[j]));
        profile_add(profile, (struct profile_row){profile_add_stack(profile, frames, stack->depth),
                                                  profile_add_thread(profile, thread), row->weight,
                                                  row->start, profile->link});
    }
    if (!query->threads.size)
        profile->unsampled += other->unsampled;
    profile->flags |= other->flags;
    coverage_merge(&profile->coverage, &other->coverage);
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        profile->losses.count[loss] += other->losses.count[loss];
}

struct weight profile_total(const struct profile *profile)
{
    struct weight total = {0};

    for (size_t i = 0; i < profile_row_count(profile); i++)
        weight_add(&total, profile_row(profile, i)->weight);
    return total;
}

/* The order of the rows changes as history is packed, and the shares must not. So each is rounded
 * by itself, and the largest takes up what is left. */
static void share_by_slack(struct profile *profile, int64_t time, int64_t slack)
{
    struct weight *largest = NULL;
    int64_t left = time;

    for (size_t i = 0; i < profile_row_count(profile); i++) {
        struct weight *weight = &profile_row(profile, i)->weight;

        if (weight->slack <= 0)
            continue;

        int64_t share = (int64_t)((double)weight->slack * ((double)time / (double)slack));
        weight->time += share;
        left -= share;
        if (!largest || weight->slack > largest->slack)
            largest = weight;
    }
    if (largest)
        largest->time += left;
}

void profile_finish(struct profile *profile, bool whole)
{
    int64_t slack = profile_total(profile).slack;
    int64_t to_share = MIN(slack, profile->unsampled);
    int64_t rest = profile->unsampled - to_share;

    profile->link = links_common(profile);
    if (profile_row_count(profile) && !profile_row(profile, 0)->link)
        profile_row(profile, 0)->link = profile->link;
    if (rest > 0 && whole && profile->kind == KIND_WALL)
        profile_add_marker(profile, FRAME_MARKER, "[unsampled]", NULL, profile->end, rest);
    profile->unsampled = 0;
    share_by_slack(profile, to_share, slack);

    size_t kept = 0;
    for (size_t i = 0; i < profile_row_count(profile); i++) {
        struct profile_row row = *profile_row(profile, i);

        row.weight.slack = 0;
        if ((row.weight.time || row.weight.samples) && !profile->timeline.step)
            *profile_row(profile, kept++) = row;
    }
    profile->rows.size = kept * sizeof(struct profile_row);
    table_free(&profile->index);
}

uint32_t profile_leaf_function(const struct profile *profile, uint32_t index)
{
    const struct profile_stack *stack = profile_stack(profile, index);
    uint32_t leaf = stack->depth - 1;
    enum frame_kind kind = profile_frame(profile, stack->frames[leaf])->kind;

    return stack->frames[leaf - (leaf && (frame_kind_is_state(kind) || kind == FRAME_TYPE))];
}
