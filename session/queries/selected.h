/* A transaction that a query has chosen, whether it is in a list or in a bundle. */
#ifndef SESSION_QUERIES_SELECTED_H
#define SESSION_QUERIES_SELECTED_H

#include "session/session.h"
#include "session/transactions/bundle.h"

struct selected {
    struct session *session;
    struct transaction *transaction; /* or NULL, if it is packed */
    const struct packed *packed;
};

/* These two take and give up a reference. Without one it is valid until the store changes. */
static inline void selected_get(struct selected selected)
{
    if (selected.transaction)
        transaction_get(selected.transaction);
    else
        packed_bundle(selected.packed)->references++;
}

static inline void selected_put(struct selected selected)
{
    if (selected.transaction)
        transaction_put(&selected.session->transactions, selected.transaction);
    else
        bundle_put(&selected.session->transactions, packed_bundle(selected.packed));
}

static inline struct time_range selected_time(struct selected selected)
{
    if (selected.transaction)
        return (struct time_range){selected.transaction->start, selected.transaction->end};
    return packed_time(selected.packed);
}

/* The whole of it, until transactions_tidy(), which a reader calls too. NULL when out of memory. */
static inline struct transaction *selected_borrow(struct selected selected)
{
    return selected.transaction ? selected.transaction
                                : packed_borrow(&selected.session->transactions, selected.packed);
}

#endif
