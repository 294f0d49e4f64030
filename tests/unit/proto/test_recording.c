/* A recording comes back from its file as it went in, or is not written. */
#include "core/util.h"
#include "proto/format.h"
#include "proto/recording.h"
#include "tests/unit/core/property.h"

#define START (INT64_C(1700000000) * SECOND)

/* Some lists are longer than a block. */
static size_t length_of_list(uint64_t *seed)
{
    return random_under(seed, random_under(seed, 40) ? 8 : 40000);
}

static const char *some_text(uint64_t *seed)
{
    static const char *const texts[] = {"a", "b c", "\"é\\", "🔥"};

    return texts[random_under(seed, COUNT_OF(texts))];
}

static int64_t some_time(uint64_t *seed)
{
    return START + (int64_t)random_under(seed, 100 * SECOND);
}

static void add_stacks(uint64_t *seed, struct recorded_target *target, struct arena *arena)
{
    size_t sites = 1 + length_of_list(seed);

    for (size_t i = 0; i < sites; i++) {
        struct recorded_site site = {
            frame_make(some_text(seed), some_text(seed), random_under(seed, FRAME_KIND_COUNT)),
            {some_text(seed), (uint32_t)next_random(seed)},
            random_under(seed, COUNT_OF(recording_roles))};

        BUFFER_PUSH(&target->sites, site);
    }
    for (size_t i = length_of_list(seed); i > 0; i--) {
        uint32_t depth = (uint32_t)random_under(seed, 5);
        uint32_t *numbers = arena_alloc(arena, depth * sizeof *numbers);
        struct recorded_stack stack = {numbers, depth, random_under(seed, 2)};

        for (uint32_t j = 0; j < depth; j++)
            numbers[j] = (uint32_t)random_under(seed, sites);
        BUFFER_PUSH(&target->stacks, stack);
    }
}

static void add_samples(uint64_t *seed, struct recorded_target *target)
{
    size_t stacks = BUFFER_COUNT(&target->stacks, struct recorded_stack);
    int64_t tick = START;

    for (size_t i = length_of_list(seed); i > 0; i--) {
        struct recorded_sample sample = {.start = some_time(seed),
                                         .weight = (int64_t)random_under(seed, 10 * SECOND),
                                         .duration = 1 + (uint32_t)random_under(seed, UINT32_MAX),
                                         .thread = (uint32_t)next_random(seed),
                                         .stack = (uint32_t)random_under(seed, stacks + 1),
                                         .count = (uint16_t)next_random(seed),
                                         .kind = random_under(seed, 2) ? KIND_CPU : KIND_WALL,
                                         .state = (uint8_t)random_under(seed, SAMPLE_PUSHED + 1)};

        tick += 1 + (int64_t)random_under(seed, MILLISECOND);
        BUFFER_PUSH(&target->samples, sample);
        BUFFER_PUSH(&target->ticks, tick);
    }
}

static void add_transaction(uint64_t *seed, struct recorded_target *target, struct arena *arena)
{
    struct part part = {5, (int64_t)random_under(seed, 90), 3, some_text(seed), {1}, 0};
    struct tag tag = {some_text(seed), some_text(seed)};
    struct recorded_transaction transaction = {
        .info = {.pid = target->info.pid,
                 .trace_id = {(uint8_t)next_random(seed)},
                 .name = some_text(seed),
                 .status = some_text(seed),
                 .start = some_time(seed),
                 .duration = 100,
                 .failed = random_under(seed, 2),
                 .tags = arena_copy(arena, &tag, sizeof tag),
                 .tag_count = 1,
                 .slices = arena_copy(arena, &part, sizeof part),
                 .slice_count = 1},
        .attached = random_under(seed, 2)};

    BUFFER_PUSH(&target->transactions, transaction);
}

