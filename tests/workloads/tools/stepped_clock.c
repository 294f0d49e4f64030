/* For LD_PRELOAD: a wall clock that is ahead by the seconds in the file that STEPPED_CLOCK names.
 * They are 64 bits, and may change at any time. The times of files are not touched. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *lead;
static __typeof__(clock_gettime) *read_clock;

__attribute__((constructor)) static void map_lead(void)
{
    const char *path = getenv("STEPPED_CLOCK");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    void *mapped = mmap(NULL, sizeof *lead, PROT_READ, MAP_SHARED, fd, 0);

    *(void **)&read_clock = dlsym(RTLD_NEXT, "clock_gettime");
    if (mapped != MAP_FAILED)
        lead = mapped;
    if (fd >= 0)
        (void)close(fd);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = read_clock ? read_clock(clock, now) : (int)syscall(SYS_clock_gettime, clock, now);

    if (result == 0 && lead && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
        now->tv_sec += *lead;
    return result;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int gettimeofday(struct timeval *now, void *zone __attribute__((unused)))
{
    struct timespec exact = {0};
    int result = clock_gettime(CLOCK_REALTIME, &exact);

    *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
    return result;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
time_t time(time_t *seconds)
{
    struct timespec now = {0};

    (void)clock_gettime(CLOCK_REALTIME, &now);
    if (seconds)
        *seconds = now.tv_sec;
    return now.tv_sec;
}
