/* The container: its layouts, its resumption, and what it makes of bad input. */
#include "core/util.h"
#include "decoders/eventpipe.h"
#include "tests/unit/core/property.h"
#include "tests/unit/decoders/payloads.h"
#include "tests/unit/decoders/transcript.h"

static const struct layout usual = {.version = 4, .pointer_size = 8, .compressed = true};
static const struct layout newest = {.version = 6, .pointer_size = 8, .compressed = true};

/* Without its watermark, whose place depends on where a layout ends its blocks. */
static const char tour[] = HEADER_LINE "2000 1 running f0001010 2020\n"
                                       "3000000 1 running\n"
                                       "2100 2 loaded 2000+40 module=7 Shop.Cart<int>.Pay\n"
                                       "2200 3 update request inferred [a] status=200 "
                                       "http.route=/a/{id}\n"
                                       "2200 3 end request [a]\n"
                                       "4000000 2 dropped_events 3 since 2100\n"
                                       "4000000 0 watermark\n"
                                       "5000000 1 running 3030\n"
                                       "5000100 1 running 3030\n";

static const char *without_watermark(struct transcript *transcript)
{
    const char *line = "2100 0 watermark\n";
    char *found = strstr((char *)transcript->lines.data, line);

    if (found)
        memmove(found, found + strlen(line), strlen(found) - strlen(line) + 1);
    return (const char *)transcript->lines.data;
}

TEST(every_layout_gives_the_same_events)
{
    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        struct writer writer = payloads_tour(layout_at(i));
        struct transcript whole = transcript_of(writer.out.data, writer.out.size, writer.out.size);

        assert_string_equal(whole.error.text, "");
        assert_string_equal(without_watermark(&whole), tour);
        buffer_free(&whole.lines);
        writer_free(&writer);
    }
}

TEST(every_split_gives_the_same_events)
{
    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        struct writer writer = payloads_tour(layout_at(i));
        struct transcript whole = transcript_of(writer.out.data, writer.out.size, writer.out.size);

        for (size_t step = 1; step < writer.out.size; step++) {
            struct transcript split = transcript_of(writer.out.data, writer.out.size, step);

            assert_int_equal(split.error.code, ERROR_NONE);
            assert_string_equal(split.lines.data, whole.lines.data);
            buffer_free(&split.lines);
        }
        buffer_free(&whole.lines);
        writer_free(&writer);
    }
}

TEST(a_cut_anywhere_gives_each_whole_event_and_an_error)
{
    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        struct writer writer = payloads_tour(layout_at(i));
        size_t reached = 0;
        size_t steps = 0;

        for (size_t size = 8; size < writer.out.size; size++) {
            struct transcript cut = transcript_of(writer.out.data, size, 100);
            const char *lines = without_watermark(&cut);

            assert_non_null(strstr(cut.error.text, "cut off"));
            assert_memory_equal(lines, tour, strlen(lines));
            assert_true(strlen(lines) >= reached);
            steps += strlen(lines) > reached;
            reached = strlen(lines);
            buffer_free(&cut.lines);
        }
        assert_int_equal(reached, strlen(tour));
        assert_int_equal(steps, 8); /* the header, six rows and the sequence point, one by one */
        writer_free(&writer);
    }
}

PROPERTY(damaged_bytes_keep_the_contract_however_they_are_split, 24000)
{
    struct writer writer = payloads_tour(layout_at(random_under(seed, LAYOUT_COUNT)));
    struct buffer *out = &writer.out;

    /* Most of the stream is metadata, so half of the seeds spare its start. */
    size_t span = random_under(seed, 2) ? out->size : 700;
    for (uint64_t count = 1 + random_under(seed, 4); count; count--)
        out->data[out->size - 1 - random_under(seed, span)] = (uint8_t)next_random(seed);
    struct transcript whole = transcript_of(out->data, out->size, out->size);
    struct transcript split = transcript_of(out->data, out->size, 1 + random_under(seed, 200));

    assert_string_equal(split.lines.data, whole.lines.data);
    assert_string_equal(split.error.text, whole.error.text);
    buffer_free(&whole.lines);
    buffer_free(&split.lines);
    writer_free(&writer);
}

