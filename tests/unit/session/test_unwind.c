/* Unwinding this very program, through the C library, and code that a jitdump describes. */
#include "session/unwind/unwind.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/util.h"
#include "session/unwind/unwind_table.h"
#include "tests/unit/core/check.h"
#include "tests/unit/decoders/frame_writer.h"

#define KEPT __attribute__((noinline, noclone))
#define COMPILED 0x10000

static struct name_sources sources;
static struct process self;
static struct namer namer;
static struct event_batch told;

static uint64_t copy[8192];
static struct perf_user_state thread;
static struct perf_stack stack;
static volatile int turns; /* counted after a call, so that it is no jump */

static void add_region(void *context, const struct region *region)
{
    (void)context;
    layout_add(&namer.layout, region, true);
}

static int set_up(void **state)
{
    struct error error;

    (void)state;
    if (!process_open(&self, getpid(), &error))
        return 1;
    namer_init(&namer, &sources, &self, &told);
    namer.root = open("/", O_PATH | O_CLOEXEC);
    return !regions_read(&self, add_region, NULL);
}

static int tear_down(void **state)
{
    (void)state;
    close(namer.root);
    namer_free(&namer);
    batch_free(&told);
    binaries_free(&sources.binaries);
    jit_files_free(&sources.files);
    process_close(&self);
    return 0;
}

/* It reads through /proc, which stops at the stack's end and which no sanitizer watches. */
static void take_state(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    ssize_t size = pread(memory, copy, sizeof copy, registers[REG_RSP]);

    close(memory);
    thread = (struct perf_user_state){.ip = (uint64_t)registers[REG_RIP],
                                      .sp = (uint64_t)registers[REG_RSP],
                                      .bp = (uint64_t)registers[REG_RBP],
                                      .bx = (uint64_t)registers[REG_RBX],
                                      .copy = cursor_over(copy, size > 0 ? (size_t)size : 0)};
}

static KEPT void capture(void)
{
    ucontext_t context;

    getcontext(&context);
    take_state(&context);
    turns++;
}

static struct unwind_outcome unwind(void)
{
    stack.depth = 0;
    return unwind_stack(&namer, &thread, &stack);
}

static void name_frame(uint32_t index, struct native_symbol *symbol)
{
    uint64_t address = stack.frames[index] - (index > 0);
    const struct range *range = ranges_find(&namer.layout.ranges, address);

    assert_non_null(range);

    const struct mapped *mapped = range->value;
    binary_find(mapped->binary, address - mapped->region.start + mapped->region.offset, symbol);
}

/* The stack must be whole and have these functions in this order, the last of them at its root. */
#define EXPECT(...) expect((const char *[]){__VA_ARGS__, NULL})

static void expect(const char *const *names)
{
    struct native_symbol symbol;

    assert_true(unwind().whole);
    for (uint32_t i = 0; i < stack.depth && *names; i++) {
        name_frame(i, &symbol);
        names += strcmp(symbol.name, *names) == 0;
#ifndef __SANITIZE_ADDRESS__ /* which starts threads through a function of its own */
        assert_true(*names || i == stack.depth - 1);
#endif
    }
    assert_string_equal(*names ? *names : "", "");
}

static KEPT int compare(const void *a, const void *b)
{
    capture();
    return *(const int *)a - *(const int *)b;
}

static KEPT void *sort(void *unused)
{
    int numbers[] = {3, 1, 2, 5, 4};

    qsort(numbers, COUNT_OF(numbers), sizeof *numbers, compare);
    turns += numbers[0];
    return unused;
}

TEST(a_callback_from_the_c_library_leads_to_main)
{
    sort(NULL);
    EXPECT("capture", "compare", "sort", __func__, "main");
}

TEST(a_threads_stack_ends_at_its_own_function)
{
    pthread_t other;

    assert_int_equal(pthread_create(&other, NULL, sort, NULL), 0);
    assert_int_equal(pthread_join(other, NULL), 0);
    EXPECT("capture", "compare", "sort");
}

TEST(a_short_copy_wants_more_and_what_was_needed_is_enough)
{
    sort(NULL);

    size_t needed = unwind().needed;
    thread.copy_is_cut = true;
    thread.copy = cursor_over(copy, needed);
    EXPECT("capture", "compare", "sort", "main");
    thread.copy = cursor_over(copy, needed - 8);
    assert_true(unwind().wanted_more);
}

static KEPT void on_signal(int number)
{
    capture();
    turns += number;
}

static KEPT void realign(size_t size)
{
    _Alignas(128) volatile char aligned[128];
    volatile char *more = __builtin_alloca(size);

    more[0] = aligned[0] = 1;
    (void)raise(SIGUSR1);
    turns += more[0] + aligned[0];
}

TEST(it_passes_a_signal_and_a_realigned_frame)
{
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL), 0);
    realign(16 + (size_t)turns % 16);
    EXPECT("capture", "on_signal", "realign", __func__, "main");
}

