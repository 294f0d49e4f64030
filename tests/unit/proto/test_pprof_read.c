/* pprof profiles that no honest tool writes. */
#include "proto/pprof_read.h"

#include "core/clock.h"
#include "core/util.h"
#include "proto/pprof.pb-c.h"
#include "tests/unit/core/check.h"

enum {
    SAMPLES = 1,
    CPU,
    MILLISECONDS,
    NAME,
    KERNEL,
    TEXTS,
};

/* One stack, of a function that is inlined into another with no name, for 3 samples and 30 ms. */
struct draft {
    Pprof__Profile profile;
    Pprof__ValueType types[2], *type_list[2];
    Pprof__Sample sample, *sample_list[1];
    Pprof__Mapping mapping, *mapping_list[1];
    Pprof__Location location, *location_list[1];
    Pprof__Line lines[2], *line_list[2];
    Pprof__Function function, *function_list[1];
    uint64_t stack[1];
    int64_t values[2];
};

static void draft_begin(struct draft *draft)
{
    static char *texts[TEXTS] = {"",      "samples",          "cpu", "milliseconds",
                                 "a\x1b", "[kernel.kallsyms]"};

    *draft = (struct draft){PPROF__PROFILE__INIT,
                            {PPROF__VALUE_TYPE__INIT, PPROF__VALUE_TYPE__INIT},
                            {&draft->types[0], &draft->types[1]},
                            PPROF__SAMPLE__INIT,
                            {&draft->sample},
                            PPROF__MAPPING__INIT,
                            {&draft->mapping},
                            PPROF__LOCATION__INIT,
                            {&draft->location},
                            {PPROF__LINE__INIT, PPROF__LINE__INIT},
                            {&draft->lines[0], &draft->lines[1]},
                            PPROF__FUNCTION__INIT,
                            {&draft->function},
                            {1},
                            {3, 30}};
    draft->types[0].type = SAMPLES;
    draft->types[1].type = CPU;
    draft->types[1].unit = MILLISECONDS;
    draft->sample.location_id = draft->stack;
    draft->sample.value = draft->values;
    draft->mapping.id = draft->location.mapping_id = draft->location.id = 1;
    draft->mapping.filename = KERNEL;
    draft->location.line = draft->line_list;
    draft->function.id = draft->lines[0].function_id = 1;
    draft->function.system_name = NAME;

    Pprof__Profile *profile = &draft->profile;
    profile->sample_type = draft->type_list;
    profile->sample = draft->sample_list;
    profile->mapping = draft->mapping_list;
    profile->location = draft->location_list;
    profile->function = draft->function_list;
    profile->string_table = texts;
    profile->n_string_table = TEXTS;
    profile->n_sample_type = draft->sample.n_value = draft->location.n_line = 2;
    profile->n_sample = profile->n_mapping = profile->n_location = profile->n_function = 1;
    draft->sample.n_location_id = 1;
}

static void take(void *context, const struct import_sample *sample)
{
    const struct import *import = context;
    const struct frame *leaf = &import_site(import, import->stack[0])->site.function;

    assert_int_equal(import->depth, 2);
    assert_string_equal(leaf->name, "a\xef\xbf\xbd");
    assert_int_equal(leaf->kind, FRAME_KERNEL);
    assert_int_equal(sample->samples, 3);
}

/* Its weight, or -1. The last `cut` bytes are left off. */
static int64_t weigh(const struct draft *draft, size_t cut, size_t memory, struct error *error)
{
    uint8_t bytes[256];
    struct buffer file = {.data = bytes,
                          .size = pprof__profile__pack(&draft->profile, bytes) - cut};
    struct import import = {.take = take, .context = &import};

    assert_true(pprof_is_at(&file));

    struct pprof_reader *reader = pprof_reader_create(&import, memory);
    bool done = true;
    for (int pass = 0; done && pass < PPROF_PASSES; pass++) {
        struct cursor rest = cursor_over(bytes, 0);

        /* One more byte at a time. */
        for (; done && rest.end < bytes + file.size; done = pprof_read_some(reader, &rest, error))
            rest.end++;
        done = done && pprof_end_pass(reader, cursor_left(&rest), error);
    }

    int64_t weight = done ? (int64_t)import.weight : -1;
    pprof_reader_destroy(reader);
    import_free(&import);
    return weight;
}

static void expect_refusal(const struct draft *draft, size_t cut, size_t memory, const char *cause)
{
    struct error error;

    assert_int_equal(weigh(draft, cut, memory, &error), -1);
    assert_non_null(strstr(error.text, cause));
}

#define EXPECT_REFUSAL(change, cause)                                                              \
    (draft_begin(&draft), (void)(change), expect_refusal(&draft, 0, MIB, cause))

TEST(time_in_another_unit_becomes_nanoseconds)
{
    struct draft draft;

    draft_begin(&draft);
    assert_int_equal(weigh(&draft, 0, MIB, &(struct error){0}), 30 * MILLISECOND);
}

TEST(each_fault_is_refused_by_name)
{
    struct draft draft;

    EXPECT_REFUSAL(draft.profile.n_sample_type = 0, "no sample type");
    EXPECT_REFUSAL(draft.function.system_name = TEXTS, "a text is missing");
    EXPECT_REFUSAL(draft.mapping.filename = -1, "a text is missing");
    EXPECT_REFUSAL(draft.function.id = 2, "a function is missing");
    EXPECT_REFUSAL(draft.stack[0] = 2, "a location is missing");
    EXPECT_REFUSAL(draft.sample.n_value = 1, "lacks a value");
    EXPECT_REFUSAL(draft.values[0] = -3, "negative values");
    EXPECT_REFUSAL(draft.values[1] = -30, "negative values");
    EXPECT_REFUSAL(draft.values[1] = INT64_MAX / 1000, "too large to add up");
    EXPECT_REFUSAL(draft.values[1] = INT64_MAX / MILLISECOND, "too large to add up");
}

TEST(a_file_that_is_cut_or_outgrows_its_memory_is_refused)
{
    struct draft draft;

    draft_begin(&draft);
    expect_refusal(&draft, 1, MIB, "cut short");
    expect_refusal(&draft, 0, 256, "too large");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_in_another_unit_becomes_nanoseconds),
        cmocka_unit_test(each_fault_is_refused_by_name),
        cmocka_unit_test(a_file_that_is_cut_or_outgrows_its_memory_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
