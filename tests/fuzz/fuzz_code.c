/* What says where code is and that it ran: perf maps, jitdumps, and the kernel's records. */
#include "decoders/eh_frame.h"
#include "decoders/jitdump.h"
#include "decoders/perf_map.h"
#include "decoders/x86_64.h"
#include "session/names/live_code.h"
#include "session/recordings/saved_map.h"
#include "session/unwind/walk.h"
#include "tests/fuzz/script.h"
#include "tests/unit/decoders/code_transcript.h"
#include "tests/unit/decoders/frame_writer.h"

static void feed_map(struct cursor input, size_t step, struct event_sink sink)
{
    struct perf_map *map = perf_map_create(sink);

    for (struct cursor piece; (piece = next_piece(&input, step)).at != piece.end;)
        (void)perf_map_feed(map, piece.at, cursor_left(&piece));
    perf_map_peek(map);
    perf_map_destroy(map);
}

static void feed_dump(struct cursor input, size_t step, struct event_sink sink)
{
    struct jitdump *dump = jitdump_create(sink);

    for (struct cursor piece; (piece = next_piece(&input, step)).at != piece.end;)
        (void)jitdump_feed(dump, piece.at, cursor_left(&piece));
    jitdump_destroy(dump);
}

struct follower {
    struct live_code live;
    struct buffer starts; /* uint64_t */
};

static void follow(void *context, const struct event *event)
{
    struct follower *follower = context;
    const struct event_code *code = &event->code;
    struct jit_code found;

    if (event->type != EVENT_CODE)
        return;
    BUFFER_PUSH(&follower->starts, code->start);
    if (event->time % 2 && event->time > 0) {
        live_code_defer(&follower->live, code, event->time);
        return;
    }
    live_code_apply(&follower->live, code, event->time);
    if (code->change != CODE_MOVED && !follower->live.dropped)
        REQUIRE(live_code_find(&follower->live, code->start + code->size - 1, &found) &&
                found.code.start == code->start);
}

static void look_up(const struct follower *follower, struct cursor input)
{
    struct saved_map *saved = saved_map_create();
    struct import import = {0};
    struct jit_code found;
    struct frame_rule rule;

    saved_map_feed(saved, input.at, cursor_left(&input));
    (void)saved_map_end_file(saved);
    for (size_t i = 0; i < BUFFER_COUNT(&follower->starts, uint64_t); i++) {
        uint64_t address = BUFFER_ITEMS(&follower->starts, uint64_t)[i] + i;
        uint32_t site = saved_map_find(saved, &import, address, (int64_t)i * 1000);

        REQUIRE(!site || is_clean(import_site(&import, site)->site.function.name));
        if (!live_code_find(&follower->live, address, &found))
            continue;
        REQUIRE(address - found.code.start < found.code.size && is_clean(found.code.name));
        (void)eh_frame_find_sole(cursor_over(found.code.unwinding, found.code.unwinding_size),
                                 found.code.size, address - found.code.start, &rule);
    }
    saved_map_destroy(saved);
    import_free(&import);
}

static void run_file(struct cursor input, uint8_t choice,
                     void (*feed)(struct cursor input, size_t step, struct event_sink sink))
{
    struct buffer whole = {0};
    struct buffer split = {0};
    struct follower follower = {0};

    if (choice & 1) {
        feed(input, SIZE_MAX, code_transcript(&whole));
        feed(input, 1 + choice / 2, code_transcript(&split));
        REQUIRE(is_same(&whole, &split));
    } else {
        feed(input, SIZE_MAX, (struct event_sink){follow, &follower});
        live_code_advance(&follower.live, choice * 16);
        look_up(&follower, input);
    }
    buffer_free(&whole);
    buffer_free(&split);
    buffer_free(&follower.starts);
    live_code_free(&follower.live);
}

static void run_map(struct cursor input, uint8_t choice)
{
    run_file(input, choice, feed_map);
}

static void sow_maps(struct seeds *seeds)
{
    SOW_TEXTS(
        seeds, "1000 40 JS:*f /a.js:1:2\n1020 40 py::g:/b.py\n0x2000 0x10 void A.b(int)\n",
        "\xef\xbb\xbf"
        "7f00aa001000 1c0 Interpreter\r\n\n  20\t8 \xc3\xa9\x1b[0m\nwrong\n30 0 none\n40 4 cut",
        "ffffffffffffff00 ff last\n10 100 wide\n20 4 within\n");
}

static void run_dump(struct cursor input, uint8_t choice)
{
    run_file(input, choice, feed_dump);
}

static void sow_dumps(struct seeds *seeds)
{
    for (uint8_t i = 0; i < 8; i++) {
        struct dump dump = {.time = 1000 + i / 4, .big_endian = i == 2 || i == 3, .v8 = i >= 4};
        struct buffer table = FRAME_TABLE(32, USUAL_PROGRAM);

        dump_header(&dump);
        DUMP_LINES(&dump, 0x1000, {0x1000, 1, "a.js", 0}, {0x1008, 2, "\xff", 0},
                   {0x1048, 3, "b.js", 0});
        dump_unwinding(&dump, &table);
        dump_load(&dump, 0x1000, 32, "JS:*f a.js:1:2");
        dump_move(&dump, 0x1000, 0x2000, 32);
        dump_load(&dump, 0x2010, 4, "JS:^g");
        dump_prefix(&dump, DUMP_CLOSE, 0);
        sow_buffer(seeds, i, &dump.out);
        buffer_free(&table);
    }
}

/* Code comes in pages. A page's number says what it is, and the script gives its unwind table. */
#define PAGE 256

