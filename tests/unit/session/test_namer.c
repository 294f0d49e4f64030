/* Names that come after their samples, and code that has gone. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/util.h"
#include "session/history/codemap.h"
#include "session/names/namer.h"
#include "tests/unit/core/check.h"
#include "tests/unit/core/property.h"
#include "tests/unit/decoders/dump_writer.h"

#define CODE 0x10000
#define SAMPLES 32

static struct name_sources sources;

static void sample(struct namer *namer, uint64_t address, int64_t time)
{
    static struct perf_stack stack;

    stack.frames[0] = address;
    stack.depth = 1;
    namer_advance(namer, time);
    namer_take(namer, &stack, time);
}

static void write_map(int folder, const char *text)
{
    int fd = openat(folder, "perf-1.map", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    close(fd);
}

static void hear(struct codemap *code, const struct event_batch *told)
{
    for (size_t i = 0; i < BUFFER_COUNT(&told->events, struct event); i++) {
        const struct event *event = &BUFFER_ITEMS(&told->events, struct event)[i];

        if (event->type == EVENT_CODE)
            assert_true(codemap_add_code(code, event->time, &event->code));
    }
}

static void test_a_late_map_names_every_earlier_sample(void **state __attribute__((unused)))
{
    char path[] = "/tmp/flametap-namer-XXXXXX";
    int folder = mkdtemp(path) ? open(path, O_PATH | O_CLOEXEC) : -1;
    struct codemap *code = codemap_create(MIB);
    struct event_batch told = {0};
    struct namer namer;
    struct frame frame;

    namer_init(&namer, &sources, &(struct process){.pid = getpid()}, &told);
    namer_add_region(&namer, &(struct region){CODE, 0x1000, .path = ""}, true, 0);
    jit_channel_add_map(&namer.jit, JIT_OWN_MAP, folder, 1,
                        &(struct jit_writer){.user = geteuid()});
    for (int i = 1; i <= SAMPLES; i++)
        sample(&namer, CODE + i, i * MILLISECOND);
    write_map(folder, "10000 100 late\n");
    jit_channel_poll(&namer.jit, 0, SECOND / 2, &told);
    sample(&namer, CODE, SECOND / 2);
    assert_int_equal(namer_review(&namer, SECOND / 2), SAMPLES);

    hear(code, &told);
    for (int i = 1; i <= SAMPLES; i++) {
        (void)codemap_name(code, CODE + i, i * MILLISECOND, &frame);
        assert_string_equal(frame.name, "late");
    }

    codemap_destroy(code);
    namer_free(&namer);
    batch_free(&told);
    jit_files_free(&sources.files);
    unlinkat(folder, "perf-1.map", 0);
    close(folder);
    assert_int_equal(rmdir(path), 0);
}

#define FUNCTIONS 8
#define STEP (10 * MICROSECOND)
#define LAYERS 4
#define SAMPLES_EACH 4

struct sighting {
    uint64_t address;
    int64_t time;
    char name[16];
};

/* Loads functions side by side, in any order, and samples those so far after each. */
static void compile_layer(struct namer *namer, struct dump *dump, uint64_t *seed,
                          struct buffer *seen)
{
    uint64_t starts[FUNCTIONS + 1] = {CODE};
    uint64_t first = random_under(seed, FUNCTIONS);
    uint64_t began = dump->time;
    char name[sizeof((struct sighting){0}).name];

    for (size_t i = 0; i < FUNCTIONS; i++)
        starts[i + 1] = starts[i] + 16 * (1 + random_under(seed, 8));
    for (size_t i = 0; i < FUNCTIONS; i++) {
        size_t loaded = (first + 3 * i) % FUNCTIONS;

        dump->time += STEP;
        (void)snprintf(name, sizeof name, "f%" PRIu64 "_%zu", began, loaded);
        dump_load(dump, starts[loaded], starts[loaded + 1] - starts[loaded], name);
        for (int j = 0; j < SAMPLES_EACH; j++) {
            size_t which = (first + 3 * random_under(seed, i + 1)) % FUNCTIONS;
            struct sighting one = {starts[which] + 1 +
                                       random_under(seed, starts[which + 1] - starts[which] - 1),
                                   (int64_t)(dump->time += STEP)};

            (void)snprintf(one.name, sizeof one.name, "f%" PRIu64 "_%zu", began, which);
            sample(namer, one.address, one.time);
            BUFFER_PUSH(seen, one);
        }
    }
}

