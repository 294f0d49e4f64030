/* Writes a perf map and takes it in, first with bare reads and then with the follower.
 * Each pass prints "READ_NANOSECONDS FOLLOW_NANOSECONDS HEAP_BYTES FILE_BYTES", in CPU time. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/error.h"
#include "core/util.h"
#include "session/names/jit_file.h"

#define MAP_NAME "perf.map"
#define BASE UINT64_C(0x7f0000000000)
#define SLOT 512
#define NAME "JS:*f%" PRIu64 " /app/lib/module.js:12:3"

/* Line `i` names the code in one of `live` slots. */
struct shape {
    uint64_t lines;
    uint64_t live;
};

/* The slots are filled in order, as a code heap is, and then used again in a scattered order. */
static uint64_t address_of(struct shape shape, uint64_t line)
{
    return BASE + (line < shape.live ? line : line * 2654435761u % shape.live) * SLOT;
}

static bool write_map(struct shape shape, struct error *error)
{
    FILE *map = fopen(MAP_NAME, "we");

    for (uint64_t i = 0; map && i < shape.lines; i++)
        fprintf(map, "%" PRIx64 " %" PRIx64 " " NAME "\n", address_of(shape, i), 64 + i % 431, i);
    if (!map || fclose(map) != 0)
        return error_set(error, ERROR_FAILED, "cannot write the map: %s", strerror(errno));
    return true;
}

static size_t read_bare(void)
{
    uint8_t bytes[64 * KIB];
    size_t total = 0;
    int map = open(MAP_NAME, O_RDONLY | O_CLOEXEC);

    if (map < 0)
        return 0;
    for (ssize_t size; (size = read(map, bytes, sizeof bytes)) > 0;)
        total += (size_t)size;
    close(map);
    return total;
}

static int64_t cpu_time(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}

/* The last `live` lines fill each slot once, and so are the live code. */
static bool knows_live_code(const struct jit_file *file, struct shape shape)
{
    for (uint64_t i = shape.lines - shape.live; i < shape.lines; i++) {
        struct jit_code found;
        char name[64];

        snprintf(name, sizeof name, NAME, i);
        if (!jit_file_find(file, address_of(shape, i), &found) ||
            strcmp(found.code.name, name) != 0)
            return false;
    }
    return true;
}

static bool run_pass(int folder, struct shape shape, struct error *error)
{
    struct jit_files files = {0};
    struct jit_writer writer = {.user = geteuid()};
    size_t heap_before = heap_bytes();
    int64_t start = cpu_time();
    size_t size = read_bare();
    int64_t middle = cpu_time();
    struct jit_file *file = jit_files_get(&files, JIT_MAP, folder, MAP_NAME, &writer);

    if (!file)
        return error_no_memory(error);
    do
        jit_file_poll(file, 0, TIME_LATEST);
    while (jit_file_status(file)->behind);

    int64_t end = cpu_time();
    size_t heap = heap_bytes() - heap_before;
    bool right = knows_live_code(file, shape);
    jit_files_put(&files, file);
    jit_files_free(&files);
    if (!right)
        return error_set(error, ERROR_FAILED, "the follower does not know the map's live code");
    printf("%" PRId64 " %" PRId64 " %zu %zu\n", middle - start, end - middle, heap, size);
    return true;
}

int main(int argc, char **argv)
{
    struct shape shape = {0};
    struct error error;
    long passes = 0;

    if (argc == 4) {
        shape = (struct shape){strtoull(argv[1], NULL, 10), strtoull(argv[2], NULL, 10)};
        passes = strtol(argv[3], NULL, 10);
    }
    if (passes < 1 || shape.live < 1 || shape.live > shape.lines) {
        fputs("usage: maps LINES LIVE PASSES, in a folder that may take " MAP_NAME "\n", stderr);
        return 2;
    }

    int folder = open(".", O_PATH | O_CLOEXEC);
    bool ok = write_map(shape, &error);
    while (ok && passes-- > 0)
        ok = run_pass(folder, shape, &error);
    unlink(MAP_NAME);
    if (!ok)
        fprintf(stderr, "%s\n", error.text);
    return !ok;
}
