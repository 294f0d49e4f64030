/* Saved recordings, and the batches of a fleet. */
#include <zlib.h>

#include "proto/recording.h"
#include "proto/wire.h"
#include "session/recordings/remotes.h"
#include "tests/fuzz/scene.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/survey.h"
#include "tests/unit/decoders/writer.h"
#include "tests/unit/session/rig.h"

#define MEMORY (16 * MIB)
#define HEAD_SIZE (RECORDING_MAGIC_SIZE + 4)

/* A recording's script has a step for each block's protobuf. A fleet's has one for each batch,
 * whose bytes are a recording's script, and steps that turn the clock. */
enum {
    BLOCK = 1,
    BATCH = 1,
    WAIT,
};

static struct buffer file_from_script(struct cursor script)
{
    struct buffer file = {0};

    buffer_append_text(&file, RECORDING_MAGIC);
    put_number(&file, RECORDING_VERSION, 4);
    for (struct step step; script_next(&script, &step);) {
        size_t size = cursor_left(&step.bytes);
        uLong checksum = crc32_z(0, (const uint8_t[]){0}, 1);

        put_number(&file, 1 + size, 4);
        put_number(&file, size ? crc32_z(checksum, step.bytes.at, size) : checksum, 4);
        buffer_append_byte(&file, 0);
        buffer_append(&file, step.bytes.at, size);
    }
    return file;
}

static struct buffer script_from_recording(const struct recording *recording)
{
    struct buffer file = {0};
    struct buffer script = {0};
    struct arena arena = {0};

    recording_write_file(&file, recording);

    struct cursor blocks = cursor_over(file.data + HEAD_SIZE, file.size - HEAD_SIZE);
    while (cursor_left(&blocks)) {
        struct cursor body = cursor_slice(&blocks, (uint32_t)cursor_u64(&blocks));

        REQUIRE(wire_open(&body, MEMORY, &arena, &(struct error){0}));
        script_add(&script, BLOCK, body.at, cursor_left(&body));
    }
    arena_free(&arena);
    buffer_free(&file);
    return script;
}

static void restore(const struct recording *recording, uint8_t choice)
{
    struct survey survey;
    int64_t end = 1;

    survey_open(&survey, (struct hub_limits){INT64_MAX, SIZE_MAX});
    for (size_t i = 0; i < recording_count(recording); i++) {
        const struct recorded_target *target = recording_target(recording, i);

        hub_add_session(survey.hub, rig_revive(target, MEMORY));
        end = MAX(end, target->info.history.end);
    }
    survey_all(&survey, end, choice);
    survey_close(&survey);
}

static void sow_file(struct seeds *seeds)
{
    struct buffer file = scene_write("flametap", "");

    sow_buffer(seeds, 0, &file);
}

static void run_blocks(struct cursor script, uint8_t choice)
{
    struct buffer file = file_from_script(script);
    struct recording recording = {0};
    struct recording_reader reader = {.recording = &recording, .limit = MEMORY};
    struct error error;

    if (!recording_read_file(&reader, &file, &error))
        REQUIRE(is_explained(&error));
    else if (choice % 4 == 1)
        survey_sum(cursor_over(file.data, file.size));
    else
        restore(&recording, choice);
    recording_free(&recording);
    buffer_free(&file);
}

/* The rig keeps it. */
static struct recording *record(struct rig *rig, enum command_type type, int64_t from, int64_t to)
{
    struct query query = {.from = RIG_EPOCH + from, .to = RIG_EPOCH + to, .with_history = true};
    uint64_t ticket = rig_submit(rig, (struct command){.type = type, .query = query}, "");

    rig_advance(rig, rig->now + 2 * SECOND);
    return rig_answer(rig, ticket, 0)->profile->recording;
}

static void sow_blocks(struct seeds *seeds)
{
    struct rig rig;

    scene_open(&rig);

    struct recording *recording = record(&rig, COMMAND_PROFILE, 0, SCENE_END);
    struct recorded_target *target = recording_target(recording, 0);
    for (enum sampling sampling = 0; sampling < SAMPLING_COUNT; sampling++) {
        target->sampling = sampling;
        for (size_t i = 0; i < BUFFER_COUNT(&target->samples, struct recorded_sample); i++) {
            struct recorded_sample *sample =
                &BUFFER_ITEMS(&target->samples, struct recorded_sample)[i];

            if (sampling == SAMPLING_INTERVALS && sample->kind <= KIND_WALL)
                sample->state = 2 + i % 5;
        }

        struct buffer script = script_from_recording(recording);
        sow(seeds, 3, script.data, script.size);
        sow_buffer(seeds, (uint8_t)(sampling << 4), &script);
    }
    rig_close(&rig);
}

static void take_batch(struct remotes *remotes, struct site_cache *cache, struct cursor script,
                       int64_t now)
{
    struct buffer file = file_from_script(script);
    struct recording batch = {0};
    struct error error;

    if (recording_read_batch(&batch, &file, MEMORY, cache, &error))
        (void)remotes_take(remotes, &batch, now, RIG_EPOCH);
    else
        REQUIRE(is_explained(&error));
    recording_free(&batch);
    buffer_free(&file);
}

static void run_fleet(struct cursor script, uint8_t choice)
{
    struct hub_limits limits = {60 * SECOND, choice & 4 ? 64 * KIB : MEMORY};
    struct site_cache cache = {0};
    struct survey survey;
    int64_t now = SCENE_END;

    survey_open(&survey, limits);
    hub_set_wall_offset(survey.hub, RIG_EPOCH);

    struct remotes *remotes = remotes_create(survey.hub, limits);
    for (struct step step; script_next(&script, &step);) {
        if (step.verb == BATCH)
            take_batch(remotes, &cache, step.bytes, now);
        else
            now += (int64_t)(step.value % 100000) * MILLISECOND;
        remotes_step(remotes, now, RIG_EPOCH);
        survey_settle(&survey, now);
    }
    remotes_end(remotes);
    survey_all(&survey, now, choice);
    survey_close(&survey);
    remotes_destroy(remotes);
    site_cache_free(&cache);
}

static void sow_fleets(struct seeds *seeds)
{
    struct buffer script = {0};
    struct rig rig;

    scene_open(&rig);
    rig.session->target.started = RIG_EPOCH;
    for (int64_t from = 0; from < SCENE_END; from += SCENE_END / 2) {
        struct time_range time = {RIG_EPOCH + from, RIG_EPOCH + from + SCENE_END / 2};
        struct recording *batch = record(&rig, COMMAND_BATCH, from, from + SCENE_END / 2);

        batch->batch = (struct batch_head){1, time, SECOND, false};

        struct buffer blocks = script_from_recording(batch);
        script_add(&script, BATCH, blocks.data, blocks.size);
        script_add_value(&script, WAIT, 1000);
        sow(seeds, 0, script.data, script.size);
        buffer_free(&blocks);
    }
    buffer_free(&script);
    rig_close(&rig);
}

const struct fuzz_target recordings_target = {"recordings",
                                              4 * KIB,
                                              {{survey_file, sow_file, false},
                                               {run_blocks, sow_blocks, true},
                                               {run_fleet, sow_fleets, true}}};
