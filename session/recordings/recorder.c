/* Copies a stretch of history into a recording. */
#include "session/recordings/recorder.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/recording.h"
#include "core/util.h"
#include "session/history/times.h"
#include "session/queries/description.h"
#include "session/queries/naming.h"
#include "session/queries/selection.h"
#include "session/schedule/sampled.h"

#define STEP_TIME SECOND
#define STEP_TRANSACTIONS 2048

/* A file may claim that its records span years. */
#define MAX_TIME_STEPS 4096

/* One index serves all the lists of a target; these keep their keys apart. */
enum {
    SEED_THREAD = 1,
    SEED_SITE,
    SEED_STACK,
    SEED_ADDRESSES,
};

/* The work on one session. Its target has the same position in the recording. */
struct task {
    struct session *session;
    int64_t from;
    int64_t to;
    int64_t cursor;             /* the records that start before it have been copied */
    struct buffer transactions; /* struct selected, each with a reference */
    size_t copied;              /* of those */
    bool batch;
    struct table index; /* to positions plus one */
};

struct recorder {
    struct recording recording;
    struct buffer tasks;
    size_t current;
};

struct recorder *recorder_create(void)
{
    return heap_calloc(1, sizeof(struct recorder));
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    for (size_t i = 0; i < BUFFER_COUNT(&recorder->tasks, struct task); i++) {
        struct task *task = &BUFFER_ITEMS(&recorder->tasks, struct task)[i];

        for (size_t j = 0; j < BUFFER_COUNT(&task->transactions, struct selected); j++)
            selected_put(BUFFER_ITEMS(&task->transactions, struct selected)[j]);
        buffer_free(&task->transactions);
        table_free(&task->index);
    }
    buffer_free(&recorder->tasks);
    recording_free(&recorder->recording);
    free(recorder);
}

static void copy_ticks(const struct task *task, struct recorded_target *target)
{
    const struct buffer *ticks = &task->session->history.ticks;

    /* The ticks on either side bound the samples at the edges. */
    size_t first = MAX(times_up_to(ticks, task->from), 1) - 1;
    size_t end = MIN(times_up_to(ticks, task->to) + 1, times_count(ticks));
    for (size_t i = first; i < end; i++) {
        int64_t tick = times_at(ticks, i) + task->session->wall_offset;

        BUFFER_PUSH(&target->ticks, tick);
    }
}

static void copy_losses(const struct task *task, struct recorded_target *target)
{
    const struct buffer *marks = &task->session->history.marks;
    int64_t offset = task->session->wall_offset;

    for (size_t i = 0; i < BUFFER_COUNT(marks, struct mark); i++) {
        const struct mark *mark = &BUFFER_ITEMS(marks, struct mark)[i];
        struct recorded_loss loss = {
            {MAX(mark->start, task->from) + offset, MIN(mark->end, task->to) + offset},
            mark->count,
            mark->kind};

        if (mark->start < task->to && mark->end > task->from)
            BUFFER_PUSH(&target->losses, loss);
    }
}

static void copy_sampling(const struct task *task, struct recorded_target *target)
{
    const struct session *session = task->session;

    target->sampling = session_is_live(session) ? SAMPLING_TICKS : SAMPLING_TRACE;
    if (session->kernel_sampled)
        target->sampling =
            counted_is_set(&session->target.counted) ? SAMPLING_COUNTED : SAMPLING_INSTANTS;
    if (session->has_intervals)
        target->sampling =
            session->waits_lack_stacks ? SAMPLING_BARE_INTERVALS : SAMPLING_INTERVALS;
    target->period = session->history.period;
    target->unsampled = session->unsampled;
    for (size_t i = 0; i < COUNT_OF(target->pushed_since); i++) {
        if (session->pushed_since[i] != TIME_LATEST)
            target->pushed_since[i] =
                MAX(session->pushed_since[i] + session->wall_offset, PUSHED_ALWAYS);
    }
    for (size_t i = 0; i < BUFFER_COUNT(&session->bursts, struct time_range); i++) {
        struct time_range burst = BUFFER_ITEMS(&session->bursts, struct time_range)[i];

        burst = (struct time_range){MAX(burst.start, task->from) + session->wall_offset,
                                    MIN(burst.end, task->to) + session->wall_offset};
        if (burst.start < burst.end)
            BUFFER_PUSH(&target->bursts, burst);
    }
}

/* In Unix time, or 0 if it was before the task's. */
static int64_t missing_until(const struct task *task, int64_t time)
{
    return time > task->from ? MIN(time, task->to) + task->session->wall_offset : 0;
}