TEST(what_is_no_trace_is_refused_with_its_cause)
{
    static const struct {
        const char *bytes;
        size_t size;
        const char *cause;
    } inputs[] = {
        {"", 0, "it is empty"},
        {"hi\n", 3, "not a nettrace"},
        {"main;work 12\n", 13, "not a nettrace"},
        {"Nettrace is a format", 20, "not a nettrace"},
        {"\x14\0\0\0!FastSerialization.1\5\5\1", 27, "netperf"},
        {"Nettrace\0\0\0\0\7\0\0\0\0\0\0\0", 20, "nettrace version 7"},
        {"Nettrace\x14\0\0\0!FastSerialization.1\5\5\1\x9\0\0\0\x8\0\0\0\5\0\0\0Trace\6", 53,
         "nettrace version 8"},
        {"Nettrace\0\0\0\0\6\0\0\0\0\0\0\0\0\0\0\2", 24, "no header"},
    };

    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        struct transcript result =
            transcript_of((const uint8_t *)inputs[i].bytes, inputs[i].size, 1);

        assert_int_equal(result.error.code, ERROR_INVALID);
        assert_non_null(strstr(result.error.text, inputs[i].cause));
        assert_non_null(strstr(result.error.text, "record"));
        assert_int_equal(result.lines.size, 0);
        buffer_free(&result.lines);
    }
}

TEST(a_header_with_an_impossible_pointer_size_is_refused)
{
    struct writer writer = writer_begin((struct layout){.version = 4, .pointer_size = 0});

    transcript_expect_error(&writer, "header is damaged", "record it again");
}

TEST(a_huge_block_is_refused_before_it_is_buffered)
{
    struct writer writer = writer_begin(usual);

    buffer_append(&writer.out, "\5\5\1\2\0\0\0\2\0\0\0\7\0\0\0SPBlock\6", 23);
    put_number(&writer.out, 0x7fffffff, 8);
    transcript_expect_error(&writer, "over 16 MB", "record it again");
}

TEST(too_many_event_types_or_threads_are_refused)
{
    struct writer writer = writer_begin(newest);

    for (uint32_t type = 1; type <= 65537; type++)
        writer_type(&writer, type, "P", type, "");
    transcript_expect_error(&writer, "over 65536 types", "fewer providers");

    writer = payloads_begin(usual);
    for (uint32_t thread = 1; thread <= 131073; thread++)
        payloads_other(&writer, thread, 1, 2000);
    transcript_expect_error(&writer, "over 131072 threads", "shorter");
}

static void count_event(void *context, const struct event *event)
{
    size_t *counts = context;

    counts[event->type]++;
}

TEST(stacks_past_the_cache_are_counted_until_a_sequence_point_empties_it)
{
    static const uint64_t frames[EVENT_MAX_DEPTH];
    size_t counts[EVENT_WATERMARK + 1] = {0};
    struct eventpipe *decoder = eventpipe_create((struct event_sink){count_event, counts});
    struct writer writer = payloads_begin((struct layout){.version = 6, .pointer_size = 4});
    struct error error;

    for (uint32_t id = 1; id <= 17000; id++) {
        writer_stack(&writer, id, frames, COUNT_OF(frames));
        assert_true(eventpipe_feed(decoder, writer.out.data, writer.out.size, &error));
        buffer_clear(&writer.out);
    }
    payloads_sample(&writer, 1, 2000, 17000);
    writer_sequence_point(&writer, 3000, 0, NULL, 0);
    writer_stack(&writer, 1, frames, 1);
    payloads_sample(&writer, 2, 4000, 1);
    writer_end(&writer);
    assert_true(eventpipe_feed(decoder, writer.out.data, writer.out.size, &error));
    assert_int_equal(counts[EVENT_LOSS], 1);
    assert_int_equal(counts[EVENT_SAMPLE], 1);
    eventpipe_destroy(decoder);
    writer_free(&writer);
}

TEST(references_to_nothing_are_counted_and_reading_goes_on)
{
    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        struct writer writer = payloads_begin(layout_at(i));

        writer_stack(&writer, 1, (uint64_t[]){0x10}, 1);
        writer_sequence_point(&writer, 1500, 0, NULL, 0);
        payloads_sample(&writer, 1, 2000, 1);
        writer_event(&writer, (struct row){.type = 99, .writer = 1, .sequence = 1, .ticks = 2500});
        payloads_sample(&writer, 2, 3000, 0);
        transcript_expect(&writer, "1500 0 watermark\n"
                                   "3000 1 running\n"
                                   "3000 0 malformed_events 2 since 1500\n");
    }
}

