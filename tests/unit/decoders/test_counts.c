/* Allocations, waits for locks, exceptions and pauses. */
#include <math.h>

#include "tests/unit/core/check.h"
#include "tests/unit/decoders/payloads.h"
#include "tests/unit/decoders/transcript.h"

enum {
    SMALL_HEAP,
    LARGE_HEAP,
};

enum {
    FOR_SAMPLER,
    FOR_GC,
};

/* Each event comes 1,000 ticks after the one before. */
static void add(struct writer *writer, enum type type, uint32_t thread, uint32_t stack)
{
    uint32_t sequence = writer->last.sequence + 1;

    writer_event(writer, (struct row){.type = type,
                                      .writer = 1,
                                      .sequence = sequence,
                                      .thread = thread,
                                      .stack = stack,
                                      .ticks = WRITER_START + UINT64_C(1000) * sequence});
}

TEST(a_tick_of_small_objects_weighs_what_the_one_before_told)
{
    struct writer writer = payloads_begin(layout_at(1));

    payloads_allocation_tick(&writer, SMALL_HEAP, 103000);
    add(&writer, TYPE_ALLOCATION_TICK, 1, 0);
    payloads_allocation_tick(&writer, SMALL_HEAP, 160000);
    add(&writer, TYPE_ALLOCATION_TICK, 1, 0);
    payloads_allocation_tick(&writer, LARGE_HEAP, 5000000);
    add(&writer, TYPE_ALLOCATION_TICK, 1, 0);
    payloads_allocation_tick(&writer, SMALL_HEAP, 104000);
    add(&writer, TYPE_ALLOCATION_TICK, 1, 0);
    transcript_expect(&writer, "2000 1 alloc 103000 System.Byte[]\n"
                               "3000 1 alloc 103000 System.Byte[]\n"
                               "4000 1 alloc 5000000 System.Byte[]\n"
                               "5000 1 alloc 160000 System.Byte[]\n");
}

TEST(a_sampled_object_is_divided_by_its_chance_and_silences_the_ticks)
{
    for (size_t layout = 0; layout < LAYOUT_COUNT; layout++) {
        struct writer writer = payloads_begin(layout_at(layout));

        payloads_allocation_sample(&writer, "Small", 24);
        add(&writer, TYPE_ALLOCATION_SAMPLE, 1, 0);
        payloads_allocation_sample(&writer, "Middling", 102400);
        add(&writer, TYPE_ALLOCATION_SAMPLE, 1, 0);
        payloads_allocation_sample(&writer, "Large", 10000000);
        add(&writer, TYPE_ALLOCATION_SAMPLE, 1, 0);
        payloads_allocation_tick(&writer, SMALL_HEAP, 103000);
        add(&writer, TYPE_ALLOCATION_TICK, 1, 0);
        transcript_expect(&writer, "2000 1 alloc 102412 Small\n"
                                   "3000 1 alloc 161994 Middling\n"
                                   "4000 1 alloc 10000000 Large\n");
    }
}

TEST(an_exception_has_its_type_and_not_its_message)
{
    struct writer writer = payloads_begin(layout_at(1));

    put_utf16(&writer.payload, "Shop.Cart+Empty");
    put_utf16(&writer.payload, "a secret");
    add(&writer, TYPE_EXCEPTION, 1, 0);
    transcript_expect(&writer, "2000 1 exception 1 Shop.Cart.Empty\n");
}

TEST(a_wait_has_the_stack_at_which_its_own_thread_began_it)
{
    struct writer writer = payloads_begin(layout_at(1));

    writer_stack(&writer, 1, (uint64_t[]){0xa0}, 1);
    writer_stack(&writer, 2, (uint64_t[]){0xb0}, 1);
    add(&writer, TYPE_CONTENTION_START, 1, 1);
    add(&writer, TYPE_CONTENTION_START, 2, 2);
    for (int i = 0; i < 2; i++) {
        payloads_contention_stop(&writer, 700.5);
        add(&writer, TYPE_CONTENTION_STOP, 1, 0);
    }
    transcript_expect(&writer, "4000 1 contention 700 at a0\n5000 1 contention 700\n");
}

TEST(a_length_or_a_size_that_cannot_be_is_counted)
{
    struct writer writer = payloads_begin(layout_at(1));

    payloads_contention_stop(&writer, -1);
    add(&writer, TYPE_CONTENTION_STOP, 1, 0);
    payloads_contention_stop(&writer, NAN);
    add(&writer, TYPE_CONTENTION_STOP, 1, 0);
    payloads_allocation_sample(&writer, "Nothing", 0);
    add(&writer, TYPE_ALLOCATION_SAMPLE, 1, 0);
    transcript_expect(&writer, "4000 0 malformed_events 3 since 1000\n");
}

TEST(only_a_suspension_for_the_collector_is_a_pause)
{
    struct writer writer = payloads_begin(layout_at(1));

    put_number(&writer.payload, FOR_SAMPLER, 4);
    add(&writer, TYPE_SUSPENSION, 2, 0);
    put_number(&writer.payload, FOR_GC, 4);
    add(&writer, TYPE_SUSPENSION, 1, 0);
    add(&writer, TYPE_RESTART, 2, 0);
    add(&writer, TYPE_RESTART, 1, 0);
    add(&writer, TYPE_RESTART, 1, 0);
    transcript_expect(&writer, "5000 1 pause since 3000\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tick_of_small_objects_weighs_what_the_one_before_told),
        cmocka_unit_test(a_sampled_object_is_divided_by_its_chance_and_silences_the_ticks),
        cmocka_unit_test(an_exception_has_its_type_and_not_its_message),
        cmocka_unit_test(a_wait_has_the_stack_at_which_its_own_thread_began_it),
        cmocka_unit_test(a_length_or_a_size_that_cannot_be_is_counted),
        cmocka_unit_test(only_a_suspension_for_the_collector_is_a_pause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
