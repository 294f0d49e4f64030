/* What a launch adds to a command, and what it clears away. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/text.h"
#include "session/runtimes/launch_flags.h"
#include "tests/unit/core/check.h"

#define NODE "--perf-basic-prof --interpreted-frames-native-stack"
#define JAVA "-XX:+PreserveFramePointer -XX:+StartAttachListener"
#define LOG "isolate-0x1aa98570-12-v8.log"

static struct launch_flags flags;
static char path[64];
static int folder;

static int enter(void **state)
{
    (void)state;
    strcpy(path, "/tmp/flametap-launch-XXXXXX");
    folder = mkdtemp(path) ? open(path, O_PATH | O_DIRECTORY) : -1;
    return folder < 0 || chdir(path) != 0 || clearenv() != 0;
}

/* Fails if the test left a file that it did not account for. */
static int leave(void **state)
{
    (void)state;
    launch_flags_free(&flags);
    return close(folder) != 0 || rmdir(path) != 0;
}

static void make(char *const *words)
{
    struct error error;

    launch_flags_free(&flags);
    assert_true(launch_flags_make(&flags, words, &error));
}

#define MAKE(...) make((char *[]){__VA_ARGS__, NULL})

static const char *variable(const char *start)
{
    for (size_t i = 0; i < BUFFER_COUNT(&flags.variables, const char *); i++) {
        const char *value = text_after(BUFFER_ITEMS(&flags.variables, const char *)[i], start);

        if (value)
            return value;
    }
    return "untouched";
}

static void expect_words(const char *wanted)
{
    struct buffer line = {0};

    for (char **word = BUFFER_ITEMS(&flags.words, char *); *word; word++)
        buffer_printf(&line, "%s%s", line.size ? "|" : "", *word);
    assert_string_equal(buffer_borrow_text(&line), wanted);
    buffer_free(&line);
}

static void create(const char *name)
{
    assert_int_equal(mknod(name, S_IFREG | 0600, 0), 0);
}

static const struct process twelve = {.pid = 12, .own_pid = 12};

static void sweep(const char *file)
{
    launch_flags_sweep(&flags, runtime_of_file(file), &twelve, folder, folder);
}

static bool was_kept(const char *name)
{
    return unlink(name) == 0;
}

TEST(any_command_gets_the_variables_of_node_and_java)
{
    MAKE("npm", "start");
    expect_words("npm|start");
    assert_null(flags.runtime);
    assert_string_equal(flags.added, "");
    assert_string_equal(variable("NODE_OPTIONS="), NODE);
    assert_string_equal(variable("JAVA_TOOL_OPTIONS="), JAVA);
    assert_string_equal(variable("ERL_FLAGS="), "untouched");

    MAKE("/usr/bin/node", "app.js");
    expect_words("/usr/bin/node|app.js");
    assert_string_equal(flags.runtime->name, "Node");
    assert_string_equal(flags.added, NODE);
}

TEST(what_the_user_had_is_kept_and_neither_repeated_nor_overridden)
{
    setenv("NODE_OPTIONS", "--perf_basic_prof -r \"a b\"", 1);
    setenv("JAVA_TOOL_OPTIONS", "-XX:-PreserveFramePointer -XX:+StartAttachListener", 1);
    MAKE("java", "Main");
    assert_string_equal(variable("NODE_OPTIONS="),
                        "--interpreted-frames-native-stack --perf_basic_prof -r \"a b\"");
    assert_string_equal(variable("JAVA_TOOL_OPTIONS="), "untouched");
    assert_string_equal(flags.added, "");
}

TEST(in_a_read_only_folder_only_node_itself_gets_its_flags)
{
    /* Not even root may create a file there. */
    assert_int_equal(chdir("/proc/sys"), 0);
    MAKE("npm", "start");
    assert_string_equal(variable("NODE_OPTIONS="), "untouched");
    assert_string_equal(variable("JAVA_TOOL_OPTIONS="), JAVA);

    MAKE("node", "app.js");
    assert_string_equal(variable("NODE_OPTIONS="), NODE);
    expect_words("node|--logfile=+|--no-logfile-per-isolate|app.js");
}

