/* History: a session's recent samples, as interval records in chunks. */
#include "session/history/history.h"

#include "core/clock.h"
#include "core/util.h"
#include "session/history/times.h"

/* One request's profile scans a chunk or two, so they are small. Every thread begins a new
 * record in each, so they are not tiny. */
#define CHUNK_RECORDS 2048
#define CHUNK_LENGTH (2 * SECOND)
#define LONGEST_RECORD (4 * SECOND)
#define MAX_THREADS 65536
#define MAX_MARKS 1024

/* The samples of one tick follow each other more closely than this. */
#define TICK_SPREAD (500 * MICROSECOND)

/* A thread's newest record in the last chunk. */
struct lane {
    uint64_t tick;
    uint64_t stack_key;
    size_t record;
    bool led; /* its last sample came after a pause */
};

void history_init(struct history *history, size_t stack_limit)
{
    *history = (struct history){.stacks.limit = stack_limit,
                                .horizon = TIME_EARLIEST,
                                .last_tick = TIME_EARLIEST,
                                .last_event = TIME_EARLIEST,
                                .last_sample = TIME_EARLIEST,
                                .period = MILLISECOND,
                                .interrupted = true};
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < history_chunk_count(history); i++)
        chunk_free(history_chunk(history, i));
    buffer_free(&history->chunks);
    buffer_free(&history->ticks);
    buffer_free(&history->marks);
    buffer_free(&history->lanes);
    table_free(&history->lane_of);
    buffer_free(&history->open);
    table_free(&history->open_of);
    stacks_free(&history->stacks);
}

static struct chunk *last_chunk(const struct history *history)
{
    size_t count = history_chunk_count(history);

    return count ? history_chunk(history, count - 1) : NULL;
}

size_t history_bytes(const struct history *history)
{
    const struct chunk *last = last_chunk(history);

    return history->sealed_bytes + (last ? chunk_bytes(last) : 0) + history->ticks.size +
           history->marks.size + stacks_bytes(&history->stacks) + history->lanes.size +
           table_bytes(&history->lane_of) + history->open.size + table_bytes(&history->open_of);
}

static void begin_chunk(struct history *history, int64_t time)
{
    struct chunk fresh = {.start = TIME_LATEST, .end = TIME_EARLIEST};

    if (!BUFFER_PUSH(&history->chunks, fresh))
        return;
    if (history_chunk_count(history) > 1) {
        struct chunk *full = last_chunk(history) - 1;

        buffer_trim(&full->records);
        buffer_trim(&full->stacks);
        history->sealed_bytes += chunk_bytes(full);
    }
    history->chunk_serial++;
    history->chunk_began = time;
    buffer_clear(&history->lanes);
    table_free(&history->lane_of);
}

static void provide_chunk(struct history *history, int64_t time)
{
    const struct chunk *chunk = last_chunk(history);
    size_t threads = history->lane_of.count;

    if (!chunk || time - history->chunk_began > CHUNK_LENGTH ||
        BUFFER_COUNT(&chunk->records, struct record) >= CHUNK_RECORDS + 4 * threads)
        begin_chunk(history, time);
}

/* Chunks change only between ticks, so that lanes can tell when a tick is over. */
static void begin_tick(struct history *history, int64_t time)
{
    time = MAX(time, history->last_tick + 1);
    provide_chunk(history, time);

    int64_t longest = history->interrupted ? history->period : LONGEST_RECORD;
    history->tick_start = MAX(history->last_tick, time - longest);
    if (!history->fixed_period)
        history->period += (MIN(time - history->tick_start, SECOND) - history->period) / 32;
    history->interrupted = false;
    history->last_tick = time;
    history->tick_count++;
    BUFFER_PUSH(&history->ticks, time);
}

static bool append(struct history *history, const struct record *record)
{
    struct chunk *chunk = last_chunk(history);

    if (!chunk)
        return false;
    if (record->stack != STACK_OTHER) {
        struct stack *stack = stacks_borrow(&history->stacks, record->stack);

        if (stack->chunk != history->chunk_serial) {
            if (!BUFFER_PUSH(&chunk->stacks, record->stack))
                return false;
            stacks_hold(&history->stacks, record->stack);
            stack->chunk = history->chunk_serial;
        }
    }
    chunk->start = MIN(chunk->start, record->start);
    chunk->end = MAX(chunk->end, record_end(record));
    return buffer_push(&chunk->records, record, sizeof *record);
}

void history_add_record(struct history *history, const struct record *record)
{
    if (!append(history, record))
        history_add_loss(history, LOSS_SAMPLES, 1, record->start, record_end(record));
}

void history_add_tickless(struct history *history, const struct record *record)
{
    provide_chunk(history, record_end(record));
    /* An event may come long before the ticks of its time, and must not move them. */
    if (record->kind > KIND_WALL) {
        history->kinds |= KIND_BIT(record->kind);
        history->last_event = MAX(history->last_event, record_end(record));
    } else if (!history->tick_count) {
        history->last_tick = MAX(history->last_tick, record_end(record));
    }
    history_add_record(history, record);
}

