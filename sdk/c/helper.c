/* A child that has called exec() always reports to its parent. So the helper is the child of a
 * go-between, which never calls exec() and is made with no exit signal: wait() passes over those.
 * It shares our memory and stands in for the sender, which the kernel holds until it has ended.
 * Unlike fork(), that costs the same however large the application is. */
#include "helper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dial.h"

#define STACK_SIZE (256 * 1024)
#define PATIENCE (10000 * MILLISECOND)
#define GLANCE_MS 20
#define READY "ready "

/* As getdents64 gives it. C libraries do not agree on its name. */
struct entry {
    uint64_t inode, next;
    uint16_t size;
    uint8_t type;
    char name[];
};

struct errand {
    char parent[16];
    pid_t helper; /* 0 unless it is ready */
    char *address, *why;
};

/* The last helper, if this process adopts orphans and so became its parent after all. */
static struct {
    pid_t parent, helper;
} adopted;

static void close_all_but_errors(void)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
#ifdef SYS_close_range
    if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) == 0)
        return;
#endif
    /* Before Linux 5.9. Not opendir(), which would take the allocator's locks. */
    _Alignas(struct entry) char entries[4096];
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct entry *entry = (const struct entry *)(entries + at);
            int fd = (int)strtol(entry->name, NULL, 10);

            if (fd > STDERR_FILENO)
                close(fd);
            at += entry->size;
        }
    }
    close(folder);
}

/* The helper gets an empty input, and one pipe for its output and, unless it is verbose, its
 * errors. Gives our end of that, or -1. It opens no /dev/null, which a bare container lacks. */
static int lay_pipes(void)
{
    int input[2], output[2];

    close_all_but_errors();

    int log = client.config.verbose ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;

    /* With nothing else open, the pipes' ends are 0, and then 1 and 2. */
    close(STDERR_FILENO);
    if (pipe(input) != 0 || close(input[1]) != 0 || pipe(output) != 0)
        return -1;

    int ours = fcntl(output[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

    if (dup2(output[1], STDOUT_FILENO) < 0 || (log >= 0 && dup2(log, STDERR_FILENO) < 0))
        return -1;
    return ours;
}

static int spawn(pid_t *pid, struct errand *errand)
{
    char command[] = "helper", option[] = "--pid";
    char *arguments[] = {client.config.helper, command, option, errand->parent, NULL};
    posix_spawnattr_t attributes;
    sigset_t none, all;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    return posix_spawn(pid, arguments[0], NULL, &attributes, arguments, client.config.environment);
}

/* Reads up to the line that says ready. Failing that, `line` is the last thing that it said. */
static bool await_ready(int fd, char *line, size_t room)
{
    uint64_t deadline = clock_now() + PATIENCE;
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    size_t size = 0;
    char byte;

    while (clock_now() < deadline && client.phase == RUNNING) {
        if (poll(&readable, 1, GLANCE_MS) <= 0)
            continue;
        if (read(fd, &byte, 1) != 1)
            return false;
        if (byte == '\n') {
            if (strncmp(line, READY, strlen(READY)) == 0)
                return true;
            size = 0;
        } else if (size + 1 < room) {
            line[size++] = byte;
            line[size] = '\0';
        }
    }
    return false;
}

static int go_between(void *argument)
{
    struct errand *errand = argument;
    char line[256] = "it said nothing";
    int output = lay_pipes();
    pid_t pid;

    /* If the application ignores this, the helper's pid could be another's before we kill it. */
    signal(SIGCHLD, SIG_DFL);
    if (output < 0 || (errno = spawn(&pid, errand)) != 0)
        return dial_fail(errand->why, "start", client.config.helper);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    if (await_ready(output, line, sizeof line) && strlen(line + strlen(READY)) < ADDRESS_SIZE) {
        memcpy(errand->address, line + strlen(READY), ADDRESS_SIZE);
        errand->helper = pid;
        return 0;
    }
    snprintf(errand->why, MESSAGE_SIZE, "%.200s did not get ready: %s", client.config.helper, line);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return 0;
}

static bool adopts_orphans(void)
{
    int subreaper = 0;

    prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
    return subreaper || getpid() == 1;
}

bool helper_start(char address[ADDRESS_SIZE], char *why)
{
    struct errand errand = {.address = address, .why = why};
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

    if (stack == MAP_FAILED)
        return dial_fail(why, "start", client.config.helper);
    if (adopted.parent == getpid() && waitpid(adopted.helper, NULL, WNOHANG) != 0)
        adopted.parent = 0;
    snprintf(errand.parent, sizeof errand.parent, "%d", getpid());
    snprintf(why, MESSAGE_SIZE, "the helper's start was interrupted");

    pid_t pid = clone(go_between, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, &errand);

    if (pid < 0)
        dial_fail(why, "start", client.config.helper);
    else
        waitpid(pid, NULL, __WCLONE);
    munmap(stack, STACK_SIZE);
    if (errand.helper && adopts_orphans()) {
        adopted.parent = getpid();
        adopted.helper = errand.helper;
    }
    return errand.helper != 0;
}
