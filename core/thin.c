/* Thins a finished profile to a lower rate. */
#include "core/thin.h"

void thin(struct profile *profile, int64_t period, int64_t phase)
{
    size_t kept = 0;

    for (size_t i = 0; i < profile_row_count(profile); i++) {
        struct profile_row row = *profile_row(profile, i);
        int64_t samples = (phase + row.weight.time) / period;

        phase = (phase + row.weight.time) % period;
        row.weight = (struct weight){.samples = (uint64_t)samples, .time = samples * period};
        if (samples)
            *profile_row(profile, kept++) = row;
    }
    profile->rows.size = kept * sizeof(struct profile_row);
}
