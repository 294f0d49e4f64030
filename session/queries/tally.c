/* A tally: weights by raw stack and thread, on their way from history into a profile. */
#include "session/queries/tally.h"

#include <math.h>

#include "core/util.h"
#include "decoders/dotnet_roles.h"
#include "session/queries/naming.h"
#include "session/queries/pauses.h"

#define MAX_ENTRIES (1 << 20)
#define MAX_STRETCHES (1 << 19)

struct entry {
    int64_t time; /* at which to name it */
    uint32_t stack;
    uint32_t thread;
    enum sample_state state;
    bool wanted; /* this, and the row's stack and thread, are set by naming */
    struct profile_row row;
    struct weight total; /* with its stretches */
    double share; /* of its slack that it gets, or if it is bare, of its time that it gives */
};

/* Weight that is kept apart from its entry's, with its place in time. */
struct stretch {
    struct weight weight;
    int64_t start;
    size_t entry;
};

void tally_free(struct tally *tally)
{
    for (size_t i = 0; i < BUFFER_COUNT(&tally->entries, struct entry); i++)
        stacks_put(&tally->session->history.stacks,
                   BUFFER_ITEMS(&tally->entries, struct entry)[i].stack);
    buffer_free(&tally->entries);
    buffer_free(&tally->stretches);
    table_free(&tally->index);
    tally->named = 0;
}

bool tally_has_intervals(const struct tally *tally)
{
    return tally->session->has_intervals && tally->profile->kind == KIND_WALL;
}

enum kind tally_record_kind(const struct tally *tally)
{
    if (kind_counts(tally->profile->kind, &tally->session->target.counted))
        return KIND_CPU;
    if (kind_is_of_events(tally->profile->kind))
        return tally->profile->kind;
    if (tally->session->kernel_sampled && !tally_has_intervals(tally))
        return KIND_CPU;
    return session_is_live(tally->session) ? tally->profile->kind : KIND_WALL;
}

void tally_note_rests(struct tally *tally, int64_t from, int64_t to)
{
    if ((!tally->session->kernel_sampled || tally_has_intervals(tally)) &&
        !kind_is_of_events(tally->profile->kind) && session_was_resting(tally->session, from, to))
        tally->profile->flags |= PROFILE_SAMPLER_OFF;
}

/* The position of the record's entry plus one, or 0 if there is no room for it. */
static size_t find_entry(struct tally *tally, const struct record *record, uint32_t link)
{
    int64_t time = record_end(record);
    uint64_t identity[] = {(uint64_t)record->stack << 32 | record->thread,
                           (uint64_t)codemap_generation(tally->session->code, time) << 3 |
                               record->state};
    uint64_t key = hash_bytes(identity, sizeof identity, link);
    size_t position = table_get(&tally->index, key);

    if (position) {
        BUFFER_ITEMS(&tally->entries, struct entry)[position - 1].time = time;
        return position;
    }

    struct entry entry = {.time = time,
                          .stack = record->stack,
                          .thread = record->thread,
                          .state = record->state,
                          .row.link = link};
    position = BUFFER_COUNT(&tally->entries, struct entry) + 1;
    if (position > MAX_ENTRIES || !buffer_reserve(&tally->entries, sizeof entry) ||
        !table_put(&tally->index, key, position))
        return 0;
    BUFFER_PUSH(&tally->entries, entry);
    stacks_hold(&tally->session->history.stacks, entry.stack);
    return position;
}

/* Whether a CPU profile is being made of wall records, and this one was not running. */
static bool was_idle(const struct tally *tally, uint32_t stack, enum sample_state state,
                     int64_t time)
{
    return tally_record_kind(tally) == KIND_WALL && tally->profile->kind == KIND_CPU &&
           !cpu_estimate_is_managed(&tally->session->history, tally->session->code, stack, state,
                                    time);
}

static void add_to_timeline(struct tally *tally, const struct record *record, int64_t start,
                            int64_t time)
{
    if (time <= 0 || was_idle(tally, record->stack, record->state, record_end(record)))
        return;

    /* This much of the record has that share of its weight. */
    double length = (double)record->duration * (double)time / (double)MAX(record->weight, time);
    start += tally->session->wall_offset;
    timeline_add(&tally->profile->timeline, start, start + (int64_t)(length + 0.5), time);
}

static void add_part(struct tally *tally, const struct record *record, int64_t start,
                     struct weight weight, uint32_t link)
{
    size_t position = find_entry(tally, record, link);
    struct stretch stretch = {weight, start + tally->session->wall_offset, position - 1};
    if (position)
        weight_add(&BUFFER_ITEMS(&tally->entries, struct entry)[position - 1].total, weight);
    if (!position)
        profile_add(tally->profile,
                    (struct profile_row){.weight = {weight.samples, weight.time, 0}});
    else if (!tally->profile->in_order ||
             BUFFER_COUNT(&tally->stretches, struct stretch) == MAX_STRETCHES ||
             !BUFFER_PUSH(&tally->stretches, stretch))
        weight_add(&BUFFER_ITEMS(&tally->entries, struct entry)[position - 1].row.weight, weight);
}

