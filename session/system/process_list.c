/* Looks through all the local processes. */
#include "session/system/process_list.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/table.h"
#include "session/system/process.h"

bool process_list_all(struct buffer *pids, struct error *error)
{
    return proc_list(AT_FDCWD, "/proc", pids) ||
           error_set(error, ERROR_FAILED, "cannot list processes: /proc: %s; mount it",
                     strerror(errno));
}

bool process_read_command(pid_t pid, struct buffer *line)
{
    char path[32];

    (void)snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    if (!proc_read(AT_FDCWD, path, line) || !line->size)
        return false;
    for (size_t i = 0; i + 1 < line->size; i++)
        line->data[i] = line->data[i] ? line->data[i] : ' ';
    return true;
}

bool process_pattern_compile(regex_t *regex, const char *pattern, struct error *error)
{
    int failure = regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB);
    char reason[128];

    if (!failure)
        return true;
    (void)regerror(failure, regex, reason, sizeof reason);
    return error_set(error, ERROR_INVALID, "'%s' is no regular expression: %s", pattern, reason);
}

static bool matches(const regex_t *regex, pid_t pid, struct buffer *line)
{
    return process_read_command(pid, line) &&
           regexec(regex, buffer_borrow_text(line), 0, NULL, 0) == 0;
}

/* We are among them. */
static void list_our_ancestors(struct table *pids)
{
    struct process process;
    struct error ignored;

    for (pid_t pid = getpid(); pid > 0 && !table_get(pids, (uint64_t)pid) &&
                               table_put(pids, (uint64_t)pid, 1) &&
                               process_open(&process, pid, &ignored);) {
        pid = process.parent;
        process_close(&process);
    }
}

bool process_list_matching(const char *pattern, struct buffer *pids, struct error *error)
{
    struct buffer all = {0};
    struct buffer line = {0};
    regex_t regex;

    if (!process_pattern_compile(&regex, pattern, error))
        return error_set(error, error->code, "--match %s", error->text);

    struct table ancestors = {0};
    bool listed = process_list_all(&all, error);
    list_our_ancestors(&ancestors);
    for (size_t i = 0; i < BUFFER_COUNT(&all, pid_t); i++) {
        pid_t pid = BUFFER_ITEMS(&all, pid_t)[i];

        if (!table_get(&ancestors, (uint64_t)pid) && matches(&regex, pid, &line))
            BUFFER_PUSH(pids, pid);
    }
    table_free(&ancestors);
    buffer_free(&all);
    buffer_free(&line);
    regfree(&regex);
    return listed;
}
