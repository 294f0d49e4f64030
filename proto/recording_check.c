/* Refuses to write a recording that no reader would take. Another tool's file may hold any time. */
#include "proto/format.h"
#include "proto/recording.h"

struct audit {
    uint64_t total;
    bool out_of_time;
    bool too_heavy;
};

static void check_time(struct audit *audit, int64_t time)
{
    audit->out_of_time |= time <= 0 || time >= RECORDING_LATEST;
}

static void add_length(struct audit *audit, int64_t length)
{
    audit->too_heavy |= (uint64_t)length > RECORDING_MAX_TOTAL - audit->total;
    audit->total += (uint64_t)length;
}

static void check_transaction(struct audit *audit, const struct transaction_info *info)
{
    check_time(audit, info->start);
    add_length(audit, info->duration);
    for (size_t i = 0; i < info->slice_count; i++)
        add_length(audit, info->slices[i].duration);
    for (size_t i = 0; i < info->span_count; i++)
        add_length(audit, info->spans[i].duration);
}

/* Its other times lie within its history. */
static void check_target(struct audit *audit, const struct recorded_target *target)
{
    check_time(audit, target->info.history.start);
    check_time(audit, target->info.history.end);
    add_length(audit, target->period);
    for (size_t i = 0; i < BUFFER_COUNT(&target->ticks, int64_t); i++)
        check_time(audit, BUFFER_ITEMS(&target->ticks, int64_t)[i]);
    for (size_t i = 0; i < BUFFER_COUNT(&target->samples, struct recorded_sample); i++) {
        check_time(audit, BUFFER_ITEMS(&target->samples, struct recorded_sample)[i].start);
        add_length(audit, BUFFER_ITEMS(&target->samples, struct recorded_sample)[i].weight);
    }
    for (size_t i = 0; i < BUFFER_COUNT(&target->transactions, struct recorded_transaction); i++)
        check_transaction(
            audit, &BUFFER_ITEMS(&target->transactions, struct recorded_transaction)[i].info);
}

bool recording_check(const struct profile *profile, const struct format_options *options,
                     struct buffer *notes, struct error *error)
{
    struct audit audit = {0};

    (void)options, (void)notes;
    for (size_t i = 0; profile->recording && i < recording_count(profile->recording); i++)
        check_target(&audit, recording_target(profile->recording, i));
    if (audit.out_of_time)
        return error_set(error, ERROR_INVALID,
                         "a recording holds only times from 1970 to 2079; choose another format");
    return !audit.too_heavy ||
           error_set(error, ERROR_LIMIT,
                     "its weights add up to more than a recording holds; choose another format");
}
