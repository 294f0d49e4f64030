/* Tells a linked profile whose time it is being given. */
#include "session/queries/linking.h"

#include "core/links.h"
#include "core/util.h"
#include "session/history/times.h"
#include "session/transactions/shelf.h"

/* A thread's time in a transaction. */
struct hold {
    struct slice slice;
    const struct transaction *transaction; /* or NULL, if it is packed */
    const struct packed *packed;
    uint32_t link; /* 0 until a sample needs it */
};

static uint32_t link_target(struct profile *profile, const struct session *session)
{
    const struct target *target = &session->target;

    if (!profile->linked)
        return 0;
    return links_add_target(
        profile, &(struct link_target){target->host, target->pid, target->started, target->runtime,
                                       BUFFER_ITEMS(&target->labels, struct tag),
                                       BUFFER_COUNT(&target->labels, struct tag)});
}

uint32_t linking_transaction(struct profile *profile, const struct session *session,
                             const struct transaction *transaction)
{
    struct tag tags[QUERY_MAX_TAGS];
    size_t position = 0;

    if (!profile->linked)
        return 0;

    struct link_transaction link = {.name = labels_find(transaction->labels, LABEL_NAME),
                                    .status = labels_find(transaction->labels, LABEL_STATUS),
                                    .start = transaction->start + session->wall_offset,
                                    .tags = tags};
    memcpy(link.trace_id, transaction->trace_id, sizeof link.trace_id);
    memcpy(link.span_id, transaction->span_id, sizeof link.span_id);
    for (struct tag tag; labels_next_tag(transaction->labels, &position, &tag);)
        tags[link.tag_count++] = tag;
    return links_add_transaction(profile, link_target(profile, session), &link);
}

/* An attached transaction is one client's view of threads that others may be running. */
static void add_holds(struct linking *linking, const struct transaction *transaction,
                      const struct packed *packed, int64_t from)
{
    if (!transaction->key || transaction->start >= linking->to)
        return;
    for (size_t i = 0; i < BUFFER_COUNT(&transaction->slices, struct slice); i++) {
        struct hold hold = {BUFFER_ITEMS(&transaction->slices, struct slice)[i],
                            packed ? NULL : transaction, packed, 0};

        hold.slice.end = MIN(hold.slice.end, transaction->end);
        if (hold.slice.start < MIN(hold.slice.end, linking->to) && hold.slice.end > from)
            BUFFER_PUSH(&linking->holds, hold);
    }
}

static int order_holds(const void *left, const void *right)
{
    const struct slice *a = &((const struct hold *)left)->slice;
    const struct slice *b = &((const struct hold *)right)->slice;

    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->start, b->start);
}

struct linking linking_make(struct profile *profile, struct session *session, int64_t from,
                            int64_t to)
{
    struct linking linking = {profile, session, to, link_target(profile, session), {0}};
    const struct transaction *transaction;

    if (!linking.target)
        return linking;

    struct shelf_walk walk = shelf_walk(&session->transactions, from, to);
    for (const struct packed *packed; (packed = shelf_next(&walk));) {
        struct transaction *copy = packed_unpack(&session->transactions, packed);

        linking.holds.failed |= !copy;
        if (!copy)
            break;
        add_holds(&linking, copy, packed, from);
        transaction_put(&session->transactions, copy);
    }
    TAILQ_FOREACH_REVERSE (transaction, &session->transactions.ended, transaction_list, link) {
        if (transaction->last_end <= from)
            break;
        add_holds(&linking, transaction, NULL, from);
    }
    TAILQ_FOREACH (transaction, &session->transactions.open, link)
        add_holds(&linking, transaction, NULL, from);
    profile->flags |= linking.holds.failed ? PROFILE_LINKS_LOST : 0;
    profile->flags |= session_was_crowded(session, from) ? PROFILE_CROWDED_OUT : 0;
    profile->flags |= session_was_withheld(session, from) ? PROFILE_WITHHELD : 0;
    buffer_sort(&linking.holds, sizeof(struct hold), order_holds);
    return linking;
}

void linking_free(struct linking *linking)
{
    buffer_free(&linking->holds);
}

/* The first hold of `thread` that lasts until `instant`, or NULL. */
static struct hold *find_hold(const struct linking *linking, uint32_t thread, int64_t instant)
{
    struct hold *holds = BUFFER_ITEMS(&linking->holds, struct hold);
    size_t count = BUFFER_COUNT(&linking->holds, struct hold);
    size_t low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct slice *slice = &holds[middle].slice;

        if (slice->thread < thread || (slice->thread == thread && slice->end < instant))
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && holds[low].slice.thread == thread ? &holds[low] : NULL;
}

static uint32_t link_hold(const struct linking *linking, const struct hold *hold)
{
    struct transaction outline = hold->packed ? packed_outline(hold->packed) : *hold->transaction;

    return linking_transaction(linking->profile, linking->session, &outline);
}

uint32_t linking_next(struct linking *linking, const struct record *record, int64_t start,
                      int64_t *end)
{
    const struct buffer *ticks = &linking->session->history.ticks;
    int64_t last = MIN(record_end(record), linking->to);
    size_t next = times_up_to(ticks, start);
    /* A runtime's sampler sees a thread only at its ticks, and each stands for the time before. */
    bool ticked = !linking->session->kernel_sampled && next < times_count(ticks);
    int64_t instant = ticked ? MIN(times_at(ticks, next), last) : start + 1;
    struct hold *hold = find_hold(linking, record->thread, instant);

    *end = last;
    if (!hold)
        return linking->target;

    bool inside = hold->slice.start < instant;
    int64_t edge = inside ? hold->slice.end : hold->slice.start;
    if (edge < last)
        *end = ticked ? times_at(ticks, times_up_to(ticks, edge) - 1) : edge;
    if (inside && !hold->link)
        hold->link = link_hold(linking, hold);
    return inside ? hold->link : linking->target;
}
