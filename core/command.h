/* What a client asks of the owner of history. Each is answered under its ticket (core/answer.h),
 * and the last answer says so. */
#ifndef CORE_COMMAND_H
#define CORE_COMMAND_H

#include "core/event.h"
#include "core/query.h"

enum command_type {
    COMMAND_PROFILE,      /* one profile, once it is final */
    COMMAND_RECORD,       /* one profile of all that happens until COMMAND_STOP */
    COMMAND_FOLLOW,       /* a profile of each `interval` */
    COMMAND_WATCH,        /* each transaction as it ends, with its profile if `profiles` */
    COMMAND_TRANSACTIONS, /* a list of them */
    COMMAND_TARGETS,      /* a list of them */
    COMMAND_BATCH,   /* a recording of (from, to] for a fleet, in a profile with nothing else */
    COMMAND_ATTACH,  /* begins a transaction; answered at once, and again with its profile */
    COMMAND_DEMAND,  /* `demanded` is sampled for `interval`; answered with its targets */
    COMMAND_WINDOWS, /* each change of one target's window */

    /* These act on the earlier command with the same ticket, and have no answer of their own. */
    COMMAND_STOP, /* ends an attached transaction now, or a recording, at its `to` if it has one */
    COMMAND_CANCEL, /* nobody wants its answers any more */
};

/* For ATTACH and STOP, the query describes the transaction: its target, threads, ids, name,
 * status and tags, its start (`last` or `from`), and the kind of its profile. */
struct command {
    enum command_type type;
    uint64_t ticket;
    struct query query;
    int64_t interval;
    unsigned demanded; /* a set of kinds */
    bool profiles;
    bool confirm; /* FOLLOW and WATCH: an empty first answer says that it has begun */
};

/* Whether the viewers' token may give it. A new type may not, until it is listed here. */
static inline bool command_only_reads(enum command_type type)
{
    return type == COMMAND_PROFILE || type == COMMAND_FOLLOW || type == COMMAND_WATCH ||
           type == COMMAND_TRANSACTIONS || type == COMMAND_TARGETS || type == COMMAND_WINDOWS ||
           type == COMMAND_CANCEL;
}

#endif
