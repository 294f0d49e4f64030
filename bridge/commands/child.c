/* A command that we started. */
#include "bridge/commands/child.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/buffer.h"
#include "core/text.h"
#include "core/util.h"
#include "session/system/descriptors.h"

/* FLAMETAP_SINK is one, because a Sentry DSN holds a key. */
static bool is_secret(const char *entry)
{
    static const char *const endings[] = {"_TOKEN", "_AUTH", "_PASSWORD", "_SINK"};
    const char *end = entry + strcspn(entry, "=");

    for (size_t i = 0; i < COUNT_OF(endings) && text_after(entry, "FLAMETAP_"); i++) {
        if (text_after(end - strlen(endings[i]), endings[i]))
            return true;
    }
    return false;
}

/* Each of `list` is NAME or NAME=value. */
static bool is_among(const char *entry, const char *const *list)
{
    for (; list && *list; list++) {
        size_t length = strcspn(*list, "=");

        if (strncmp(entry, *list, length) == 0 && entry[length] == '=')
            return true;
    }
    return false;
}

static const char *advise(const char *program, int failure)
{
    const char *extension = strrchr(program, '.');

    if (extension && strcmp(extension, ".dll") == 0)
        return "put dotnet before it";
    if (failure == EACCES || failure == ENOEXEC)
        return "give a program that may be executed, or put its interpreter before it";
    return "check its name and PATH";
}

bool child_start(struct child *child, char *const *words, const char *const *variables,
                 const char *const *secrets, bool divert_output, struct error *error)
{
    struct buffer environment = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;

    for (char **entry = environ; *entry; entry++) {
        if (!is_secret(*entry) && !is_among(*entry, secrets) && !is_among(*entry, variables))
            buffer_append(&environment, entry, sizeof *entry);
    }
    do
        buffer_append(&environment, variables, sizeof *variables);
    while (*variables++);

    (void)posix_spawn_file_actions_init(&actions);
    if (divert_output)
        (void)posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    /* It must not inherit the signals that we block or ignore. */
    (void)posix_spawnattr_init(&attributes);
    (void)sigemptyset(&signals);
    (void)posix_spawnattr_setsigmask(&attributes, &signals);
    (void)sigaddset(&signals, SIGPIPE);
    (void)sigaddset(&signals, SIGINT);
    (void)posix_spawnattr_setsigdefault(&attributes, &signals);
    (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    (void)signal(SIGCHLD, SIG_DFL);

    pid_t pid = 0;
    int failure = environment.failed ? ENOMEM
                                     : posix_spawnp(&pid, words[0], &actions, &attributes, words,
                                                    BUFFER_ITEMS(&environment, char *));
    (void)posix_spawnattr_destroy(&attributes);
    (void)posix_spawn_file_actions_destroy(&actions);
    buffer_free(&environment);
    *child = (struct child){.pid = failure ? 0 : pid,
                            .handle = failure ? -1 : (int)syscall(SYS_pidfd_open, pid, 0)};
    return !failure || error_set(error, ERROR_FAILED, "cannot run %s: %s; %s", words[0],
                                 strerror(failure), advise(words[0], failure));
}

bool child_has_status(const struct child *child)
{
    siginfo_t news = {0};

    return child->pid && !child->ended &&
           (waitid(P_PID, (id_t)child->pid, &news, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            news.si_pid);
}

bool child_is_running(struct child *child)
{
    int status = 0;

    if (child->pid && !child->ended && waitpid(child->pid, &status, WNOHANG) != 0) {
        child->ended = true;
        descriptor_close(&child->handle);
        child->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return child->pid && !child->ended;
}

int child_end_signal(const struct child *child)
{
    return child->pid ? child->handle : -1;
}

void child_signal(struct child *child, int number)
{
    if (child_is_running(child))
        (void)kill(child->pid, number);
}