/* Its frame still holds the records of whatever was called before it. */
static KEPT void wait_over_old_records(void)
{
    volatile char unused[2048];

    unused[0] = 0;
    capture();
    turns += unused[0];
}

TEST(a_sleepers_search_passes_over_records_that_have_returned)
{
    sort(NULL);
    wait_over_old_records();
    (void)unwind();
    thread.ip = stack.frames[1];

    /* As if it were asleep right there. */
    size_t below = (size_t)(thread.bp + 16 - thread.sp);
    cursor_skip(&thread.copy, below);
    thread = (struct perf_user_state){
        .ip = thread.ip, .sp = thread.sp + below, .copy = thread.copy, .only_ip_and_sp = true};

    uint64_t expected[8];
    memcpy(expected, stack.frames + 1, sizeof expected);
    EXPECT("wait_over_old_records", __func__, "main");
    assert_memory_equal(stack.frames, expected, 3 * sizeof *expected);
}

TEST(the_vdso_has_rules)
{
    struct binary *vdso = binaries_get_vdso(&sources.binaries);
    size_t described = 0;

    if (!getauxval(AT_SYSINFO_EHDR))
        skip();
    for (uint64_t offset = 0; offset < 0x2000; offset++)
        described += binary_borrow_rule(vdso, offset) != NULL;
    assert_true(described > 100);
    binary_put(vdso);
}

/* A copy of this program, which may be written to. */
static struct elf_file *open_copy(void)
{
    int from = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    int to = memfd_create("copy", MFD_CLOEXEC);

    for (ssize_t got; (got = read(from, copy, sizeof copy)) > 0;)
        assert_int_equal(write(to, copy, (size_t)got), got);
    close(from);
    return elf_file_open(to);
}

TEST(a_file_without_an_index_gives_the_same_rules)
{
    struct elf_file *file = open_copy();
    struct elf_file bare = *file;
    struct unwind_table tables[2] = {0};
    size_t described = 0;

    bare.frame_index = (struct elf_part){0};
    for (uint64_t at = 0; at < MIN(file->code[0].size, 40000); at += 3) {
        uint64_t offset = file->code[0].offset + at;
        const struct frame_rule *rule = unwind_table_find(&tables[0], file, offset);
        const struct frame_rule *same = unwind_table_find(&tables[1], &bare, offset);

        assert_int_equal(rule != NULL, same != NULL);
        if (rule && same) {
            assert_memory_equal(rule, same, offsetof(struct frame_rule, addend));
            described++;
        }
    }
    assert_true(described > 1000);
    unwind_table_free(&tables[0]);
    unwind_table_free(&tables[1]);
    elf_file_close(file);
}

TEST(a_damaged_file_gives_fewer_rules)
{
    struct elf_file *file = open_copy();
    const struct elf_part parts[] = {file->frames, file->frames, file->frame_index};
    size_t described[200] = {0};
    uint64_t seed = 1;

    for (size_t round = 0; round < COUNT_OF(described); round++) {
        struct unwind_table table = {0};
        const struct elf_part *part = &parts[round % COUNT_OF(parts)];

        for (uint64_t at = 0; at < file->code[0].size; at += file->code[0].size / 200)
            described[round] += unwind_table_find(&table, file, file->code[0].offset + at) != NULL;
        unwind_table_free(&table);
        for (uint64_t i = 0; i < part->size / 256 + 1; i++) {
            uint64_t random = next_random(&seed);

            assert_int_equal(
                pwrite(file->fd, &random, 1, (off_t)(part->offset + (random >> 8) % part->size)),
                1);
        }
    }
    assert_true(described[COUNT_OF(described) - 1] < described[0]);
    elf_file_close(file);
}

TEST(garbage_in_a_real_stack_ends_the_walk)
{
    static uint64_t original[COUNT_OF(copy)];
    uint64_t seed = 1;
    size_t whole = 0;

    sort(NULL);

    const struct perf_user_state real = thread;
    size_t count = unwind().needed / 8;
    memcpy(original, copy, sizeof copy);
    for (int round = 0; round < 5000; round++) {
        uint64_t *registers[] = {&thread.ip, &thread.sp, &thread.bp, &thread.bx};

        thread = real;
        thread.only_ip_and_sp = round % 4 == 0;
        memcpy(copy, original, count * 8);
        for (int i = 0; i < round % 32; i++) {
            uint64_t random = next_random(&seed);
            uint64_t *word = random % 16 ? &copy[(random >> 8) % count] : registers[random >> 62];

            *word = random & 16 ? next_random(&seed) : original[(random >> 32) % count];
        }
        whole += unwind().whole;
        assert_true(stack.depth <= EVENT_MAX_DEPTH);
    }
    assert_in_range(whole, 1, 4999);
}

