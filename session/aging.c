/* Packs old history, and in the end gives its memory back. */
#include "session/aging.h"

#include "core/limit.h"
#include "core/util.h"
#include "session/queries/join.h"
#include "session/transactions/shelf.h"

#define FOLDS_PER_CALL 32

/* Most queries are about the last moments, and late events come within them. */
#define PACKING_AGE (4 * SECOND)

int64_t aging_next_horizon(const struct session *session)
{
    if (history_chunk_count(&session->history) < 2)
        return TIME_LATEST;
    return MAX(session->history.horizon, history_chunk(&session->history, 0)->end);
}

bool aging_pack(struct session *session, int64_t now)
{
    /* A file has a clock of its own, and is read for speed. */
    if (session_has_ended(session) || !(session_is_live(session) || session->remote))
        return false;

    int64_t final = session_final(session, NEED_SPANS);
    struct time_range time = {session_oldest(session), MIN(now, final) - PACKING_AGE};
    bool shelved = shelf_fill(&session->transactions, time);

    return history_pack(&session->history, now - PACKING_AGE) || shelved;
}

static bool has_room(const struct transactions *store)
{
    return transactions_bytes(store) <= store->budget;
}

/* Adds to the transaction's folds its own part of (from, to], or all of it if it is chained. */
static void fold(struct session *session, struct transaction *transaction, int64_t from, int64_t to)
{
    struct query everything = {0};

    for (enum kind kind = KIND_CPU; kind < KIND_COUNT && from < to; kind++) {
        struct profile **folded = &transaction->extra->folded[kind - KIND_CPU];

        if (!((KINDS_OF_TIME | session->history.kinds) & KIND_BIT(kind)))
            continue;
        if (!*folded)
            *folded = profile_create(kind, LIMIT_FOLDED);
        transaction->incomplete |= !*folded;
        if (!*folded)
            continue;

        struct tally tally = {.session = session, .query = &everything, .profile = *folded};
        if (transaction->key)
            join_transactions(&tally, &transaction, 1, to);
        else
            join_range(&tally, from, to);
        tally_settle(&tally);
        history_count_losses(&session->history, from, MIN(to, transaction->end), to,
                             &(*folded)->losses);
    }
    transaction_prune(&session->transactions, transaction, transaction->key ? to : TIME_EARLIEST);
}

/* Returns whether it took work. One that only waited needs no samples, and so no folding. */
static bool fold_traced(struct session *session, struct transaction *transaction, int64_t horizon)
{
    const struct slice *first = BUFFER_ITEMS(&transaction->slices, struct slice);

    if (!transaction->slices.size || first->start >= horizon ||
        (transaction->extra && transaction->extra->folded_until >= MIN(horizon, transaction->end)))
        return false;
    if (!transaction_extend(transaction)) {
        transaction->incomplete = true;
        return false;
    }

    bool fits = transaction->kept || transaction->extra->folded[0] ||
                transactions_make_room(&session->transactions, transaction);
    transaction->incomplete |= !fits;
    fold(session, transaction, fits ? transaction->start : horizon, horizon);
    transaction->extra->folded_until = horizon;
    return true;
}

static int order_by_start(const void *a, const void *b)
{
    return COMPARE((*(struct transaction *const *)a)->start,
                   (*(struct transaction *const *)b)->start);
}

/* Adds the newcomers to the chain, and folds each stretch between two starts once. */
static void fold_attached(struct session *session, struct buffer *newcomers, int64_t horizon)
{
    struct transactions *store = &session->transactions;
    struct transaction *owner = store->last_chained;
    int64_t from = session->history.horizon;

    buffer_sort(newcomers, sizeof(struct transaction *), order_by_start);
    for (size_t i = 0; i < BUFFER_COUNT(newcomers, struct transaction *); i++) {
        struct transaction *next = BUFFER_ITEMS(newcomers, struct transaction *)[i];
        bool last = i + 1 == BUFFER_COUNT(newcomers, struct transaction *);

        if (next->dropped || !transaction_chain(store, next))
            continue;
        /* With no room for a fold of its own, it misses the time until the next that has one. */
        if (owner && !last && !has_room(store)) {
            next->incomplete = true;
            continue;
        }
        if (owner)
            fold(session, owner, from, next->start);
        from = MAX(from, next->start);
        owner = next;
    }
    if (owner)
        fold(session, owner, from, horizon);
}

struct sweep {
    struct session *session;
    int64_t horizon;
    int folds;
    /* struct transaction *: attached, and not yet chained. Each has a reference, because making
     * room for a later fold may drop it. */
    struct buffer newcomers;
};

