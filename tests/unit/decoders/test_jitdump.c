/* The jitdump decoder. */
#include <malloc.h>

#include "core/util.h"
#include "decoders/jitdump.h"
#include "tests/unit/core/property.h"
#include "tests/unit/decoders/code_transcript.h"
#include "tests/unit/decoders/dump_writer.h"

static struct dump begin(struct dump dump)
{
    dump.time = 5;
    dump_header(&dump);
    return dump;
}

/* The transcript, which ends in "ended" if the decoding did. */
static struct buffer decode(const struct buffer *bytes, size_t step)
{
    struct buffer lines = {0};
    struct jitdump *decoder = jitdump_create(code_transcript(&lines));
    bool going = true;

    for (size_t at = 0; at < bytes->size; at += step)
        going = jitdump_feed(decoder, bytes->data + at, MIN(step, bytes->size - at));
    if (!going)
        buffer_append_text(&lines, "ended");
    jitdump_destroy(decoder);
    return lines;
}

/* Frees the dump. */
static void expect(struct dump *dump, const char *expected)
{
    const size_t steps[] = {1, 17, dump->out.size};

    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct buffer lines = decode(&dump->out, steps[i]);

        assert_string_equal(buffer_borrow_text(&lines), expected);
        buffer_free(&lines);
    }
    buffer_free(&dump->out);
}

static struct dump every_record(struct dump options)
{
    struct dump dump = begin(options);

    DUMP_LINES(&dump, 0x1000, {0x1010, 9, "b.c", 0}, {0x1000, 7, "a.c", 0}, {0x1020, 8, "\xff", 0});
    dump_prefix(&dump, DUMP_UNWINDING, 24);
    dump_zeros(&dump, 24);
    dump_load(&dump, 0x1000, 0x30, "one\ntwo");
    dump_load(&dump, 0x3000, 0, "empty");
    dump_prefix(&dump, 99, 3);
    dump_zeros(&dump, 3);
    dump.time = 6;
    dump_move(&dump, 0x1000, 0x2000, 0x30);
    dump_load(&dump, 0x1000, 0x30, "again");
    dump_prefix(&dump, DUMP_CLOSE, 0);
    return dump;
}

TEST(it_reads_every_record_in_either_byte_order)
{
    for (int order = 0; order < 2; order++) {
        struct dump dump = every_record((struct dump){.big_endian = order});

        expect(&dump, "@5 1000+30 one two 0=a.c:7 10=b.c:9 20=a.c:8\n"
                      "@6 2000+30 from 1000\n"
                      "@6 1000+30 again\n");
    }
}

TEST(times_of_a_processors_counter_are_not_used)
{
    struct dump dump = begin((struct dump){.arch_time = true});

    dump.time = UINT64_MAX;
    dump_load(&dump, 0x1000, 8, "a");
    expect(&dump, "1000+8 a\n");
}

TEST(the_addresses_of_v8_are_shifted_back)
{
    struct dump dump = begin((struct dump){.v8 = true});

    DUMP_LINES(&dump, 0x1000, {0x1040, 2, "a.js", 0}, {0x1050, 3, "\xff", 0},
               {0x1050, 4, "\xff", 0});
    dump_load(&dump, 0x1000, 0x100, "JS:*f a.js:2:1");
    expect(&dump, "@5 1000+100 JS:*f a.js:2:1 0=a.js:2 10=a.js:4\n");
}

TEST(a_script_name_that_v8_garbled_is_taken_from_the_codes_name)
{
    struct dump dump = begin((struct dump){.v8 = true});

    DUMP_LINES(&dump, 0x1000, {0x1040, 2, "{\x1c\0\0\0\0xyz.js", 12},
               {0x1050, 3, "{\x1c\0\0\0\0xyz.js", 12});
    dump_load(&dump, 0x1000, 0x100, "JS:*get f /my app/a.js:2:1");
    expect(&dump, "@5 1000+100 JS:*get f /my app/a.js:2:1 0=/my app/a.js:2 10=/my app/a.js:3\n");
}

TEST(the_bytecode_offsets_of_v8s_baseline_code_are_not_taken_for_lines)
{
    struct dump dump = begin((struct dump){.v8 = true});

    DUMP_LINES(&dump, 0x1000, {0x1040, 3, "a.js", 0}, {0x1042, 4, "a.js", 0});
    dump_load(&dump, 0x1000, 0x100, "JS:^f a.js:2:1");
    expect(&dump, "@5 1000+100 JS:^f a.js:2:1\n");
}

TEST(another_writer_is_taken_at_its_word_until_its_lines_fit_only_when_shifted)
{
    struct dump dump = begin((struct dump){0});

    DUMP_LINES(&dump, 0x1000, {0x1040, 1, "a", 0});
    dump_load(&dump, 0x1000, 0x100, "f");
    DUMP_LINES(&dump, 0x2000, {0x2040, 2, "a", 0}, {0x2048, 3, "a", 0});
    dump_load(&dump, 0x2000, 0x10, "g");
    DUMP_LINES(&dump, 0x3000, {0x3040, 4, "a", 0});
    dump_load(&dump, 0x3000, 0x100, "h");
    expect(&dump, "@5 1000+100 f 40=a:1\n@5 2000+10 g 0=a:2 8=a:3\n@5 3000+100 h 0=a:4\n");
}

