/* Where answers go. */
#ifndef SESSION_QUERIES_OUTLET_H
#define SESSION_QUERIES_OUTLET_H

#include "core/answer.h"

struct outlet {
    /* Takes over the answer. */
    void (*deliver)(void *context, struct answer *answer);
    /* Whether this ticket's updates should be dropped, and its other answers wait, for now. May be
     * NULL. */
    bool (*is_full)(void *context, uint64_t ticket);
    void *context;
};

bool outlet_is_full(struct outlet outlet, uint64_t ticket);
void outlet_fail(struct outlet outlet, uint64_t ticket, const struct error *error);

/* Delivers the answer, or word that memory ran out while it was filled in. Takes NULL too. */
void outlet_deliver(struct outlet outlet, struct answer *answer);

#endif
