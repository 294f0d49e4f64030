/* Makes a session of a recorded target, which then answers queries as the live one did. */
#ifndef SESSION_RESTORE_H
#define SESSION_RESTORE_H

#include "core/recording.h"
#include "session/session.h"

/* The session has ended, and its clock is Unix time. It may take `memory` bytes, and counts what
 * does not fit as lost. NULL when out of memory. */
struct session *restore_session(const struct recorded_target *target, size_t memory);

/* Each site becomes code of this size at an address of its own. */
#define RESTORE_SITE_SIZE 16

void restore_site(struct session *session, size_t number, const struct recorded_site *site);

/* What stands for the site at this place in a stack, counted from the leaf. A caller is named by
 * the byte before its return address. */
static inline uint64_t restore_address(size_t number, uint32_t place)
{
    return (number + 1) * RESTORE_SITE_SIZE + (place > 0);
}

#endif
