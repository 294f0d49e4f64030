/* Reads a recording into sessions.
 *
 * Where only sums are asked for, its samples are never all held. A first pass takes all the rest,
 * and notes when each block's samples start. So the second knows, after each block, up to when
 * history is whole and may age. */
#include "bridge/input/reading.h"

#include "core/log.h"
#include "proto/recording.h"
#include "session/recordings/revival.h"

#define LARGEST_RECORDING (LIMIT_RECORDING_GB * KIB * MIB)
#define CHANGED "it changed while it was read"

/* Aging looks at every target, so it waits for some work. */
#define MOST_UNSETTLED (512 * KIB)

/* A block with samples. */
struct run {
    size_t target;
    int64_t start; /* the earliest of its samples; after the first pass, of all later ones too */
};

struct replay {
    struct reading *reading;
    struct recording recording;
    struct recording_reader reader; /* of the pass under way */
    struct buffer runs;
    size_t runs_done;
    size_t unsettled;       /* the bytes of samples since history last aged */
    struct buffer revivals; /* one for each target */
    unsigned kinds;         /* of all samples */
};

static struct run *run_at(const struct replay *replay, size_t index)
{
    return index < BUFFER_COUNT(&replay->runs, struct run)
               ? &BUFFER_ITEMS(&replay->runs, struct run)[index]
               : NULL;
}

/* Notes their kinds, and returns their earliest start. */
static int64_t survey(struct replay *replay, const struct buffer *samples)
{
    int64_t start = TIME_LATEST;

    for (size_t i = 0; i < BUFFER_COUNT(samples, struct recorded_sample); i++) {
        const struct recorded_sample *sample = &BUFFER_ITEMS(samples, struct recorded_sample)[i];

        replay->kinds |= KIND_BIT(sample->kind);
        start = MIN(start, sample->start);
    }
    return start;
}

static bool take_all(void *context, struct cursor *bytes, struct error *error)
{
    return recording_read_some(&((struct replay *)context)->reader, bytes, error);
}

static bool take_all_but_samples(void *context, struct cursor *bytes, struct error *error)
{
    struct replay *replay = context;

    if (!take_all(replay, bytes, error))
        return false;

    struct recorded_target *target = replay->reader.target;
    if (!target || !target->samples.size)
        return true;

    struct run run = {recording_count(&replay->recording) - 1, survey(replay, &target->samples)};
    buffer_free(&target->samples);
    return BUFFER_PUSH(&replay->runs, run) || error_no_memory(error);
}

static bool take_samples(void *context, struct cursor *bytes, struct error *error)
{
    struct replay *replay = context;

    if (!take_all(replay, bytes, error))
        return false;

    struct recorded_target *target = replay->reader.target;
    if (target)
        buffer_free(&target->ticks);
    if (!target || !target->samples.size)
        return true;

    const struct run *run = run_at(replay, replay->runs_done++);
    const struct run *next = run_at(replay, replay->runs_done);
    if (!run || run->target != recording_count(replay->reader.recording) - 1 ||
        target->stacks.size > recording_target(&replay->recording, run->target)->stacks.size ||
        survey(replay, &target->samples) < run->start)
        return error_set(error, ERROR_INVALID, CHANGED);
    revival_add(&BUFFER_ITEMS(&replay->revivals, struct revival)[run->target], &target->samples,
                next && next->target == run->target ? next->start : TIME_LATEST);
    replay->unsettled += target->samples.size;
    buffer_free(&target->samples);
    if (replay->unsettled >= MOST_UNSETTLED) {
        reading_settle(replay->reading);
        replay->unsettled = 0;
    }
    return true;
}

static bool pass(struct replay *replay, struct recording *recording,
                 bool (*take)(void *context, struct cursor *bytes, struct error *error),
                 struct error *error)
{
    size_t left = 0;

    replay->reader = (struct recording_reader){
        .recording = recording, .limit = LARGEST_RECORDING, .drops_transactions = take != take_all};
    return reading_pass(replay->reading, LARGEST_RECORDING, take, replay, &left, error) &&
           recording_read_end(&replay->reader, left, error);
}

static bool begin_sessions(struct replay *replay, struct error *error)
{
    struct reading *reading = replay->reading;
    size_t count = recording_count(&replay->recording);
    enum kind kind = KIND_WALL;

    if (!buffer_reserve(&replay->revivals, count * sizeof(struct revival)))
        return error_no_memory(error);
    reading->input->end = 1;
    for (size_t i = 0; i < count; i++) {
        const struct recorded_target *target = recording_target(&replay->recording, i);
        struct revival revival;

        if (!revival_begin(&revival, target, READING_MEMORY))
            return error_no_memory(error);
        hub_add_session(reading->hub, revival.session);
        revival_add(&revival, &target->samples, TIME_EARLIEST);
        (void)survey(replay, &target->samples);
        BUFFER_PUSH(&replay->revivals, revival);
        reading->input->end = MAX(reading->input->end, target->info.history.end);
        reading->input->period = target->period;
        if (target->sampling == SAMPLING_INSTANTS || target->sampling == SAMPLING_COUNTED)
            kind = KIND_CPU;
    }
    if (replay->kinds & KINDS_OF_EVENTS && !(replay->kinds & KINDS_OF_TIME))
        kind = (enum kind)__builtin_ctz(replay->kinds & KINDS_OF_EVENTS);
    reading->begun(reading->context, kind);
    return true;
}

static bool add_samples(struct replay *replay, struct error *error)
{
    struct recording again = {0};

    for (size_t i = BUFFER_COUNT(&replay->runs, struct run); i-- > 1;) {
        struct run *run = run_at(replay, i - 1);

        if (run[0].target == run[1].target)
            run[0].start = MIN(run[0].start, run[1].start);
    }

    bool done = pass(replay, &again, take_samples, error) &&
                (!run_at(replay, replay->runs_done) || error_set(error, ERROR_INVALID, CHANGED));
    recording_free(&again);
    return done;
}

bool replay_read(struct reading *reading, struct error *error)
{
    struct replay replay = {.reading = reading};
    bool done = pass(&replay, &replay.recording,
                     reading->input->only_sums ? take_all_but_samples : take_all, error) &&
                begin_sessions(&replay, error) &&
                (!replay.runs.size || add_samples(&replay, error));

    /* What is left is to answer, so aging would only be work. */
    hub_set_limits(reading->hub, INPUT_KEEP_ALL);
    for (size_t i = 0; i < BUFFER_COUNT(&replay.revivals, struct revival); i++) {
        if (!revival_end(&BUFFER_ITEMS(&replay.revivals, struct revival)[i]) && done)
            done = error_no_memory(error);
    }
    if (done && replay.reader.skipped)
        log_warning("%s: %zu records are of a kind that only a later Flametap reads",
                    reading->input->name, replay.reader.skipped);
    buffer_free(&replay.revivals);
    buffer_free(&replay.runs);
    recording_free(&replay.recording);
    return done;
}
