/* Following real perf maps and jitdumps in a folder of the test's own. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/util.h"
#include "session/names/jit_file.h"
#include "tests/unit/core/check.h"
#include "tests/unit/decoders/dump_writer.h"

#define NAME "code"
#define OTHER "other"
#define STARTED 1000 /* seconds since the Unix epoch */
#define CLOCK_LEAD 100

static char path[64];
static int folder;
static struct jit_files files;
static struct jit_file *file;
static const struct jit_status *status;

static int make_folder(void **state __attribute__((unused)))
{
    snprintf(path, sizeof path, "/tmp/flametap-jit-XXXXXX");
    folder = mkdtemp(path) ? open(path, O_PATH | O_CLOEXEC) : -1;
    return folder < 0;
}

static int remove_folder(void **state __attribute__((unused)))
{
    jit_files_put(&files, file);
    file = NULL;
    assert_int_equal(files.by_name.count, 0);
    jit_files_free(&files);
    write_watch_destroy(files.watch);
    files.watch = NULL;
    files.ration = 0;
    unlinkat(folder, NAME, 0);
    unlinkat(folder, OTHER, 0);
    close(folder);
    return rmdir(path);
}

static void follow(enum jit_format format)
{
    struct jit_writer writer = {
        .user = geteuid(), .started = STARTED * SECOND, .clock_lead = CLOCK_LEAD};

    file = jit_files_get(&files, format, folder, NAME, &writer);
    assert_non_null(file);
    status = jit_file_status(file);
}

static void write_bytes(const char *name, int flags, const void *bytes, size_t size)
{
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600);

    assert_int_equal(write(fd, bytes, size), size);
    close(fd);
}

static void put(const char *name, int flags, const char *text)
{
    write_bytes(name, flags, text, strlen(text));
}

static void put_dump(int flags, struct dump *dump)
{
    write_bytes(NAME, flags, dump->out.data, dump->out.size);
    buffer_free(&dump->out);
}

static void set_time(time_t seconds)
{
    struct timespec times[] = {{.tv_sec = seconds}, {.tv_sec = seconds}};

    assert_int_equal(utimensat(folder, NAME, times, 0), 0);
}

static void poll_file(void)
{
    jit_file_poll(file, 0, 0);
}

static struct jit_code code_at(uint64_t address)
{
    struct jit_code code;

    return jit_file_find(file, address, &code) ? code : (struct jit_code){.code.name = "none"};
}

#define assert_name(address, expected) assert_string_equal(code_at(address).code.name, expected)

/* Follows a map that holds `text`. */
static void begin(const char *text)
{
    put(NAME, O_TRUNC, text);
    follow(JIT_MAP);
    poll_file();
}

/* `first`, then more lines than the follower looks back over. */
static void put_long_map(const char *first)
{
    struct buffer map = {0};

    buffer_append_text(&map, first);
    for (unsigned i = 0; i < 2000; i++)
        buffer_printf(&map, "%x 1 filler\n", 0x1000 + i);
    put(NAME, O_TRUNC, buffer_borrow_text(&map));
    buffer_free(&map);
}

static void append_lines(const char *line, size_t count)
{
    struct buffer lines = {0};

    while (count--)
        buffer_append_text(&lines, line);
    write_bytes(NAME, O_APPEND, lines.data, lines.size);
    buffer_free(&lines);
}

TEST(a_map_is_followed_as_it_appears_and_grows)
{
    follow(JIT_MAP);
    poll_file();
    assert_false(status->found);
    put(NAME, O_APPEND, "10 8 a\nwrong\n20 8 ha");
    poll_file();
    assert_true(status->found && !status->behind);
    assert_name(0x17, "a");
    assert_name(0x18, "none");
    assert_name(0x20, "none");
    assert_true(code_at(0x10).loaded == TIME_EARLIEST && status->newest == TIME_EARLIEST);

    uint64_t version = status->version;
    poll_file();
    assert_true(status->version == version);
    put(NAME, O_APPEND, "lf\n");
    poll_file();
    assert_name(0x20, "half");
    assert_int_not_equal(status->version, version);
    assert_int_equal(status->readings, 1);
    assert_int_equal(status->malformed, 1);
}

