/* Where pauses for garbage collection meet a timeline, and the time of transactions. */
#include "session/queries/pauses.h"

#include "core/util.h"

/* A thread that a pause held up may need this long to get going again. */
#define WAKING_TIME MILLISECOND

static int order_by_start(const void *a, const void *b)
{
    return COMPARE(((const struct record *)a)->start, ((const struct record *)b)->start);
}

void pauses_gather(struct buffer *pauses, const struct history *history, struct time_range time)
{
    struct history_walk walk = {history, {KIND_PAUSES, time.start, time.end}};

    if (!(history->kinds & KIND_BIT(KIND_PAUSES)))
        return;
    for (const struct record *record; (record = history_next(&walk));)
        buffer_push(pauses, record, sizeof *record);
    buffer_sort(pauses, sizeof(struct record), order_by_start);

    /* A thread may ask for a collection while that of another is under way. */
    struct record *all = BUFFER_ITEMS(pauses, struct record);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(pauses, struct record); i++) {
        struct record pause = all[i];
        int64_t end = record_end(&pause);

        pause.start = kept ? MAX(pause.start, record_end(&all[kept - 1])) : pause.start;
        pause.duration = (uint32_t)MAX(end - pause.start, 0);
        if (pause.duration)
            all[kept++] = pause;
    }
    pauses->size = kept * sizeof *all;
}

void pauses_add_to_timeline(struct tally *tally, int64_t from, int64_t to)
{
    int64_t offset = tally->session->wall_offset;
    struct buffer pauses = {0};

    if (tally->profile->timeline.step)
        pauses_gather(&pauses, &tally->session->history, (struct time_range){from, to});
    for (size_t i = 0; i < BUFFER_COUNT(&pauses, struct record); i++) {
        const struct record *pause = &BUFFER_ITEMS(&pauses, struct record)[i];

        timeline_add_pause(&tally->profile->timeline, MAX(pause->start, from) + offset,
                           MIN(record_end(pause), to) + offset);
    }
    buffer_free(&pauses);
}

/* The first that overlaps (from, to], or NULL. */
static const struct record *first_pause(const struct buffer *pauses, int64_t from, int64_t to)
{
    const struct record *all = BUFFER_ITEMS(pauses, struct record);
    size_t count = BUFFER_COUNT(pauses, struct record);
    size_t low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;

        if (record_end(&all[middle]) <= from)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && all[low].start < to ? &all[low] : NULL;
}

static bool outlasts(struct time_range wait, const struct record *pause)
{
    return wait.start < pause->start &&
           wait.end - record_end(pause) > MAX((int64_t)pause->duration, WAKING_TIME);
}

static struct time_range overlap(struct time_range time, const struct record *record)
{
    return (struct time_range){MAX(time.start, record->start), MIN(time.end, record_end(record))};
}

static struct time_range take_through(struct time_range *left, struct time_range held)
{
    struct time_range before = {left->start, held.start};

    left->start = held.end;
    return before;
}

struct time_range pauses_take_awaiting(struct tally *tally, const struct buffer *pauses,
                                       struct time_range *left)
{
    const struct record *pause = first_pause(pauses, left->start, left->end);
    const char *focus = tally->query->focus;

    while (pause && outlasts((struct time_range){TIME_EARLIEST, left->end}, pause))
        pause = first_pause(pauses, record_end(pause), left->end);
    if (!pause)
        return take_through(left, (struct time_range){left->end, left->end});

    struct time_range held = overlap(*left, pause);
    if (!focus || strcmp(focus, GC_PAUSE) == 0)
        profile_add_marker(tally->profile, FRAME_PAUSED, GC_PAUSE, NULL,
                           held.start + tally->session->wall_offset, held.end - held.start);
    return take_through(left, held);
}

static bool is_wait(const struct session *session, const struct record *record)
{
    if (record->state != SAMPLE_EXTERNAL || record->stack == STACK_OTHER)
        return record->state == SAMPLE_BLOCKED;

    const struct stack *stack = stacks_borrow(&session->history.stacks, record->stack);
    return codemap_leaf_role(session->code, stack->frames, stack->depth, record_end(record)) ==
           ROLE_WAIT;
}

/* Gives `held` the stack that its thread had for the longest in it. False if it was not held up. */
static bool find_stack(const struct session *session, const struct record *pause,
                       struct record *held)
{
    struct time_range time = {held->start, record_end(held)};
    struct time_range wait = {TIME_LATEST, TIME_EARLIEST};
    int64_t longest = 0;

    for (enum kind kind = session->kernel_sampled ? KIND_CPU : KIND_WALL; kind <= KIND_WALL;
         kind++) {
        /* One wait may be several records, so those after the pause count too. */
        struct history_walk walk = {
            &session->history,
            {kind, time.start, record_end(pause) + pause->duration + 2 * WAKING_TIME}};

        for (const struct record *record; (record = history_next(&walk));) {
            struct time_range shared = overlap(time, record);

            if (record->thread != held->thread)
                continue;
            if (record->stack != STACK_OTHER && shared.end - shared.start > longest) {
                longest = shared.end - shared.start;
                held->stack = record->stack;
            }
            if ((record->start < pause->start || record->start == wait.end) &&
                is_wait(session, record))
                wait = (struct time_range){MIN(wait.start, record->start), record_end(record)};
        }
    }
    return held->thread == pause->thread || !outlasts(wait, pause);
}

struct time_range pauses_take_running(struct tally *tally, const struct buffer *pauses,
                                      uint32_t thread, struct time_range *left)
{
    for (const struct record *pause = first_pause(pauses, left->start, left->end); pause;
         pause = first_pause(pauses, record_end(pause), left->end)) {
        struct time_range time = overlap(*left, pause);
        struct record held = {.start = time.start,
                              .weight = time.end - time.start,
                              .duration = (uint32_t)(time.end - time.start),
                              .thread = thread,
                              .kind = KIND_WALL,
                              .state = SAMPLE_PAUSED};

        if (find_stack(tally->session, pause, &held)) {
            tally_add(tally, &held, held.start, (struct weight){.time = held.weight});
            return take_through(left, time);
        }
    }
    return take_through(left, (struct time_range){left->end, left->end});
}
