/* A session's transactions, within a byte budget of their own.
 *
 * A transaction holds slices: the intervals for which threads ran it. They meet the samples only
 * when a profile is asked for (session/queries/join.h), so a sample costs the same however many
 * transactions are open, and slices and samples may arrive in either order. */
#ifndef SESSION_TRANSACTIONS_TRANSACTIONS_H
#define SESSION_TRANSACTIONS_TRANSACTIONS_H

#include <sys/queue.h>

#include "core/buffer.h"
#include "core/clock.h"
#include "core/limit.h"
#include "core/profile.h"
#include "core/table.h"
#include "session/transactions/labels.h"

/* These hold for the part of a transaction that is in history. */
#define TRANSACTION_MAX_SLICES LIMIT_SLICES
#define TRANSACTION_MAX_CHILDREN LIMIT_CHILDREN

/* In these, `end` is TIME_LATEST while they last. Neither counts beyond its transaction. */
struct slice {
    int64_t start;
    int64_t end;
    uint32_t thread;
    uint32_t span; /* the number of the child span that the thread ran, or 0 */
};

struct child_span {
    int64_t start;
    int64_t end;
    uint64_t key;
    struct labels *labels;
    enum span_role role;
    uint32_t number; /* from 1, in order of beginning */
    uint32_t parent; /* the number of the child that it is in, or 0 */
    uint8_t span_id[8];
};

/* What most transactions lack.
 *
 * Samples are *folded* into a profile as they leave history. A traced transaction folds its own.
 * Attached ones overlap, and would each fold the same samples. So they form a chain in order of
 * start, and each folds all threads, but only up to the start of the next. Its own samples are
 * then in its fold and all the later ones. */
struct transaction_extra {
    struct buffer children;                        /* struct child_span, in order of start */
    struct profile *folded[KIND_COUNT - KIND_CPU]; /* by kind - KIND_CPU */
    uint32_t children_begun;
    int64_t folded_until; /* for a traced one */
    struct transaction *earlier;
    struct transaction *later;
};

struct transaction {
    TAILQ_ENTRY(transaction) link;
    int64_t start;
    int64_t end;      /* TIME_LATEST while it is open */
    int64_t last_end; /* of it and all that are before it in the list of ended ones */
    uint64_t key;     /* of its span, or 0 if a client attached it */
    uint8_t trace_id[16];
    uint8_t span_id[8];
    struct labels *labels;
    struct buffer slices; /* struct slice, in order of start */
    struct transaction_extra *extra;
    uint32_t references;
    uint32_t bytes; /* charged to the budget */
    uint32_t kept_bytes;
    uint8_t role; /* enum span_role */
    bool all_threads;
    bool incomplete;
    bool too_early; /* it was back-dated to before history */
    bool dropped;   /* no longer in the store */
    bool marked;    /* by an SDK */
    bool sampled;   /* its SDK wants samples of it */
    bool failed;
    bool kept;    /* it is to outlive history */
    bool retired; /* it is kept, and those that ended with it are gone */
};

TAILQ_HEAD(transaction_list, transaction);
TAILQ_HEAD(bundle_list, bundle);

struct transactions {
    struct transaction_list open;
    struct transaction_list ended;      /* in the order in which they ended */
    struct transaction_list retired;    /* likewise */
    struct bundle_list shelf;           /* more of the ended; see session/transactions/shelf.h */
    struct transaction *next_to_shelve; /* the first of `ended` that it has not looked at */
    struct table by_span_id;            /* that of a marked transaction or of its child */
    struct table by_key;                /* the key of a transaction or of a child span */
    struct label_pool labels;
    struct transaction *last_chained;
    struct buffer just_ended; /* struct transaction *, each with a reference for the taker */
    int64_t dropped_until;    /* those that ended by then may be gone */
    int64_t leaving_until;    /* history is giving up those that ended by then */
    int64_t longest;          /* no ended one is longer */
    struct buffer lent;       /* struct transaction *, each with a reference */
    uint64_t begun;
    size_t open_count;
    size_t most_open;
    size_t sampled;    /* of the open ones */
    size_t kept_bytes; /* of the retired, and of kept ones' folds; these are outside the budget */
    size_t bytes;
    size_t budget;
};

void transactions_init(struct transactions *store, size_t budget);
void transactions_free(struct transactions *store);
size_t transactions_bytes(const struct transactions *store);

/* Retires the oldest ended transactions, but never `spared`, until the budget is kept. False if
 * that was not enough, or if the process is short of memory: all stores' budgets add up to more
 * than it has, and nothing can take back what open transactions hold. */
bool transactions_make_room(struct transactions *store, const struct transaction *spared);

/* A new, open transaction that the store owns. The oldest ended ones make room for it.
 * NULL if the open ones fill the budget or are too many, or memory is short. */
struct transaction *transactions_begin(struct transactions *store, int64_t time,
                                       const struct event_span *span);