TEST(new_code_ends_all_that_it_overlaps_and_a_repeat_changes_nothing)
{
    begin("10 10 a\n20 10 b\n30 10 c\n");

    uint64_t serial = code_at(0x30).serial;
    uint64_t version = status->version;
    put(NAME, O_APPEND, "30 10 c\n");
    poll_file();
    assert_true(code_at(0x30).serial == serial && status->version == version);
    put(NAME, O_APPEND, "1f 2 d\n30 10 e\n");
    poll_file();
    assert_name(0x10, "none");
    assert_name(0x20, "d");
    assert_name(0x2f, "none");
    assert_int_not_equal(code_at(0x30).serial, serial);
}

TEST(a_rewrite_of_any_size_or_a_replacement_keeps_only_what_it_repeats)
{
    const char *const rewrites[] = {"10 8 a\nbad\n", "10 8 a\nbad\n30 8 c\n",
                                    "10 8 a\nbad\n30 8 c\n40 8 d\n"};

    follow(JIT_MAP);
    for (size_t i = 0; i < 2 * COUNT_OF(rewrites); i++) {
        put(NAME, O_TRUNC, "20 8 b\n10 8 a\nbad\n");
        set_time(STARTED + 1);
        poll_file();
        assert_name(0x20, "b");

        uint64_t serial = code_at(0x10).serial;
        put(i % 2 ? OTHER : NAME, O_TRUNC, rewrites[i / 2]);
        if (i % 2)
            assert_int_equal(renameat(folder, OTHER, folder, NAME), 0);
        poll_file();
        assert_int_equal(code_at(0x10).serial, serial);
        assert_name(0x20, "none");
        assert_name(0x30, i / 2 ? "c" : "none");
        assert_int_equal(status->malformed, 1);
    }
}

TEST(a_rewrite_that_keeps_the_size_and_the_end_is_found_by_its_time)
{
    put_long_map("10 8 a\n");
    set_time(STARTED + 1);
    follow(JIT_MAP);
    poll_file();
    put_long_map("10 8 b\n");
    poll_file();
    poll_file();
    assert_name(0x10, "b");
    poll_file();
    assert_int_equal(status->readings, 2);
}

TEST(a_rewrite_that_leaves_no_sign_is_read_when_announced)
{
    put_long_map("10 8 a\n");
    set_time(STARTED + 1);
    follow(JIT_MAP);
    poll_file();
    put_long_map("10 8 b\n");
    set_time(STARTED + 1);
    jit_file_rewind(file);
    poll_file();
    assert_name(0x10, "b");
}

TEST(an_append_whose_time_shows_before_its_size_is_no_rewrite)
{
    begin("10 8 a\n");
    set_time(STARTED + 1);
    poll_file();
    put(NAME, O_APPEND, "20 8 b\n");
    set_time(STARTED + 1);
    poll_file();
    poll_file();
    assert_name(0x20, "b");
    assert_int_equal(status->readings, 1);
}

TEST(code_outlasts_a_rewrite_in_progress_but_not_a_file_that_stays_empty)
{
    begin("10 8 a\n20 8 b\n");

    uint64_t serial = code_at(0x20).serial;
    put(NAME, O_TRUNC, "");
    poll_file();
    put(NAME, O_APPEND, "10 8 a\n20 8");
    poll_file();
    put(NAME, O_APPEND, " b\n");
    poll_file();
    assert_int_equal(code_at(0x20).serial, serial);
    put(NAME, O_TRUNC, "");
    poll_file();
    poll_file();
    assert_name(0x20, "none");
}

