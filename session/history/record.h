/* A record: what one thread did in one interval. session/history/history.h says how samples become
 * them. */
#ifndef SESSION_HISTORY_RECORD_H
#define SESSION_HISTORY_RECORD_H

#include <stdint.h>

struct record {
    int64_t start;
    int64_t weight; /* the duration for wall, the time on a CPU for CPU, or what its kind counts */
    uint32_t duration;
    uint32_t thread;
    uint32_t stack;
    uint16_t samples; /* one for each tick in it, or 0 if the samples show something else */
    uint8_t kind;     /* enum kind */
    uint8_t state;    /* enum sample_state */
};

static inline int64_t record_end(const struct record *record)
{
    return record->start + record->duration;
}

/* The part of a record's weight that falls on `time` nanoseconds of it. */
static inline int64_t record_share(const struct record *record, int64_t time)
{
    if (record->weight == record->duration)
        return time;
    if (time == record->duration)
        return record->weight;
    return (int64_t)((double)record->weight * (double)time / record->duration);
}

#endif