PROPERTY(a_late_jitdump_names_code_that_lies_across_what_it_replaced, 50)
{
    char path[] = "/tmp/flametap-namer-XXXXXX";
    int folder = mkdtemp(path) ? open(path, O_PATH | O_CLOEXEC) : -1;
    int fd = openat(folder, "jit-1.dump", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct codemap *code = codemap_create(MIB);
    struct event_batch told = {0};
    struct buffer seen = {0};
    struct dump dump = {0};
    struct namer namer;
    struct frame frame;

    namer_init(&namer, &sources, &(struct process){.pid = getpid()}, &told);
    namer_add_region(&namer, &(struct region){CODE, 0x1000, .path = ""}, true, 0);
    namer.jit.files[JIT_OWN_DUMP] = jit_files_get(&sources.files, JIT_DUMP, folder, "jit-1.dump",
                                                  &(struct jit_writer){.user = geteuid()});
    dump_header(&dump);
    for (int layer = 0; layer < LAYERS; layer++) {
        compile_layer(&namer, &dump, seed, &seen);
        assert_int_equal(write(fd, dump.out.data, dump.out.size), dump.out.size);
        buffer_free(&dump.out);
        jit_channel_poll(&namer.jit, 0, (int64_t)dump.time, &told);
        (void)namer_review(&namer, (int64_t)dump.time);
    }
    close(fd);
    unlinkat(folder, "jit-1.dump", 0);
    close(folder);
    assert_int_equal(rmdir(path), 0);
    namer_free(&namer);
    jit_files_free(&sources.files);

    hear(code, &told);
    for (size_t i = 0; i < BUFFER_COUNT(&seen, struct sighting); i++) {
        const struct sighting *one = &BUFFER_ITEMS(&seen, struct sighting)[i];

        (void)codemap_name(code, one->address, one->time, &frame);
        assert_string_equal(frame.name, one->name);
    }
    codemap_destroy(code);
    batch_free(&told);
    buffer_free(&seen);
}

static bool has_code(const struct namer *namer, uint64_t address)
{
    return jit_channel_find(&namer->jit, address, &(struct jit_code){0});
}

TEST(code_whose_memory_has_gone_is_forgotten_unless_it_is_repeated)
{
    char path[] = "/tmp/flametap-namer-XXXXXX";
    int folder = mkdtemp(path) ? open(path, O_PATH | O_CLOEXEC) : -1;
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, 2 * page + MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *fresh = mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t bytecode = (uintptr_t)path;
    uint64_t kept = (uintptr_t)memory;
    uint64_t gone = kept + page;
    struct event_batch told = {0};
    struct buffer map = {0};
    struct process process;
    struct namer namer;

    /* As a JIT has it while it writes. */
    assert_int_equal(mprotect(memory, page, PROT_READ | PROT_WRITE), 0);
    assert_true(process_open(&process, getpid(), &(struct error){0}));
    namer_init(&namer, &sources, &process, &told);
    namer_add_region(&namer, &(struct region){kept, 2 * page + MIB, .path = ""}, true, 0);
    jit_channel_add_map(&namer.jit, JIT_OWN_MAP, folder, 1,
                        &(struct jit_writer){.user = geteuid()});
    buffer_printf(&map, "%" PRIx64 " 10 kept\n", kept);
    buffer_printf(&map, "%" PRIxPTR " 10 unannounced\n", (uintptr_t)fresh);
    buffer_printf(&map, "%" PRIx64 " 10 bytecode\n", bytecode);
    for (uint64_t i = 0; i < 5000; i++)
        buffer_printf(&map, "%" PRIx64 " 10 gone\n", gone + 16 * i);
    write_map(folder, buffer_borrow_text(&map));
    jit_channel_poll(&namer.jit, 0, SECOND, &told);
    sample(&namer, kept, SECOND);
    sample(&namer, gone, SECOND);

    namer_prune(&namer, 2 * SECOND);
    namer_prune(&namer, 3 * SECOND);
    assert_true(has_code(&namer, gone) && has_code(&namer, bytecode));
    assert_int_equal(namer.told.count, 2);
    buffer_printf(&map, "%" PRIx64 " 10 gone\n", gone + 16);
    write_map(folder, buffer_borrow_text(&map));
    jit_channel_poll(&namer.jit, 0, TIME_LATEST / 2, &told);
    namer_prune(&namer, 10 * SECOND);
    assert_true(has_code(&namer, kept) && has_code(&namer, gone + 16));
    assert_false(has_code(&namer, gone) || has_code(&namer, gone + 32));
    assert_true(has_code(&namer, (uintptr_t)fresh));
    assert_false(has_code(&namer, bytecode));
    assert_int_equal(namer.told.count, 1);

    namer_free(&namer);
    batch_free(&told);
    buffer_free(&map);
    process_close(&process);
    jit_files_free(&sources.files);
    munmap(memory, 2 * page + MIB);
    munmap(fresh, page);
    unlinkat(folder, "perf-1.map", 0);
    close(folder);
    assert_int_equal(rmdir(path), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_late_map_names_every_earlier_sample),
        SEEDED(a_late_jitdump_names_code_that_lies_across_what_it_replaced),
        cmocka_unit_test(code_whose_memory_has_gone_is_forgotten_unless_it_is_repeated),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