void history_pass(struct history *history, int64_t now)
{
    if (now - history->last_tick < CHUNK_LENGTH)
        return;
    provide_chunk(history, now);

    struct chunk *chunk = last_chunk(history);
    if (chunk) {
        chunk->start = MIN(chunk->start, now);
        chunk->end = MAX(chunk->end, now);
    }
}

void history_add_instant(struct history *history, enum kind kind, uint32_t thread, int64_t time,
                         const struct event_sample *sample)
{
    struct record record = {.start = time - 1,
                            .weight = sample->weight,
                            .duration = 1,
                            .thread = thread,
                            .stack = stacks_get(&history->stacks, sample),
                            .samples = 1,
                            .kind = (uint8_t)kind,
                            .state =
                                sample->state == SAMPLE_PUSHED ? SAMPLE_PUSHED : SAMPLE_ON_CPU};

    if (record.stack == STACK_OTHER)
        history_add_loss(history, LOSS_STACKS, 1, time, time);
    history->samples++;
    history_add_tickless(history, &record);
    stacks_put(&history->stacks, record.stack);
}

void history_add_unsampled(struct history *history, int64_t time,
                           const struct event_unsampled *unsampled)
{
    int64_t length = MIN(MAX(time - unsampled->since, 1), LONGEST_RECORD);

    history_add_tickless(history, &(struct record){.start = time - length,
                                                   .weight = unsampled->weight,
                                                   .duration = (uint32_t)length,
                                                   .kind = KIND_CPU,
                                                   .state = SAMPLE_MISSED});
}

static struct lane *find_lane(const struct history *history, uint32_t thread)
{
    size_t position = table_get(&history->lane_of, thread);

    return position ? &BUFFER_ITEMS(&history->lanes, struct lane)[position - 1] : NULL;
}

static struct lane *add_lane(struct history *history, uint32_t thread)
{
    size_t count = BUFFER_COUNT(&history->lanes, struct lane);

    if (count == MAX_THREADS || !buffer_reserve_item(&history->lanes, sizeof(struct lane)) ||
        !table_put(&history->lane_of, thread, count + 1))
        return NULL;
    BUFFER_PUSH(&history->lanes, (struct lane){0});
    return find_lane(history, thread);
}

/* The lane's record, if a sample in `state` on this tick would carry it on. */
static struct record *continued_record(const struct history *history, const struct lane *lane,
                                       enum sample_state state)
{
    if (!lane || !lane->stack_key)
        return NULL;

    struct record *record =
        &BUFFER_ITEMS(&last_chunk(history)->records, struct record)[lane->record];
    bool continues = record_end(record) == history->tick_start && record->state == state &&
                     history->last_tick - record->start <= LONGEST_RECORD &&
                     record->samples < UINT16_MAX;
    return continues ? record : NULL;
}

static void extend(struct history *history, struct record *record)
{
    struct chunk *chunk = last_chunk(history);

    record->weight = history->last_tick - record->start;
    record->duration = (uint32_t)record->weight;
    record->samples++;
    chunk->end = MAX(chunk->end, history->last_tick);
}

/* The path of a sample whose stack has to be looked up. False if it did not fit. */
static bool add_changed(struct history *history, struct lane *lane, struct record *continued,
                        uint32_t thread, const struct event_sample *sample)
{
    uint32_t stack = stacks_get(&history->stacks, sample);
    int64_t length = history->last_tick - history->tick_start;
    struct record record = {.start = history->tick_start,
                            .weight = length,
                            .duration = (uint32_t)length,
                            .thread = thread,
                            .stack = stack,
                            .samples = 1,
                            .kind = KIND_WALL,
                            .state = (uint8_t)sample->state};
    bool added = true;

    if (stack == STACK_OTHER)
        history_add_loss(history, LOSS_STACKS, 1, history->tick_start, history->last_tick);
    if (continued && continued->stack == stack)
        extend(history, continued);
    else if ((added = append(history, &record)))
        lane->record = BUFFER_COUNT(&last_chunk(history)->records, struct record) - 1;
    lane->stack_key = added ? sample->stack_key : 0;
    stacks_put(&history->stacks, stack);
    return added;
}

