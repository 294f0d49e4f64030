/* Attaching, against a child that plays a JVM. The clock is the test's own. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/thread.h"
#include "core/util.h"
#include "session/runtimes/jvm.h"
#include "tests/unit/core/check.h"

#define LONG_WAIT (60 * SECOND)

/* How the child behaves, and what it saw. Both processes map it. */
struct play {
    bool has_threads;
    bool catches;
    atomic_bool deaf;
    bool old;
    atomic_bool hung;
    atomic_int ready;
    atomic_int signals;
    atomic_int stray_signals; /* a JVM would have printed its threads */
    atomic_int commands;
};

static struct play *play;
static char path[64];
static const char *program; /* a copy of this one */
static int folder;
static struct process child;
static struct jvm *jvm;
static struct error error;
static int64_t now;

static const char *file(const char *start, pid_t pid, const char *end)
{
    static char name[64];

    (void)snprintf(name, sizeof name, "%s%d%s", start, pid, end);
    return name;
}

static bool exists(const char *start, const char *end)
{
    return access(file(start, child.pid, end), F_OK) == 0;
}

static int listen_as(pid_t pid)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "draft"};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(fd, 5) != 0 || rename("draft", file(".java_pid", pid, "")) != 0)
        abort();
    return fd;
}

static void answer(int connection)
{
    static const char wanted[] = "1\0jcmd\0Compiler.perfmap\0\0";
    char request[sizeof wanted];
    const char *reply =
        play->old ? "-1\njava.lang.IllegalArgumentException: Unknown diagnostic command\n" : "0\n";

    if (recv(connection, request, sizeof request, MSG_WAITALL) != sizeof request ||
        memcmp(request, wanted, sizeof wanted) != 0)
        abort();
    play->commands++;
    while (play->hung)
        (void)poll(NULL, 0, 1);
    if (!play->old)
        (void)mknod(file("perf-", getpid(), ".map"), S_IFREG | 0600, 0);
    (void)send(connection, reply, strlen(reply), MSG_NOSIGNAL);
    (void)close(connection);
}

static void on_quit(int number)
{
    (void)number;
    play->signals++;
}

static void *idle(void *argument)
{
    for (;;)
        (void)pause();
    return argument;
}

static void act(void)
{
    pthread_t thread;

    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)signal(SIGQUIT, play->catches ? on_quit : SIG_DFL);
    if (play->has_threads && !(thread_start(&thread, "Signal Dispatch", idle, NULL, &error) &&
                               thread_start(&thread, "Service Thread", idle, NULL, &error)))
        abort();
    play->ready = 1;
    while (!play->signals || play->deaf)
        (void)poll(NULL, 0, 1);
    play->stray_signals += access(file(".attach_pid", getpid(), ""), F_OK) != 0;
    for (int listener = listen_as(getpid());;) {
        int connection = accept(listener, NULL, NULL);

        if (connection >= 0)
            answer(connection);
    }
}

static void wait_for(const atomic_int *count, int least)
{
    for (int64_t deadline = clock_now() + LONG_WAIT; *count < least; (void)poll(NULL, 0, 1))
        assert_true(clock_now() < deadline);
}

static void copy_self(void)
{
    int from = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    int to = open(program, O_WRONLY | O_CREAT | O_CLOEXEC, 0700);

    while (sendfile(to, from, NULL, MIB) > 0)
        continue;
    assert_false(close(from) || close(to));
}

/* `option` may be NULL. The child runs this program again, so that its command line is a JVM's. */
static void start(char *option)
{
    copy_self();

    pid_t pid = fork();
    if (pid == 0) {
        execve(program, (char *[]){"java", option, NULL}, (char *[]){NULL});
        _exit(1);
    }
    assert_true(pid > 0 && process_open(&child, pid, &error));
    wait_for(&play->ready, 1);
    jvm = jvm_create(&child, folder);
    assert_non_null(jvm);
}