/* Takes a reference to each that is wanted, and tells the target of all that it will lack. */
static void choose_transactions(struct task *task, struct recorded_target *target,
                                const struct query *query)
{
    struct session *session = task->session;
    int64_t crowded = session->transactions.dropped_until;
    int64_t withheld = session->withheld_until;
    size_t count = 0;

    selection_gather_all(&task->transactions, session, task->from, task->to);

    struct selected *all = BUFFER_ITEMS(&task->transactions, struct selected);
    for (size_t i = 0; i < BUFFER_COUNT(&task->transactions, struct selected); i++) {
        if (query && !selection_wants_transaction(query, all[i])) {
            withheld = MAX(withheld, selected_time(all[i]).end);
            continue;
        }
        selected_get(all[i]);
        all[count++] = all[i];
    }
    task->transactions.size = count * sizeof *all;
    target->transactions.failed = task->transactions.failed;

    /* The kept are retired rather than dropped, so none that was dropped would have been sent. */
    if (query && query->kept)
        withheld = MAX(withheld, crowded);
    else
        target->crowded_until = missing_until(task, crowded);
    target->withheld_until = missing_until(task, withheld);
}

/* `query` chooses the transactions of a batch, and is NULL for any other recording. */
static void add_task(struct recorder *recorder, struct session *session, const struct query *query,
                     int64_t from, int64_t to)
{
    struct recording *recording = &recorder->recording;
    struct task task = {.session = session,
                        .from = MAX(from, session_oldest(session)),
                        .to = MIN(to, session->ended),
                        .batch = query != NULL};

    if (task.from >= task.to || !buffer_reserve(&recorder->tasks, sizeof task) ||
        !buffer_reserve(&recording->targets, sizeof(struct recorded_target)))
        return;

    struct recorded_target target = {
        .info = description_of_target(&recording->arena, session, task.to),
        .id = hash_bytes(&session->began, sizeof session->began, session->target.execs),
        .exited = session->ended <= to};
    target.info.history.start = task.from + session->wall_offset;
    target.info.window = (struct plan_window){0};
    sampled_describe(session, (struct time_range){task.from, task.to}, &recording->arena,
                     &target.info);
    copy_sampling(&task, &target);
    copy_ticks(&task, &target);
    copy_losses(&task, &target);
    choose_transactions(&task, &target, query);

    task.cursor = task.from;
    BUFFER_PUSH(&recorder->tasks, task);
    BUFFER_PUSH(&recording->targets, target);
}

void recorder_add(struct recorder *recorder, struct session *session, int64_t from, int64_t to)
{
    add_task(recorder, session, NULL, from, to);
}

static int64_t batch_edge(const struct session *session, int64_t time)
{
    const struct buffer *ticks = &session->history.ticks;
    size_t count = times_up_to(ticks, time);

    if (!count || session->ended <= time || time - times_at(ticks, count - 1) > BATCH_EDGE)
        return time;
    return times_at(ticks, count - 1);
}

void recorder_add_batch(struct recorder *recorder, struct session *session,
                        const struct query *query, int64_t from, int64_t to)
{
    add_task(recorder, session, query, batch_edge(session, from), batch_edge(session, to));
}

/* Appends an item that the index lacks, and returns its position plus one. */
static uint32_t enter(struct task *task, uint64_t key, struct buffer *list, const void *item,
                      size_t size)
{
    if (buffer_append(list, item, size) && table_put(&task->index, key, list->size / size))
        return (uint32_t)(list->size / size);
    list->failed = true;
    return 1;
}

static uint32_t copy_site(struct task *task, struct recorded_target *target, struct arena *arena,
                          uint64_t address, int64_t time)
{
    struct recorded_site site = {.line = codemap_line(task->session->code, address, time)};
    struct frame *function = &site.function;

    site.role = codemap_name(task->session->code, address, time, function);
    if (site.role == ROLE_REPLACEMENT)
        site.role = ROLE_PLAIN;

    uint64_t identity[] = {function->hash, site.role, site.line.line,
                           site.line.file ? hash_text(site.line.file, 0) : 0};
    uint64_t key = hash_bytes(identity, sizeof identity, SEED_SITE);
    uint32_t known = (uint32_t)table_get(&task->index, key);
    if (known)
        return known - 1;
    function->name = arena_text(arena, function->name);
    function->module = arena_text(arena, function->module);
    function->place = place_copy(arena, function->place);
    site.line = place_copy(arena, site.line);
    return enter(task, key, &target->sites, &site, sizeof site) - 1;
}

static uint32_t copy_stack(struct task *task, struct recorded_target *target, struct arena *arena,
                           const struct record *record)
{
    const struct stack *stack = stacks_borrow(&task->session->history.stacks, record->stack);
    int64_t time = record_end(record);
    uint64_t identity[] = {record->stack, (uint64_t)codemap_generation(task->session->code, time)};
    uint64_t addresses = hash_bytes(identity, sizeof identity, SEED_ADDRESSES);
    uint32_t known = (uint32_t)table_get(&task->index, addresses);
    uint64_t resolved[EVENT_MAX_DEPTH];
    uint32_t sites[EVENT_MAX_DEPTH + 1];

    if (known)
        return known;

    uint32_t depth = naming_resolve(task->session->code, stack, time, resolved);
    for (uint32_t i = 0; i < depth; i++)
        sites[i] = copy_site(task, target, arena, resolved[i], time);
    sites[depth] = stack->truncated;

    size_t size = (depth + 1) * sizeof *sites;
    uint64_t key = hash_bytes(sites, size, SEED_STACK);
    known = (uint32_t)table_get(&task->index, key);
    if (!known) {
        struct recorded_stack copy = {arena_copy(arena, sites, size), depth, stack->truncated};

        known = enter(task, key, &target->stacks, &copy, sizeof copy);
    }
    (void)table_put(&task->index, addresses, known);
    return known;
}