static bool find_compiled(void *table, uint64_t address, bool is_call, struct frame_rule *rule)
{
    if (address / PAGE & 4)
        return !is_call && machine_trampoline_rule(address % 16, 16, rule);
    return eh_frame_find_sole(*(struct cursor *)table, PAGE, address % PAGE, rule);
}

static enum walk_ground find(void *table, uint64_t address, struct frame_rule *rule)
{
    enum walk_ground ground = address / PAGE & 3;

    return ground == GROUND_TABLE && !find_compiled(table, address, true, rule) ? GROUND_FILE
                                                                                : ground;
}

static bool is_start(void *table, uint64_t address)
{
    (void)table;
    return address / PAGE & 8;
}

static uint32_t least_frame(void *table, uint64_t address)
{
    (void)table;
    return address / PAGE & 0x70;
}

static bool may_have_called(void *table, uint64_t return_address, uint64_t callee)
{
    (void)table;
    return !((return_address ^ callee) / PAGE & 0x80);
}

static void walk(const struct perf_record *record, struct cursor table, uint8_t choice)
{
    struct walk_guide guide = {&table,          find,       find_compiled, is_start,  least_frame,
                               may_have_called, choice & 1, choice & 2,    choice & 4};
    struct perf_user_state user = record->sample.user;
    struct perf_stack stack;

    perf_record_read_stack(record, &stack);
    user.only_ip_and_sp = choice & 8;
    if (user.only_ip_and_sp)
        stack.depth = stack.kernel_depth = 0;

    uint32_t kernel_depth = stack.kernel_depth;
    struct unwind_outcome outcome = walk_stack(&guide, &user, &stack);
    REQUIRE(stack.kernel_depth == kernel_depth && kernel_depth <= stack.depth);
    REQUIRE(stack.depth <= EVENT_MAX_DEPTH && !(outcome.whole && outcome.wanted_more));
}

/* A sample that is stored keeps all of its stack that was copied. */
static void check_storing(struct cursor bytes, const struct perf_record *record)
{
    struct buffer stored = {0};
    struct perf_record again;

    perf_record_append(&stored, bytes.at, cursor_left(&bytes));
    bytes = cursor_over(stored.data, stored.size);
    REQUIRE(perf_record_read(&bytes, &again) && !cursor_left(&bytes) && again.news == PERF_SAMPLED);

    struct buffer before = borrow_bytes(record->sample.user.copy);
    struct buffer after = borrow_bytes(again.sample.user.copy);
    REQUIRE(is_same(&before, &after));
    REQUIRE(again.sample.user.copy_is_cut == record->sample.user.copy_is_cut);
    buffer_free(&stored);
}

enum {
    TABLE = 1,
    RING,
};

static void read_ring(struct cursor ring, struct cursor table, uint8_t choice)
{
    struct perf_record record;

    for (const uint8_t *at = ring.at; perf_record_read(&ring, &record); at = ring.at) {
        if (record.news == PERF_SAMPLED) {
            check_storing((struct cursor){at, ring.at, false}, &record);
            walk(&record, table, choice);
        } else if (record.news == PERF_MAPPED) {
            REQUIRE(strlen(record.mapping.path) < (size_t)(ring.at - at));
        } else if (record.news == PERF_NAMED || record.news == PERF_EXECUTED) {
            REQUIRE(strlen(record.name) < (size_t)(ring.at - at));
        }
    }
}

static void run_ring(struct cursor script, uint8_t choice)
{
    struct cursor table = {0};

    for (struct step step; script_next(&script, &step);) {
        if (step.verb == TABLE)
            table = step.bytes;
        else
            read_ring(step.bytes, table, choice);
    }
}

static void sow_record(struct seeds *seeds, uint8_t choice, uint32_t type, const uint64_t *words,
                       size_t size)
{
    struct perf_event_header header = {type, 0, (uint16_t)(sizeof header + size)};
    struct buffer table = FRAME_TABLE(PAGE, USUAL_PROGRAM);
    struct buffer ring = {0};
    struct buffer script = {0};

    BUFFER_PUSH(&ring, header);
    buffer_append(&ring, words, size);
    script_add(&script, TABLE, table.data, table.size);
    script_add(&script, RING, ring.data, ring.size);
    sow_buffer(seeds, choice, &script);
    buffer_free(&table);
    buffer_free(&ring);
}

static void sow_rings(struct seeds *seeds)
{
    enum {
        SP = 0x10000,
        COPY = 17,
        USED = 12 * 8
    };
    /* clang-format off */
    uint64_t words[160] = {7, 1000, 55,
        7, PERF_CONTEXT_KERNEL, 0xffffffff81000000, PERF_CONTEXT_USER, 0x100, 0x308, 0x208, 0x908,
        PERF_SAMPLE_REGS_ABI_64, 0, SP + 16, SP, 0x100, 0,
        0x108, 0, SP + 32, 0x308, SP + 56, 0x208, 0x704, SP + 80, 0x908, 0, 0, 0x108};
    /* clang-format on */

    for (uint8_t choice = 0; choice < 16; choice++) {
        size_t room = choice == 1 ? 8 * (COUNT_OF(words) - COPY - 1) : USED;

        words[COPY - 1] = room;
        words[COPY + room / 8] = USED - choice % 2 * 8;
        sow_record(seeds, choice, PERF_RECORD_SAMPLE, words, 8 * (COPY + 1) + room);
    }
    for (uint32_t type = 1; type <= PERF_RECORD_SWITCH; type++)
        sow_record(seeds, 0, type, words + COPY, USED);
}

const struct fuzz_target code_target = {
    "code",
    3 * KIB,
    {{run_map, sow_maps, false}, {run_dump, sow_dumps, false}, {run_ring, sow_rings, true}}};
