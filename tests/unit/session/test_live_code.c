/* The live code of one JIT file. */
#include "session/names/live_code.h"
#include "tests/unit/core/check.h"

#define SPACE 2000

/* What the model knows of an address; zeroed if it holds no code. */
struct cell {
    uint64_t start;
    uint64_t size;
    const char *name;
};

static size_t bytes_of(const struct live_code *live)
{
    return live->bytes + ranges_bytes(&live->ranges) + live->waiting_bytes;
}

static void paint(struct cell *model, struct cell where, struct cell what)
{
    for (uint64_t i = 0; i < where.size; i++)
        model[where.start + i] = what;
}

static void change_model(struct cell *model, const struct event_code *code)
{
    struct cell cell = {code->start, code->size, code->name};

    if (code->change == CODE_MOVED) {
        struct cell old = model[code->moved_from];

        cell.name = old.start == code->moved_from ? old.name : NULL;
        if (cell.name)
            paint(model, old, (struct cell){0});
    }
    for (uint64_t i = 0; i < cell.size; i++)
        paint(model, model[cell.start + i], (struct cell){0});
    if (cell.name)
        paint(model, cell, cell);
}

static void expect_equal(const struct live_code *live, const struct cell *model)
{
    for (uint64_t address = 0; address < SPACE; address++) {
        struct jit_code found;

        assert_int_equal(live_code_find(live, address, &found), model[address].name != NULL);
        if (model[address].name) {
            assert_int_equal(found.code.start, model[address].start);
            assert_int_equal(found.code.size, model[address].size);
            assert_string_equal(found.code.name, model[address].name);
        }
    }
}

TEST(it_agrees_with_an_array_under_loads_and_moves)
{
    static const char *const names[] = {"a", "bb", "ccc"};
    static struct cell model[SPACE];
    struct live_code live = {0};
    uint64_t seed = 1;

    for (int64_t time = 1; time <= 50000; time++) {
        struct event_code code = {.start = next_random(&seed) % (SPACE - 8),
                                  .size = 1 + next_random(&seed) % 8,
                                  .name = names[next_random(&seed) % COUNT_OF(names)],
                                  .change = time % 4 ? CODE_LOADED : CODE_MOVED,
                                  .moved_from = next_random(&seed) % SPACE};

        change_model(model, &code);
        if (next_random(&seed) % 50)
            live_code_defer(&live, &code, time);
        else
            live_code_apply(&live, &code, time);
        if (time % 200 == 0) {
            live_code_advance(&live, time);
            expect_equal(&live, model);
        }
    }
    assert_int_equal(live.dropped, 0);
    live_code_doubt(&live);
    live_code_sweep(&live);
    assert_int_equal(bytes_of(&live), 0);
    live_code_free(&live);
}

static struct event_code long_named(uint64_t start)
{
    static char name[EVENT_MAX_NAME];

    memset(name, 'x', sizeof name - 1);
    return (struct event_code){.start = start, .size = 1, .name = name};
}

TEST(code_beyond_the_limit_is_counted_and_still_ends_what_it_overlaps)
{
    struct live_code live = {0};
    struct jit_code found;
    const uint64_t count = LIVE_CODE_MAX_BYTES / EVENT_MAX_NAME;

    live_code_apply(&live, &(struct event_code){.size = 1, .name = "short"}, 0);
    for (uint64_t i = 1; i <= count; i++) {
        struct event_code code = long_named(i);

        live_code_apply(&live, &code, 0);
    }
    assert_in_range(live.dropped, 1, count / 10);
    assert_int_equal(live.dropped + live.ranges.count, count + 1);
    assert_in_range(bytes_of(&live), 1, LIVE_CODE_MAX_BYTES + MIB);

    struct event_code code = long_named(0);
    live_code_apply(&live, &code, 0);
    assert_true(!live_code_find(&live, 0, &found) || strcmp(found.code.name, code.name) == 0);
    live_code_free(&live);
}

TEST(when_too_much_waits_the_oldest_takes_effect)
{
    struct live_code live = {0};
    struct jit_code found;
    const uint64_t count = LIVE_CODE_MAX_WAITING / EVENT_MAX_NAME;

    for (uint64_t i = 0; i < count; i++) {
        struct event_code code = long_named(i);

        live_code_defer(&live, &code, 10);
    }
    assert_in_range(live.waiting_bytes, 1, LIVE_CODE_MAX_WAITING);
    assert_true(live_code_find(&live, 0, &found));
    assert_false(live_code_find(&live, count - 1, &found));
    assert_int_equal(live.dropped, 0);
    live_code_free(&live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_an_array_under_loads_and_moves),
        cmocka_unit_test(code_beyond_the_limit_is_counted_and_still_ends_what_it_overlaps),
        cmocka_unit_test(when_too_much_waits_the_oldest_takes_effect),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