/* Does nothing to one that has ended. */
void transactions_end(struct transactions *store, struct transaction *transaction, int64_t time);

/* Takes it out of the store. It lives on for those who hold a reference. */
void transactions_drop(struct transactions *store, struct transaction *transaction);

/* Likewise, but it is not missed, because it is on the shelf. */
void transactions_remove(struct transactions *store, struct transaction *transaction);

/* Takes over one that is back from the shelf, and returns it. Its place among the ended is looked
 * for from `after` on, or from the first if that is NULL. */
struct transaction *transactions_insert(struct transactions *store, struct transaction *transaction,
                                        struct transaction *after);

/* Drops an ended one, or if it is kept, moves it to the retired. */
void transactions_retire(struct transactions *store, struct transaction *transaction);

/* Retires one that had been dropped before it was judged to be kept. */
void transactions_rescue(struct transactions *store, struct transaction *transaction);

/* The one to drop if the kept take too much memory, or NULL. Those that leave history together
 * are all folded before any is retired, so it may be one of them. */
struct transaction *transactions_first_to_go(const struct transactions *store);

/* The first takes over a reference, and returns the transaction, or NULL when out of memory. It
 * stays valid until the second is called. */
struct transaction *transactions_lend(struct transactions *store, struct transaction *transaction);
void transactions_tidy(struct transactions *store);

/* Lets it be found by this span id, its own or a child's, without a search. */
void transactions_index(struct transactions *store, struct transaction *transaction,
                        const uint8_t span_id[8]);
struct transaction *transactions_find(const struct transactions *store, const uint8_t span_id[8]);

/* Drops the oldest open traced transaction, if it is that old. Its span may never end. */
bool transactions_drop_stuck(struct transactions *store, int64_t began_before);

struct transaction *transaction_get(struct transaction *transaction);
void transaction_put(struct transactions *store, struct transaction *transaction);

/* Each is false, and marks the transaction incomplete, if it did not fit. */
bool transaction_enter(struct transactions *store, struct transaction *transaction, uint32_t thread,
                       int64_t time);
bool transaction_enter_child(struct transactions *store, struct transaction *transaction,
                             uint32_t number, uint32_t thread, int64_t time);
bool transaction_begin_child(struct transactions *store, struct transaction *transaction,
                             int64_t time, const struct event_span *span);

void transaction_leave(struct transaction *transaction, uint32_t thread, int64_t time);

/* Lets go of what a child holds. The caller takes it out of the list. */
void transaction_release_child(struct transactions *store, const struct transaction *transaction,
                               const struct child_span *child);

/* Frees the slices and child spans that were over by `horizon`, and charges the budget anew. */
void transaction_prune(struct transactions *store, struct transaction *transaction,
                       int64_t horizon);

/* Creates `extra` if need be. NULL when out of memory. */
struct transaction_extra *transaction_extend(struct transaction *transaction);

/* Charges the budget with what it takes now. */
void transaction_charge(struct transactions *store, struct transaction *transaction);

/* These four are in session/transactions/child_spans.c. */

/* If it has all the children that it can, the shortest that has ended becomes part of its parent.
 * Returns whether one did. */
bool transaction_shed_child(struct transactions *store, struct transaction *transaction);

/* The latest open child with this key, or NULL. */
struct child_span *transaction_find_child(const struct transaction *transaction, uint64_t key);

/* The child with this number, or NULL if there is none any more. */
struct child_span *transaction_numbered_child(const struct transaction *transaction,
                                              uint32_t number);

/* Whether the child numbered `inner` is the one numbered `outer`, or lies within it. */
bool transaction_is_within(const struct transaction *transaction, uint32_t inner, uint32_t outer);

/* These three are in session/transactions/folds.c. */

/* Puts an attached transaction at the end of the chain. False, and incomplete, if it cannot. */
bool transaction_chain(struct transactions *store, struct transaction *transaction);
void transaction_unchain(struct transactions *store, struct transaction_extra *extra);

/* Adds what was folded of it to `profile`, as far as `query` wants it. */
void transaction_unfold(const struct transaction *transaction, const struct query *query,
                        struct profile *profile);

static inline size_t transaction_child_count(const struct transaction *transaction)
{
    return transaction->extra ? BUFFER_COUNT(&transaction->extra->children, struct child_span) : 0;
}

static inline struct child_span *transaction_child(const struct transaction *transaction,
                                                   size_t index)
{
    return &BUFFER_ITEMS(&transaction->extra->children, struct child_span)[index];
}

static inline bool transactions_has_ended(const struct transactions *store)
{
    return !TAILQ_EMPTY(&store->ended) || !TAILQ_EMPTY(&store->shelf);
}

static inline bool transaction_is_open(const struct transaction *transaction)
{
    return transaction->end == TIME_LATEST;
}

#endif
