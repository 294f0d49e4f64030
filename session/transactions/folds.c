/* What was folded into transactions as it left history, and the chain of the attached ones. */
#include "session/transactions/transactions.h"

#include "core/util.h"

bool transaction_chain(struct transactions *store, struct transaction *transaction)
{
    if (!transaction_extend(transaction)) {
        transaction->incomplete = true;
        return false;
    }
    transaction->extra->earlier = store->last_chained;
    if (store->last_chained)
        store->last_chained->extra->later = transaction;
    store->last_chained = transaction;
    return true;
}

/* Its folds are part of every earlier transaction, so the one before it takes them over. */
void transaction_unchain(struct transactions *store, struct transaction_extra *extra)
{
    struct transaction_extra *heir = extra->earlier ? extra->earlier->extra : NULL;

    for (size_t i = 0; i < COUNT_OF(extra->folded); i++) {
        if (heir && !heir->folded[i]) {
            heir->folded[i] = extra->folded[i];
        } else {
            if (heir && extra->folded[i])
                profile_merge(heir->folded[i], extra->folded[i], &(struct query){0});
            profile_destroy(extra->folded[i]);
        }
        extra->folded[i] = NULL;
    }
    if (heir) {
        heir->later = extra->later;
        transaction_charge(store, extra->earlier);
    }
    *(extra->later ? &extra->later->extra->earlier : &store->last_chained) = extra->earlier;
    extra->earlier = extra->later = NULL;
}

void transaction_unfold(const struct transaction *transaction, const struct query *query,
                        struct profile *profile)
{
    struct query narrowed = *query;
    struct buffer threads = {0};

    if (!transaction->extra)
        return;
    if (!transaction->key && !transaction->all_threads) {
        for (size_t i = 0; i < BUFFER_COUNT(&transaction->slices, struct slice); i++) {
            uint32_t thread = BUFFER_ITEMS(&transaction->slices, struct slice)[i].thread;

            if (query_wants_thread(query, thread))
                BUFFER_PUSH(&threads, thread);
        }
        if (!threads.size)
            return;
        narrowed.threads = threads;
    }
    for (; transaction; transaction = transaction->extra->later) {
        if (transaction->extra->folded[profile->kind - KIND_CPU])
            profile_merge(profile, transaction->extra->folded[profile->kind - KIND_CPU], &narrowed);
    }
    buffer_free(&threads);
}
