/* Starts aides, and passes their messages. */
#include "session/system/aide.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/text.h"
#include "session/system/descriptors.h"

#define START_INTERVAL SECOND

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

/* Our environment may hold secrets, and an aide needs only what finds our libraries. */
static char *library_path(void)
{
    char **entry = environ;

    while (*entry && !text_after(*entry, "LD_LIBRARY_PATH="))
        entry++;
    return *entry;
}

/* Returns errno's kind of value. The link stands in for all three standard streams, so that no
 * descriptor that the aide is given takes their numbers. */
static int spawn(pid_t *pid, const char *name, int link)
{
    char *words[] = {(char *)name, AIDE_WORD, NULL};
    char *environment[] = {library_path(), NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    int failure = 0;

    (void)posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && !failure; fd++)
        failure = posix_spawn_file_actions_adddup2(&actions, link, fd);
    (void)sigemptyset(&none);
    (void)posix_spawnattr_init(&attributes);
    (void)posix_spawnattr_setsigmask(&attributes, &none);
    (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    if (!failure)
        failure = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, words, environment);
    (void)posix_spawnattr_destroy(&attributes);
    (void)posix_spawn_file_actions_destroy(&actions);
    return failure;
}

bool aide_may_start(const struct aide *aide, int64_t now)
{
    return aide->link < 0 && now >= aide->next_start;
}

bool aide_start(struct aide *aide, const char *name, struct error *error)
{
    int ends[2] = {-1, -1};
    int failure = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends)
                      ? errno
                      : spawn(&aide->pid, name, ends[1]);

    descriptor_close(&ends[1]);
    if (failure)
        descriptor_close(&ends[0]);
    aide->link = ends[0];
    aide->next_start = clock_now() + START_INTERVAL;
    return !failure ||
           error_set(error, ERROR_FAILED, "cannot start %s: %s", name, strerror(failure));
}

/* Only one that is seen to be stopped is continued. That signal also cancels the stop that a tracer
 * has asked for, and a leak checker, which traces its process as that ends, would wait for ever. */
void aide_dismiss(struct aide *aide)
{
    if (aide->link < 0)
        return;
    aide_leave(aide);
    for (int status = 0;;) {
        pid_t changed = waitpid(aide->pid, &status, WUNTRACED);

        if (changed > 0 && WIFSTOPPED(status))
            (void)kill(aide->pid, SIGCONT);
        else if (changed > 0 || errno != EINTR)
            return;
    }
}

void aide_leave(struct aide *aide)
{
    /* A child between its fork and its exec would hold the link open. */
    if (aide->link >= 0)
        (void)shutdown(aide->link, SHUT_RDWR);
    descriptor_close(&aide->link);
}

void aide_settle(const char *name)
{
    struct rlimit limit;

    (void)!chdir("/");
    closefrom(STDERR_FILENO + 1);
    (void)prctl(PR_SET_NAME, name);
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool link_send(int link, const void *message, size_t size, int fd)
{
    struct iovec bytes = {(void *)message, size};
    struct msghdr letter = {.msg_iov = &bytes, .msg_iovlen = 1};
    union rights rights = {.room = {0}};

    if (fd >= 0) {
        rights.header.cmsg_len = CMSG_LEN(sizeof fd);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(rights.room + CMSG_LEN(0), &fd, sizeof fd);
        letter.msg_control = &rights;
        letter.msg_controllen = sizeof rights;
    }
    return sendmsg(link, &letter, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size;
}

enum link_news link_receive(int link, void *message, size_t size, int *fd)
{
    struct iovec bytes = {message, size};
    union rights rights = {.room = {0}};
    struct msghdr letter = {.msg_iov = &bytes,
                            .msg_iovlen = 1,
                            .msg_control = fd ? &rights : NULL,
                            .msg_controllen = fd ? sizeof rights : 0};
    ssize_t got = recvmsg(link, &letter, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

    if (fd) {
        *fd = -1;
        if (got > 0 && letter.msg_controllen >= CMSG_LEN(sizeof *fd))
            memcpy(fd, rights.room + CMSG_LEN(0), sizeof *fd);
    }
    if (got == 0 || (got < 0 && (errno == ECONNRESET || errno == EBADF || errno == ENOTSOCK)))
        return LINK_CLOSED;
    /* Anything else is the complaint of a loader or a sanitizer. */
    return got == (ssize_t)size && !(letter.msg_flags & MSG_TRUNC) ? LINK_MESSAGE : LINK_QUIET;
}

bool aide_has_command(const char *command, size_t size)
{
    size_t name = strnlen(command, size) + 1;

    return size == name + sizeof AIDE_WORD && text_after(command, "flametap-") &&
           memcmp(command + name, AIDE_WORD, sizeof AIDE_WORD) == 0;
}
