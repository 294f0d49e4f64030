/* Recordings and batches whose checksums are right, and whose contents are not. */
#include "proto/recording.h"

#include <zlib.h>

#include "core/util.h"
#include "proto/recording.pb-c.h"
#include "proto/wire.h"
#include "tests/unit/core/check.h"

#define START (UINT64_C(1700000000) * SECOND)
#define SENSELESS "makes no sense"

/* A batch in one block, with one of everything. */
struct draft {
    Flametap__V1__Block block;
    Flametap__V1__Batch batch;
    Flametap__V1__RecordedTarget recorded;
    Flametap__V1__Target target;
    Flametap__V1__TimeRange history;
    Flametap__V1__Site site, *sites[1];
    Flametap__V1__Frame function;
    Flametap__V1__RecordedStack stack, *stacks[1];
    Flametap__V1__Ticks ticks;
    Flametap__V1__Records records, *record_lists[1];
    Flametap__V1__Loss loss, *losses[1];
    Flametap__V1__RecordedTransaction holder, *holders[1];
    Flametap__V1__Transaction transaction;
    Flametap__V1__Part slice, *slices[1];
    int64_t times[2];
    uint64_t weight;
    uint32_t position, duration, thread, stack_number, samples, state;
};

static void draft_records(struct draft *draft)
{
    Flametap__V1__Records *rows = &draft->records;

    *rows = (Flametap__V1__Records)FLAMETAP__V1__RECORDS__INIT;
    draft->times[0] = START;
    draft->times[1] = MILLISECOND;
    draft->weight = draft->duration = MILLISECOND;
    draft->thread = draft->stack_number = draft->samples = 1;
    rows->kind = "wall";
    rows->start = draft->ticks.time = draft->times;
    rows->duration = &draft->duration;
    rows->weight = &draft->weight;
    rows->thread = &draft->thread;
    rows->stack = &draft->stack_number;
    rows->samples = &draft->samples;
    rows->state = &draft->state;
    rows->n_start = rows->n_duration = rows->n_weight = rows->n_thread = rows->n_stack = 1;
    rows->n_samples = rows->n_state = 1;
    draft->ticks.n_time = 2;
}

static void draft_begin(struct draft *draft)
{
    *draft = (struct draft){.block = FLAMETAP__V1__BLOCK__INIT,
                            .batch = FLAMETAP__V1__BATCH__INIT,
                            .recorded = FLAMETAP__V1__RECORDED_TARGET__INIT,
                            .target = FLAMETAP__V1__TARGET__INIT,
                            .history = FLAMETAP__V1__TIME_RANGE__INIT,
                            .site = FLAMETAP__V1__SITE__INIT,
                            .function = FLAMETAP__V1__FRAME__INIT,
                            .stack = FLAMETAP__V1__RECORDED_STACK__INIT,
                            .ticks = FLAMETAP__V1__TICKS__INIT,
                            .loss = FLAMETAP__V1__LOSS__INIT,
                            .holder = FLAMETAP__V1__RECORDED_TRANSACTION__INIT,
                            .transaction = FLAMETAP__V1__TRANSACTION__INIT,
                            .slice = FLAMETAP__V1__PART__INIT,
                            .sites = {&draft->site},
                            .stacks = {&draft->stack},
                            .record_lists = {&draft->records},
                            .losses = {&draft->loss},
                            .holders = {&draft->holder},
                            .slices = {&draft->slice}};
    draft_records(draft);
    draft->batch.start = draft->history.start = draft->loss.start = START;
    draft->batch.end = draft->history.end = draft->loss.end = START + SECOND;
    draft->batch.interval = SECOND;
    draft->recorded.target = &draft->target;
    draft->recorded.sampling = "ticks";
    draft->target.history = &draft->history;
    draft->site.function = &draft->function;
    draft->stack.sites = &draft->position;
    draft->holder.transaction = &draft->transaction;
    draft->transaction.start = START;
    draft->transaction.duration = draft->slice.duration = MILLISECOND;
    draft->transaction.slices = draft->slices;
    draft->stack.n_sites = draft->transaction.n_slices = 1;

    Flametap__V1__Block *block = &draft->block;
    block->batch = &draft->batch;
    block->target = &draft->recorded;
    block->sites = draft->sites;
    block->stacks = draft->stacks;
    block->ticks = &draft->ticks;
    block->records = draft->record_lists;
    block->losses = draft->losses;
    block->transactions = draft->holders;
    block->n_sites = block->n_stacks = block->n_records = block->n_losses = 1;
    block->n_transactions = 1;
    block->end = true;
}

static struct buffer file_of(const struct draft *draft)
{
    struct buffer file = {0};
    struct buffer body = {0};

    wire_write(&body, WIRE_UNCOMPRESSED, &draft->block.base);

    uint32_t head[] = {RECORDING_VERSION, (uint32_t)body.size,
                       (uint32_t)crc32_z(0, body.data, body.size)};
    buffer_append_text(&file, RECORDING_MAGIC);
    buffer_append(&file, head, sizeof head);
    buffer_append(&file, body.data, body.size);
    buffer_free(&body);
    return file;
}

