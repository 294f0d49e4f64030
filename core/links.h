/* Whose time a row of a profile is: which target's, and which transaction's.
 *
 * Links multiply a profile's rows, so only a profile that is `linked` has any. Link 0 is nobody's.
 * As the profile fills up, rows get only their target's link, so that no stack is lost to links. */
#ifndef CORE_LINKS_H
#define CORE_LINKS_H

#include "core/profile.h"

struct link_target {
    const char *host;
    uint32_t pid;
    int64_t started; /* as in struct target_info */
    const char *runtime;
    const struct tag *labels; /* "service" and "host" are among them */
    size_t label_count;
};

/* All zeros for time outside any transaction. */
struct link_transaction {
    uint8_t trace_id[16];
    uint8_t span_id[8];
    const char *name;
    const char *status;
    int64_t start; /* nanoseconds since the Unix epoch */
    const struct tag *tags;
    size_t tag_count;
};

struct link {
    uint32_t owner; /* the link of the target alone, which may be this one */
    const struct link_target *target;
    struct link_transaction transaction;
};

/* Both copy what they are given, and return a link, which is added unless it is there. Adding a
 * transaction again brings its name, status and tags up to date. */
uint32_t links_add_target(struct profile *profile, const struct link_target *target);
uint32_t links_add_transaction(struct profile *profile, uint32_t owner,
                               const struct link_transaction *transaction);

/* With link 0. */
size_t links_count(const struct profile *profile);
const struct link *links_at(const struct profile *profile, uint32_t index);

/* The narrowest link that holds all the others: the one transaction, the one target, or 0. */
uint32_t links_common(const struct profile *profile);

/* The value of a label, or NULL. */
const char *link_label(const struct link *link, const char *key);

static inline bool link_has_transaction(const struct link *link)
{
    return link->transaction.name != NULL;
}

#endif
