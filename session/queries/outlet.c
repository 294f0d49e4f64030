/* Where answers go. */
#include "session/queries/outlet.h"

bool outlet_is_full(struct outlet outlet, uint64_t ticket)
{
    return outlet.is_full && outlet.is_full(outlet.context, ticket);
}

void outlet_fail(struct outlet outlet, uint64_t ticket, const struct error *error)
{
    struct answer *answer = answer_create(ticket);

    answer_fail(answer, error);
    outlet.deliver(outlet.context, answer);
}

void outlet_deliver(struct outlet outlet, struct answer *answer)
{
    struct error error;

    if (answer && answer_is_damaged(answer) && !error_no_memory(&error))
        answer_fail(answer, &error);
    if (answer)
        outlet.deliver(outlet.context, answer);
}
