/* An entry of a fleet's stream as the first release wrote it. Never write this file again. */
#include <stdio.h>

#include "proto/recording.h"
#include "session/recordings/remotes.h"
#include "tests/unit/core/check.h"

#define PINNED "tests/unit/bridge/version-1.batch"

static void read_pinned(struct recording *batch, struct site_cache *cache)
{
    static uint8_t bytes[16384];
    FILE *file = fopen(PINNED, "rb");
    struct error error;

    assert_non_null(file);

    struct buffer entry = {.data = bytes, .size = fread(bytes, 1, sizeof bytes, file)};
    assert_int_equal(fclose(file), 0);
    assert_true(recording_read_batch(batch, &entry, 64 * MIB, cache, &error));
}

static void keep(void *context, struct answer *answer)
{
    *(struct answer **)context = answer;
}

static bool is_full(void *context, uint64_t ticket)
{
    (void)context;
    (void)ticket;
    return false;
}

static int64_t time_in_leaf(const struct profile *profile, const char *name)
{
    int64_t time = 0;

    for (size_t i = 0; i < profile_row_count(profile); i++) {
        const struct profile_stack *stack = profile_stack(profile, profile_row(profile, i)->stack);

        if (strcmp(profile_frame(profile, stack->frames[stack->depth - 1])->name, name) == 0)
            time += profile_row(profile, i)->weight.time;
    }
    return time;
}

/* The reader's clock reads 0 at the batch's end, so all its times are negative. */
static struct answer *ask_for_its_request(const struct recording *batch)
{
    struct hub_limits limits = {60 * SECOND, 64 * MIB};
    struct answer *answer = NULL;
    struct hub *hub = hub_create(limits, (struct outlet){keep, is_full, &answer});
    struct remotes *remotes = remotes_create(hub, limits);
    struct command command = {.type = COMMAND_PROFILE,
                              .ticket = 1,
                              .query.to = recording_target(batch, 0)->info.history.end};
    struct error error;

    hub_set_wall_offset(hub, batch->batch.time.end);
    assert_true(remotes_take(remotes, batch, 0, batch->batch.time.end));
    assert_true(query_set(&command.query, "trace_id", "4bf92f3577b34da6a3ce929d0e0e4736", &error));
    assert_true(query_set(&command.query, "tag", "host:web-1", &error));
    hub_submit(hub, &command, 0);
    while (hub_step(hub, 0))
        continue;
    hub_destroy(hub);
    remotes_destroy(remotes);
    return answer;
}

/* The figures are those that its own bridge gave. The second time, its names are in the cache. */
TEST(version_1_gives_the_profile_that_it_always_gave)
{
    struct site_cache cache = {0};

    for (int turn = 0; turn < 2; turn++) {
        struct recording batch = {0};

        read_pinned(&batch, &cache);
        assert_int_equal(batch.batch.sender, UINT64_C(12194298066924445720));
        assert_int_equal(batch.batch.time.start, INT64_C(1798213693760216070));
        assert_int_equal(batch.batch.interval, 2 * SECOND);
        assert_int_equal(recording_target(&batch, 0)->id, UINT64_C(8648745064817261493));

        struct answer *answer = ask_for_its_request(&batch);
        assert_int_equal(profile_total(answer->profile).time, 105637220);
        assert_int_equal(profile_total(answer->profile).samples, 21);
        assert_int_equal(time_in_leaf(answer->profile, "Workload.Work.Burn1"), 31866237);
        answer_destroy(answer);
        recording_free(&batch);
    }
    site_cache_free(&cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_gives_the_profile_that_it_always_gave),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
