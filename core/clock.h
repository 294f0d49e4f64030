/* The one clock. Every time inside the program is CLOCK_MONOTONIC in nanoseconds, in an int64_t.
 * Code that depends on time takes `now` as an argument; only the loops that drive it read it. */
#ifndef CORE_CLOCK_H
#define CORE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

/* Every real time lies between these, so the difference of two times never overflows. */
#define TIME_EARLIEST (-(INT64_C(1) << 62) + 1)
#define TIME_LATEST ((INT64_C(1) << 62) - 1)

int64_t clock_now(void);

/* What a clock of CPU time reads, or -1. */
int64_t clock_cpu(clockid_t clock);

/* Add this to a time to get nanoseconds since the Unix epoch. */
int64_t clock_wall_offset(void);

/* A file's time, which its owner may have set to anything, in nanoseconds since the Unix epoch. It
 * comes from a clock that may be a tick behind, by up to FILE_CLOCK_LAG. */
int64_t clock_of_file(struct timespec time);
#define FILE_CLOCK_LAG (20 * MILLISECOND)

/* The wait until `deadline` as a timeout for poll(): rounded up, and never negative. */
int clock_timeout_ms(int64_t deadline);

#endif
