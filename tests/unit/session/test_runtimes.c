/* How runtimes are recognised, and what they are said to lack. */
#include "session/runtimes/runtimes.h"
#include "tests/unit/core/check.h"

#define NODE_MAP "--perf-basic-prof"
#define NODE_STACKS "--interpreted-frames-native-stack"
#define JAVA_STACKS "-XX:+PreserveFramePointer"

/* The strings of `cmdline` or `environ`, written with a bar between each two. */
static struct buffer split(const char *text)
{
    struct buffer strings = {0};

    for (const char *at = text; *text && at <= text + strlen(text); at++)
        buffer_append_byte(&strings, *at == '|' ? 0 : (uint8_t)*at);
    return strings;
}

static void expect_runtime(const char *path, const char *wanted)
{
    const struct runtime *runtime = runtime_of_file(path);

    assert_string_equal(runtime ? runtime->name : "", wanted);
}

static void expect_program(const char *line, const char *wanted)
{
    struct buffer command = split(line);
    char name[16] = "";

    assert_int_equal(runtime_find_program(&command, name, sizeof name), *wanted != '\0');
    assert_string_equal(name, wanted);
    buffer_free(&command);
}

static void expect_text(void (*write)(const struct runtime *, unsigned, bool, struct buffer *),
                        const char *file, const char *line, const char *variables, bool has_file,
                        const char *wanted)
{
    const struct runtime *runtime = file ? runtime_of_file(file) : runtime_native();
    struct buffer command = split(line);
    struct buffer environment = split(variables);
    struct buffer text = {0};

    write(runtime, runtime_read_flags(runtime, &command, &environment), has_file, &text);
    assert_string_equal(buffer_borrow_text(&text), wanted);
    buffer_free(&command);
    buffer_free(&environment);
    buffer_free(&text);
}

#define LACKS(...) expect_text(runtime_write_lacks, __VA_ARGS__)
#define HINT(...) expect_text(runtime_write_hint, __VA_ARGS__)

TEST(a_runtime_is_known_by_the_code_that_it_maps)
{
    expect_runtime("/usr/bin/node (deleted)", "Node");
    expect_runtime("/usr/lib/libnode.so.108", "Node");
    expect_runtime("/opt/jdk/lib/server/libjvm.so", "JVM");
    expect_runtime("/opt/bin/python3.12", "Python");
    expect_runtime("/usr/lib/libpython3.14t.so.1.0", "Python");
    expect_runtime("/usr/bin/python3.11", "Python");
    expect_runtime("/usr/lib/libpython3.9.so.1.0", "Python");
    assert_ptr_not_equal(runtime_of_file("python3.11"), runtime_of_file("python3.12"));
    expect_runtime("/usr/bin/php8.2", "PHP");
    expect_runtime("/usr/sbin/php-fpm8.2", "PHP");
    expect_runtime("/usr/lib/apache2/modules/libphp8.2.so", "PHP");
    expect_runtime("/usr/bin/sbcl", "SBCL");
    expect_runtime("/erts/bin/beam.smp", "Erlang");
    expect_runtime("/usr/bin/hhvm", "HHVM");
    expect_runtime("/opt/ccl/lx86cl64", "CCL");
    expect_runtime("/dotnet/libcoreclr.so", ".NET");
    expect_runtime("/memfd:doublemapper (deleted)", ".NET");
    expect_runtime("/usr/bin/node_exporter", "");
    expect_runtime("/opt/node/libc.so.6", "");
    expect_runtime("", "");
    assert_string_equal(runtime_native()->name, "native");
}

TEST(the_program_is_found_among_the_options)
{
    expect_program("/usr/bin/dotnet|exec|--depsfile|a.json|bin/Shop.Api.dll", "Shop.Api");
    expect_program("node|-r|hook.js|--max-old-space-size=9|/srv/app.js|b.js", "app");
    expect_program("java|-Xmx1g|-jar|lib/shop-1.2.jar", "shop-1.2");
    expect_program("java|@options|--add-opens=a/b=c|-cp|x.jar|com.a.Main|go", "Main");
    expect_program("python3|-u|-X|perf|-Wignore|/srv/app.py|-c", "app");
    expect_program("python3.13|-m|http.server|80", "http.server");
    expect_program("php8.2|-d|a=1|-f|index.php", "index");
    expect_program("sbcl|--load|perf-map.lisp|--script|a.lisp", "a");
    expect_program("node|a-very-long-name-indeed.js", "a-very-long-nam");
    expect_program("php-fpm: master process (/etc/php-fpm.conf)", "php-fpm");
    expect_program("php-fpm: pool www||", "php-fpm");
}

TEST(some_commands_have_no_program)
{
    expect_program("dotnet|run", "");
    expect_program("node|-e|work()|word", "");
    expect_program("node|.", "");
    expect_program("java|-cp", "");
    expect_program("python|-c|work()|word", "");
    expect_program("python|-|word", "");
    expect_program("php|-S|127.0.0.1:80", "");
    expect_program("cat|app.js", "");
    expect_program("sshd: root", "");
    expect_program("", "");
}