TEST(a_removed_file_stays_known_and_is_followed_while_its_writer_has_it)
{
    begin("10 8 a\n");

    int writer = openat(folder, NAME, O_WRONLY | O_APPEND | O_CLOEXEC);
    assert_int_equal(unlinkat(folder, NAME, 0), 0);
    assert_int_equal(write(writer, "20 8 b\n", 7), 7);
    close(writer);
    poll_file();
    assert_name(0x10, "a");
    assert_name(0x20, "b");
}

TEST(only_a_plain_file_that_the_process_may_have_written_is_read)
{
    follow(JIT_MAP);
    assert_int_equal(mkfifoat(folder, NAME, 0600), 0);
    poll_file();
    assert_int_equal(unlinkat(folder, NAME, 0), 0);
    put(OTHER, O_TRUNC, "10 8 a\n");
    assert_int_equal(symlinkat(OTHER, folder, NAME), 0);
    poll_file();
    assert_int_equal(renameat(folder, OTHER, folder, NAME), 0);
    set_time(STARTED - 1);
    poll_file();
    assert_false(status->found);
    set_time(STARTED);
    poll_file();
    assert_name(0x10, "a");
}

TEST(the_file_of_another_user_is_not_read)
{
    struct jit_writer writer = {.user = geteuid() + 1};

    put(NAME, O_TRUNC, "10 8 a\n");
    if (geteuid() == 0 && fchownat(folder, NAME, 2, (gid_t)-1, 0) != 0)
        skip();
    file = jit_files_get(&files, JIT_MAP, folder, NAME, &writer);
    poll_file();
    assert_false(jit_file_status(file)->found);
}

TEST(a_pool_shares_one_follower_and_polls_it_once_a_round)
{
    struct jit_writer master = {.user = geteuid()};

    put(NAME, O_TRUNC, "10 8 a\n");
    set_time(STARTED - 1);
    follow(JIT_MAP);
    assert_ptr_equal(jit_files_get(&files, JIT_MAP, folder, NAME, &master), file);
    jit_file_poll(file, 1, 0);
    jit_files_put(&files, file);
    assert_name(0x10, "a");
    put(NAME, O_APPEND, "20 8 b\n");
    jit_file_poll(file, 1, 0);
    assert_name(0x20, "none");
    jit_file_poll(file, 2, 0);
    assert_name(0x20, "b");
}

TEST(a_large_file_takes_several_polls_and_old_code_stays_until_the_last)
{
    int polls = 0;

    begin("10 8 a\n");
    put(NAME, O_TRUNC, "20 8 b\n");
    append_lines("\n", 40 * MIB / 64);
    do {
        assert_name(0x10, "a");
        poll_file();
    } while (++polls < 10 && status->behind);
    assert_int_equal(polls, 3);
    assert_name(0x10, "none");
    assert_name(0x20, "b");
}

TEST(records_take_effect_at_their_time_and_a_move_keeps_name_and_lines)
{
    struct dump dump = {.time = CLOCK_LEAD + 10};

    dump_header(&dump);
    DUMP_LINES(&dump, 0x100, {0x100, 1, "a.c", 0}, {0x104, 2, "b.c", 0}, {0x106, 3, "a.c", 0});
    dump_load(&dump, 0x100, 8, "a");
    dump.time = CLOCK_LEAD + 20;
    dump_move(&dump, 0x100, 0x200, 8);
    dump.time = CLOCK_LEAD + 30;
    dump_load(&dump, 0x200, 8, "b");
    put_dump(O_TRUNC, &dump);
    follow(JIT_DUMP);
    jit_file_poll(file, 0, 10);
    assert_int_equal(status->newest, 30);
    jit_file_advance(file, 19);
    assert_name(0x100, "a");
    assert_name(0x200, "none");

    uint64_t version = status->version;
    jit_file_advance(file, 20);
    assert_int_not_equal(status->version, version);
    assert_name(0x100, "none");
    assert_name(0x200, "a");

    struct jit_code moved = code_at(0x200);
    assert_int_equal(moved.loaded, 20);
    assert_int_equal(moved.code.line_count, 3);
    assert_int_equal(moved.code.place.line, 1);
    assert_true(moved.code.lines && strcmp(moved.code.lines[1].place.file, "b.c") == 0 &&
                moved.code.lines[1].offset == 4);
    jit_file_poll(file, 0, 20);
    assert_name(0x200, "a");
    jit_file_poll(file, 0, 30);
    assert_name(0x200, "b");
}

