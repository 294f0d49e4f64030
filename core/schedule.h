/* A schedule: which kinds are sampled in turn, as in cpu+wall:10s,alloc:1m,sleep:3m. */
#ifndef CORE_SCHEDULE_H
#define CORE_SCHEDULE_H

#include "core/clock.h"
#include "core/query.h"

#define SCHEDULE_MAX_ENTRIES 16
#define SCHEDULE_SHORTEST (100 * MILLISECOND)
#define SCHEDULE_LONGEST (24 * 3600 * SECOND)

struct schedule_entry {
    unsigned kinds;   /* a set of them; none for a rest */
    int64_t duration; /* 0 only in the one entry of a continuous schedule */
};

/* Zeroed, it has no entry, and stands for one that was not given. */
struct schedule {
    struct schedule_entry entries[SCHEDULE_MAX_ENTRIES];
    size_t count;
};

/* The error names the entry, its column and the reason, and leaves `schedule` as it was. */
bool schedule_read(const char *text, struct schedule *schedule, struct error *error);

/* Appends the text that reads as it. */
void schedule_write(const struct schedule *schedule, struct buffer *out);

bool schedule_equals(const struct schedule *a, const struct schedule *b);

/* All that it ever samples. */
unsigned schedule_kinds(const struct schedule *schedule);

/* How long one pass through it takes; 0 if it is continuous. */
int64_t schedule_length(const struct schedule *schedule);

static inline struct schedule schedule_continuous(unsigned kinds)
{
    return (struct schedule){{{kinds, 0}}, 1};
}

#endif
