/* Paths that a target chose, below a folder that stands for its root. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

#include "session/system/descriptors.h"
#include "session/system/paths.h"
#include "tests/unit/core/check.h"

static const struct process superuser = {.folder = -1};
static char path[] = "/tmp/flametap-paths-XXXXXX";
static int root;

static int enter(void **state __attribute__((unused)))
{
    if (!mkdtemp(path) || chdir(path) != 0)
        return 1;
    root = open(".", O_PATH | O_CLOEXEC);
    return mkdir("a", 0700) || mkdir("a/b", 0700) || mknod("a/file", S_IFREG | 0600, 0);
}

static int leave(void **state __attribute__((unused)))
{
    return close(root) || unlink("link") || unlink("a/file") || rmdir("a/b") || rmdir("a") ||
           rmdir(path);
}

static void link_to(const char *target)
{
    (void)unlink("link");
    assert_int_equal(symlink(target, "link"), 0);
}

static void expect_file(const char *way, int flags, const char *expected)
{
    struct stat found = {0};
    struct stat wanted = {0};
    int fd = path_find(&superuser, root, way, flags);

    assert_false(fstat(fd, &found) || lstat(expected, &wanted) || close(fd));
    assert_int_equal(found.st_ino, wanted.st_ino);
}

static void expect_failure(const char *way, int flags, int cause)
{
    assert_int_equal(path_find(&superuser, root, way, flags), -1);
    assert_int_equal(errno, cause);
}

TEST(links_and_steps_back_are_followed_but_never_out_of_the_root)
{
    expect_file("/", O_DIRECTORY, ".");
    expect_file("/../../a//./b/../file", 0, "a/file");
    link_to("/a/b");
    expect_file("/link/../file", O_NOFOLLOW, "a/file");
    expect_file("/link", O_NOFOLLOW, "link");
    expect_file("/link", O_DIRECTORY, "a/b");
    link_to("../../../a/file");
    expect_file("/link", 0, "a/file");
    expect_failure("/link", O_DIRECTORY, ENOTDIR);
    link_to("/proc");
    expect_failure("/link", 0, ENOENT);
    link_to("link");
    expect_failure("/link", 0, ELOOP);
}

TEST(only_a_stored_file_is_opened)
{
    struct stat status;

    assert_int_equal(close(path_open_plain(path_find(&superuser, root, "/a/file", 0), &status)), 0);
    assert_int_equal(path_open_plain(path_find(&superuser, root, "/a", 0), &status), -1);
    assert_int_equal(path_open_plain(open("/proc/self/stat", O_PATH | O_CLOEXEC), &status), -1);
}

TEST(a_file_system_that_never_answers_is_not_asked)
{
    int server = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    struct stat status;
    char options[96];

    (void)snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", server);
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("silent", "a/b", "fuse", 0, options) != 0) {
        descriptor_close(&server);
        skip();
    }
    descriptor_close(&root);
    root = open(".", O_PATH | O_CLOEXEC);
    (void)alarm(60);
    link_to("a/b/beyond");
    expect_failure("/a/b", O_DIRECTORY, EREMOTE);
    expect_failure("/link", 0, EREMOTE);
    expect_file("/a/file", 0, "a/file");
    assert_true(path_peek(AT_FDCWD, "a/b", &status));
    assert_int_equal(path_open_plain(open("a/b", O_PATH | O_CLOEXEC), &status), -1);
    assert_false(close(server) || umount2("a/b", MNT_DETACH));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_and_steps_back_are_followed_but_never_out_of_the_root),
        cmocka_unit_test(only_a_stored_file_is_opened),
        cmocka_unit_test(a_file_system_that_never_answers_is_not_asked),
    };

    return cmocka_run_group_tests(tests, enter, leave);
}
