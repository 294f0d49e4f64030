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
#include "core/clock.h"
#include "core/table.h"
#include "core/text.h"
#include "core/util.h"
#include "session/system/paths.h"
#include "session/system/process.h"
#include "session/system/process_list.h"

#define MAX_SEARCHES 16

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

static bool is_withheld(const char *entry, const char *const *variables)
{
    for (; *variables; variables++) {
        if (strncmp(entry, *variables, strcspn(*variables, "=") + 1) == 0)
            return true;
    }
    return is_secret(entry);
}

bool child_start(struct child *child, char *const *words, const char *const *variables,
                 bool divert_output, struct error *error)
{
    struct buffer environment = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;

    for (char **entry = environ; *entry; entry++) {
        if (!is_withheld(*entry, variables))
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
    const char *extension = strrchr(words[0], '.');
    return !failure ||
           error_set(error, ERROR_FAILED, "cannot run %s: %s; %s", words[0], strerror(failure),
                     extension && strcmp(extension, ".dll") == 0 ? "put dotnet before it"
                                                                 : "check its name and PATH");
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

bool script_start(struct script *script, const char *text, bool divert_output, struct error *error)
{
    char *words[] = {"/bin/sh", "-c", (char *)text, NULL};
    char mark[sizeof script->mark];

    (void)snprintf(mark, sizeof mark, "_FLAMETAP_SCRIPT=%d-%lld", getpid(), (long long)clock_now());
    memcpy(script->mark, mark, sizeof mark);
    return child_start(&script->shell, words, (const char *[]){mark, NULL}, divert_output, error);
}

static bool has_mark(const struct process *process, const char *mark)
{
    struct buffer environment = {0};
    const char *entry = NULL;

    (void)proc_read(process->folder, "environ", &environment);
    while ((entry = proc_next_string(&environment, entry)) && strcmp(entry, mark) != 0)
        continue;

    bool found = entry != NULL;
    buffer_free(&environment);
    return found;
}

/* Stops those of its processes that `held` lacks, and adds them. False if there were none. */
static bool hold_more(const struct script *script, uint64_t our_start, struct table *held,
                      struct buffer *order)
{
    struct buffer pids = {0};
    struct error ignored;
    size_t before = order->size;

    (void)process_list_all(&pids, &ignored);
    for (size_t i = 0; i < BUFFER_COUNT(&pids, pid_t); i++) {
        pid_t pid = BUFFER_ITEMS(&pids, pid_t)[i];
        struct process process;

        if (table_get(held, (uint64_t)pid) || !process_open(&process, pid, &ignored))
            continue;
        if (process.start_ticks >= our_start &&
            ((pid == script->shell.pid && !script->shell.ended) ||
             table_get(held, (uint64_t)process.parent) || has_mark(&process, script->mark)) &&
            table_put(held, (uint64_t)pid, 1) && BUFFER_PUSH(order, pid))
            (void)kill(pid, SIGSTOP);
        process_close(&process);
    }
    buffer_free(&pids);
    return order->size > before;
}

static bool is_own_proc(void)
{
    char self[16] = "";

    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

/* They are all stopped first, because one that ran on could start another behind the search. */
void script_end(struct script *script)
{
    struct table held = {0};
    struct buffer order = {0};
    struct process self;
    struct error ignored;

    /* A /proc of another pid namespace would give the numbers of strangers. */
    if (script->shell.pid && is_own_proc() && process_open(&self, getpid(), &ignored)) {
        for (int i = 0; i < MAX_SEARCHES && hold_more(script, self.start_ticks, &held, &order); i++)
            continue;
        process_close(&self);
    }
    if (!order.size)
        child_signal(&script->shell, SIGTERM);
    for (size_t i = 0; i < BUFFER_COUNT(&order, pid_t); i++)
        (void)kill(BUFFER_ITEMS(&order, pid_t)[i], SIGTERM);
    for (size_t i = 0; i < BUFFER_COUNT(&order, pid_t); i++)
        (void)kill(BUFFER_ITEMS(&order, pid_t)[i], SIGCONT);
    table_free(&held);
    buffer_free(&order);
}
