/* Picks from history what belongs to a stretch of time or to some transactions. */
#include "session/queries/join.h"

#include "core/util.h"
#include "session/history/times.h"
#include "session/queries/awaits.h"
#include "session/queries/pauses.h"
#include "session/schedule/sampled.h"

/* A slice's last sample stands for the rest of it, unless sampling has plainly stopped. */
#define LONGEST_TAIL (50 * MILLISECOND)

#define OFF_CPU "[off CPU]"
#define NOT_PROFILED "[not profiled]"
#define ROUNDING MICROSECOND
#define MOST_QUEUED_PER_RUNNING 100

/* A slice, and what the records have brought to it. */
struct piece {
    struct slice slice;
    struct record last; /* holds the latest sample in it, if it has `ticks` */
    size_t last_tick;
    size_t ticks;
    int64_t covered;
    uint32_t link;
};

/* Adds the part of a record in (from, to] to a profile of exact intervals, and returns its time.
 * A sample gives its stack to time that has none, and may stand for up to twice its due of that.
 * A wait counts as a sample where it begins, however many slices or steps it meets. */
static int64_t add_exact(struct tally *tally, const struct record *given, int64_t from, int64_t to)
{
    const struct buffer *ticks = &tally->session->history.ticks;
    struct record record = *given;
    int64_t start = MAX(record.start, from);
    int64_t time = record_share(&record, MIN(record_end(&record), to) - start);
    int64_t due = MIN(time, EVENT_HEAVIEST);
    struct weight weight = {record.samples > 0 && record.start >= from, time,
                            2 * due * MAX(record.samples - 1, 0)};

    if ((record.state == SAMPLE_MISSED && record.kind == KIND_CPU) ||
        record.state == SAMPLE_RUNNING)
        return 0;
    if (record.kind == KIND_CPU) {
        /* A thread that loses its CPU is where it was running. */
        record.state = SAMPLE_QUEUED;
        tally_add(tally, &record, start, (struct weight){.slack = MOST_QUEUED_PER_RUNNING * due});
        record.state = SAMPLE_ON_CPU;
        weight = (struct weight){1, 0, 2 * due};
    } else if (record.state == SAMPLE_EXTERNAL) {
        /* It is a sample of the runtime's own, and counts up to its last tick in that time. */
        size_t through = times_up_to(ticks, MIN(record_end(&record), to));

        record.state = SAMPLE_BLOCKED;
        weight = (struct weight){.slack = through ? 2 * MAX(times_at(ticks, through - 1) - start, 0)
                                                  : 0};
    }
    tally_add(tally, &record, start, weight);
    return weight.time;
}

/* The kinds of record to walk are from this one to tally_record_kind(). */
static enum kind first_kind(const struct tally *tally)
{
    return tally_has_intervals(tally) ? KIND_CPU : tally_record_kind(tally);
}

static void join_range_of(struct tally *tally, enum kind kind, int64_t from, int64_t to)
{
    const struct history *history = &tally->session->history;
    struct history_walk walk = {history, {kind, from, to}};

    for (const struct record *record; (record = history_next(&walk));) {
        int64_t start = MAX(record->start, from);
        int64_t end = MIN(record_end(record), to);
        struct weight weight = {record->samples, record_share(record, end - start), 0};

        if (tally_has_intervals(tally)) {
            (void)add_exact(tally, record, from, to);
            continue;
        }
        if (end - start != record->duration && record->samples)
            weight.samples =
                times_up_to(&history->ticks, end) - times_up_to(&history->ticks, start);
        tally_add(tally, record, start, weight);
    }
}

/* The profile is of the target's own samples from this time on, and of ours up to it. */
static int64_t pushed_since(const struct tally *tally)
{
    if (kind_is_of_events(tally->profile->kind))
        return TIME_LATEST;
    return tally->session
        ->pushed_since[session_pushed_kind(tally->session, tally->profile->kind) - KIND_CPU];
}

static struct history_walk walk_pushed(struct tally *tally, int64_t from, int64_t to)
{
    enum kind kind = session_pushed_kind(tally->session, tally->profile->kind);

    if (kind != tally->profile->kind)
        tally->profile->flags |= PROFILE_NO_WAITS;
    return (struct history_walk){&tally->session->history, {kind, from, to, .pushed = true}};
}

