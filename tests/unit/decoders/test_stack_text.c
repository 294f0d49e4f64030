/* The text formats of other tools, to samples. */
#include "tests/unit/core/property.h"

#include <inttypes.h>

#include "decoders/stack_text.h"

struct listener {
    struct import import;
    struct buffer text;
};

/* A line for each sample: "COMM PID/TID @TIME: LEAF < CALLER = WEIGHT". */
static void take(void *context, const struct import_sample *sample)
{
    struct listener *listener = context;
    struct buffer *out = &listener->text;

    if (excerpt_size(sample->thread_name) || sample->thread || sample->time) {
        buffer_append(out, sample->thread_name.at, excerpt_size(sample->thread_name));
        buffer_printf(out, " %u/%u @%" PRId64 ": ", sample->pid, sample->thread, sample->time);
    }
    for (uint32_t i = 0; i < listener->import.depth; i++) {
        uint32_t number = listener->import.stack[i];
        const struct recorded_site *site =
            number ? &import_site(&listener->import, number)->site : NULL;

        buffer_printf(out, "%s%s", i ? " < " : "", site ? site->function.name : "?");
        if (site && site->line.line)
            buffer_printf(out, " at %s:%u", site->line.file, site->line.line);
    }
    buffer_printf(out, "%s = %" PRIu64 "\n", listener->import.truncated ? " < ..." : "",
                  sample->weight);
}

/* With a seed, the pieces are of random sizes up to `piece`. */
static struct buffer read_in_pieces(const struct stack_text *format, const char *text, size_t piece,
                                    uint64_t *seed)
{
    struct listener listener = {.import = {.periods = true, .take = take, .context = &listener}};
    struct stack_reader *reader = stack_reader_create(format, &listener.import);

    for (size_t left = strlen(text), size; left; left -= size, text += size) {
        size = seed ? random_piece(seed, MIN(piece, left)) : MIN(piece, left);
        stack_reader_feed(reader, (const uint8_t *)text, size);
    }
    stack_reader_finish(reader, true);
    for (size_t i = 0; i < MIN(listener.import.bad_lines.count, BAD_LINES_NAMED); i++)
        buffer_printf(&listener.text, "bad %" PRIu64 "\n", listener.import.bad_lines.numbers[i]);
    import_free(&listener.import);
    return listener.text;
}

static void expect_in_pieces(const char *text, size_t piece, const char *expected)
{
    const struct stack_text *format =
        stack_text_find((const uint8_t *)text, strlen(text), &(struct bad_lines){0});

    assert_non_null(format);

    struct buffer samples = read_in_pieces(format, text, piece, NULL);
    assert_string_equal(buffer_borrow_text(&samples), expected);
    buffer_free(&samples);
}

static void expect(const char *text, const char *expected)
{
    expect_in_pieces(text, 1, expected);
    expect_in_pieces(text, 1 << 20, expected);
}

static void a_header_is_read_in_every_layout(void **state)
{
    static const char *const cases[][2] = {
        {"dd 29776 6.771979:   10101010 cpu-clock: ", "dd 0/29776 @6771979000: f = 10101010\n"},
        {"iperf 27/28 [000] 4.000000001: cycles:ppp:", "iperf 27/28 @4000000001: f = 1\n"},
        {"node-v011 31912 cpu-clock:", "node-v011 0/31912 @0: f = 1\n"},
        {"Worker 1  1234 cpu-clock:", "Worker 1 0/1234 @0: f = 1\n"},
        {"Worker  1234        250 cycles:", "Worker 0/1234 @0: f = 250\n"},
        {"tmux: server    12 cycles:", "tmux: server 0/12 @0: f = 1\n"},
        {"kworker/0:1-ev 7 [003] K  1.5: 9 cycles:", "kworker/0:1-ev 0/7 @1500000000: f = 9\n"},
        {"a 7 [-01] U 2024-05-01 12:00:00.000001 1.5: 9 e:", "a 0/7 @1500000000: f = 9\n"},
        {":-1    -1 [001] 1.5: cycles:", ":-1 0/0 @1500000000: f = 1\n"},
        {"a 7 1.5: sched:sched_switch: a:7 [120] S ==> b:8 2.5:", "a 0/7 @1500000000: f = 1\n"},
        {"   2000000 page-faults:", "f = 2000000\n"},
        {"cafe 12", "cafe 0/12 @0: f = 1\n"},
        {"", "f = 1\n"},
    };
    struct buffer text = {0};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer_clear(&text);
        buffer_printf(&text, "%s\n\t            11d3 f+0x18 (/bin/app)\n\n", cases[i][0]);
        expect(buffer_borrow_text(&text), cases[i][1]);
    }
    buffer_free(&text);
}

