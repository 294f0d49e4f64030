/* A shell command that is to end with all that it starts. */
#include "bridge/commands/script.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/table.h"
#include "session/system/paths.h"
#include "session/system/process.h"
#include "session/system/process_list.h"

#define MAX_SEARCHES 16

bool script_start(struct script *script, const char *text, bool divert_output, struct error *error)
{
    char *words[] = {"/bin/sh", "-c", (char *)text, NULL};
    char mark[sizeof script->mark];

    (void)snprintf(mark, sizeof mark, "_FLAMETAP_SCRIPT=%d-%lld", getpid(), (long long)clock_now());
    memcpy(script->mark, mark, sizeof mark);
    return child_start(&script->shell, words, (const char *[]){mark, NULL}, NULL, divert_output,
                       error);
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

/* They are all stopped first, because one that ran on could start another behind the search. */
void script_end(struct script *script)
{
    struct table held = {0};
    struct buffer order = {0};
    struct process self;
    struct error ignored;

    /* A /proc of another pid namespace would give the numbers of strangers. */
    if (script->shell.pid && proc_is_ours() && process_open(&self, getpid(), &ignored)) {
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
