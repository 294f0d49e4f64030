/* One pass over a perf map or a jitdump.
 *
 * Each read takes in the last bytes of the one before, so a file that was rewritten under us is not
 * taken for one that grew. */
#include "session/names/jit_reading.h"

#include <errno.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/table.h"
#include "core/util.h"
#include "decoders/jitdump.h"
#include "decoders/perf_map.h"

#define POLL_BYTES (16 * MIB)
#define READ_BYTES (64 * KIB)
#define OVERLAP_BYTES KIB
#define ENTRY_BYTES 64
#define SMALLEST_BUFFER 512
#define BLOCK_BYTES 512

#define FILLING_TIME (64 * SECOND)
#define LONGEST_LAG (10 * SECOND)
#define SUSPICION_SHARE 16 /* reading on suspicion gets one part in so many of the filling */

void jit_ration_fill(struct jit_ration *ration, int64_t now, bool behind)
{
    double share = (double)MIN(now - ration->filled, FILLING_TIME) / (double)FILLING_TIME;

    ration->used -= MIN(ration->used, (size_t)(share * (double)ration->most));
    ration->lag = behind ? ration->lag + (now - ration->filled) : 0;
    if (ration->lag > LONGEST_LAG && ration->most > POLL_BYTES)
        ration->used = MAX(ration->used, ration->most - POLL_BYTES);
    ration->filled = now;
    ration->this_poll = POLL_BYTES;
}

static size_t ration_left(const struct jit_ration *ration)
{
    return ration->most - MIN(ration->most, ration->used);
}

int64_t jit_reading_rest(const struct jit_reading *reading, const struct jit_ration *ration)
{
    double share = (double)MIN(reading->cost, ration->most) / (double)ration->most;
    int64_t rest = (int64_t)(share * SUSPICION_SHARE * (double)FILLING_TIME);

    return rest < SECOND ? 0 : rest;
}

void jit_reading_end(struct jit_reading *reading)
{
    perf_map_destroy(reading->map);
    jitdump_destroy(reading->dump);
    *reading = (struct jit_reading){0};
}

bool jit_reading_begin(struct jit_reading *reading, enum jit_format format, struct event_sink sink)
{
    jit_reading_end(reading);
    if (format == JIT_MAP)
        reading->map = perf_map_create(sink);
    else
        reading->dump = jitdump_create(sink);
    return reading->map || reading->dump;
}

static void leap(struct jit_reading *reading, off_t offset)
{
    if (offset <= reading->offset)
        return;
    reading->offset = offset;
    reading->overlap = 0;
}

/* Does without what lies before `offset`. */
static void forgo(struct jit_reading *reading, off_t offset, struct jit_ration *ration)
{
    if (offset <= reading->offset)
        return;
    if (reading->map || !reading->partial)
        ration->forgone += (uint64_t)(offset - reading->offset) / ENTRY_BYTES + 1;
    reading->partial = true;
    if (reading->map) {
        perf_map_lose_line(reading->map);
        leap(reading, offset);
    }
}

static void pass_hole(struct jit_reading *reading, int fd, off_t size)
{
    off_t data = lseek(fd, reading->offset, SEEK_DATA);

    leap(reading, data < 0 && errno == ENXIO ? size : MIN(data, size));
}

/* `bytes` begin with the overlap. */
static void take(struct jit_reading *reading, const uint8_t *bytes, size_t got, off_t size,
                 struct jit_ration *ration)
{
    const uint8_t *fresh = bytes + reading->overlap;
    size_t count = got - reading->overlap;
    size_t lines = reading->map ? perf_map_feed(reading->map, fresh, count) : 0;
    size_t cost = MAX(count, lines * ENTRY_BYTES);

    reading->offset += (off_t)count;
    reading->overlap = MIN(got, OVERLAP_BYTES);
    reading->overlap_hash = hash_bytes(bytes + got - reading->overlap, reading->overlap, 0);
    reading->line_taken = false;
    reading->cost += cost;
    ration->used += cost;
    ration->this_poll -= MIN(ration->this_poll, cost);
    if (reading->dump && !jitdump_feed(reading->dump, fresh, count))
        leap(reading, size);
}

bool jit_reading_go_on(struct jit_reading *reading, int fd, const struct stat *status, off_t goal,
                       struct jit_ration *ration)
{
    uint8_t bytes[READ_BYTES];
    off_t size = status->st_size;
    off_t covered = (off_t)ration_left(ration);

    if (reading->map && status->st_blocks > covered / BLOCK_BYTES)
        forgo(reading, size - covered, ration);
    do {
        size_t wanted = MIN((size_t)MAX(goal - reading->offset, 0), ration_left(ration));
        ssize_t got = pread(fd, bytes, MIN(sizeof bytes, reading->overlap + wanted),
                            reading->offset - (off_t)reading->overlap);

        reading->behind = false;
        if (got < 0)
            return true; /* trying again at once would fail again */
        if (reading->overlap && ((size_t)got < reading->overlap ||
                                 hash_bytes(bytes, reading->overlap, 0) != reading->overlap_hash))
            return false;

        bool has_fresh = (size_t)got > reading->overlap;
        if (has_fresh)
            take(reading, bytes, (size_t)got, size, ration);
        if (has_fresh && reading->map && bytes[got - 1] == '\0')
            pass_hole(reading, fd, size);
        if (!ration_left(ration))
            forgo(reading, size, ration);
        reading->behind = has_fresh && reading->offset < goal && ration_left(ration);
    } while (reading->behind && ration->this_poll);
    return true;
}

void jit_reading_finish_line(struct jit_reading *reading)
{
    if (reading->map && !reading->line_taken && reading->offset % SMALLEST_BUFFER) {
        perf_map_peek(reading->map);
        reading->line_taken = true;
    }
}

bool jit_reading_is_at_clean_end(const struct jit_reading *reading)
{
    return reading->offset > 0 &&
           !(reading->map ? perf_map_is_waiting(reading->map) : jitdump_is_waiting(reading->dump));
}