/* Makes anonymous code at COMPILED, which the dump describes. Frees the dump. */
static void load_dump(struct dump *dump)
{
    char folder[] = "/tmp/unwind-XXXXXX";
    struct jit_writer writer = {.user = getuid()};

    assert_non_null(mkdtemp(folder));

    int place = open(folder, O_PATH | O_CLOEXEC);
    int fd = openat(place, "dump", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(write(fd, dump->out.data, dump->out.size), dump->out.size);
    jit_channel_free(&namer.jit);
    namer.jit.files[JIT_OWN_DUMP] = jit_files_get(&sources.files, JIT_DUMP, place, "dump", &writer);
    jit_channel_poll(&namer.jit, 0, clock_now(), &told);
    assert_int_equal(unlinkat(place, "dump", 0) || rmdir(folder) || close(fd) || close(place), 0);
    layout_add(&namer.layout, &(struct region){.start = COMPILED, .size = 0x1000, .path = ""},
               true);
    buffer_free(&dump->out);
}

/* Which word of a made-up stack is taken for the caller of the code at `ip`; -1 if none is. The
 * frame pointer points at the third. */
static int caller_of(uint64_t ip)
{
    for (size_t i = 0; i < 4; i++)
        copy[i] = (uintptr_t)capture + 1 + i;
    thread = (struct perf_user_state){
        .ip = ip, .sp = 0x7000, .bp = 0x7010, .copy = cursor_over(copy, 4 * sizeof *copy)};
    (void)unwind();
    return stack.depth > 1 ? (int)(stack.frames[1] - copy[0]) : -1;
}

TEST(a_jitdumps_table_serves_the_next_load_and_moves_with_it)
{
    struct buffer table = FRAME_TABLE(22, USUAL_PROGRAM);
    struct dump dump = {.time = 5};

    dump_header(&dump);
    dump_unwinding(&dump, &table);
    DUMP_LINES(&dump, COMPILED, {COMPILED, 7, "a.c", 0});
    dump_load(&dump, COMPILED, 24, "described");
    dump_load(&dump, COMPILED + 0x100, 24, "plain");
    dump_move(&dump, COMPILED, COMPILED + 0x200, 24);
    dump_unwinding(&dump, &table);
    dump_load(&dump, COMPILED + 0x300, 8, "shorter than its table");
    dump_prefix(&dump, DUMP_UNWINDING, 24);
    dump_number(&dump, UINT64_MAX, 8);
    dump_zeros(&dump, 16);
    dump_load(&dump, COMPILED + 0x400, 24, "after a malformed record");
    load_dump(&dump);
    buffer_free(&table);

    assert_int_equal(caller_of(COMPILED + 0x200), 0);
    assert_int_equal(caller_of(COMPILED + 0x201), 1);
    assert_int_equal(caller_of(COMPILED + 0x204), 3);
    assert_int_equal(caller_of(COMPILED), 3);
    assert_int_equal(caller_of(COMPILED + 0x100), 3);
    assert_int_equal(caller_of(COMPILED + 0x300), 3);
    assert_int_equal(caller_of(COMPILED + 0x400), 3);
    assert_int_equal(jit_channel_status(&namer.jit).malformed, 1);
}

/* It is laid out as glibc's clone() is, and never runs. */
extern const char after_system_call[];
__asm__(".pushsection .text; .cfi_startproc; nop; .cfi_endproc; syscall;"
        "after_system_call: nop; ret; .popsection");

TEST(a_record_that_ends_at_a_system_call_holds_just_after_it)
{
    assert_int_equal(caller_of((uintptr_t)after_system_call), 0);
    assert_int_equal(caller_of((uintptr_t)after_system_call + 1), 3);
}

TEST(a_runtimes_trampolines_need_no_table)
{
    struct runtime runtime = {.has_trampolines = true};
    struct dump dump = {.time = 5};

    dump_header(&dump);
    dump_load(&dump, COMPILED, 11, "py::f");
    load_dump(&dump);
    namer.runtime = &runtime;

    int callers[] = {caller_of(COMPILED), caller_of(COMPILED + 6), caller_of(COMPILED + 10)};
    namer.runtime = runtime_native();
    assert_memory_equal(callers, ((int[]){0, 1, 0}), sizeof callers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_callback_from_the_c_library_leads_to_main),
        cmocka_unit_test(a_threads_stack_ends_at_its_own_function),
        cmocka_unit_test(a_short_copy_wants_more_and_what_was_needed_is_enough),
        cmocka_unit_test(it_passes_a_signal_and_a_realigned_frame),
        cmocka_unit_test(a_sleepers_search_passes_over_records_that_have_returned),
        cmocka_unit_test(the_vdso_has_rules),
        cmocka_unit_test(a_file_without_an_index_gives_the_same_rules),
        cmocka_unit_test(a_damaged_file_gives_fewer_rules),
        cmocka_unit_test(garbage_in_a_real_stack_ends_the_walk),
        cmocka_unit_test(a_jitdumps_table_serves_the_next_load_and_moves_with_it),
        cmocka_unit_test(a_record_that_ends_at_a_system_call_holds_just_after_it),
        cmocka_unit_test(a_runtimes_trampolines_need_no_table),
    };
    int failures = cmocka_run_group_tests(tests, set_up, tear_down);

    turns++;
    return failures;
}
