/* A sink's queue, with a backend that answers when and as the test tells it to. */
#include "bridge/sinks/courier.h"

#include <semaphore.h>

#include "core/clock.h"
#include "core/util.h"
#include "tests/unit/core/check.h"

#define PARCEL_BYTES 1000
#define PATIENCE (30 * SECOND)

/* Each parcel is known by its count of samples. */
struct rig {
    struct sink_spec spec;
    struct courier *courier;
    sem_t offered;
    sem_t answered;
    struct parcel parcel;
    struct receipt receipt;
};

static struct receipt send_parcel(void *state, struct parcel *parcel, int interrupt)
{
    struct rig *rig = state;

    (void)interrupt;
    rig->parcel = *parcel;
    (void)sem_post(&rig->offered);
    (void)sem_wait(&rig->answered);
    return rig->receipt;
}

/* Its queue holds three parcels. */
static void start(struct rig *rig)
{
    static const struct sink_kind kind = {.send = send_parcel};
    struct error error;

    *rig =
        (struct rig){.spec = {.kind = &kind, .name = "test", .queue_limit = 4 * PARCEL_BYTES - 1}};
    (void)sem_init(&rig->offered, 0, 0);
    (void)sem_init(&rig->answered, 0, 0);
    rig->courier = courier_start(&rig->spec, rig, -1, &error);
    assert_non_null(rig->courier);
}

static void post(struct rig *rig, uint64_t samples, size_t size)
{
    struct parcel parcel = {.samples = samples};

    assert_non_null(buffer_extend(&parcel.body, size));
    courier_post(rig->courier, &parcel);
}

static void expect(struct rig *rig, uint64_t samples, unsigned attempts)
{
    int64_t deadline = clock_now() + clock_wall_offset() + PATIENCE;

    assert_int_equal(sem_timedwait(&rig->offered, &(struct timespec){deadline / SECOND, 0}), 0);
    assert_int_equal(rig->parcel.samples, samples);
    assert_int_equal(rig->parcel.attempts, attempts);
}

static void answer(struct rig *rig, enum receipt_type type, int64_t pause)
{
    rig->receipt = (struct receipt){.type = type, .pause = pause};
    (void)sem_post(&rig->answered);
}

static void finish(struct rig *rig, uint64_t sent, uint64_t dropped, uint64_t refused)
{
    assert_true(courier_wait(rig->courier, clock_now() + PATIENCE));

    struct courier_counts counts = courier_count(rig->courier);
    assert_int_equal(counts.sent.samples, sent);
    assert_int_equal(counts.dropped.samples, dropped);
    assert_int_equal(counts.refused.samples, refused);
    assert_int_equal(counts.queued.parcels + counts.queued.samples + counts.queued_bytes, 0);
    courier_destroy(rig->courier);
}

TEST(a_full_queue_drops_its_oldest_and_the_next_to_arrive_tells_of_it)
{
    struct rig rig;

    start(&rig);
    post(&rig, 1, PARCEL_BYTES);
    expect(&rig, 1, 0);
    for (uint64_t samples = 2; samples <= 32; samples *= 2)
        post(&rig, samples, PARCEL_BYTES);
    answer(&rig, RECEIPT_TAKEN, 0);
    expect(&rig, 8, 0);
    answer(&rig, RECEIPT_REFUSED, 0);
    expect(&rig, 16, 0);
    answer(&rig, RECEIPT_TAKEN, 0);
    expect(&rig, 32, 0);
    answer(&rig, RECEIPT_TAKEN, 0);
    courier_close(rig.courier, clock_now() + PATIENCE);
    finish(&rig, 1 + 16 + 32, 2 + 4, 8);
}

TEST(a_parcel_larger_than_the_queue_pushes_no_other_out)
{
    struct rig rig;

    start(&rig);
    post(&rig, 1, PARCEL_BYTES);
    expect(&rig, 1, 0);
    post(&rig, 2, PARCEL_BYTES);
    post(&rig, 4, (size_t)4 * PARCEL_BYTES);
    answer(&rig, RECEIPT_TAKEN, 0);
    expect(&rig, 2, 0);
    answer(&rig, RECEIPT_TAKEN, 0);
    courier_close(rig.courier, clock_now() + PATIENCE);
    finish(&rig, 1 + 2, 4, 0);
}

TEST(shutdown_gives_up_on_a_backend_that_stays_down)
{
    struct rig rig;

    start(&rig);
    post(&rig, 1, PARCEL_BYTES);
    post(&rig, 2, PARCEL_BYTES);
    courier_close(rig.courier, clock_now() + 2 * PATIENCE);
    for (unsigned attempts = 0; attempts < 3; attempts++) {
        expect(&rig, 1, attempts);
        answer(&rig, RECEIPT_RETRY, 0);
    }
    finish(&rig, 0, 1 + 2, 0);
}

TEST(shutdown_neither_breaks_a_long_pause_nor_waits_for_it)
{
    struct rig rig;

    start(&rig);
    post(&rig, 1, PARCEL_BYTES);
    post(&rig, 2, PARCEL_BYTES);
    expect(&rig, 1, 0);
    answer(&rig, RECEIPT_TAKEN, 3 * PATIENCE);
    courier_close(rig.courier, clock_now() + 2 * PATIENCE);
    finish(&rig, 1, 2, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_queue_drops_its_oldest_and_the_next_to_arrive_tells_of_it),
        cmocka_unit_test(a_parcel_larger_than_the_queue_pushes_no_other_out),
        cmocka_unit_test(shutdown_gives_up_on_a_backend_that_stays_down),
        cmocka_unit_test(shutdown_neither_breaks_a_long_pause_nor_waits_for_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
