/* The steps by which a recorded target's parts get into a session. */
#ifndef SESSION_RECORDINGS_RESTORE_H
#define SESSION_RECORDINGS_RESTORE_H

#include "core/recording.h"
#include "session/session.h"

/* An empty session that begins at `time`. */
struct session *restore_begin(const struct recorded_target *recorded, size_t memory, int64_t time);

void restore_target(struct target *target, const struct target_info *info);

/* Tells the session what its records are. It may be told again. */
void restore_sampling(struct session *session, const struct recorded_target *target);

/* Those of its threads and its sites. */
void restore_names(struct session *session, const struct recorded_target *target);

/* Fills `ids` with history's id, and a reference, for each stack number that a sample may have.
 * `numbers` has those of the sites, or is NULL if they are their positions. */
void restore_stacks(struct history *history, const struct recorded_target *target,
                    const size_t *numbers, struct time_range time, struct buffer *ids);

/* Its start must be on the session's clock. One that finds no room is counted as lost. */
void restore_transaction(struct session *session, const struct recorded_transaction *recorded);

static inline struct record restore_record(const struct recorded_sample *sample,
                                           const uint32_t *ids)
{
    return (struct record){.start = sample->start,
                           .weight = sample->weight,
                           .duration = sample->duration,
                           .thread = sample->thread,
                           .stack = ids[sample->stack],
                           .samples = sample->count,
                           .kind = sample->kind,
                           .state = sample->state};
}

/* Each site becomes code of this size at an address of its own. */
#define RESTORE_SITE_SIZE 16
#define RESTORE_LOADED_AT (TIME_EARLIEST + 1)

/* The first is false if there was no room, and the second counts that as a loss. */
bool restore_code(struct codemap *map, size_t number, const struct recorded_site *site);
void restore_site(struct session *session, size_t number, const struct recorded_site *site);

/* What stands for the site at this place in a stack, counted from the leaf. A caller is named by
 * the byte before its return address. */
static inline uint64_t restore_address(size_t number, uint32_t place)
{
    return (number + 1) * RESTORE_SITE_SIZE + (place > 0);
}

#endif
