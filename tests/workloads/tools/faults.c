/* A preload that makes allocations and system calls fail, each in its turn.
 *
 * Every call has a key, and fails if no run has failed that key yet. So running a program again and
 * again fails all its calls in turn, and a run in which nothing failed says that all have been.
 *
 *   FAULTS_TRIED  a file of zeros, in which the runs keep the keys that have failed
 *   FAULTS_LOG    a file that is given the name and the stack of each call that fails
 *   FAULTS_BY     "order": the key is the call's number, for programs that always run alike;
 *                 otherwise a depth: the key is the call with that many of the program's frames
 *   FAULTS_EACH   how many calls may fail in one run
 *   FAULTS_LAST   if set, memory does not come back once an allocation has failed
 *
 * The program's children are left alone. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_FRAMES 48

enum failure {
    MINUS_ONE, /* with errno */
    NO_MEMORY, /* NULL, with errno */
    NO_STREAM, /* likewise */
    ITS_CODE,
};

/* X(function, how it says that it failed, a cause that it can have) */
#define CALLS(X)                                                                                   \
    X(malloc, NO_MEMORY, ENOMEM)                                                                   \
    X(calloc, NO_MEMORY, ENOMEM)                                                                   \
    X(realloc, NO_MEMORY, ENOMEM)                                                                  \
    X(aligned_alloc, NO_MEMORY, ENOMEM)                                                            \
    X(strdup, NO_MEMORY, ENOMEM)                                                                   \
    X(mmap, MINUS_ONE, ENOMEM)                                                                     \
    X(mmap64, MINUS_ONE, ENOMEM)                                                                   \
    X(accept, MINUS_ONE, EMFILE)                                                                   \
    X(accept4, MINUS_ONE, EMFILE)                                                                  \
    X(access, MINUS_ONE, EIO)                                                                      \
    X(bind, MINUS_ONE, ENOMEM)                                                                     \
    X(chmod, MINUS_ONE, EIO)                                                                       \
    X(connect, MINUS_ONE, ENOBUFS)                                                                 \
    X(dup, MINUS_ONE, EMFILE)                                                                      \
    X(epoll_create1, MINUS_ONE, EMFILE)                                                            \
    X(epoll_wait, MINUS_ONE, EINTR)                                                                \
    X(epoll_ctl, MINUS_ONE, ENOMEM)                                                                \
    X(eventfd, MINUS_ONE, EMFILE)                                                                  \
    X(fchown, MINUS_ONE, EIO)                                                                      \
    X(fdopendir, NO_STREAM, ENOMEM)                                                                \
    X(fopen, NO_STREAM, EMFILE)                                                                    \
    X(fork, MINUS_ONE, EAGAIN)                                                                     \
    X(fstat, MINUS_ONE, EIO)                                                                       \
    X(fstatat, MINUS_ONE, EIO)                                                                     \
    X(fstatfs, MINUS_ONE, EIO)                                                                     \
    X(ftruncate, MINUS_ONE, EIO)                                                                   \
    X(getrandom, MINUS_ONE, EINTR)                                                                 \
    X(getsockname, MINUS_ONE, ENOBUFS)                                                             \
    X(getsockopt, MINUS_ONE, ENOBUFS)                                                              \
    X(inotify_add_watch, MINUS_ONE, ENOSPC)                                                        \
    X(inotify_init1, MINUS_ONE, EMFILE)                                                            \
    X(ioctl, MINUS_ONE, ENOMEM)                                                                    \
    X(listen, MINUS_ONE, EADDRINUSE)                                                               \
    X(lseek, MINUS_ONE, EIO)                                                                       \
    X(lstat, MINUS_ONE, EIO)                                                                       \
    X(memfd_create, MINUS_ONE, EMFILE)                                                             \
    X(mkdir, MINUS_ONE, ENOSPC)                                                                    \
    X(open, MINUS_ONE, EMFILE)                                                                     \
    X(openat, MINUS_ONE, EMFILE)                                                                   \
    X(opendir, NO_STREAM, EMFILE)                                                                  \
    X(pipe2, MINUS_ONE, EMFILE)                                                                    \
    X(poll, MINUS_ONE, ENOMEM)                                                                     \
    X(posix_spawn, ITS_CODE, EAGAIN)                                                               \
    X(posix_spawnp, ITS_CODE, EAGAIN)                                                              \
    X(pread, MINUS_ONE, EIO)                                                                       \
    X(process_vm_readv, MINUS_ONE, ENOMEM)                                                         \
    X(pthread_create, ITS_CODE, EAGAIN)                                                            \
    X(read, MINUS_ONE, EIO)                                                                        \
    X(readlink, MINUS_ONE, ENOMEM)                                                                 \
    X(readlinkat, MINUS_ONE, ENOMEM)                                                               \
    X(recv, MINUS_ONE, ECONNRESET)                                                                 \
    X(recvmsg, MINUS_ONE, ENOMEM)                                                                  \
    X(send, MINUS_ONE, ENOBUFS)                                                                    \
    X(sendmsg, MINUS_ONE, ENOBUFS)                                                                 \
    X(setsockopt, MINUS_ONE, ENOBUFS)                                                              \
    X(signalfd, MINUS_ONE, EMFILE)                                                                 \
    X(socket, MINUS_ONE, EMFILE)                                                                   \
    X(socketpair, MINUS_ONE, EMFILE)                                                               \
    X(stat, MINUS_ONE, EIO)                                                                        \
    X(statx, MINUS_ONE, EIO)                                                                       \
    X(syscall, MINUS_ONE, EMFILE)                                                                  \
    X(timerfd_create, MINUS_ONE, EMFILE)                                                           \
    X(write, MINUS_ONE, ENOSPC)