/* Shares the weight among the transactions that the thread ran meanwhile, and keeps its sum. */
static void add_parts(struct tally *tally, const struct record *record, int64_t start,
                      struct weight rest)
{
    int64_t last = MIN(record_end(record), tally->linking->to);

    for (int64_t end;; start = end) {
        uint32_t link = linking_next(tally->linking, record, start, &end);

        if (end >= last) {
            add_part(tally, record, start, rest, link);
            return;
        }

        double share = (double)(end - start) / (double)(last - start);
        struct weight part = {(uint64_t)llround(share * (double)rest.samples),
                              llround(share * (double)rest.time),
                              llround(share * (double)rest.slack)};
        add_part(tally, record, start, part, link);
        rest = (struct weight){rest.samples - part.samples, rest.time - part.time,
                               rest.slack - part.slack};
    }
}

void tally_add(struct tally *tally, const struct record *record, int64_t start,
               struct weight weight)
{
    if (!query_wants_thread(tally->query, record->thread))
        return;
    if (weight.time > PROFILE_HEAVIEST - tally->profile->weighed) {
        tally->profile->losses.count[LOSS_MALFORMED]++;
        return;
    }
    weight.slack = MIN(weight.slack, PROFILE_HEAVIEST - tally->profile->weighed_slack);
    tally->profile->weighed += weight.time;
    tally->profile->weighed_slack += weight.slack;
    if (tally->profile->timeline.step)
        add_to_timeline(tally, record, start, weight.time);
    else if (tally->linking)
        add_parts(tally, record, start, weight);
    else
        add_part(tally, record, start, weight, tally->profile->link);
}

static bool is_wait(enum sample_state state)
{
    return state == SAMPLE_BLOCKED || state == SAMPLE_QUEUED || state == SAMPLE_PAUSED;
}

/* Whether the entry is exact time that other entries are to give stacks to. */
static bool is_bare(const struct tally *tally, const struct entry *entry)
{
    return tally_has_intervals(tally) && entry->stack == STACK_OTHER;
}

/* Returns the new depth. A type stays at the leaf. */
static uint32_t drop_means(enum kind kind, struct frame *frames, uint32_t depth)
{
    uint32_t typed = frames[depth - 1].kind == FRAME_TYPE;
    uint32_t kept = depth - typed;

    while (kept > 1 && dotnet_roles_is_means(kind, frames[kept - 1].name))
        kept--;
    if (typed)
        frames[kept] = frames[depth - 1];
    return kept + typed;
}

/* Writes its frames, root first, and returns how many. */
static uint32_t write_frames(const struct tally *tally, const struct entry *entry,
                             struct frame *frames, struct arena *text)
{
    struct session *session = tally->session;
    uint32_t depth = 0;

    if (entry->state == SAMPLE_MISSED || (is_bare(tally, entry) && !is_wait(entry->state)))
        frames[depth++] = frame_make("[unsampled]", "", FRAME_MARKER);
    else if (entry->stack != STACK_OTHER)
        depth = naming_name(session->code, stacks_borrow(&session->history.stacks, entry->stack),
                            entry->time, tally->query->lines ? text : NULL, frames);
    else if (!is_wait(entry->state))
        frames[depth++] = *profile_frame(tally->profile, 0);
    if (depth && tally_record_kind(tally) > KIND_WALL)
        depth = drop_means(tally->profile->kind, frames, depth);
    /* A stack that a CPU sample lent may end in the kernel, which says nothing about the wait. */
    while ((entry->state == SAMPLE_QUEUED || entry->state == SAMPLE_PAUSED) && depth &&
           frames[depth - 1].kind == FRAME_KERNEL)
        depth--;
    if (entry->state == SAMPLE_BLOCKED)
        frames[depth++] = frame_make("[blocked]", "", FRAME_BLOCKED);
    if (entry->state == SAMPLE_QUEUED)
        frames[depth++] = frame_make("[waiting for CPU]", "", FRAME_QUEUED);
    if (entry->state == SAMPLE_PAUSED)
        frames[depth++] = frame_make(GC_PAUSE, "", FRAME_PAUSED);
    return depth;
}

