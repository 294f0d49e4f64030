/* The ceiling on what the process holds. */
#include "core/ceiling.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/util.h"

/* A thread measures each time that it has allocated this much. */
#define STRIDE (128 * KIB)

/* Above the last mark. The first part is for readers and for tiny blocks, such as an error's, and
 * the next for a server's small blocks. The rest is for what is allocated between two measurements,
 * and by libraries. */
#define RESERVE (5 * MIB)
#define READERS_RESERVE (2 * MIB)
#define SERVERS_RESERVE (3 * MIB)
#define TINY (4 * KIB)
#define SMALL (32 * KIB)

/* More than the buffer of any message takes, so that no connection is lost for a query's sake. */
#define BULKY (2 * MIB)

#define ALWAYS_FITS (256 * KIB)
#define SMALLEST_PAGE 4096

#define BRISK_TEND (100 * MILLISECOND)
#define SLOW_TEND SECOND
#define BRISK_TRIM (50 * MILLISECOND)
#define SLOW_TRIM (5 * SECOND)
#define FULL_FOR MILLISECOND

#if defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

static struct {
    int statm;
    atomic_size_t limit;
    atomic_size_t fixed;
    atomic_size_t held;
    atomic_size_t promised; /* to allocations that are under way */
    _Atomic uint64_t refusals;
    _Atomic int64_t refused;
    _Atomic int64_t trimmed;
    int64_t tended;
} ceiling = {.statm = -1};

static _Thread_local size_t unmeasured;
static _Thread_local int64_t measured_full;
static _Thread_local enum ceiling_favour favour;

static bool is_enforced(void)
{
    return !SANITIZED && ceiling.limit;
}

static void measure(void)
{
    char text[64];
    ssize_t size = pread(ceiling.statm, text, sizeof text - 1, 0);
    size_t pages = 0;

    unmeasured = 0;
    if (size <= 0)
        return;
    text[size] = '\0';
    for (const char *at = text + strcspn(text, " "); *at && *++at >= '0';)
        pages = 10 * pages + (size_t)(*at - '0');
    ceiling.held = pages * (size_t)getpagesize();
}

/* It walks all free memory, so it is done at most once in `interval`. */
static void trim(int64_t now, int64_t interval)
{
    int64_t last = ceiling.trimmed;

    if (now - last >= interval && atomic_compare_exchange_strong(&ceiling.trimmed, &last, now))
        (void)malloc_trim(0);
    measure();
}

size_t ceiling_room(void)
{
    return ceiling.limit ? ceiling.limit - ceiling.fixed : SIZE_MAX;
}

/* A block of this size is mapped by itself, and so goes back to the system when it is freed. */
static size_t large_block(void)
{
    return MIN(MAX(ceiling_room() / 128, 2 * STRIDE), MIB);
}

void ceiling_set(size_t limit, size_t fixed)
{
    if (ceiling.statm < 0)
        ceiling.statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    ceiling.fixed = fixed;
    ceiling.limit = limit;
    /* Left to itself, the C library would come to keep up to 64 MB for each thread. */
    (void)mallopt(M_MMAP_THRESHOLD, (int)large_block());
    (void)mallopt(M_TRIM_THRESHOLD, (int)(2 * STRIDE));
    measure();
}

static size_t bytes_at(enum ceiling_mark mark)
{
    return ceiling.fixed + (ceiling_room() - RESERVE) / 100 * mark;
}

bool ceiling_allows(enum ceiling_mark mark)
{
    return !is_enforced() || ceiling.held < bytes_at(mark);
}

size_t ceiling_fit(size_t most)
{
    if (!is_enforced())
        return most;

    size_t mark = bytes_at(CEILING_WORK);
    size_t held = ceiling.held;
    return MIN(most, MAX(mark - MIN(held, mark), ALWAYS_FITS));
}

void ceiling_favour_thread(enum ceiling_favour given)
{
    favour = given;
}

bool ceiling_tend(int64_t now, size_t *excess)
{
    bool calm = ceiling_allows(CEILING_HISTORY);

    if (!ceiling.limit || now - ceiling.tended < (calm ? SLOW_TEND : BRISK_TEND))
        return false;
    ceiling.tended = now;
    trim(now, calm ? SLOW_TRIM : 0);

    size_t held = ceiling.held;
    *excess = is_enforced() ? held - MIN(held, bytes_at(CEILING_HISTORY)) : 0;
    return true;
}

struct ceiling_report ceiling_report(void)
{
    return (struct ceiling_report){ceiling.limit, ceiling.refusals, ceiling.refused};
}

static size_t reserve_for(size_t size)
{
    if (favour == FAVOUR_SERVER && size <= SMALL)
        return SERVERS_RESERVE;
    return favour == FAVOUR_READER || size <= TINY ? READERS_RESERVE : 0;
}

static bool fits(size_t size, size_t others)
{
    size_t mark = bytes_at(size > BULKY ? CEILING_BULK : CEILING_ALL) + reserve_for(size);

    return size < mark && ceiling.held + others < mark - size;
}

bool ceiling_ask(size_t size, bool insist)
{
    if (!is_enforced())
        return true;
    if (size >= STRIDE || (unmeasured += size) >= STRIDE)
        measure();

    size_t promise = size >= STRIDE ? size : 0;
    size_t others = promise ? atomic_fetch_add(&ceiling.promised, promise) : ceiling.promised;
    if (insist || fits(size, others))
        return true;
    /* Whoever does without and goes on may ask a million times more. */
    if (clock_now() - measured_full > FULL_FOR) {
        trim(clock_now(), BRISK_TRIM);
        if (fits(size, others))
            return true;
        measured_full = clock_now();
    }
    ceiling.promised -= promise;
    ceiling.refusals++;
    ceiling.refused = clock_now() + clock_wall_offset();
    return false;
}

/* A page counts only once it is written, which could be long after it was allowed. */
void ceiling_take(void *bytes, size_t size)
{
    if (size < STRIDE || !is_enforced())
        return;
    for (size_t at = 0; bytes && at < size; at += SMALLEST_PAGE)
        ((volatile char *)bytes)[at] = 0;
    measure();
    ceiling.promised -= size;
}
