/* Which code was at an address at a time. */
#include "session/history/codemap.h"

#include <stdio.h>

#include "core/ceiling.h"
#include "core/clock.h"
#include "core/util.h"
#include "tests/unit/core/check.h"

static void add(struct codemap *map, int64_t time, enum code_change change, uint64_t start,
                uint64_t size, const char *name)
{
    assert_true(codemap_add_code(
        map, time,
        &(struct event_code){
            .start = start, .size = size, .module = 1, .name = name, .change = change}));
}

static const char *name_at(struct codemap *map, uint64_t address, int64_t time)
{
    struct frame frame;

    codemap_name(map, address, time, &frame);
    return frame.name;
}

TEST(a_reused_address_has_the_name_of_its_time_in_any_order_of_arrival)
{
    static const struct {
        int64_t time;
        enum code_change change;
        uint64_t start;
        const char *name;
    } facts[] = {{20, CODE_UNLOADED, 0x100, "old"},
                 {30, CODE_LOADED, 0x110, "new"},
                 {40, CODE_PRESENT, 0x110, "new"},
                 {50, CODE_LOADED, 0x110, "newest"}};

    for (size_t order = 0; order < 8; order++) {
        struct codemap *map = codemap_create(MIB);

        for (size_t i = 0; i < 4; i++) {
            size_t next = (order + (order < 4 ? i : 3 - i)) % 4;

            add(map, facts[next].time, facts[next].change, facts[next].start, 0x40,
                facts[next].name);
            (void)name_at(map, 0x120, 0);
        }
        assert_string_equal(name_at(map, 0x120, 10), "old");
        assert_string_equal(name_at(map, 0x120, 25), "[unknown]");
        assert_string_equal(name_at(map, 0x120, 35), "new");
        assert_string_equal(name_at(map, 0x120, 55), "newest");
        assert_string_equal(name_at(map, 0x150, 55), "[unknown]");
        assert_true(codemap_generation(map, 10) != codemap_generation(map, 35));
        assert_true(codemap_generation(map, 35) != codemap_generation(map, 55));
        codemap_destroy(map);
    }
}

TEST(an_entry_point_reaches_to_the_next_code_within_its_mapping)
{
    struct codemap *map = codemap_create(MIB);

    assert_true(codemap_add_mapping(map, &(struct event_mapping){0x1000, 0x1000, "One.dll"}));
    assert_true(codemap_add_mapping(map, &(struct event_mapping){0x2000, 0x1000, "Two.dll"}));
    add(map, 5, CODE_PRESENT, 0x1100, 0, "first");
    add(map, 5, CODE_PRESENT, 0x1400, 0x10, "sized");
    add(map, 5, CODE_PRESENT, 0x1400, 0, "sized");
    add(map, 5, CODE_PRESENT, 0x1f00, 0, "last");
    assert_string_equal(name_at(map, 0x10ff, 9), "[One.dll]");
    assert_string_equal(name_at(map, 0x13ff, 9), "first");
    assert_string_equal(name_at(map, 0x1410, 9), "[One.dll]");
    assert_string_equal(name_at(map, 0x1fff, 9), "last");
    assert_string_equal(name_at(map, 0x2000, 9), "[Two.dll]");
    codemap_destroy(map);
}

TEST(a_module_may_be_named_after_its_code)
{
    struct codemap *map = codemap_create(MIB);
    struct frame frame;

    add(map, 5, CODE_PRESENT, 0x100, 0x10, "method");
    codemap_name(map, 0x100, 0, &frame);
    assert_string_equal(frame.module, "");
    assert_true(codemap_add_module(map, &(struct event_module){1, "Shop"}));
    codemap_name(map, 0x100, 0, &frame);
    assert_string_equal(frame.module, "Shop");
    codemap_destroy(map);
}

TEST(memory_follows_the_code_that_history_can_still_show)
{
    struct codemap *map = codemap_create(200 * KIB);
    char name[32];

    add(map, 0, CODE_LOADED, 0x10, 0x10, "lasting");
    for (int64_t time = 10; time <= 100000; time += 10) {
        (void)snprintf(name, sizeof name, "dynamic%d", (int)time);
        add(map, time, CODE_LOADED, 0x100 + (uint64_t)time % 70 * 2, 0x10, name);
        add(map, time + 5, CODE_UNLOADED, 0x100 + (uint64_t)time % 70 * 2, 0x10, name);
        if (time % 1000 == 0)
            codemap_prune(map, time - 500);
    }
    assert_string_equal(name_at(map, 0x10, 100000), "lasting");
    assert_string_equal(name_at(map, 0x100 + 99600 % 70 * 2, 99601), "dynamic99600");
    codemap_destroy(map);
}

TEST(a_full_map_refuses_more)
{
    struct codemap *map = codemap_create(100 * KIB);
    struct event_code code = {.size = 1, .name = "method"};

    while (code.start < 10000 && codemap_add_code(map, 0, &code))
        code.start++;
    assert_in_range(code.start, 100, 9999);
    assert_string_equal(name_at(map, 50, 1), "method");
    codemap_destroy(map);
}

TEST(code_with_an_empty_name_is_unknown)
{
    struct codemap *map = codemap_create(MIB);

    add(map, 1, CODE_LOADED, 0x100, 0x10, "");
    assert_string_equal(name_at(map, 0x108, 2), "[unknown]");
    codemap_destroy(map);
}

/* Under a sanitizer the ceiling refuses nothing. */
TEST(names_come_back_when_memory_does)
{
    struct codemap *map = codemap_create(MIB);

    for (uint64_t i = 1; i <= 1000; i++)
        add(map, 1, CODE_LOADED, i * 0x100, 0x10, "early");
    ceiling_set(5 * MIB + 100, 0);
    (void)name_at(map, 0x100, 2);
    ceiling_set(0, 0);
    add(map, 1, CODE_LOADED, 0x10, 0x10, "late");
    assert_string_equal(name_at(map, 0x100, 2), "early");
    assert_string_equal(name_at(map, 0x10, 2), "late");
    codemap_destroy(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reused_address_has_the_name_of_its_time_in_any_order_of_arrival),
        cmocka_unit_test(an_entry_point_reaches_to_the_next_code_within_its_mapping),
        cmocka_unit_test(a_module_may_be_named_after_its_code),
        cmocka_unit_test(memory_follows_the_code_that_history_can_still_show),
        cmocka_unit_test(a_full_map_refuses_more),
        cmocka_unit_test(code_with_an_empty_name_is_unknown),
        cmocka_unit_test(names_come_back_when_memory_does),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
