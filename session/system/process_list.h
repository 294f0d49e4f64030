/* Looks through all the local processes. Each appends to `pids` (pid_t). */
#ifndef SESSION_SYSTEM_PROCESS_LIST_H
#define SESSION_SYSTEM_PROCESS_LIST_H

#include <regex.h>
#include <sys/types.h>

#include "core/buffer.h"
#include "core/error.h"

bool process_list_all(struct buffer *pids, struct error *error);

/* Those whose command line matches an extended regular expression, except this process and its
 * ancestors. */
bool process_list_matching(const char *pattern, struct buffer *pids, struct error *error);

/* Compiles such an expression, for the caller to regfree(). The error begins with it. */
bool process_pattern_compile(regex_t *regex, const char *pattern, struct error *error);

/* Replaces `line` with its command line, as patterns see it. False if it has none. */
bool process_read_command(pid_t pid, struct buffer *line);

#endif
