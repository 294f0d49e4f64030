/* The hash table. */
#include "core/table.h"
#include "tests/unit/core/check.h"

#define KEYS 2000

static void expect_equal(const struct table *table, const uint64_t *model, unsigned shift)
{
    size_t count = 0;
    size_t position = 0;

    for (uint64_t i = 0; i < KEYS; i++) {
        assert_int_equal(table_get(table, i << shift), model[i]);
        count += model[i] != 0;
    }
    assert_int_equal(table->count, count);
    for (struct table_slot *slot; (slot = table_next(table, &position)); count--)
        assert_int_equal(slot->value, model[slot->key >> shift]);
    assert_int_equal(count, 0);
}

TEST(it_agrees_with_an_array_as_it_fills_and_empties)
{
    uint64_t seed = 1;

    for (unsigned shift = 0; shift <= 48; shift += 16) {
        struct table table = {0};
        uint64_t model[KEYS] = {0};

        for (uint64_t step = 1; step <= 60000; step++) {
            uint64_t i = next_random(&seed) % KEYS;
            uint64_t percent_added = step / 10000 % 2 ? 2 : 90;

            model[i] = next_random(&seed) % 100 < percent_added ? step : 0;
            if (model[i])
                assert_true(table_put(&table, i << shift, step));
            else
                table_remove(&table, i << shift);
            if (step % 500 == 0)
                expect_equal(&table, model, shift);
        }
        table_free(&table);
    }
}

TEST(it_gives_its_memory_back)
{
    struct table table = {0};

    for (uint64_t key = 0; key < 10000; key++)
        table_put(&table, key, 1);
    for (uint64_t key = 0; key < 10000; key++)
        table_remove(&table, key);
    assert_in_range(table_bytes(&table), 0, 256);
    table_free(&table);
}

TEST(replacing_takes_no_memory_and_so_cannot_fail)
{
    struct table table = {0};

    for (uint64_t key = 0; key < 100; key++) {
        table_put(&table, key, 1);

        size_t bytes = table_bytes(&table);
        table_put(&table, 0, 2);
        assert_int_equal(table_bytes(&table), bytes);
    }
    table_free(&table);
}

TEST(a_hash_depends_on_the_bytes_and_the_seed)
{
    assert_int_equal(hash_text("abc", 1), hash_bytes("abcd", 3, 1));
    assert_int_not_equal(hash_text("abc", 1), hash_text("abd", 1));
    assert_int_not_equal(hash_text("abc", 1), hash_text("abc", 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_an_array_as_it_fills_and_empties),
        cmocka_unit_test(it_gives_its_memory_back),
        cmocka_unit_test(replacing_takes_no_memory_and_so_cannot_fail),
        cmocka_unit_test(a_hash_depends_on_the_bytes_and_the_seed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
