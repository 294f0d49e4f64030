/* A local process, as /proc shows it. It is held by its folder there, so a pid that is used again
 * is never mistaken for it. All that it says about itself is untrusted. */
#ifndef SESSION_SYSTEM_PROCESS_H
#define SESSION_SYSTEM_PROCESS_H

#include <sys/types.h>

#include "core/error.h"
#include "session/system/proc.h"

struct process {
    int folder;
    pid_t pid;
    pid_t own_pid; /* as it sees it, in its own namespace */
    pid_t parent;
    uid_t user;
    uint64_t start_ticks; /* clock ticks after boot */
};

/* Errors read well after "cannot attach to process N: ". */
bool process_open(struct process *process, pid_t pid, struct error *error);
void process_close(struct process *process);

/* An O_PATH descriptor for a path as the process sees it, or -1 and errno. No link or ".." leads
 * out of its root, or for a relative path out of its working folder. "" is that folder. */
int process_open_path(const struct process *process, const char *path, int flags);

/* Appends it to `processes` (struct process), open, if it is running. */
void process_add_to(struct buffer *processes, pid_t pid);

/* False for a zombie too, and for one that is not open. */
bool process_is_alive(const struct process *process);

/* Whether it has not run a program of its own since it was forked. */
bool process_is_fork(const struct process *process);
bool process_is_exiting(const struct process *process);

/* Where its first stack begins, which is random for each exec; or 0. */
uint64_t process_stack(const struct process *process);
bool process_is_kernel_thread(const struct process *process);

/* By a signal or by a debugger. */
bool process_is_stopped(const struct process *process);

/* It never reaches a later process with the same pid. Sets errno on failure. */
bool process_signal(const struct process *process, int number);

/* Equal for processes that run the same file; 0 if unknown. */
uint64_t process_program(const struct process *process);

/* The CPU time of all its threads, past and present; and that of the children that it has waited
 * for. Each is -1 if unknown. */
int64_t process_cpu_time(const struct process *process);
int64_t process_children_time(const struct process *process);

/* The first, of whichever process has this pid now. */
int64_t pid_cpu_time(pid_t pid);

/* proc_read() for a file of one of its threads. */
bool process_read_thread(const struct process *process, uint32_t id, const char *name,
                         struct buffer *out);

/* How long ago it started, and when, in nanoseconds since the Unix epoch. */
int64_t process_age(const struct process *process);
int64_t process_started(const struct process *process);

/* Whether its real, effective and saved user are all this one. */
bool process_is_only_of(const struct process *process, uid_t user);

bool process_descends_from(pid_t pid, pid_t ancestor);

#endif