static void copy_thread(struct task *task, struct recorded_target *target, struct arena *arena,
                        uint32_t id)
{
    uint64_t key = hash_bytes(&id, sizeof id, SEED_THREAD);

    if (table_get(&task->index, key))
        return;

    const char *name = thread_names_borrow(&task->session->thread_names, id);
    struct profile_thread thread = {target->info.pid, id, arena_text(arena, name), NULL};
    enter(task, key, &target->threads, &thread, sizeof thread);
}

static void copy_walk(struct task *task, struct recorded_target *target, struct arena *arena,
                      struct history_walk walk)
{
    for (const struct record *record; !arena->failed && (record = history_next(&walk));) {
        if (record->start < task->cursor && task->cursor > task->from)
            continue;

        struct recorded_sample sample = {
            .start = record->start + task->session->wall_offset,
            .weight = record->weight,
            .duration = record->duration,
            .thread = record->thread,
            .stack = record->stack == STACK_OTHER ? 0 : copy_stack(task, target, arena, record),
            .count = record->samples,
            .kind = record->kind,
            .state = record->state};
        copy_thread(task, target, arena, record->thread);
        BUFFER_PUSH(&target->samples, sample);
    }
}

static void copy_records(struct task *task, struct recorded_target *target, struct arena *arena)
{
    const struct history *history = &task->session->history;
    int64_t step = MAX(STEP_TIME, task->to / MAX_TIME_STEPS - task->from / MAX_TIME_STEPS);
    int64_t until = MIN(task->cursor + step, task->to);
    int64_t next = task->to;

    for (enum kind kind = KIND_CPU; kind <= KIND_PAUSES; kind++) {
        struct history_walk walk = {history, {kind, task->cursor, until}};

        if ((KINDS_OF_TIME | history->kinds) & KIND_BIT(kind))
            copy_walk(task, target, arena, walk);
        walk.filter.pushed = true;
        if (KINDS_OF_TIME & KIND_BIT(kind))
            copy_walk(task, target, arena, walk);
    }

    /* Time in which nothing was sampled takes no steps, however long it is. */
    for (size_t i = 0; i < history_chunk_count(history); i++) {
        if (history_chunk(history, i)->end > until)
            next = MIN(next, history_chunk(history, i)->start);
    }
    task->cursor = history->open.size ? until : MAX(until, next);
}

static void copy_transactions(struct task *task, struct recorded_target *target,
                              struct arena *arena)
{
    size_t count = BUFFER_COUNT(&task->transactions, struct selected);

    for (size_t end = MIN(task->copied + STEP_TRANSACTIONS, count); task->copied < end;) {
        struct selected next = BUFFER_ITEMS(&task->transactions, struct selected)[task->copied++];

        next.transaction = selected_borrow(next);
        if (!next.transaction) {
            target->transactions.failed = true;
            continue;
        }

        struct recorded_transaction copy = {description_of_transaction(arena, next, task->to, true),
                                            !next.transaction->key, next.transaction->all_threads};
        const struct transaction_extra *extra = next.transaction->extra;

        copy.info.host = copy.info.service = NULL;
        /* Its first slices have left our history, and perhaps not yet a reader's. */
        copy.info.incomplete |=
            task->batch && extra && extra->folded_until > next.transaction->start;
        BUFFER_PUSH(&target->transactions, copy);
    }
}

bool recorder_step(struct recorder *recorder)
{
    if (recorder->current == BUFFER_COUNT(&recorder->tasks, struct task))
        return false;

    struct task *task = &BUFFER_ITEMS(&recorder->tasks, struct task)[recorder->current];
    struct recorded_target *target = recording_target(&recorder->recording, recorder->current);
    /* It will be refused, and to go on would only keep the memory short. */
    if (recorder->recording.arena.failed || target->samples.failed)
        return false;
    if (task->copied < BUFFER_COUNT(&task->transactions, struct selected))
        copy_transactions(task, target, &recorder->recording.arena);
    else if (task->cursor < task->to)
        copy_records(task, target, &recorder->recording.arena);
    else
        recorder->current++;
    return true;
}

struct recording *recorder_take(struct recorder *recorder)
{
    bool damaged = recorder->tasks.failed || recording_is_damaged(&recorder->recording);
    struct recording *recording = damaged ? NULL : heap_malloc(sizeof *recording);

    if (recording) {
        *recording = recorder->recording;
        recorder->recording = (struct recording){0};
    }
    return recording;
}
