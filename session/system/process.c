/* A local process, as /proc shows it. */
#include "session/system/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/table.h"
#include "core/text.h"
#include "core/util.h"
#include "session/system/descriptors.h"
#include "session/system/paths.h"

#define FLAG_EXITING 0x4
#define FLAG_FORKED_WITHOUT_EXEC 0x40
#define FLAG_KERNEL_THREAD 0x200000

static uint64_t stat_number(struct buffer *stat, enum stat_field number)
{
    return strtoull(proc_stat_field(stat, number), NULL, 10);
}

static bool read_identity(struct process *process, struct buffer *file, struct error *error)
{
    bool readable = proc_read(process->folder, "stat", file);

    if (!readable && error_lacks_descriptor(errno))
        return error_no_descriptors(error);
    if (!readable && errno == ENOMEM)
        return error_no_memory(error);
    if (!readable || !process_is_alive(process))
        return error_set(error, ERROR_NOT_FOUND, "it has ended; check the pid");
    process->start_ticks = stat_number(file, STAT_START_TIME);
    /* Without this file it would pass for root's. */
    if (!proc_read(process->folder, "status", file))
        return error_lacks_descriptor(errno)
                   ? error_no_descriptors(error)
                   : error_set(error,
                               errno == ENOENT || errno == ESRCH ? ERROR_NOT_FOUND : ERROR_FAILED,
                               "its status cannot be read: %s", strerror(errno));
    process->own_pid = (pid_t)proc_status_number(file, "NSpid:");
    process->parent = (pid_t)proc_status_number(file, "PPid:");
    process->user = (uid_t)proc_status_number(file, "Uid:");
    if (!process->own_pid)
        process->own_pid = process->pid;

    pid_t leader = (pid_t)proc_status_number(file, "Tgid:");
    if (leader && leader != process->pid)
        return error_set(error, ERROR_NOT_FOUND, "that is a thread; give its process, --pid %d",
                         leader);
    return true;
}

/* A process whose first thread has ended shows its memory only in the folders of the others. */
static void look_through_live_thread(struct process *process)
{
    struct buffer threads = {0};
    char path[32];

    if (proc_list(process->folder, "task", &threads) && BUFFER_COUNT(&threads, pid_t) > 1) {
        (void)snprintf(path, sizeof path, "/proc/%d", BUFFER_ITEMS(&threads, pid_t)[1]);

        int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0) {
            descriptor_close(&process->folder);
            process->folder = folder;
        }
    }
    buffer_free(&threads);
}

bool process_open(struct process *process, pid_t pid, struct error *error)
{
    struct buffer file = {0};
    char path[32];

    (void)snprintf(path, sizeof path, "/proc/%d", pid);
    *process = (struct process){.folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC), .pid = pid};
    if (process->folder < 0 && errno == ENOENT)
        return error_set(error, ERROR_NOT_FOUND, "there is no such process; check the pid with ps");
    if (process->folder < 0 && error_lacks_descriptor(errno))
        return error_no_descriptors(error);
    if (process->folder < 0)
        return error_set(error, ERROR_FAILED, "%s: %s", path, strerror(errno));

    bool known = read_identity(process, &file, error);
    if (known && strstr(buffer_borrow_text(&file), "\nState:\tZ"))
        look_through_live_thread(process);
    buffer_free(&file);
    if (!known)
        process_close(process);
    return known;
}

void process_close(struct process *process)
{
    descriptor_close(&process->folder);
}

static int open_link(const struct process *process, const char *name)
{
    return path_keep_prompt(openat(process->folder, name, O_PATH | O_CLOEXEC));
}

int process_open_path(const struct process *process, const char *path, int flags)
{
    if (!*path)
        return open_link(process, "cwd");

    /* A relative path stays below the working folder, which may itself lie outside the root. */
    int base = open_link(process, path[0] == '/' ? "root" : "cwd");
    int fd = base < 0 ? -1 : path_find(process, base, path, flags);
    descriptor_close(&base);
    return fd;
}

void process_add_to(struct buffer *processes, pid_t pid)
{
    struct process process;
    struct error ignored;

    if (process_open(&process, pid, &ignored) && !BUFFER_PUSH(processes, process))
        process_close(&process);
}

bool process_is_alive(const struct process *process)
{
    struct buffer stat = {0};

    /* The first thread may end before the others, and is then a zombie until they do. */
    bool alive = proc_read(process->folder, "stat", &stat)
                     ? !strchr("ZX", *proc_stat_field(&stat, STAT_STATE)) ||
                           stat_number(&stat, STAT_THREADS) > 1
                     : errno != ENOENT && errno != ESRCH && errno != EBADF;

    buffer_free(&stat);
    return alive;
}

