/* What ps says about a forked child of this program. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/commands/commands.h"
#include "tests/unit/core/check.h"

static pid_t worker;
static char map[32];
static char printed[1024];

static int enter(void **state)
{
    (void)state;
    (void)snprintf(map, sizeof map, "/tmp/perf-%d.map", getpid());
    (void)unlink(map);
    worker = fork();
    if (worker == 0) {
        (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;)
            (void)pause();
    }
    return worker < 0;
}

static int leave(void **state)
{
    (void)state;
    (void)unlink(map);
    return kill(worker, SIGKILL) != 0 || waitpid(worker, NULL, 0) != worker;
}

/* Leaves the output in `printed`, and returns how many lines it has. */
static int list(pid_t one, pid_t other)
{
    struct settings settings = {0};
    int saved = dup(STDOUT_FILENO);
    int output = memfd_create("output", 0);
    int lines = 0;

    BUFFER_PUSH(&settings.pids, one);
    BUFFER_PUSH(&settings.pids, other);
    (void)fflush(stdout);
    (void)dup2(output, STDOUT_FILENO);

    int status = ps_main(&settings);
    (void)dup2(saved, STDOUT_FILENO);
    memset(printed, 0, sizeof printed);
    assert_true(status == 0 && pread(output, printed, sizeof printed - 1, 0) > 0);
    assert_false(close(saved) || close(output));
    buffer_free(&settings.pids);
    for (const char *at = printed; *at; at++)
        lines += *at == '\n';
    return lines;
}

TEST(a_process_is_listed_once_and_we_are_not)
{
    assert_int_equal(list(worker, worker), 2);
    assert_int_equal(list(getpid(), worker), 2);
    assert_int_equal(strtol(strchr(printed, '\n'), NULL, 10), worker);
    assert_non_null(strstr(printed, "  native   elf      test_ps  -\n"));
}

TEST(a_forked_worker_uses_its_parents_map_unless_that_is_stale)
{
    const struct timespec old[2] = {{.tv_sec = 1000}, {.tv_sec = 1000}};

    assert_int_equal(mknod(map, S_IFREG | 0600, 0), 0);
    list(worker, worker);
    assert_non_null(strstr(printed, "  perf map  "));
    assert_int_equal(utimensat(AT_FDCWD, map, old, 0), 0);
    list(worker, worker);
    assert_non_null(strstr(printed, "  elf  "));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_is_listed_once_and_we_are_not),
        cmocka_unit_test(a_forked_worker_uses_its_parents_map_unless_that_is_stale),
    };

    return cmocka_run_group_tests(tests, enter, leave);
}