static void a_sample_without_a_call_chain_has_its_frame_in_its_header(void **state)
{
    (void)state;
    expect("              dd 27 7.0:  20 cpu-clock:      556ae5c4415e hot+0x15 (/bin/dd)\n"
           "              dd 27 8.0:  20 cpu-clock:      7ffd00001000      556ae5c44100 cold\n"
           "              dd 27 9.0:  20 cpu-clock:\n",
           "dd 0/27 @7000000000: hot = 20\ndd 0/27 @8000000000: cold = 20\n"
           "dd 0/27 @9000000000:  = 20\n");
    expect("     556ae5c4415e hot\n ffffffff816e6178 fault\n", "hot = 1\nfault = 1\n");
}

static void a_symbol_and_its_file_may_hold_spaces_and_parentheses(void **state)
{
    (void)state;
    expect("a 1 e:\n"
           "\t10 f(int, char (*)())+0x1 (/srv/my app (v2)/a.out (deleted))\n"
           "\t10 g (inlined)\n"
           "\t10 h (app.js:3)\n"
           "\t10 [unknown] (/lib/libc.so.6+0x10)\n"
           "\t10 JS:*hot /srv/app.js:3:1+0x4 (/tmp/perf-1.map)\n"
           "\t0 [unknown] ([unknown])\n",
           "a 0/1 @0: f(int, char (*)()) < g < h (app.js:3) < [libc.so.6] < hot (app.js:3) < "
           "[unknown] = 1\n");
}

static void source_lines_are_kept_and_other_details_passed_over(void **state)
{
    (void)state;
    expect("a 1 0.0: PERF_RECORD_COMM exec: a:1/1\nPERF_RECORD_FINISHED_ROUND\n"
           "a 1 1.0: e:\n\t10 f\n  w.c:6 (inlined)\n\t20 g\n  ??:0\n\t30 h\n  libc.so[30]\n"
           " ABI:2    AX:0x1\n",
           "a 0/1 @1000000000: f at w.c:6 < g < h = 1\n");
}

static void a_damaged_line_of_perf_never_joins_what_it_parted(void **state)
{
    (void)state;
    expect("\t10 cut (/a)\n\na 1 e:\n\t10 f (/a)\n\t?? g\n\t30 h (/a)\n\n"
           "a ??\n\t40 i (/a)\n\na 1 e:\n\t50 j (/a)\n",
           "a 0/1 @0: f < ? < h = 1\na 0/1 @0: j = 1\nbad 1\nbad 5\nbad 8\n");
}

static void dtrace_keys_become_the_root_and_a_stack_may_be_empty(void **state)
{
    (void)state;
    expect("\n                7\n"
           "\n              a`_ZN1a1fEv+0x1\n              a`0x10\n              0x20\n"
           "                8\n"
           "     1234  node      \n              << adaptor >>\n                9\n"
           "     1234\n\n              a`g\n               10\n"
           "             5678\n              a`g\n               11\n"
           "  sched     \n               12\n",
           " = 7\na::f < [a] < [unknown] = 8\n<< adaptor >> < 1234 node = 9\ng < 1234 = 10\n"
           "g < 5678 = 11\nsched = 12\n");
}

static void what_is_no_stack_and_count_of_dtrace_is_not_added(void **state)
{
    (void)state;
    expect("\n              a`f\n              1,2\n\n              a`g\n                3\n"
           "  sshd                 40\n  node                 50\n",
           "g = 3\nbad 3\nbad 7\nbad 8\n");
}