TEST(a_long_run_of_samples_reads_the_same_compressed_or_not)
{
    struct transcript results[LAYOUT_COUNT];

    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        struct writer writer = payloads_begin(layout_at(i));
        struct row row = {.type = TYPE_SAMPLE, .writer = SAMPLER_THREAD, .ticks = 2000};
        uint64_t seed = 1;

        writer_stack(&writer, 1, (uint64_t[]){0x10}, 1);
        writer_stack(&writer, 2, (uint64_t[]){0x20}, 1);
        for (int count = 1; count <= 2000; count++) {
            row.sequence += count % 700 ? 1 : 3;
            row.thread = 1 + next_random(&seed) % 3;
            row.stack = count % 300 ? next_random(&seed) % 3 : 77;
            row.ticks += (UINT64_C(1) << next_random(&seed) % 30) - 1;
            put_number(&writer.payload, 1 + next_random(&seed) % 2, 4);
            writer_event(&writer, row);
        }
        writer_end(&writer);
        results[i] = transcript_of(writer.out.data, writer.out.size, writer.out.size);
        assert_string_equal(results[i].lines.data, results[0].lines.data);
        writer_free(&writer);
    }
    assert_non_null(strstr((const char *)results[0].lines.data, "malformed_events 6 "));
    for (size_t i = 0; i < LAYOUT_COUNT; i++)
        buffer_free(&results[i].lines);
}

TEST(ticks_of_a_long_uptime_become_nanoseconds)
{
    struct writer writer =
        payloads_begin((struct layout){.version = 4, .pointer_size = 8, .frequency = 3124099});

    payloads_sample(&writer, 1, UINT64_C(3124099) * 315360000 + 1562050, 0);
    payloads_sample(&writer, 2, INT64_MAX, 0);
    transcript_expect(&writer, "315360000500000160 1 running\n"
                               "2305843009213693951 1 running\n");
}

TEST(version_6_names_threads_and_skips_unknown_blocks)
{
    struct writer writer = payloads_begin(newest);
    struct buffer body = {0};

    writer_block(&writer, 200, &body);
    put_number(&body, 0x123456, 9);
    writer_block(&writer, 9, &body);
    writer_thread(&writer, 12, WRITER_PID, "pool\nworker");
    transcript_expect(&writer, "1000 12 named pool worker\n");
}

TEST(version_6_forgets_metadata_when_told_to)
{
    struct writer writer = payloads_begin(newest);

    writer_sequence_point(&writer, 1500, 2, NULL, 0);
    payloads_sample(&writer, 1, 2000, 0);
    transcript_expect(&writer, "1500 0 watermark\n2000 0 malformed_events 1 since 1500\n");
}

TEST(traces_of_a_whole_machine_are_refused)
{
    struct writer writer = payloads_begin(newest);

    writer_thread(&writer, 12, WRITER_PID + 1, NULL);
    transcript_expect_error(&writer, "several processes", "--process-id");

    writer = writer_begin(newest);
    writer_type(&writer, 1, "Universal.Events", 1, "cpu");
    transcript_expect_error(&writer, "collect-linux", "`dotnet-trace collect`");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_gives_the_same_events),
        cmocka_unit_test(every_split_gives_the_same_events),
        cmocka_unit_test(a_cut_anywhere_gives_each_whole_event_and_an_error),
        SEEDED(damaged_bytes_keep_the_contract_however_they_are_split),
        cmocka_unit_test(what_is_no_trace_is_refused_with_its_cause),
        cmocka_unit_test(a_header_with_an_impossible_pointer_size_is_refused),
        cmocka_unit_test(a_huge_block_is_refused_before_it_is_buffered),
        cmocka_unit_test(too_many_event_types_or_threads_are_refused),
        cmocka_unit_test(stacks_past_the_cache_are_counted_until_a_sequence_point_empties_it),
        cmocka_unit_test(references_to_nothing_are_counted_and_reading_goes_on),
        cmocka_unit_test(a_long_run_of_samples_reads_the_same_compressed_or_not),
        cmocka_unit_test(ticks_of_a_long_uptime_become_nanoseconds),
        cmocka_unit_test(version_6_names_threads_and_skips_unknown_blocks),
        cmocka_unit_test(version_6_forgets_metadata_when_told_to),
        cmocka_unit_test(traces_of_a_whole_machine_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