TEST(php_gets_its_options_before_the_users)
{
    MAKE("php8.2", "-d", "opcache.jit=tracing", "a b.php");
    expect_words("php8.2|-d|opcache.enable_cli=1|-d|opcache.jit_buffer_size=64M|-d|"
                 "opcache.jit_debug=16|-d|opcache.file_update_protection=0|-d|opcache.jit=tracing|"
                 "a b.php");
}

TEST(erlang_gets_its_flag_unless_the_user_decided)
{
    MAKE("mix", "run");
    assert_string_equal(variable("ERL_FLAGS="), "+JPperf true");
    MAKE("erl", "+JPperf", "map");
    assert_string_equal(variable("ERL_FLAGS="), "untouched");
    MAKE("erl", "+JPperf", "false");
    assert_string_equal(variable("ERL_FLAGS="), "untouched");
}

TEST(python_gets_its_variable_unless_the_user_set_it)
{
    MAKE("gunicorn", "shop:app");
    assert_string_equal(variable("PYTHONPERFSUPPORT="), "1");
    create("perf-12.map");
    sweep("python3.12");
    assert_false(was_kept("perf-12.map"));

    MAKE("python3", "-X", "perf", "app.py");
    create("perf-12.map");
    sweep("python3.12");
    assert_true(was_kept("perf-12.map"));

    setenv("PYTHONPERFSUPPORT", "0", 1);
    MAKE("python3", "app.py");
    assert_string_equal(variable("PYTHONPERFSUPPORT="), "untouched");
}

TEST(the_files_of_that_process_are_swept)
{
    MAKE("npm", "start");
    create("perf-12.map");
    create(LOG);
    create("perf-120.map");
    create("isolate-0x1aa98570-112-v8.log");
    sweep("node");
    sweep("node");
    assert_false(was_kept("perf-12.map") || was_kept(LOG));
    assert_true(was_kept("perf-120.map") && was_kept("isolate-0x1aa98570-112-v8.log"));

    MAKE("erl");
    create("jit-12.dump");
    sweep("beam.smp");
    assert_false(was_kept("jit-12.dump"));
}

TEST(the_log_of_a_process_that_moved_on_is_swept)
{
    MAKE("node");
    create(LOG);
    launch_flags_sweep(&flags, flags.runtime, &twelve, -1, -1);
    assert_false(was_kept(LOG));
}

TEST(files_that_the_user_asked_for_stay)
{
    create("perf-12.map");
    MAKE("sh", "-c", "NODE_OPTIONS=--perf-basic-prof npm start");
    assert_int_equal(utimensat(folder, "perf-12.map", NULL, 0), 0);
    sweep("node");
    sweep("php");
    sweep("sbcl");
    assert_true(was_kept("perf-12.map"));

    MAKE("node", "--prof", "app.js");
    create("perf-12.map");
    create(LOG);
    sweep("node");
    assert_false(was_kept("perf-12.map"));
    assert_true(was_kept(LOG));
}

TEST(old_files_and_links_stay)
{
    const struct timespec old[2] = {{.tv_sec = 1000}, {.tv_sec = 1000}};

    MAKE("node");
    create(LOG);
    assert_int_equal(utimensat(folder, LOG, old, 0), 0);
    assert_int_equal(symlink(LOG, "perf-12.map"), 0);
    sweep("node");
    assert_true(was_kept(LOG) && was_kept("perf-12.map"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(any_command_gets_the_variables_of_node_and_java, enter,
                                        leave),
        cmocka_unit_test_setup_teardown(
            what_the_user_had_is_kept_and_neither_repeated_nor_overridden, enter, leave),
        cmocka_unit_test_setup_teardown(in_a_read_only_folder_only_node_itself_gets_its_flags,
                                        enter, leave),
        cmocka_unit_test_setup_teardown(php_gets_its_options_before_the_users, enter, leave),
        cmocka_unit_test_setup_teardown(erlang_gets_its_flag_unless_the_user_decided, enter, leave),
        cmocka_unit_test_setup_teardown(python_gets_its_variable_unless_the_user_set_it, enter,
                                        leave),
        cmocka_unit_test_setup_teardown(the_files_of_that_process_are_swept, enter, leave),
        cmocka_unit_test_setup_teardown(the_log_of_a_process_that_moved_on_is_swept, enter, leave),
        cmocka_unit_test_setup_teardown(files_that_the_user_asked_for_stay, enter, leave),
        cmocka_unit_test_setup_teardown(old_files_and_links_stay, enter, leave),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