TEST(a_dump_on_another_clock_takes_effect_at_once)
{
    struct dump dump = {.time = (uint64_t)(clock_now() + 3600 * SECOND)};

    dump_header(&dump);
    dump_load(&dump, 0x100, 8, "a");
    put_dump(O_TRUNC, &dump);
    follow(JIT_DUMP);
    jit_file_poll(file, 0, 10);
    assert_true(code_at(0x100).loaded == TIME_EARLIEST);
}

TEST(a_line_that_reuses_an_address_waits_for_the_time_at_which_it_was_written)
{
    files.watch = write_watch_create();
    put(NAME, O_TRUNC, "100 8 old\n");
    follow(JIT_MAP);

    int64_t before = clock_now();
    jit_file_poll(file, 0, before);
    put(NAME, O_APPEND, "100 8 new\n");
    jit_file_poll(file, 0, before);
    assert_name(0x100, "old");
    jit_file_advance(file, clock_now());
    assert_name(0x100, "new");
}

TEST(a_last_line_with_no_line_feed_counts_once_the_file_has_rested)
{
    put(NAME, O_TRUNC, "100 8 first\n200 8 last");
    set_time(time(NULL) + 3600);
    follow(JIT_MAP);
    jit_file_poll(file, 0, 0);
    assert_name(0x200, "none");
    set_time(time(NULL) - 10);
    jit_file_poll(file, 0, 0);
    assert_name(0x200, "last");
    put(NAME, O_APPEND, " after all\n");
    jit_file_poll(file, 0, 0);
    assert_name(0x200, "last after all");
    assert_int_equal(status->malformed, 0);
}