static struct play *map_play(void)
{
    int fd = open("play", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    void *memory = MAP_FAILED;

    if (fd >= 0 && ftruncate(fd, sizeof *play) == 0)
        memory = mmap(NULL, sizeof *play, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        abort();
    (void)close(fd);
    return memory;
}

static void end_child(void)
{
    if (process_is_alive(&child)) {
        (void)kill(child.pid, SIGKILL);
        (void)waitpid(child.pid, NULL, 0);
    }
}

static int enter(void **state)
{
    (void)state;
    strcpy(path, "/tmp/flametap-jvm-XXXXXX");
    if (!mkdtemp(path) || chdir(path) != 0)
        return 1;
    folder = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    program = "java";
    play = map_play();
    play->has_threads = play->catches = true;
    return 0;
}

/* Fails if any file is left behind. */
static int leave(void **state)
{
    int strays = play->stray_signals;

    (void)state;
    end_child();
    jvm_destroy(jvm);
    process_close(&child);
    return strays || munmap(play, sizeof *play) || unlink("play") || unlink(program) ||
           close(folder) || rmdir(path);
}

/* Steps with the clock standing still, so that nothing can time out. */
static enum jvm_progress finish(void)
{
    int64_t deadline = clock_now() + LONG_WAIT;
    enum jvm_progress progress;

    while ((progress = jvm_step(jvm, now, &error)) == JVM_WAITING && clock_now() < deadline)
        (void)poll(NULL, 0, 1);
    return progress;
}

static void expect_timeout(const char *cause)
{
    assert_int_equal(jvm_step(jvm, now, &error), JVM_WAITING);
    now += LONG_WAIT;
    assert_int_equal(jvm_step(jvm, now, &error), JVM_FAILED);
    assert_non_null(strstr(error.text, cause));
}

static void expect_no_signal(void)
{
    assert_false(exists(".attach_pid", ""));
    assert_int_equal(play->signals, 0);
    assert_true(process_is_alive(&child));
}

TEST(one_signal_serves_every_command)
{
    start(NULL);
    assert_int_equal(finish(), JVM_WROTE);
    assert_false(exists(".attach_pid", ""));
    assert_true(exists("perf-", ".map"));
    assert_int_equal(finish(), JVM_WROTE);
    assert_int_equal(play->signals, 1);
    assert_int_equal(play->commands, 2);
}

TEST(a_living_jvm_keeps_its_socket_and_a_map_that_was_there)
{
    start(NULL);
    assert_int_equal(mknod(file("perf-", child.pid, ".map"), S_IFREG | 0600, 0), 0);
    assert_int_equal(finish(), JVM_WROTE);
    jvm_destroy(jvm);
    jvm = NULL;
    assert_int_equal(unlink(file("perf-", child.pid, ".map")), 0);
    assert_int_equal(unlink(file(".java_pid", child.pid, "")), 0);
}

TEST(one_that_would_die_of_the_signal_gets_none)
{
    play->catches = false;
    start(NULL);
    expect_timeout("does not catch SIGQUIT");
    expect_no_signal();
}

TEST(one_that_is_still_starting_gets_no_signal)
{
    play->has_threads = false;
    start(NULL);
    expect_timeout("has not finished starting");
    expect_no_signal();
}

TEST(a_stopped_one_gets_no_signal_until_it_goes_on)
{
    start(NULL);
    assert_int_equal(kill(child.pid, SIGSTOP), 0);
    assert_int_equal(waitpid(child.pid, NULL, WUNTRACED), child.pid);
    expect_timeout("stopped");
    expect_no_signal();
    assert_int_equal(kill(child.pid, SIGCONT), 0);
    assert_int_equal(finish(), JVM_WROTE);
}

TEST(one_that_would_print_its_threads_is_refused)
{
    start("-XX:+DisableAttachMechanism");
    assert_int_equal(finish(), JVM_REFUSED);
    assert_non_null(strstr(error.text, "without -XX:+DisableAttachMechanism"));
    expect_no_signal();
}

TEST(one_whose_options_cannot_be_seen_is_refused)
{
    start("@options");
    assert_int_equal(finish(), JVM_REFUSED);
    assert_non_null(strstr(error.text, "-XX:+StartAttachListener"));
    expect_no_signal();
}

TEST(one_that_never_listens_is_signalled_once)
{
    play->deaf = true;
    start(NULL);
    expect_timeout("did not open its attach socket");
    wait_for(&play->signals, 1);
    expect_timeout("did not open its attach socket");
    assert_int_equal(play->signals, 1);
}

TEST(a_hung_one_times_out_and_is_asked_afresh_when_it_wakes)
{
    start(NULL);
    assert_int_equal(finish(), JVM_WROTE);
    play->hung = true;
    expect_timeout("did not answer");
    expect_timeout("did not answer");
    play->hung = false;
    assert_int_equal(finish(), JVM_WROTE);
    assert_int_equal(play->commands, 3);
}

TEST(one_without_the_command_is_refused_for_good)
{
    play->old = true;
    start(NULL);
    assert_int_equal(finish(), JVM_REFUSED);
    assert_int_equal(finish(), JVM_REFUSED);
    assert_non_null(strstr(error.text, "too old"));
    assert_int_equal(play->commands, 1);
}

TEST(the_socket_of_another_process_is_told_nothing)
{
    char byte;

    start(NULL);

    int listener = listen_as(child.pid);
    assert_int_equal(finish(), JVM_FAILED);
    assert_non_null(strstr(error.text, "belongs to process"));

    int connection = accept(listener, NULL, NULL);
    assert_int_equal(read(connection, &byte, 1), 0);
    expect_no_signal();
    assert_false(close(connection) || close(listener) || unlink(file(".java_pid", child.pid, "")));
}

TEST(one_that_has_ended_is_refused)
{
    start(NULL);
    end_child();
    assert_int_equal(finish(), JVM_REFUSED);
    assert_int_equal(error.code, ERROR_GONE);
}

TEST(a_program_that_embeds_one_gets_no_signal)
{
    program = "javahost";
    start(NULL);
    assert_int_equal(finish(), JVM_REFUSED);
    assert_non_null(strstr(error.text, "its program is not java"));
    expect_no_signal();
}

TEST(one_that_has_yet_to_take_the_signal_keeps_the_trigger)
{
    play->deaf = true;
    start(NULL);
    assert_int_equal(jvm_step(jvm, now, &error), JVM_WAITING);
    jvm_destroy(jvm);
    jvm = NULL;
    assert_int_equal(unlink(file(".attach_pid", child.pid, "")), 0);
}

TEST(one_that_has_taken_the_signal_loses_the_trigger)
{
    start(NULL);
    assert_int_equal(jvm_step(jvm, now, &error), JVM_WAITING);
    for (int64_t deadline = clock_now() + LONG_WAIT; !exists(".java_pid", "");
         (void)poll(NULL, 0, 1))
        assert_true(clock_now() < deadline);
    jvm_destroy(jvm);
    jvm = NULL;
    assert_false(exists(".attach_pid", ""));
    assert_int_equal(unlink(file(".java_pid", child.pid, "")), 0);
}

TEST(the_trigger_of_another_tool_puts_the_signal_off)
{
    start(NULL);
    assert_int_equal(mknod(file(".attach_pid", child.pid, ""), S_IFREG | 0600, 0), 0);
    assert_int_equal(jvm_step(jvm, now, &error), JVM_WAITING);
    assert_int_equal(kill(child.pid, SIGSTOP), 0);
    assert_int_equal(waitpid(child.pid, NULL, WUNTRACED), child.pid);
    assert_int_equal(play->signals, 0);
    assert_int_equal(kill(child.pid, SIGCONT), 0);
    now += 3 * SECOND;
    assert_int_equal(finish(), JVM_WROTE);
    assert_int_equal(unlink(file(".attach_pid", child.pid, "")), 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(one_signal_serves_every_command, enter, leave),
        cmocka_unit_test_setup_teardown(a_living_jvm_keeps_its_socket_and_a_map_that_was_there,
                                        enter, leave),
        cmocka_unit_test_setup_teardown(one_that_would_die_of_the_signal_gets_none, enter, leave),
        cmocka_unit_test_setup_teardown(one_that_is_still_starting_gets_no_signal, enter, leave),
        cmocka_unit_test_setup_teardown(a_stopped_one_gets_no_signal_until_it_goes_on, enter,
                                        leave),
        cmocka_unit_test_setup_teardown(one_that_would_print_its_threads_is_refused, enter, leave),
        cmocka_unit_test_setup_teardown(one_whose_options_cannot_be_seen_is_refused, enter, leave),
        cmocka_unit_test_setup_teardown(one_that_never_listens_is_signalled_once, enter, leave),
        cmocka_unit_test_setup_teardown(a_hung_one_times_out_and_is_asked_afresh_when_it_wakes,
                                        enter, leave),
        cmocka_unit_test_setup_teardown(one_without_the_command_is_refused_for_good, enter, leave),
        cmocka_unit_test_setup_teardown(the_socket_of_another_process_is_told_nothing, enter,
                                        leave),
        cmocka_unit_test_setup_teardown(one_that_has_ended_is_refused, enter, leave),
        cmocka_unit_test_setup_teardown(a_program_that_embeds_one_gets_no_signal, enter, leave),
        cmocka_unit_test_setup_teardown(one_that_has_yet_to_take_the_signal_keeps_the_trigger,
                                        enter, leave),
        cmocka_unit_test_setup_teardown(one_that_has_taken_the_signal_loses_the_trigger, enter,
                                        leave),
        cmocka_unit_test_setup_teardown(the_trigger_of_another_tool_puts_the_signal_off, enter,
                                        leave),
    };

    if (argc > 0 && strcmp(argv[0], "java") == 0) {
        play = map_play();
        act();
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