TEST(node_flags_count_wherever_node_takes_them)
{
    LACKS("node", "node|app.js", "", false, NODE_MAP " " NODE_STACKS);
    LACKS("node", "node|--perf_basic_prof_only_functions|app.js", "", false, NODE_STACKS);
    LACKS("node", "node|--perf-prof|app.js", "A=1|NODE_OPTIONS=-r x \"" NODE_STACKS "\"", true, "");
    LACKS("node", "node|app.js|" NODE_STACKS, "", true, NODE_STACKS);
    LACKS("node", "node|--no-perf-basic-prof|a.js", "NODE_OPTIONS=" NODE_MAP " " NODE_STACKS, false,
          NODE_MAP);
}

TEST(a_flag_that_may_be_hidden_is_not_said_to_be_lacking)
{
    LACKS("node", "shop|||", "", true, "");
    LACKS("node", "node|||", "", true, "");
    LACKS("node", "shop|||", "", false, NODE_MAP);
    LACKS("libjvm.so", "java|@options|Main", "", false, "");
    LACKS("libjvm.so", "jsvc|Main", "", false, "");
    LACKS("php", "php-fpm: pool www||", "", true, "");
}

TEST(the_last_java_option_wins)
{
    LACKS("libjvm.so", "java|Main", "", true, JAVA_STACKS);
    LACKS("libjvm.so", "java|Main", "JDK_JAVA_OPTIONS=" JAVA_STACKS, false, "");
    LACKS("libjvm.so", "java|-XX:-PreserveFramePointer|Main", "JAVA_TOOL_OPTIONS=" JAVA_STACKS,
          false, JAVA_STACKS);
    LACKS("libjvm.so", "java|-XX:-PreserveFramePointer|Main", "_JAVA_OPTIONS=" JAVA_STACKS, false,
          "");
    LACKS("libjvm.so", "java|" JAVA_STACKS "|-XX:+DisableAttachMechanism|Main", "", false,
          "-XX:-DisableAttachMechanism");
}

TEST(python_takes_an_option_or_a_variable_that_it_heeds)
{
    LACKS("python3.12", "python|app.py|-X|perf", "PYTHONPERFSUPPORT=0", false, "-X perf");
    LACKS("python3.12", "python|-X|perf|-I|app.py", "", false, "");
    LACKS("python3.13", "python|-Xperf_jit|app.py", "", false, "");
    LACKS("python3.12", "python|app.py", "PYTHONPERFSUPPORT=1", false, "");
    LACKS("python3.13", "python|app.py", "PYTHON_PERF_JIT_SUPPORT=1", false, "");
    LACKS("python3.12", "python|-I|app.py", "PYTHONPERFSUPPORT=1", false, "-X perf");
    LACKS("python3.12", "python|app.py", "", true, "");
}

TEST(the_other_runtimes_lack_only_what_gives_names)
{
    LACKS("php", "php|-dopcache.enable_cli=On|-d|opcache.jit=1205|a.php", "", false,
          "-d opcache.jit_buffer_size=64M -d opcache.jit_debug=16");
    LACKS("php", "php-fpm: pool www||", "", false,
          "-d opcache.jit=function -d opcache.jit_buffer_size=64M -d opcache.jit_debug=16");
    LACKS("beam.smp", "beam.smp|--|-root|/", "", false, "+JPperf true");
    LACKS("beam.smp", "beam.smp|-JPperf|map|--", "", false, "");
    LACKS("sbcl", "sbcl", "", true, "");
    LACKS("libcoreclr.so", "Shop", "", false, "");
    LACKS("libcoreclr.so", "Shop", "DOTNET_EnableDiagnostics_IPC=0", true,
          "DOTNET_EnableDiagnostics_IPC=1");
    LACKS(NULL, "cat", "", false, "");
}

TEST(a_hint_says_what_is_missing_and_what_to_do)
{
    HINT("node", "shop|||", "", false,
         "its JavaScript functions have no names; restart it with " NODE_MAP " " NODE_STACKS);
    HINT("libjvm.so", "java|Main", "", true,
         "its stacks lack the callers of compiled methods; restart it with " JAVA_STACKS);
    HINT("node", "shop|||", "", true, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_runtime_is_known_by_the_code_that_it_maps),
        cmocka_unit_test(the_program_is_found_among_the_options),
        cmocka_unit_test(some_commands_have_no_program),
        cmocka_unit_test(node_flags_count_wherever_node_takes_them),
        cmocka_unit_test(a_flag_that_may_be_hidden_is_not_said_to_be_lacking),
        cmocka_unit_test(the_last_java_option_wins),
        cmocka_unit_test(python_takes_an_option_or_a_variable_that_it_heeds),
        cmocka_unit_test(the_other_runtimes_lack_only_what_gives_names),
        cmocka_unit_test(a_hint_says_what_is_missing_and_what_to_do),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