static void sweep_free(struct sweep *sweep)
{
    for (size_t i = 0; i < BUFFER_COUNT(&sweep->newcomers, struct transaction *); i++)
        transaction_put(&sweep->session->transactions,
                        BUFFER_ITEMS(&sweep->newcomers, struct transaction *)[i]);
    buffer_free(&sweep->newcomers);
}

/* False once enough has been done for one call. */
static bool visit(struct sweep *sweep, struct transaction *transaction)
{
    if (transaction->start >= sweep->horizon ||
        (transaction->end <= sweep->horizon && !transaction->kept))
        return true;
    if (transaction->key)
        sweep->folds += fold_traced(sweep->session, transaction, sweep->horizon);
    else if (!transaction->extra &&
             buffer_append(&sweep->newcomers, &transaction, sizeof(struct transaction *)))
        transaction_get(transaction);
    else
        transaction->incomplete |= !transaction->extra;
    return sweep->folds < FOLDS_PER_CALL;
}

static bool visit_all(struct sweep *sweep)
{
    struct transactions *store = &sweep->session->transactions;
    struct transaction *transaction;
    int64_t longest = 0;

    store->leaving_until = sweep->horizon;
    shelf_revive(store, sweep->horizon);
    for (struct transaction *open = TAILQ_FIRST(&store->open), *next; open; open = next) {
        next = TAILQ_NEXT(open, link);
        /* One that lived through a loss may have lost its end, and would stay open for ever. */
        if (open->key && !open->marked && open->incomplete && open->start <= sweep->horizon)
            transactions_end(store, open, sweep->session->history.last_tick);
        else if (!visit(sweep, open))
            return false;
    }
    /* Some were retired early, to make room. */
    TAILQ_FOREACH_REVERSE (transaction, &store->retired, transaction_list, link) {
        if (transaction->last_end <= sweep->session->history.horizon)
            break;
        if (!visit(sweep, transaction))
            return false;
    }
    TAILQ_FOREACH (transaction, &store->ended, link) {
        /* They are listed nearly in order of their end. */
        if (transaction->end - store->longest > sweep->horizon + SECOND)
            return true;
        if (!visit(sweep, transaction))
            return false;
        if (transaction->end > sweep->horizon)
            longest = MAX(longest, transaction->end - transaction->start);
    }
    store->longest = longest;
    return true;
}

static void drop_transactions(struct transactions *store, int64_t horizon)
{
    shelf_age(store, horizon);
    for (struct transaction *old = TAILQ_FIRST(&store->ended), *next;
         old && old->end <= horizon + SECOND; old = next) {
        next = TAILQ_NEXT(old, link);
        if (old->end <= horizon)
            transactions_retire(store, old);
    }
}

void aging_evict(struct session *session,
                 void (*last_chance)(void *context, struct session *session, int64_t horizon),
                 void *context)
{
    int64_t horizon = aging_next_horizon(session);
    struct sweep sweep = {.session = session, .horizon = horizon};
    const struct time_range *rests = BUFFER_ITEMS(&session->untraced, struct time_range);
    bool swept = visit_all(&sweep);

    if (swept) {
        last_chance(context, session, horizon);
        drop_transactions(&session->transactions, horizon);
        fold_attached(session, &sweep.newcomers, horizon);
    }
    sweep_free(&sweep);
    if (!swept)
        return;
    history_evict(&session->history);
    spans_prune(&session->spans);
    while (session->untraced.size && rests[0].end <= horizon)
        buffer_consume(&session->untraced, sizeof *rests);
    /* The tallies of a saved trace are not named until its end. */
    if (session_is_live(session)) {
        marks_prune(&session->marks, horizon);
        codemap_prune(session->code, horizon);
        thread_names_prune(&session->thread_names, horizon);
    }
}

bool aging_fold_kept(struct session *session)
{
    struct sweep sweep = {.session = session, .horizon = TIME_LATEST - SECOND};
    bool swept = visit_all(&sweep);

    sweep_free(&sweep);
    return swept;
}

void aging_strip(struct session *session)
{
    drop_transactions(&session->transactions, TIME_LATEST - SECOND);
    spans_prune(&session->spans);
    marks_free(&session->marks);
    history_free(&session->history);
    history_init(&session->history, 0);
    session->history.horizon = session->ended;
    thread_names_prune(&session->thread_names, TIME_LATEST);
    session_drop_code(session);
}
