/* Accounts for the time in which no thread ran a transaction. */
#include "session/queries/awaits.h"

#include "core/util.h"
#include "session/queries/pauses.h"

#define AWAITING "[awaiting]"

static void add_wait(struct tally *tally, const char *span, int64_t from, int64_t to)
{
    const char *focus = tally->query->focus;

    if (!focus || strcmp(focus, AWAITING) == 0 || strcmp(focus, span) == 0)
        profile_add_marker(tally->profile, FRAME_AWAIT, AWAITING, span[0] ? span : NULL,
                           from + tally->session->wall_offset, to - from);
}

/* How far the children have been read. Time only moves on, so no gap reads them all again. */
struct sweep {
    const struct transaction *transaction;
    const struct buffer *pauses;
    size_t begun;
    size_t open; /* the position of the last of those that has not ended, plus one */
};

static void sweep_to(struct sweep *sweep, int64_t time)
{
    while (sweep->begun < transaction_child_count(sweep->transaction) &&
           transaction_child(sweep->transaction, sweep->begun)->start <= time)
        sweep->open = ++sweep->begun;
    while (sweep->open && transaction_child(sweep->transaction, sweep->open - 1)->end <= time)
        sweep->open--;
}

static void add_spans(struct tally *tally, struct sweep *sweep, int64_t from, int64_t to)
{
    while (from < to) {
        sweep_to(sweep, from);

        const struct child_span *open =
            sweep->open ? transaction_child(sweep->transaction, sweep->open - 1) : NULL;
        int64_t until = open ? MIN(to, open->end) : to;

        if (sweep->begun < transaction_child_count(sweep->transaction))
            until = MIN(until, transaction_child(sweep->transaction, sweep->begun)->start);
        add_wait(tally, open ? labels_find(open->labels, LABEL_NAME) : "", from, until);
        from = until;
    }
}

static void add_gap(struct tally *tally, struct sweep *sweep, int64_t from, int64_t to)
{
    for (struct time_range left = {from, to}; left.start < left.end;) {
        struct time_range part = pauses_take_awaiting(tally, sweep->pauses, &left);

        add_spans(tally, sweep, part.start, part.end);
    }
}

void awaits_add(struct tally *tally, const struct transaction *transaction, int64_t from,
                int64_t to, const struct buffer *pauses)
{
    struct sweep sweep = {.transaction = transaction, .pauses = pauses};

    if (tally->query->threads.size)
        return;
    for (size_t i = 0; i < BUFFER_COUNT(&transaction->slices, struct slice) && from < to; i++) {
        const struct slice *slice = &BUFFER_ITEMS(&transaction->slices, struct slice)[i];

        add_gap(tally, &sweep, from, MIN(slice->start, to));
        from = MAX(from, slice->end);
    }
    add_gap(tally, &sweep, from, to);
}
