/* Finds the processes that a pattern names. */
#include "session/matcher.h"

#include <unistd.h>

#include "core/log.h"
#include "session/system/process.h"
#include "session/system/process_list.h"

/* Tells one process from all others, or is 0 for another Flametap that has the same pattern. */
static uint64_t identify_match(pid_t pid, uint64_t our_program)
{
    struct process process;
    struct error ignored;

    if (!process_open(&process, pid, &ignored))
        return 0;

    uint64_t identity[] = {(uint64_t)pid, process.start_ticks, process_program(&process)};
    process_close(&process);
    return identity[2] == our_program ? 0 : hash_bytes(identity, sizeof identity, 0);
}

static bool is_allowed(const struct matcher *matcher, pid_t pid)
{
    struct process process;
    struct error ignored;

    if (!process_open(&process, pid, &ignored))
        return false;

    bool allowed = matcher->options->allows(matcher->options->context, &process);
    process_close(&process);
    return allowed;
}

size_t matcher_attach(struct matcher *matcher, const char *pattern, struct error *error)
{
    struct buffer matches = {0};
    struct table present = {0};
    struct process ourselves = {.folder = -1};
    size_t attached = 0;

    if (!process_open(&ourselves, getpid(), error) ||
        !process_list_matching(pattern, &matches, error)) {
        process_close(&ourselves);
        return 0;
    }
    error->code = ERROR_NONE;
    for (size_t i = 0; i < BUFFER_COUNT(&matches, pid_t); i++) {
        pid_t pid = BUFFER_ITEMS(&matches, pid_t)[i];
        uint64_t key = identify_match(pid, process_program(&ourselves));
        struct error refusal;

        /* A command of our own is no match, whatever its command line. */
        if (!key || !table_put(&present, key, 1) || table_get(&matcher->tried, key) ||
            process_descends_from(pid, getpid()))
            continue;
        if (!is_allowed(matcher, pid)) {
            table_remove(&present, key);
        } else if (roster_attach(matcher->roster, pid, false, &refusal)) {
            attached++;
        } else if (refusal.code != ERROR_NOT_FOUND) {
            if (error->code)
                log_line("%s", error->text);
            *error = refusal;
        }
    }
    table_free(&matcher->tried);
    matcher->tried = present;
    buffer_free(&matches);
    process_close(&ourselves);
    return attached;
}