TEST(a_rewritten_dump_keeps_what_a_waiting_record_repeats)
{
    struct dump dump = {.time = CLOCK_LEAD + 10};

    dump_header(&dump);
    dump_load(&dump, 0x100, 8, "a");
    dump_load(&dump, 0x200, 8, "b");
    put_dump(O_TRUNC, &dump);
    follow(JIT_DUMP);
    jit_file_poll(file, 0, 10);

    uint64_t serial = code_at(0x200).serial;
    dump.time = CLOCK_LEAD + 20;
    dump_header(&dump);
    dump_load(&dump, 0x200, 8, "b");
    put_dump(O_TRUNC, &dump);
    jit_file_poll(file, 0, 10);
    jit_file_advance(file, 20);
    assert_name(0x100, "none");
    assert_int_equal(code_at(0x200).serial, serial);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

TEST(holes_cost_nothing)
{
    const off_t terabyte = (off_t)1 << 40;

    put(NAME, O_TRUNC, "10 8 a\n");

    int writer = openat(folder, NAME, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(writer, "\n20 8 b\n", 8, terabyte / 2), 8);
    assert_false(ftruncate(writer, terabyte) || close(writer));
    follow(JIT_MAP);
    poll_file();
    assert_false(status->behind || status->dropped);
    assert_name(0x10, "a");
    assert_name(0x20, "b");
}

TEST(a_map_that_outgrows_its_ration_loses_the_excess_and_is_never_behind)
{
    static const char line[] =
        "f30 8 the rest of a line that was entered in its middle: 30 8 wrong\n";

    files.ration = 64 * KIB;
    begin("10 8 known\n");
    put(NAME, O_APPEND, "20 8 lost\n");
    append_lines(line, 20000);
    put(NAME, O_APPEND, "40 8 newest\n");
    poll_file();
    assert_false(status->behind || status->malformed);
    assert_in_range(status->dropped, 15000, 25000);
    assert_name(0x10, "known");
    assert_name(0x20, "none");
    assert_name(0x30, "none");
    assert_name(0x40, "newest");

    append_lines("50 8 x\n", 20000);
    poll_file();
    assert_false(status->behind);
    assert_name(0x40, "newest");
}

TEST(a_dump_that_outgrows_its_ration_lags_and_is_never_behind)
{
    struct dump dump = {0};

    files.ration = KIB;
    dump_header(&dump);
    for (uint64_t i = 1; i <= 1000; i++)
        dump_load(&dump, 0x10 * i, 8, "f");
    put_dump(O_TRUNC, &dump);
    follow(JIT_DUMP);
    poll_file();
    assert_true(status->dropped && !status->behind);
    assert_name(0x10, "f");
    assert_name(0x10 * 1000, "none");
}

TEST(a_large_map_that_is_only_touched_is_not_read_again_and_again)
{
    files.ration = 512 * KIB;
    put_long_map("10 8 a\n");
    follow(JIT_MAP);
    poll_file();
    for (time_t i = 1; i <= 5; i++) {
        set_time(STARTED + i);
        poll_file();
        poll_file();
    }
    assert_int_equal(status->readings, 2);
    assert_name(0x10, "a");
}

TEST(a_ration_fills_with_time_and_is_forfeited_by_staying_behind)
{
    struct jit_ration ration = {.most = 1024 * MIB, .used = 32 * MIB};

    jit_ration_fill(&ration, SECOND, false);
    assert_int_equal(ration.used, 16 * MIB);
    jit_ration_fill(&ration, 10 * SECOND, true);
    assert_int_equal(ration.used, 0);
    jit_ration_fill(&ration, 12 * SECOND, true);
    assert_int_equal(ration.most - ration.used, ration.this_poll);
    jit_ration_fill(&ration, 100 * SECOND, false);
    assert_int_equal(ration.used, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_map_is_followed_as_it_appears_and_grows),
        IN_FOLDER(new_code_ends_all_that_it_overlaps_and_a_repeat_changes_nothing),
        IN_FOLDER(a_rewrite_of_any_size_or_a_replacement_keeps_only_what_it_repeats),
        IN_FOLDER(a_rewrite_that_keeps_the_size_and_the_end_is_found_by_its_time),
        IN_FOLDER(a_rewrite_that_leaves_no_sign_is_read_when_announced),
        IN_FOLDER(an_append_whose_time_shows_before_its_size_is_no_rewrite),
        IN_FOLDER(code_outlasts_a_rewrite_in_progress_but_not_a_file_that_stays_empty),
        IN_FOLDER(a_removed_file_stays_known_and_is_followed_while_its_writer_has_it),
        IN_FOLDER(only_a_plain_file_that_the_process_may_have_written_is_read),
        IN_FOLDER(the_file_of_another_user_is_not_read),
        IN_FOLDER(a_pool_shares_one_follower_and_polls_it_once_a_round),
        IN_FOLDER(a_large_file_takes_several_polls_and_old_code_stays_until_the_last),
        IN_FOLDER(records_take_effect_at_their_time_and_a_move_keeps_name_and_lines),
        IN_FOLDER(a_dump_on_another_clock_takes_effect_at_once),
        IN_FOLDER(a_line_that_reuses_an_address_waits_for_the_time_at_which_it_was_written),
        IN_FOLDER(a_last_line_with_no_line_feed_counts_once_the_file_has_rested),
        IN_FOLDER(a_rewritten_dump_keeps_what_a_waiting_record_repeats),
        IN_FOLDER(holes_cost_nothing),
        IN_FOLDER(a_map_that_outgrows_its_ration_loses_the_excess_and_is_never_behind),
        IN_FOLDER(a_dump_that_outgrows_its_ration_lags_and_is_never_behind),
        IN_FOLDER(a_large_map_that_is_only_touched_is_not_read_again_and_again),
        cmocka_unit_test(a_ration_fills_with_time_and_is_forfeited_by_staying_behind),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