void history_add_sample(struct history *history, uint32_t thread, int64_t time,
                        const struct event_sample *sample)
{
    struct lane *lane = find_lane(history, thread);

    /* A thread that shows up again begins a tick. After a pause, so does a newcomer, and one that
     * came after a pause last time too. For any other, the sampler only stalled within a tick. */
    bool paused = time - history->last_sample > TICK_SPREAD;
    bool seen = lane && lane->tick == history->tick_count;
    bool expected = lane && lane->tick + 1 == history->tick_count && !lane->led;
    if (seen || history->interrupted || (paused && !expected)) {
        begin_tick(history, time);
        lane = find_lane(history, thread);
    }
    history->last_sample = time;
    history->samples++;

    struct record *continued = continued_record(history, lane, sample->state);
    if (!lane)
        lane = add_lane(history, thread);
    if (continued && lane->stack_key == sample->stack_key)
        extend(history, continued);
    else if (!lane || !add_changed(history, lane, continued, thread, sample))
        history_add_loss(history, LOSS_SAMPLES, 1, history->tick_start, history->last_tick);
    if (lane) {
        lane->tick = history->tick_count;
        lane->led = paused;
    }
}

void history_interrupt(struct history *history)
{
    history->interrupted = true;
}

void history_add_loss(struct history *history, enum loss kind, uint64_t count, int64_t start,
                      int64_t end)
{
    struct mark *marks = BUFFER_ITEMS(&history->marks, struct mark);
    size_t total = BUFFER_COUNT(&history->marks, struct mark);
    struct mark mark = {MIN(start, end - 1), end, count, kind};

    history->losses.count[kind] += count;
    /* Losses come in bursts. When the list is full, a wider mark beats a missing one. */
    for (size_t i = total; i > 0; i--) {
        struct mark *last = &marks[i - 1];

        if (last->kind != kind)
            continue;
        if (total < MAX_MARKS &&
            (start > last->end + 100 * MILLISECOND || end > last->start + CHUNK_LENGTH))
            break;
        *last = (struct mark){MIN(last->start, mark.start), MAX(last->end, end),
                              last->count + count, kind};
        return;
    }
    BUFFER_PUSH(&history->marks, mark);
}

void history_count_losses(const struct history *history, int64_t from, int64_t to, int64_t ended_by,
                          struct losses *losses)
{
    for (size_t i = 0; i < BUFFER_COUNT(&history->marks, struct mark); i++) {
        const struct mark *mark = &BUFFER_ITEMS(&history->marks, struct mark)[i];

        if (mark->start < to && mark->end > from && mark->end <= ended_by)
            losses->count[mark->kind] += mark->count;
    }
}

bool history_pack(struct history *history, int64_t time)
{
    if (history->next_to_pack + 1 >= history_chunk_count(history) ||
        history_chunk(history, history->next_to_pack)->end > time)
        return false;

    struct chunk *chunk = history_chunk(history, history->next_to_pack++);
    history->sealed_bytes -= chunk_bytes(chunk);
    chunk_pack(chunk);
    history->sealed_bytes += chunk_bytes(chunk);
    return true;
}

void history_evict(struct history *history)
{
    struct chunk *chunk = history_chunk(history, 0);

    history->horizon = MAX(history->horizon, chunk->end);
    history->sealed_bytes -= chunk_bytes(chunk);
    for (size_t i = 0; i < BUFFER_COUNT(&chunk->stacks, uint32_t); i++)
        stacks_put(&history->stacks, BUFFER_ITEMS(&chunk->stacks, uint32_t)[i]);
    chunk_free(chunk);
    buffer_consume(&history->chunks, sizeof *chunk);
    history->next_to_pack -= history->next_to_pack > 0;

    /* The tick at the horizon stays, because the next one's interval starts there. */
    size_t old_ticks = times_up_to(&history->ticks, history->horizon - 1);
    if (old_ticks > times_count(&history->ticks) / 8)
        buffer_consume(&history->ticks, old_ticks * sizeof(int64_t));

    struct mark *marks = BUFFER_ITEMS(&history->marks, struct mark);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&history->marks, struct mark); i++) {
        if (marks[i].end > history->horizon)
            marks[kept++] = marks[i];
    }
    history->marks.size = kept * sizeof *marks;
}

static const struct record *next_open(struct history_walk *walk)
{
    const struct history *history = walk->history;
    const struct chunk_filter *filter = &walk->filter;

    while (filter->kind == KIND_WALL && !filter->pushed && history->open_until > filter->from &&
           walk->next_open < BUFFER_COUNT(&history->open, struct record)) {
        walk->open = BUFFER_ITEMS(&history->open, struct record)[walk->next_open++];
        walk->open.weight = MIN(history->open_until - walk->open.start, LONGEST_RECORD);
        walk->open.duration = (uint32_t)walk->open.weight;
        if (walk->open.weight > 0 && walk->open.start < filter->to)
            return &walk->open;
    }
    return NULL;
}

const struct record *history_next(struct history_walk *walk)
{
    const struct record *record;

    while (!(record = chunk_next(&walk->chunk, &walk->filter))) {
        const struct chunk *chunk;

        do {
            if (walk->next_chunk == history_chunk_count(walk->history))
                return next_open(walk);
            chunk = history_chunk(walk->history, walk->next_chunk++);
        } while (chunk->end <= walk->filter.from || chunk->start >= walk->filter.to);
        walk->chunk = chunk_walk(chunk);
    }
    return record;
}