static void add_target(uint64_t *seed, struct recording *recording)
{
    struct recorded_target target = {.info = {.pid = (uint32_t)next_random(seed),
                                              .host = some_text(seed),
                                              .service = some_text(seed),
                                              .runtime = some_text(seed),
                                              .sampler = some_text(seed),
                                              .hint = some_text(seed),
                                              .state = "ended",
                                              .requests = "all",
                                              .history = {START, START + 100 * SECOND}},
                                     .sampling = random_under(seed, SAMPLING_COUNT),
                                     .period = (int64_t)random_under(seed, SECOND),
                                     .pushed_since = {some_time(seed), some_time(seed)}};

    add_stacks(seed, &target, &recording->arena);
    add_samples(seed, &target);
    for (size_t i = random_under(seed, 4); i > 0; i--) {
        struct recorded_loss loss = {
            {START, some_time(seed)}, next_random(seed), random_under(seed, LOSS_COUNT)};

        BUFFER_PUSH(&target.losses, loss);
        add_transaction(seed, &target, &recording->arena);
    }
    BUFFER_PUSH(&recording->targets, target);
}

static void expect_same(const struct buffer *a, const struct buffer *b)
{
    assert_int_equal(a->size, b->size);
    assert_true(!a->size || memcmp(a->data, b->data, a->size) == 0);
}

static void expect_same_sites(const struct buffer *given, const struct buffer *back)
{
    assert_int_equal(given->size, back->size);
    for (size_t i = 0; i < BUFFER_COUNT(given, struct recorded_site); i++) {
        const struct recorded_site *a = &BUFFER_ITEMS(given, struct recorded_site)[i];
        const struct recorded_site *b = &BUFFER_ITEMS(back, struct recorded_site)[i];

        assert_true(a->function.hash == b->function.hash && a->line.line == b->line.line &&
                    a->role == b->role);
        assert_string_equal(a->function.module, b->function.module);
    }
}

/* What is not compared here is once the copy has been written again. */
PROPERTY(a_recording_comes_back_from_its_file, 60)
{
    struct recording given = {0};
    struct recording back = {0};
    struct recording_reader reader = {.recording = &back, .limit = 256 * MIB};
    struct buffer files[2] = {0};

    for (size_t i = random_under(seed, 4); i > 0; i--)
        add_target(seed, &given);
    recording_write_file(&files[0], &given);
    assert_true(recording_read_file(&reader, &files[0], &(struct error){0}));
    assert_int_equal(recording_count(&back), recording_count(&given));
    for (size_t i = 0; i < recording_count(&given); i++) {
        const struct recorded_target *a = recording_target(&given, i);
        const struct recorded_target *b = recording_target(&back, i);

        expect_same(&a->samples, &b->samples);
        expect_same(&a->ticks, &b->ticks);
        expect_same_sites(&a->sites, &b->sites);
        assert_true(a->stacks.size == b->stacks.size && a->losses.size == b->losses.size &&
                    a->transactions.size == b->transactions.size);
    }
    recording_write_file(&files[1], &back);
    expect_same(&files[0], &files[1]);
    buffer_free(&files[0]);
    buffer_free(&files[1]);
    recording_free(&given);
    recording_free(&back);
}

TEST(what_could_not_be_read_back_is_not_written)
{
    static const struct {
        int64_t start;
        int64_t weight;
        const char *refusal;
    } cases[] = {{START, 1, ""},
                 {0, 1, "1970"},
                 {RECORDING_LATEST, 1, "2079"},
                 {START, RECORDING_MAX_TOTAL, "weights"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct profile *profile = profile_create(KIND_WALL, MIB);
        struct recorded_sample sample = {cases[i].start, cases[i].weight, 1, .kind = KIND_WALL};
        struct buffer out = {0};
        struct buffer notes = {0};
        struct error error = {0};

        profile->recording = calloc(1, sizeof *profile->recording);
        add_target(&(uint64_t){spread_seed(1)}, profile->recording);
        BUFFER_PUSH(&recording_target(profile->recording, 0)->samples, sample);
        assert_int_equal(format_write(format_find("flametap", &error), profile,
                                      &(struct format_options){0}, &out, &notes, &error),
                         !cases[i].refusal[0]);
        assert_non_null(strstr(error.text, cases[i].refusal));
        buffer_free(&out);
        buffer_free(&notes);
        profile_destroy(profile);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(a_recording_comes_back_from_its_file),
        cmocka_unit_test(what_could_not_be_read_back_is_not_written),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