static void join_sampled_range(struct tally *tally, int64_t from, int64_t to)
{
    int64_t since = pushed_since(tally);

    tally_note_rests(tally, from, MIN(to, since));
    for (enum kind kind = first_kind(tally); from < since && kind <= tally_record_kind(tally);
         kind++)
        join_range_of(tally, kind, from, MIN(to, since));
    if (to <= since)
        return;

    struct history_walk walk = walk_pushed(tally, from, to);
    for (const struct record *record; (record = history_next(&walk));)
        tally_add(tally, record, record->start, (struct weight){1, record->weight, 0});
}

void join_range(struct tally *tally, int64_t from, int64_t to)
{
    enum kind kind = sampled_by(tally->session, tally->profile->kind, NULL);
    struct time_range left = {from, to};

    for (struct time_range part; stints_take(&tally->session->stints, kind, &left, &part);)
        join_sampled_range(tally, part.start, part.end);
}

static int order_pieces(const void *left, const void *right)
{
    const struct slice *a = &((const struct piece *)left)->slice;
    const struct slice *b = &((const struct piece *)right)->slice;

    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->start, b->start);
}

/* The first piece of the record's thread that ends after the record starts, or a later one. */
static size_t first_piece(const struct buffer *pieces, const struct record *record)
{
    size_t low = 0;

    for (size_t high = BUFFER_COUNT(pieces, struct piece); low < high;) {
        size_t middle = (low + high) / 2;
        const struct slice *slice = &BUFFER_ITEMS(pieces, struct piece)[middle].slice;

        if (slice->thread < record->thread ||
            (slice->thread == record->thread && slice->end <= record->start))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_overlap(struct tally *tally, struct piece *piece, const struct record *record)
{
    const struct buffer *ticks = &tally->session->history.ticks;
    int64_t start = MAX(record->start, piece->slice.start);
    size_t before = times_up_to(ticks, start);
    size_t through = times_up_to(ticks, MIN(record_end(record), piece->slice.end));

    if (through <= before)
        return;

    int64_t time = times_at(ticks, through - 1) - start;
    tally_add(
        tally, record, start,
        (struct weight){record->samples ? through - before : 0, record_share(record, time), 0});
    piece->last = *record;
    piece->last_tick = through - 1;
    piece->ticks += through - before;
    piece->covered += time;
}

/* A sample may stand for more time than its slice has left. The excess is its slack. */
static void add_instant(struct tally *tally, struct piece *piece, const struct record *record)
{
    int64_t time = MIN(record->weight, piece->slice.end - piece->slice.start - piece->covered);

    tally_add(tally, record, record->start, (struct weight){1, time, record->weight - time});
    piece->covered += time;
}

/* Returns the time that the thread may have spent on a CPU with no sample. Much more than a
 * period of it would have brought one. */
static int64_t close_piece_of_instants(struct tally *tally, const struct piece *piece)
{
    int64_t rest = piece->slice.end - piece->slice.start - piece->covered;
    const char *focus = tally->query->focus;

    if (rest <= 2 * tally->session->history.period)
        return rest;
    if (tally->profile->kind == KIND_WALL && (!focus || strcmp(focus, OFF_CPU) == 0)) {
        tally->profile->flags |= PROFILE_NO_WAITS;
        profile_add_marker(tally->profile, FRAME_MARKER, OFF_CPU, NULL,
                           piece->slice.end - rest + tally->session->wall_offset, rest);
    }
    return 0;
}

/* Gives the piece's last sample its tail and its slack, and returns the time left unsampled. */
static int64_t close_piece(struct tally *tally, const struct piece *piece)
{
    const struct history *history = &tally->session->history;
    const struct buffer *ticks = &history->ticks;
    int64_t length = piece->slice.end - piece->slice.start;
    size_t through = times_up_to(ticks, piece->slice.end);
    bool wall = tally->profile->kind == KIND_WALL;

    /* A slice with ticks and no CPU records was seen to be blocked. */
    if (!piece->ticks)
        return wall || through == times_up_to(ticks, piece->slice.start) ? length : 0;

    int64_t instant = times_at(ticks, piece->last_tick);
    int64_t tail = 0;
    int64_t slack = 0;
    if (piece->last_tick + 1 == through)
        tail = MIN(piece->slice.end - instant, MAX(LONGEST_TAIL, 2 * history->period));
    if (piece->ticks == 1) {
        int64_t previous = piece->last_tick ? times_at(ticks, piece->last_tick - 1) : TIME_EARLIEST;

        slack = MAX(instant - MAX(previous, piece->last.start) - length, 0);
    }
    tally_add(
        tally, &piece->last, MAX(piece->last.start, piece->slice.start),
        (struct weight){0, record_share(&piece->last, tail), record_share(&piece->last, slack)});
    return wall ? length - piece->covered - tail : 0;
}

static void add_interval(struct tally *tally, struct piece *piece, const struct record *record)
{
    piece->covered += add_exact(tally, record, piece->slice.start, piece->slice.end);
}

static int64_t close_piece_of_intervals(struct tally *tally, const struct piece *piece)
{
    int64_t rest = piece->slice.end - piece->slice.start - piece->covered;

    (void)tally;
    return rest > ROUNDING ? rest : 0;
}

static void add_whole(struct tally *tally, struct piece *piece, const struct record *record)
{
    (void)piece;
    tally_add(tally, record, record->start, (struct weight){1, record->weight, 0});
}

/* How a sampler's records meet a slice. `close` returns the time that is left unsampled. */
struct meeting {
    void (*add)(struct tally *tally, struct piece *piece, const struct record *record);
    int64_t (*close)(struct tally *tally, const struct piece *piece);
};

static struct meeting choose_meeting(const struct tally *tally)
{
    if (kind_is_of_events(tally->profile->kind))
        return (struct meeting){add_whole, NULL};
    if (tally_has_intervals(tally) || tally->session->unsampled)
        return (struct meeting){add_interval, close_piece_of_intervals};
    if (tally->session->kernel_sampled)
        return (struct meeting){add_instant, close_piece_of_instants};
    return (struct meeting){add_overlap, close_piece};
}

/* Sorts them, and returns the time that they span. */
static struct time_range arrange(struct buffer *pieces)
{
    struct time_range range = {TIME_LATEST, TIME_EARLIEST};

    buffer_sort(pieces, sizeof(struct piece), order_pieces);
    for (size_t i = 0; i < BUFFER_COUNT(pieces, struct piece); i++) {
        range.start = MIN(range.start, BUFFER_ITEMS(pieces, struct piece)[i].slice.start);
        range.end = MAX(range.end, BUFFER_ITEMS(pieces, struct piece)[i].slice.end);
    }
    return range;
}

static void meet(struct tally *tally, struct buffer *buffer, struct history_walk walk,
                 struct meeting meeting)
{
    struct piece *pieces = BUFFER_ITEMS(buffer, struct piece);

    for (const struct record *record; (record = history_next(&walk));) {
        for (size_t i = first_piece(buffer, record);
             i < BUFFER_COUNT(buffer, struct piece) && pieces[i].slice.thread == record->thread &&
             pieces[i].slice.start < record_end(record);
             i++) {
            tally->profile->link = pieces[i].link;
            meeting.add(tally, &pieces[i], record);
        }
    }
}

static void join_pieces(struct tally *tally, struct buffer *pieces, struct meeting meeting,
                        enum kind last_kind)
{
    struct time_range range = arrange(pieces);

    for (enum kind kind = first_kind(tally); pieces->size && kind <= last_kind; kind++)
        meet(tally, pieces,
             (struct history_walk){&tally->session->history, {kind, range.start, range.end}},
             meeting);
    for (size_t i = 0; meeting.close && i < BUFFER_COUNT(pieces, struct piece); i++) {
        const struct piece *piece = &BUFFER_ITEMS(pieces, struct piece)[i];

        tally->profile->link = piece->link;
        tally->profile->unsampled += meeting.close(tally, piece);
    }
}

/* They keep their weight, so a slice may have more time than its length, or none. */
static void join_pushed_pieces(struct tally *tally, struct buffer *pieces)
{
    struct time_range range = arrange(pieces);

    if (pieces->size)
        meet(tally, pieces, walk_pushed(tally, range.start, range.end),
             (struct meeting){add_whole, NULL});
}

static void add_piece(struct buffer *pieces, struct slice slice, int64_t from, int64_t to,
                      uint32_t link)
{
    struct piece piece = {.slice = {MAX(slice.start, from), MIN(slice.end, to), slice.thread, 0},
                          .link = link};

    if (piece.slice.start < piece.slice.end)
        BUFFER_PUSH(pieces, piece);
}

/* The slices of some transactions, by the records that they are to meet. */
struct harvest {
    struct buffer pieces;
    struct buffer waitless; /* of exact wall time, from when only the CPU was sampled */
    struct buffer pushed;
    struct buffer pauses; /* for a wall profile; see pauses_gather() */
};

/* What pauses held up goes straight to the profile. */
static void add_unpaused(struct tally *tally, struct slice slice, struct time_range left,
                         struct harvest *harvest)
{
    while (left.start < left.end) {
        struct time_range part = pauses_take_running(tally, &harvest->pauses, slice.thread, &left);

        add_piece(&harvest->pieces, slice, part.start, part.end, tally->profile->link);
    }
}

static void cut_slice(struct tally *tally, struct slice slice, struct time_range time,
                      struct harvest *harvest)
{
    int64_t since = pushed_since(tally);
    uint32_t link = tally->profile->link;
    struct time_range left = {MAX(time.start, slice.start), MIN(MIN(time.end, slice.end), since)};

    add_piece(&harvest->pushed, slice, MAX(time.start, since), time.end, link);
    if (!tally_has_intervals(tally)) {
        add_unpaused(tally, slice, left, harvest);
        return;
    }

    int64_t done = left.start;
    for (struct time_range part; stints_take(&tally->session->stints, KIND_WALL, &left, &part);
         done = part.end) {
        add_piece(&harvest->waitless, slice, done, part.start, link);
        add_unpaused(tally, slice, part, harvest);
    }
    add_piece(&harvest->waitless, slice, done, left.end, link);
}

/* `time` is a part of the transaction that was sampled. */
static void join_part(struct tally *tally, const struct transaction *transaction,
                      struct time_range time, struct harvest *harvest)
{
    if (transaction->all_threads) {
        join_sampled_range(tally, time.start, time.end);
        return;
    }
    tally_note_rests(tally, time.start, MIN(time.end, pushed_since(tally)));
    for (size_t i = 0; i < BUFFER_COUNT(&transaction->slices, struct slice); i++) {
        struct slice slice = BUFFER_ITEMS(&transaction->slices, struct slice)[i];

        if (query_wants_thread(tally->query, slice.thread))
            cut_slice(tally, slice, time, harvest);
    }
    if (tally->profile->kind == KIND_WALL)
        awaits_add(tally, transaction, time.start, time.end, &harvest->pauses);
}

/* So that the wall time of a transaction that reaches into a rest still adds up to its length. */
static void mark_rest(struct tally *tally, int64_t from, int64_t to)
{
    const struct query *query = tally->query;

    if (from < to && tally->profile->kind == KIND_WALL && !query->threads.size &&
        (!query->focus || strcmp(query->focus, NOT_PROFILED) == 0))
        profile_add_marker(tally->profile, FRAME_MARKER, NOT_PROFILED, NULL,
                           from + tally->session->wall_offset, to - from);
}

static struct time_range time_of(struct transaction *const *transactions, size_t count)
{
    struct time_range time = {TIME_LATEST, TIME_EARLIEST};

    for (size_t i = 0; i < count; i++)
        time = (struct time_range){MIN(time.start, transactions[i]->start),
                                   MAX(time.end, transactions[i]->end)};
    return time;
}

void join_transactions(struct tally *tally, struct transaction *const *transactions, size_t count,
                       int64_t to)
{
    const struct session *session = tally->session;
    struct harvest harvest = {0};

    if (tally->profile->kind == KIND_WALL)
        pauses_gather(&harvest.pauses, &tally->session->history, time_of(transactions, count));
    for (size_t i = 0; i < count; i++) {
        const struct transaction *transaction = transactions[i];
        enum kind kind = sampled_by(session, tally->profile->kind, transaction);
        struct time_range left = {transaction->start, MIN(transaction->end, to)};

        if (!transaction->key)
            left.start = MAX(left.start, session_oldest(session));
        else if (transaction->extra)
            left.start = MAX(left.start, transaction->extra->folded_until);
        if (left.start >= left.end || sampled_misses(session, tally->profile->kind, transaction))
            continue;
        tally->profile->link = linking_transaction(tally->profile, session, transaction);

        int64_t done = left.start;
        for (struct time_range part; stints_take(&session->stints, kind, &left, &part);
             done = part.end) {
            mark_rest(tally, done, part.start);
            join_part(tally, transaction, part, &harvest);
        }
        mark_rest(tally, done, left.end);
    }
    tally->profile->losses.count[LOSS_SPANS] +=
        harvest.pieces.failed || harvest.waitless.failed || harvest.pushed.failed;
    join_pieces(tally, &harvest.pieces, choose_meeting(tally), tally_record_kind(tally));
    join_pieces(tally, &harvest.waitless, (struct meeting){add_instant, close_piece_of_instants},
                KIND_CPU);
    join_pushed_pieces(tally, &harvest.pushed);
    buffer_free(&harvest.pieces);
    buffer_free(&harvest.waitless);
    buffer_free(&harvest.pushed);
    buffer_free(&harvest.pauses);
}
