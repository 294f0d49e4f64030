/* Reads the files of /proc, and takes their text apart. */
#ifndef SESSION_SYSTEM_PROC_H
#define SESSION_SYSTEM_PROC_H

#include "core/buffer.h"

/* Whether /proc gives pids as we see them. */
bool proc_is_ours(void);

/* Replaces `out` by the file at `path` below `folder`, up to 16 MB of it. Sets errno on failure. */
bool proc_read(int folder, const char *path, struct buffer *out);

/* Appends the numbers that name entries of that folder, as pid_t. Sets errno on failure. */
bool proc_list(int folder, const char *path, struct buffer *ids);

/* The last number on the line of a status file that begins with `key`, or 0. */
uint64_t proc_status_number(struct buffer *status, const char *key);

/* The fields of a stat file, numbered as in proc(5). */
enum stat_field {
    STAT_STATE = 3,
    STAT_FLAGS = 9,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_CHILDREN_USER_TIME = 16,
    STAT_CHILDREN_SYSTEM_TIME = 17,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_STACK = 28,
    STAT_CAUGHT_SIGNALS = 34,
};

const char *proc_stat_field(struct buffer *stat, enum stat_field number);

/* Steps through the terminated strings of `environ` or `cmdline`: start with NULL. */
const char *proc_next_string(struct buffer *strings, const char *previous);

/* The value of a variable in the contents of `environ`, or NULL. */
const char *proc_variable(struct buffer *environment, const char *name);

#endif