/* `cause` is "" if it is to be taken. Frees the file. */
static void expect_batch(struct buffer file, size_t limit, const char *cause)
{
    struct recording recording = {0};
    struct site_cache cache = {0};
    struct error error = {0};

    assert_int_equal(recording_read_batch(&recording, &file, limit, &cache, &error), !*cause);
    assert_non_null(strstr(error.text, cause));
    /* That advice is for whoever has the file. */
    assert_null(strstr(error.text, "copy or record"));
    recording_free(&recording);
    site_cache_free(&cache);
    buffer_free(&file);
}

#define EXPECT(change, cause)                                                                      \
    (draft_begin(&draft), (void)(change), expect_batch(file_of(&draft), MIB, cause))

TEST(every_number_and_reference_is_checked)
{
    struct draft draft;

    EXPECT(draft.thread = 2, "");
    EXPECT(draft.recorded.target = NULL, SENSELESS);
    EXPECT(draft.target.history = NULL, SENSELESS);
    EXPECT(draft.history.end = START, SENSELESS);
    EXPECT(draft.target.started = RECORDING_LATEST, SENSELESS);
    EXPECT(draft.recorded.crowded_until = START + 2 * SECOND, SENSELESS);
    EXPECT(draft.site.function = NULL, SENSELESS);
    EXPECT(draft.position = 1, SENSELESS);
    EXPECT(draft.times[1] = 0, SENSELESS);
    EXPECT(draft.times[1] = INT64_MAX, SENSELESS);
    EXPECT(draft.records.n_weight = 0, SENSELESS);
    EXPECT(draft.duration = 0, SENSELESS);
    EXPECT(draft.weight = RECORDING_MAX_TOTAL, SENSELESS);
    EXPECT(draft.stack_number = 2, SENSELESS);
    EXPECT(draft.samples = UINT16_MAX + 1, SENSELESS);
    EXPECT(draft.state = SAMPLE_PUSHED, SENSELESS);
    EXPECT(draft.records.kind = "pushed wall", SENSELESS);
    EXPECT(draft.holder.transaction = NULL, SENSELESS);
    EXPECT(draft.transaction.trace_id = "xyz", SENSELESS);
    EXPECT(draft.slice.offset = 1, SENSELESS);
    EXPECT(draft.slice.offset = UINT64_MAX, SENSELESS);
}

TEST(a_batch_holds_only_what_was_sampled_live_in_its_time)
{
    struct draft draft;

    EXPECT(draft.block.batch = NULL, "not a batch");
    EXPECT(draft.batch.interval = 0, SENSELESS);
    EXPECT(draft.batch.interval = BATCH_LONGEST_INTERVAL + 1, SENSELESS);
    EXPECT(draft.batch.end = START - 1, SENSELESS);
    EXPECT(draft.history.start -= BATCH_EDGE, "");
    EXPECT(draft.history.start -= BATCH_EDGE + 1, "not sampled live");
    EXPECT(draft.history.end++, "not sampled live");
    EXPECT(draft.recorded.sampling = "trace", "not sampled live");
    EXPECT(draft.target.counted = "page-faults", "not sampled live");
}

TEST(what_surrounds_the_blocks_is_checked)
{
    struct draft draft;
    struct buffer file;

    EXPECT(draft.block.end = false, "cut short");
    draft_begin(&draft);
    expect_batch(file_of(&draft), 1, "expands to more than");
    file = file_of(&draft);
    buffer_append_byte(&file, 0);
    expect_batch(file, MIB, "more follows its last block");
    file = file_of(&draft);
    file.size = RECORDING_MAGIC_SIZE - 1;
    expect_batch(file, MIB, "not a recording");
}

TEST(what_a_later_release_adds_is_passed_over_only_where_that_is_safe)
{
    struct recording recording = {0};
    struct recording_reader reader = {.recording = &recording, .limit = MIB};
    struct draft draft;

    EXPECT(draft.recorded.sampling = "quantum", "use a later Flametap");
    draft_begin(&draft);
    draft.records.kind = "energy";
    draft.loss.name = "cosmic_rays";
    draft.loss.count = 7;
    draft.site.role = "understudy";

    struct buffer file = file_of(&draft);
    assert_true(recording_read_file(&reader, &file, &(struct error){0}));

    const struct recorded_target *target = recording_target(&recording, 0);
    assert_true(reader.skipped == 1 && !target->samples.size);
    assert_int_equal(BUFFER_ITEMS(&target->losses, struct recorded_loss)->count, 7);
    assert_int_equal(BUFFER_ITEMS(&target->losses, struct recorded_loss)->kind, LOSS_MALFORMED);
    assert_int_equal(BUFFER_ITEMS(&target->sites, struct recorded_site)->role, ROLE_PLAIN);
    recording_free(&recording);
    buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_number_and_reference_is_checked),
        cmocka_unit_test(a_batch_holds_only_what_was_sampled_live_in_its_time),
        cmocka_unit_test(what_surrounds_the_blocks_is_checked),
        cmocka_unit_test(what_a_later_release_adds_is_passed_over_only_where_that_is_safe),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