static void a_semicolon_in_a_folded_name_is_known_by_its_place(void **state)
{
    (void)state;
    expect("a b;<[u8; 4]>::f;La/B;::g([La/C;)V;h(int, ch;i(); j\t5\n",
           "j < i() < h(int, ch < La/B;::g([La/C;)V < <[u8; 4]>::f < a b = 5\n");
}

static void folded_counts_keep_their_total_or_are_refused(void **state)
{
    (void)state;
    expect("a;b 1.5\r\na;c 1.5\ra;d 1e3\n\r\na;e -1\na;f 1,000\na;g 99999999999999999999\n"
           "a;h 18446744073709551615\na;i 0\n 4",
           "b < a = 2\nc < a = 1\nd < a = 1000\n = 4\nbad 5\nbad 6\nbad 7\nbad 8\n");
}

static void a_deep_stack_loses_its_root_and_an_endless_line_only_itself(void **state)
{
    struct buffer text = {0};
    struct buffer expected = {0};

    (void)state;
    for (int i = 0; i < EVENT_MAX_DEPTH + 5; i++)
        buffer_printf(&text, "f%d;", i);
    buffer_append_text(&text, " 1\n");
    for (int i = EVENT_MAX_DEPTH + 4; i >= 5; i--)
        buffer_printf(&expected, "f%d < ", i);
    memset(buffer_extend(&text, LINES_LONGEST + 2 * MIB), 'x', LINES_LONGEST + 2 * MIB);
    buffer_append_text(&text, " 2\na;b 3\n");
    buffer_append_text(&expected, "... = 1\nb < a = 3\nbad 2\n");
    expect_in_pieces(buffer_borrow_text(&text), MIB, buffer_borrow_text(&expected));
    buffer_free(&text);
    buffer_free(&expected);
}

/* Lines repeat, so that the short cut for those that were seen before is taken. */
PROPERTY(any_lines_give_the_same_samples_however_they_are_split, 1000)
{
    static const struct stack_text *const formats[] = {&perf_script_text, &dtrace_text,
                                                       &folded_text};
    static const char *const lines[] = {
        "a 1 1.0: 2 e:", "\t10 f (/a)", "\t20 g+0x1 (/b)", "  w.c:6",
        "    a`f+0x1",   "    7",       "a;b 3",           "",
        "# note",        "\xef\xbb\xbf"};
    static const char *const endings[] = {"\n", "\n", "\n", "\n", " \n", "\r\n", "\r", ""};
    const struct stack_text *format = formats[random_under(seed, COUNT_OF(formats))];
    struct buffer text = {0};

    for (int i = 0; i < 100; i++) {
        buffer_append_text(&text, lines[random_under(seed, COUNT_OF(lines))]);
        buffer_append_text(&text, endings[random_under(seed, COUNT_OF(endings))]);
    }

    struct buffer whole = read_in_pieces(format, buffer_borrow_text(&text), SIZE_MAX, NULL);
    struct buffer split = read_in_pieces(format, buffer_borrow_text(&text), SIZE_MAX, seed);
    assert_string_equal(buffer_borrow_text(&split), buffer_borrow_text(&whole));
    buffer_free(&text);
    buffer_free(&whole);
    buffer_free(&split);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_header_is_read_in_every_layout),
        cmocka_unit_test(a_sample_without_a_call_chain_has_its_frame_in_its_header),
        cmocka_unit_test(a_symbol_and_its_file_may_hold_spaces_and_parentheses),
        cmocka_unit_test(source_lines_are_kept_and_other_details_passed_over),
        cmocka_unit_test(a_damaged_line_of_perf_never_joins_what_it_parted),
        cmocka_unit_test(dtrace_keys_become_the_root_and_a_stack_may_be_empty),
        cmocka_unit_test(what_is_no_stack_and_count_of_dtrace_is_not_added),
        cmocka_unit_test(a_semicolon_in_a_folded_name_is_known_by_its_place),
        cmocka_unit_test(folded_counts_keep_their_total_or_are_refused),
        cmocka_unit_test(a_deep_stack_loses_its_root_and_an_endless_line_only_itself),
        SEEDED(any_lines_give_the_same_samples_however_they_are_split),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
