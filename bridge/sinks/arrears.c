/* Arrears: the time that a series of profiles has left out. */
#include "bridge/sinks/arrears.h"

#include "core/clock.h"

double arrears_settle(struct arrears *arrears, uint64_t series, struct instalment instalment)
{
    int64_t owed = (int64_t)table_get(&arrears->owed, series) + instalment.rested;
    double sampled = (double)instalment.sampled;
    /* With no rest in sight, weights are at most doubled until it has caught up. */
    double ahead = (double)(instalment.ahead == TIME_LATEST ? owed : instalment.ahead);
    int64_t paid = instalment.sampled ? (int64_t)((double)owed * (sampled / (sampled + ahead))) : 0;

    if (owed > paid)
        (void)table_put(&arrears->next, series, (uint64_t)(owed - paid));
    return paid ? 1 + (double)paid / sampled : 1;
}

void arrears_turn(struct arrears *arrears)
{
    table_free(&arrears->owed);
    *arrears = (struct arrears){.owed = arrears->next};
}

void arrears_free(struct arrears *arrears)
{
    table_free(&arrears->owed);
    table_free(&arrears->next);
}

void arrears_scale(struct profile *profile, double factor, double phase, bool spare_spans)
{
    for (size_t i = 0, count = profile_row_count(profile); i < count; i++) {
        struct profile_row more = *profile_row(profile, i);
        double exact = (double)more.weight.time * (factor - 1) + phase;

        more.weight = (struct weight){.time = exact < 0x1p53 ? (int64_t)exact : INT64_C(1) << 53};
        phase = exact < 0x1p53 ? exact - (double)more.weight.time : 0;

        bool apart = spare_spans && more.link && more.weight.time;
        more.link = 0;
        if (!apart || !BUFFER_PUSH(&profile->rows, more))
            profile_row(profile, i)->weight.time += more.weight.time;
    }
}
