/* The names of all remote targets, in one code map.
 *
 * A fleet runs the same code on many hosts, so each site is kept once, at an address of its own. An
 * address is never used again. */
#ifndef SESSION_RECORDINGS_REMOTE_NAMES_H
#define SESSION_RECORDINGS_REMOTE_NAMES_H

#include "core/recording.h"
#include "session/history/codemap.h"

/* Zero it and create `code`. */
struct remote_names {
    struct codemap *code;
    struct table sites; /* a site's hash -> its number, and the round in which it was last used */
    uint64_t count;     /* of the numbers given out */
    uint16_t round;
};

void remote_names_free(struct remote_names *names);
size_t remote_names_bytes(const struct remote_names *names);

/* Fills `numbers` with a size_t for each of `sites`, as session/recordings/restore.h takes them.
 * Returns how many found no room, and got 0, which has no name. */
size_t remote_names_find(struct remote_names *names, const struct buffer *sites,
                         struct buffer *numbers);

/* Begins a round, and forgets the sites that were not used in the last `rounds` of them. */
void remote_names_sweep(struct remote_names *names, uint16_t rounds);

#endif
