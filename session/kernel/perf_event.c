/* Opens the kernel's perf events. */
#include "session/kernel/perf_event.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "decoders/perf_records.h"
#include "session/system/descriptors.h"

#define SETTINGS "/proc/sys/kernel/perf_event_"
#define SECCOMP_FILTERED 2

static int open_event(struct perf_event_attr *attributes, pid_t thread, int cpu)
{
    attributes->type = PERF_TYPE_SOFTWARE;
    attributes->size = PERF_ATTR_SIZE_VER5;
    attributes->exclude_hv = true;
    attributes->use_clockid = true;
    attributes->clockid = CLOCK_MONOTONIC;

    int fd = (int)syscall(SYS_perf_event_open, attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    descriptors_keep_room(fd);
    return fd;
}

int perf_event_sample(const struct perf_wish *wish, pid_t thread, int cpu)
{
    bool timed = !wish->every;
    /* The software clock is there in every virtual machine, and it weighs samples in time. */
    struct perf_event_attr attributes = {
        .config = timed ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_CONTEXT_SWITCHES,
        .sample_period = timed ? (uint64_t)wish->period : wish->every,
        .sample_type = PERF_RECORDS_LAYOUT,
        .sample_regs_user = PERF_RECORDS_REGISTERS,
        .sample_stack_user = wish->copy,
        .sample_id_all = true,
        .exclude_kernel = !wish->kernel,
        /* Newer kernels refuse the wish for their frames even where it could have no effect. */
        .exclude_callchain_kernel = !timed || !wish->kernel,
        .inherit = wish->inherited,
        .disabled = wish->from_exec,
        .enable_on_exec = wish->from_exec,
        .context_switch = timed && wish->switches,
        .mmap = timed,
        .mmap2 = timed,
        .comm = timed,
        .comm_exec = timed,
        .task = timed};

    if (wish->resting)
        attributes.config = PERF_COUNT_SW_DUMMY;
    return open_event(&attributes, thread, cpu);
}

int perf_event_anchor(int cpu)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_DUMMY, .disabled = true, .exclude_kernel = true};

    return open_event(&attributes, getpid(), cpu);
}

static long read_setting(const char *path, long fallback)
{
    struct buffer file = {0};
    long value =
        proc_read(AT_FDCWD, path, &file) ? strtol(buffer_borrow_text(&file), NULL, 10) : fallback;

    buffer_free(&file);
    return value;
}

static bool is_filtered(void)
{
    struct buffer status = {0};
    bool filtered = proc_read(AT_FDCWD, "/proc/self/status", &status) &&
                    proc_status_number(&status, "Seccomp:") == SECCOMP_FILTERED;

    buffer_free(&status);
    return filtered;
}

static bool explain_denial(int cause, struct error *error)
{
    long paranoid = read_setting(SETTINGS "paranoid", 0);

    if (paranoid > 2 && cause == EACCES)
        return error_set(error, ERROR_FAILED,
                         "kernel.perf_event_paranoid is %ld; set it to 2, run as root, or grant "
                         "CAP_PERFMON (CAP_SYS_ADMIN on some kernels)",
                         paranoid);
    if (is_filtered())
        return error_set(error, ERROR_FAILED,
                         "a seccomp filter denies perf_event_open; allow that call, which in most "
                         "containers is to grant CAP_PERFMON");
    if (cause == ENOSYS)
        return error_set(error, ERROR_FAILED,
                         "this kernel has no perf_event_open; it needs CONFIG_PERF_EVENTS");
    return error_set(error, ERROR_FAILED,
                     "perf_event_open is denied though kernel.perf_event_paranoid is %ld; grant "
                     "CAP_PERFMON, and check SELinux or AppArmor",
                     paranoid);
}

bool perf_event_explain(int cause, const struct process *process, struct error *error)
{
    bool denied = cause == EACCES || cause == EPERM || cause == ENOSYS;

    if (denied && !process)
        return explain_denial(cause, error);
    if (denied && process->user != geteuid())
        return error_set(error, ERROR_FAILED,
                         "permission is denied; run as its user (uid %u) or as root, or grant "
                         "CAP_PERFMON and CAP_SYS_PTRACE",
                         process->user);
    if (denied)
        return error_set(
            error, ERROR_FAILED,
            "permission is denied, as it is for a process that has changed its user or is not "
            "dumpable; run as root, or grant CAP_PERFMON and CAP_SYS_PTRACE");
    if (cause == ESRCH)
        return error_set(error, ERROR_NOT_FOUND, "it has ended; check the pid");
    if (error_lacks_descriptor(cause))
        return error_no_descriptors(error);
    if (cause == ENOBUFS)
        return error_set(error, ERROR_LIMIT,
                         "no more memory may be locked for samples; raise ulimit -l or "
                         "kernel.perf_event_mlock_kb, or grant CAP_IPC_LOCK");
    return error_set(error, ERROR_FAILED, "perf_event_open failed: %s", strerror(cause));
}