static void name_entry(struct tally *tally, struct entry *entry, struct arena *text)
{
    struct session *session = tally->session;
    struct profile *profile = tally->profile;
    struct frame frames[EVENT_MAX_DEPTH + 1];
    uint32_t indexes[EVENT_MAX_DEPTH + 1];
    bool wanted = !tally->query->focus;
    uint32_t depth = write_frames(tally, entry, frames, text);

    for (uint32_t i = 0; i < depth && !wanted; i++)
        wanted = strcmp(frames[i].name, tally->query->focus) == 0;
    if (!wanted || was_idle(tally, entry->stack, entry->state, entry->time))
        return;

    struct profile_thread thread = {session->target.pid, entry->thread,
                                    thread_names_borrow(&session->thread_names, entry->thread),
                                    session->target.host};
    for (uint32_t i = 0; i < depth; i++)
        indexes[i] = profile_add_frame(profile, &frames[i]);
    entry->wanted = true;
    entry->row.stack = profile_add_stack(profile, indexes, depth);
    if (entry->state == SAMPLE_MISSED && !entry->thread)
        profile->flags |= session->kernel_sampled || !session_is_on_demand(session)
                              ? PROFILE_CPU_MISSED
                              : PROFILE_SAMPLER_OFF;
    else
        entry->row.thread = profile_add_thread(profile, &thread);
}

static void name_new_entries(struct tally *tally)
{
    for (; tally->named < BUFFER_COUNT(&tally->entries, struct entry); tally->named++) {
        struct arena text = {0};

        name_entry(tally, &BUFFER_ITEMS(&tally->entries, struct entry)[tally->named], &text);
        arena_free(&text);
    }
}

void tally_name(struct tally *tally)
{
    if (tally->profile->in_order || BUFFER_COUNT(&tally->entries, struct entry) > MAX_ENTRIES / 2)
        tally_settle(tally);
    else
        name_new_entries(tally);
}

/* A thread's bare time in one state, and the slack of its samples in that state. */
struct pool {
    int64_t bare;
    int64_t slack;
};

static struct pool *find_pool(struct table *pools, struct arena *arena, const struct entry *entry)
{
    uint64_t key = (uint64_t)entry->thread << 8 | entry->state;
    struct pool *pool = table_get_pointer(pools, key);

    if (!pool && (pool = arena_alloc(arena, sizeof *pool)))
        (void)table_put_pointer(pools, key, pool);
    return pool;
}

/* Each pool's bare time is shared among its samples, as far as their slack goes. */
static void share_bare_time(struct tally *tally)
{
    struct entry *entries = BUFFER_ITEMS(&tally->entries, struct entry);
    size_t count = BUFFER_COUNT(&tally->entries, struct entry);
    struct table pools = {0};
    struct arena arena = {0};

    for (size_t i = 0; i < count; i++) {
        struct pool *pool = find_pool(&pools, &arena, &entries[i]);

        if (pool && is_bare(tally, &entries[i]))
            pool->bare += entries[i].total.time;
        else if (pool)
            pool->slack += entries[i].total.slack;
    }
    for (size_t i = 0; i < count; i++) {
        const struct pool *pool = find_pool(&pools, &arena, &entries[i]);

        if (pool && pool->bare && pool->slack)
            entries[i].share = (double)MIN(pool->bare, pool->slack) /
                               (double)(is_bare(tally, &entries[i]) ? pool->bare : pool->slack);
    }
    table_free(&pools);
    arena_free(&arena);
}

static void note_bare_waits(struct tally *tally)
{
    double blocked = 0;
    double bare = 0;

    for (size_t i = 0; i < BUFFER_COUNT(&tally->entries, struct entry); i++) {
        const struct entry *entry = &BUFFER_ITEMS(&tally->entries, struct entry)[i];
        double time = entry->state == SAMPLE_BLOCKED ? (double)entry->total.time : 0;

        blocked += time;
        bare += is_bare(tally, entry) ? time * (1 - entry->share) : 0;
    }
    if (tally->session->waits_lack_stacks && bare >= MICROSECOND)
        tally->profile->flags |= PROFILE_BARE_WAITS;
    else if (bare > blocked / 20)
        tally->profile->flags |= PROFILE_FAST_WAITS;
}

static void add_row(struct tally *tally, const struct entry *entry, struct weight weight,
                    int64_t start)
{
    if (tally_has_intervals(tally)) {
        weight.time +=
            (int64_t)(entry->share * (double)(is_bare(tally, entry) ? -weight.time : weight.slack));
        weight.slack = 0;
    }
    if (!entry->wanted || (!weight.time && !weight.samples && !weight.slack))
        return;
    profile_add(tally->profile, (struct profile_row){entry->row.stack, entry->row.thread, weight,
                                                     start, entry->row.link});
}

void tally_settle(struct tally *tally)
{
    const struct entry *entries = BUFFER_ITEMS(&tally->entries, struct entry);

    name_new_entries(tally);
    if (tally->entries.size && tally_has_intervals(tally)) {
        share_bare_time(tally);
        note_bare_waits(tally);
    }
    for (size_t i = 0; i < BUFFER_COUNT(&tally->entries, struct entry); i++)
        add_row(tally, &entries[i], entries[i].row.weight, 0);
    for (size_t i = 0; i < BUFFER_COUNT(&tally->stretches, struct stretch); i++) {
        const struct stretch *stretch = &BUFFER_ITEMS(&tally->stretches, struct stretch)[i];

        add_row(tally, &entries[stretch->entry], stretch->weight, stretch->start);
    }
    tally_free(tally);
}