typedef long any_function(long, long, long, long, long, long, long);

struct call {
    const char *name;
    enum failure failure;
    int cause;
    any_function *_Atomic real;
};

static struct {
    atomic_uint *tried; /* NULL while no call is to fail */
    size_t slots;
    int log;
    pid_t pid;
    int depth; /* 0 for "order" */
    bool lasting;
    uintptr_t program_start;
    uintptr_t program_end;
    atomic_uint calls;
    atomic_int left;
    atomic_bool exhausted;
} plan;

static _Thread_local bool inside __attribute__((tls_model("initial-exec")));

/* Only the offset in a page is the same from one run to the next. It is 0 for a call that the
 * program has no part in, as when a sanitizer sets up a thread. */
static uint32_t key_of_stack(const struct call *call, void **frames, int count)
{
    uint32_t key = (uint32_t)((uintptr_t)call & 0xfff);
    int taken = 0;

    for (int i = 0; i < count && taken < plan.depth; i++) {
        uintptr_t address = (uintptr_t)frames[i];

        if (address >= plan.program_start && address < plan.program_end) {
            key = (key ^ (uint32_t)(address & 0xfff)) * 0x9e3779b1u + 1;
            taken++;
        }
    }
    return taken ? key | 1u << 31 : 0;
}

static bool is_untried(uint32_t key, bool take)
{
    for (size_t slot = key % plan.slots;; slot = (slot + 1) % plan.slots) {
        unsigned found = 0;

        if (take ? atomic_compare_exchange_strong(&plan.tried[slot], &found, key)
                 : !(found = plan.tried[slot]))
            return true;
        if (found == key)
            return false;
    }
}

static bool takes_its_turn(const struct call *call)
{
    void *frames[MAX_FRAMES];
    int count = plan.depth ? backtrace(frames, MAX_FRAMES) : 0;
    uint32_t key = plan.depth ? key_of_stack(call, frames, count) : ++plan.calls;

    if (!key || !is_untried(key, false) || getpid() != plan.pid || plan.left-- <= 0)
        return false;
    (void)is_untried(key, true);
    (void)dprintf(plan.log, "failed %s\n", call->name);
    backtrace_symbols_fd(frames, count ? count : backtrace(frames, MAX_FRAMES), plan.log);
    return true;
}

/* The kernel has no way to fail these. */
static bool is_sure(const struct call *call, long first, long second)
{
    if (strcmp(call->name, "syscall") == 0)
        return first != SYS_perf_event_open && first != SYS_pidfd_open && first != SYS_openat2;
    return strcmp(call->name, "epoll_ctl") == 0 && second != 1; /* EPOLL_CTL_ADD */
}

static bool fails(const struct call *call, long first, long second)
{
    bool allocates = call->failure == NO_MEMORY;
    int before = errno;

    if (!plan.tried || inside || is_sure(call, first, second))
        return false;
    if (plan.lasting && allocates && plan.exhausted)
        return true;
    inside = true;

    bool failed = plan.left > 0 && takes_its_turn(call);
    if (failed && allocates)
        plan.exhausted = true;
    inside = false;
    errno = before;
    return failed;
}

static long refuse(const struct call *call)
{
    errno = call->cause;
    return call->failure == MINUS_ONE ? -1 : call->failure == ITS_CODE ? call->cause : 0;
}

/* Integers and pointers are passed alike, so one signature serves for all. */
#define STAND_IN(function, failure, cause)                                                         \
    any_function faulty_##function __asm__(#function);                                             \
    long faulty_##function(long a, long b, long c, long d, long e, long f, long g)                 \
    {                                                                                              \
        static struct call call = {#function, failure, cause};                                     \
                                                                                                   \
        if (!call.real)                                                                            \
            call.real = (any_function *)dlsym(RTLD_NEXT, #function);                               \
        return fails(&call, a, b) ? refuse(&call) : call.real(a, b, c, d, e, f, g);                \
    }
CALLS(STAND_IN)

/* The first object is the program. */
static int measure_program(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_LOAD && object->dlpi_phdr[i].p_flags & PF_X) {
            plan.program_start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
            plan.program_end = plan.program_start + object->dlpi_phdr[i].p_memsz;
        }
    }
    return 1;
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);

    if (!value)
        abort();
    return value;
}

__attribute__((constructor)) static void begin(void)
{
    int tried = open(setting("FAULTS_TRIED"), O_RDWR | O_CLOEXEC);
    size_t size = (size_t)lseek(tried, 0, SEEK_END);
    void *keys = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, tried, 0);
    void *frame;

    plan.log = open(setting("FAULTS_LOG"), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (keys == MAP_FAILED || plan.log < 0)
        abort();
    (void)close(tried);
    (void)unsetenv("LD_PRELOAD");
    (void)dl_iterate_phdr(measure_program, NULL);
    /* The first call loads a library. */
    (void)backtrace(&frame, 1);
    plan.pid = getpid();
    plan.depth = (int)strtol(setting("FAULTS_BY"), NULL, 10);
    plan.left = (int)strtol(setting("FAULTS_EACH"), NULL, 10);
    plan.lasting = getenv("FAULTS_LAST") != NULL;
    plan.slots = size / sizeof *plan.tried;
    plan.tried = keys;
}