TEST(the_lines_of_erlang_begin_before_the_code_and_end_after_it)
{
    struct dump dump = begin((struct dump){0});

    DUMP_LINES(&dump, 0x1000, {0xfd0, 1, "l.erl", 0}, {0x1074, 2, "l.erl", 0}, {0x10e8, 0, "", 0});
    dump_load(&dump, 0x1000, 0xe8, "l:f/3");
    expect(&dump, "@5 1000+e8 l:f/3 0=l.erl:1 74=l.erl:2\n");
}

TEST(lines_go_only_to_the_code_that_they_name)
{
    struct dump dump = begin((struct dump){0});

    DUMP_LINES(&dump, 0x2000, {0x2000, 1, "a", 0});
    dump_load(&dump, 0x1000, 8, "f");
    dump_load(&dump, 0x2000, 8, "g");
    expect(&dump, "@5 1000+8 f\n@5 2000+8 g 0=a:1\n");
}

TEST(a_malformed_record_is_counted_and_the_next_is_read)
{
    struct dump dump = begin((struct dump){0});

    for (unsigned type = DUMP_LOAD; type <= DUMP_DEBUG; type++) {
        dump_prefix(&dump, type, 8);
        dump_zeros(&dump, 8);
    }
    dump_load(&dump, UINT64_MAX - 3, 8, "wraps");
    dump_move(&dump, 0x1000, UINT64_MAX - 3, 8);
    dump_load_start(&dump, 0x1000, 8, "unterminated");
    dump.out.data[dump.out.size - 1] = '!';
    dump_zeros(&dump, 8);
    dump.time = UINT64_MAX;
    dump_load(&dump, 0x1000, 8, "timeless");
    dump.time = 5;
    DUMP_LINES(&dump, 0x1000, {0x1000, 1, "1234567", 0});
    dump.out.data[dump.out.size - 1] = '!';
    dump_load(&dump, 0x1000, 8, "good");
    expect(&dump, "malformed\nmalformed\nmalformed\nmalformed\nmalformed\nmalformed\nmalformed\n"
                  "malformed\n@5 1000+8 good\n");
}

TEST(an_impossible_size_or_a_wrong_header_ends_the_decoding)
{
    const uint64_t sizes[] = {(uint64_t)-16, (uint64_t)-1, INT32_MAX};
    struct dump dump;

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        dump = begin((struct dump){0});
        dump_load(&dump, 0x1000, 8, "a");
        dump_prefix(&dump, DUMP_LOAD, sizes[i]);
        dump_load(&dump, 0x2000, 8, "b");
        expect(&dump, "@5 1000+8 a\nmalformed\nended");
    }
    dump = every_record((struct dump){0});
    dump.out.data[0] ^= 1;
    expect(&dump, "malformed\nended");
}

/* It does not see a sanitizer's heap. */
static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}

TEST(machine_code_and_the_end_of_a_long_name_are_not_kept)
{
    static const uint8_t code[MIB];
    struct dump dump = begin((struct dump){0});
    struct buffer name = {0};
    struct buffer lines = {0};

    buffer_printf(&name, "%0100000d", 0);
    dump_load_start(&dump, 0x1000, sizeof code, buffer_borrow_text(&name));
    assert_true(buffer_reserve(&lines, 2 * (size_t)EVENT_MAX_NAME));

    size_t before = heap_bytes();
    struct jitdump *decoder = jitdump_create(code_transcript(&lines));
    assert_true(jitdump_feed(decoder, dump.out.data, dump.out.size));
    assert_int_equal(lines.size, strlen("@5 1000+100000 ") + EVENT_MAX_NAME);
    assert_true(jitdump_feed(decoder, code, sizeof code - 1));
    assert_true(jitdump_is_waiting(decoder));
    assert_in_range(heap_bytes(), 0, before + 4 * KIB);
    assert_true(jitdump_feed(decoder, code, 1));
    assert_false(jitdump_is_waiting(decoder));
    jitdump_destroy(decoder);
    buffer_free(&dump.out);
    buffer_free(&name);
    buffer_free(&lines);
}

PROPERTY(a_damaged_dump_gives_valid_events_that_are_the_same_however_it_is_split, 5000)
{
    struct dump dump = every_record((struct dump){.v8 = random_under(seed, 2)});

    for (int i = 0; i < 3; i++) {
        size_t at = random_under(seed, dump.out.size);

        dump.out.data[at] = (uint8_t)next_random(seed);
    }

    struct buffer lines = decode(&dump.out, random_piece(seed, dump.out.size));
    expect(&dump, buffer_borrow_text(&lines));
    buffer_free(&lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_reads_every_record_in_either_byte_order),
        cmocka_unit_test(times_of_a_processors_counter_are_not_used),
        cmocka_unit_test(the_addresses_of_v8_are_shifted_back),
        cmocka_unit_test(a_script_name_that_v8_garbled_is_taken_from_the_codes_name),
        cmocka_unit_test(the_bytecode_offsets_of_v8s_baseline_code_are_not_taken_for_lines),
        cmocka_unit_test(another_writer_is_taken_at_its_word_until_its_lines_fit_only_when_shifted),
        cmocka_unit_test(the_lines_of_erlang_begin_before_the_code_and_end_after_it),
        cmocka_unit_test(lines_go_only_to_the_code_that_they_name),
        cmocka_unit_test(a_malformed_record_is_counted_and_the_next_is_read),
        cmocka_unit_test(an_impossible_size_or_a_wrong_header_ends_the_decoding),
        cmocka_unit_test(machine_code_and_the_end_of_a_long_name_are_not_kept),
        SEEDED(a_damaged_dump_gives_valid_events_that_are_the_same_however_it_is_split),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