static uint64_t read_number(const struct process *process, enum stat_field field)
{
    struct buffer stat = {0};
    uint64_t number = proc_read(process->folder, "stat", &stat) ? stat_number(&stat, field) : 0;

    buffer_free(&stat);
    return number;
}

static bool has_flag(const struct process *process, uint64_t flag)
{
    return read_number(process, STAT_FLAGS) & flag;
}

uint64_t process_stack(const struct process *process)
{
    return read_number(process, STAT_STACK);
}

bool process_is_fork(const struct process *process)
{
    return has_flag(process, FLAG_FORKED_WITHOUT_EXEC);
}

bool process_is_exiting(const struct process *process)
{
    return has_flag(process, FLAG_EXITING);
}

bool process_is_kernel_thread(const struct process *process)
{
    return has_flag(process, FLAG_KERNEL_THREAD);
}

bool process_is_stopped(const struct process *process)
{
    struct buffer stat = {0};
    int state = proc_read(process->folder, "stat", &stat) ? *proc_stat_field(&stat, STAT_STATE) : 0;

    buffer_free(&stat);
    return state == 'T' || state == 't';
}

bool process_signal(const struct process *process, int number)
{
    int folder = openat(process->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool sent = folder >= 0 && syscall(SYS_pidfd_send_signal, folder, number, NULL, 0) == 0;

    /* An old kernel lacks the call, an old seccomp filter denies it, and it takes no thread's
     * folder. The pid is then free for another only if the process ends at this very moment. */
    if (!sent && errno != ESRCH && process_is_alive(process))
        sent = kill(process->pid, number) == 0;
    descriptor_close(&folder);
    return sent;
}

uint64_t process_program(const struct process *process)
{
    struct stat status;
    int program = openat(process->folder, "exe", O_PATH | O_CLOEXEC);
    bool known = program >= 0 && path_peek(program, "", &status);

    descriptor_close(&program);
    if (!known)
        return 0;
    return hash_bytes((uint64_t[]){status.st_dev, status.st_ino}, 2 * sizeof(uint64_t), 0);
}

int64_t pid_cpu_time(pid_t pid)
{
    clockid_t clock;

    return clock_getcpuclockid(pid, &clock) == 0 ? clock_cpu(clock) : -1;
}

int64_t process_cpu_time(const struct process *process)
{
    int64_t used = process->folder < 0 ? -1 : pid_cpu_time(process->pid);

    /* The clock goes by the pid, which is the process's for as long as its folder holds files. */
    return used >= 0 && faccessat(process->folder, "stat", F_OK, 0) == 0 ? used : -1;
}

int64_t process_children_time(const struct process *process)
{
    struct buffer stat = {0};
    int64_t time = -1;

    if (proc_read(process->folder, "stat", &stat))
        time = (int64_t)(stat_number(&stat, STAT_CHILDREN_USER_TIME) +
                         stat_number(&stat, STAT_CHILDREN_SYSTEM_TIME)) *
               (SECOND / sysconf(_SC_CLK_TCK));
    buffer_free(&stat);
    return time;
}

bool process_read_thread(const struct process *process, uint32_t id, const char *name,
                         struct buffer *out)
{
    char path[48];

    (void)snprintf(path, sizeof path, "task/%u/%s", id, name);
    return proc_read(process->folder, path, out);
}

int64_t process_age(const struct process *process)
{
    struct timespec boot = {0};

    (void)clock_gettime(CLOCK_BOOTTIME, &boot);
    return boot.tv_sec * SECOND + boot.tv_nsec -
           (int64_t)process->start_ticks * (SECOND / sysconf(_SC_CLK_TCK));
}

int64_t process_started(const struct process *process)
{
    return clock_now() + clock_wall_offset() - process_age(process);
}

bool process_is_only_of(const struct process *process, uid_t user)
{
    struct buffer status = {0};
    char line[64];

    (void)snprintf(line, sizeof line, "\nUid:\t%u\t%u\t%u\t", user, user, user);

    bool is =
        proc_read(process->folder, "status", &status) && strstr(buffer_borrow_text(&status), line);
    buffer_free(&status);
    return is;
}

bool process_descends_from(pid_t pid, pid_t ancestor)
{
    struct process process;
    struct error ignored;

    for (int depth = 0; depth < 256 && pid != ancestor && process_open(&process, pid, &ignored);
         depth++) {
        pid = process.parent;
        process_close(&process);
    }
    return pid == ancestor;
}
