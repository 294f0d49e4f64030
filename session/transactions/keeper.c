/* Decides whether a transaction is to outlive history. */
#include "session/transactions/keeper.h"

#include <math.h>
#include <stdlib.h>

#include "core/heap.h"
#include "core/util.h"

/* From a microsecond to an hour, in steps of a tenth or so. */
#define BUCKETS 256
#define BUCKETS_PER_DOUBLING 8

/* Further names share one record. */
#define MAX_NAMES 1024

/* No percentile is told from fewer than this. */
#define FEWEST 20

/* At this many, all counts are halved, so that the percentile follows the service. */
#define MOST 8192

struct durations {
    uint32_t total;
    uint16_t counts[BUCKETS];
};

void keeper_free(struct keeper *keeper)
{
    table_free_pointers(&keeper->durations);
}

static struct durations *find_durations(struct keeper *keeper, const struct session *session,
                                        const struct transaction *transaction)
{
    const char *service = tags_find(&session->target.labels, "service");
    uint64_t key = hash_text(labels_find(transaction->labels, LABEL_NAME),
                             hash_text(service ? service : "", 0));

    if (keeper->durations.count >= MAX_NAMES && !table_get(&keeper->durations, key))
        key = 0;

    struct durations *durations = table_get_pointer(&keeper->durations, key);
    if (!durations && (durations = heap_calloc(1, sizeof *durations)) &&
        !table_put_pointer(&keeper->durations, key, durations)) {
        free(durations);
        return NULL;
    }
    return durations;
}

/* Whether it is slower than that percentile of those before it. */
static bool add_duration(struct durations *durations, int64_t duration, double percentile)
{
    size_t bucket = (size_t)MIN(BUCKETS_PER_DOUBLING * log2(MAX((double)duration / MICROSECOND, 1)),
                                BUCKETS - 1);
    uint32_t faster = 0;

    for (size_t i = 0; i < bucket; i++)
        faster += durations->counts[i];

    bool slow = durations->total >= FEWEST && 100.0 * faster >= percentile * durations->total;
    durations->counts[bucket]++;
    if (++durations->total == MOST) {
        durations->total = 0;
        for (size_t i = 0; i < BUCKETS; i++)
            durations->total += durations->counts[i] /= 2;
    }
    return slow;
}

/* By its trace id where it has one, so that every service keeps the same requests. */
static bool wins_draw(struct keeper *keeper, const struct transaction *transaction)
{
    uint64_t draw = id_is_set(transaction->trace_id, sizeof transaction->trace_id)
                        ? hash_bytes(transaction->trace_id, sizeof transaction->trace_id, 0)
                        : hash_bytes(&keeper->judged, sizeof keeper->judged, 0);

    return ldexp((double)(draw >> 11), -53) < keeper->rules.share;
}

static bool is_failure(const char *status)
{
    return (status[0] == '5' && strlen(status) == 3) || strcmp(status, "error") == 0;
}

void keeper_judge(struct keeper *keeper, const struct session *session,
                  struct transaction *transaction)
{
    const struct keep_rules *rules = &keeper->rules;
    int64_t duration = transaction->end - transaction->start;

    transaction->failed |= is_failure(labels_find(transaction->labels, LABEL_STATUS));
    /* Whoever attached a transaction gets its profile; and one from elsewhere was judged there. */
    if (!transaction->key || !session->target.owner)
        return;
    keeper->judged++;

    struct durations *durations =
        rules->percentile > 0 ? find_durations(keeper, session, transaction) : NULL;
    transaction->kept = (durations && add_duration(durations, duration, rules->percentile)) ||
                        (rules->duration && duration > rules->duration) ||
                        (rules->failed && transaction->failed) || wins_draw(keeper, transaction);
}
