/* Profiles on their way out: the formats, and the dictionary of a stream. */
#include <jansson.h>
#include <stdio.h>

#include "core/clock.h"
#include "core/util.h"
#include "proto/format.h"
#include "proto/glossary.h"
#include "proto/reply.h"
#include "tests/unit/core/check.h"

static void add(struct profile *profile, const char *root, const char *leaf, uint32_t thread,
                int64_t time)
{
    struct frame frames[] = {frame_make(root, "Module", FRAME_MANAGED),
                             frame_make(leaf, "", FRAME_MANAGED)};
    uint32_t stack[] = {profile_add_frame(profile, &frames[0]),
                        profile_add_frame(profile, &frames[1])};

    profile_add(profile, (struct profile_row){
                             profile_add_stack(profile, stack, 2),
                             profile_add_thread(
                                 profile, &(struct profile_thread){1, thread, "worker", NULL}),
                             {1, time, 0},
                             0,
                             0});
}

/* `count` stacks of 3 ms each. */
static struct profile *make_wide(int first, int count, size_t limit)
{
    struct profile *profile = profile_create(KIND_WALL, limit);
    char leaf[16];

    for (int i = first; i < first + count; i++) {
        (void)snprintf(leaf, sizeof leaf, "leaf%d", i);
        add(profile, "main", leaf, 1, 3 * MILLISECOND);
    }
    profile_finish(profile, true);
    return profile;
}

/* Takes over the profile. */
static struct buffer write_as(const char *format, struct profile *profile, int64_t period)
{
    struct buffer out = {0};
    struct error error;

    format_find(format, &error)
        ->write(&out, profile, &(struct format_options){.period = period, .source = "title"});
    profile_destroy(profile);
    return out;
}

TEST(folded_rounds_once_and_keeps_the_total)
{
    struct buffer out = write_as("folded", make_wide(0, 1000, SIZE_MAX), 10 * MILLISECOND);
    long total = 0;

    for (const char *at = buffer_borrow_text(&out); (at = strchr(at, ' ')); at++)
        total += strtol(at, NULL, 10);
    assert_int_equal(total, 300);
    buffer_free(&out);
}

static struct profile *make_awkward(void)
{
    struct profile *profile = profile_create(KIND_WALL, SIZE_MAX);

    add(profile, "a;b", "say \"hi\\\" 3", 1, MILLISECOND);
    add(profile, "a;b", "say \"hi\\\" 3", 2, 2 * MILLISECOND);
    add(profile, "a;b", "a;b", 2, MILLISECOND);
    profile_finish(profile, true);
    return profile;
}

TEST(an_awkward_name_stays_one_frame)
{
    struct buffer folded = write_as("folded", make_awkward(), 0);
    struct buffer speedscope = write_as("speedscope", make_awkward(), 0);
    json_t *file = json_loads(buffer_borrow_text(&speedscope), 0, NULL);
    json_t *frames = json_object_get(json_object_get(file, "shared"), "frames");

    assert_string_equal(buffer_borrow_text(&folded), "a:b;a:b 1\na:b;say \"hi\\\" 3 2\n");
    assert_string_equal(json_string_value(json_object_get(json_array_get(frames, 2), "name")),
                        "say \"hi\\\" 3");
    assert_int_equal(json_array_size(json_object_get(file, "profiles")), 2);
    json_decref(file);
    buffer_free(&folded);
    buffer_free(&speedscope);
}

TEST(speedscope_is_in_order_of_time_as_far_as_that_fits)
{
    struct profile *profile = profile_create(KIND_WALL, 16 * KIB);

    profile->in_order = true;
    for (int64_t start = 3; start > 0; start--)
        profile_add_marker(profile, FRAME_AWAIT, "wait", NULL, start, 10 * start);
    assert_int_equal(profile->flags, 0);
    for (int64_t start = 4; start < 1000; start++)
        profile_add_marker(profile, FRAME_AWAIT, "wait", NULL, start, 1);
    profile_finish(profile, true);
    assert_int_equal(profile->flags, PROFILE_ORDER_LOST);

    struct buffer out = write_as("speedscope", profile, 0);
    assert_non_null(strstr(buffer_borrow_text(&out), "\"weights\":[10,20,30,1,1,"));
    assert_non_null(strstr(buffer_borrow_text(&out), "\"endValue\":1056}"));
    buffer_free(&out);
}

TEST(top_counts_a_recursive_function_once)
{
    struct buffer top = write_as("top", make_awkward(), 0);

    assert_non_null(
        strstr(buffer_borrow_text(&top), " 25.0%   1.00ms 100.0%   4.00ms         1  a;b\n"));
    buffer_free(&top);
}

TEST(a_full_profile_overflows_into_other_and_says_so)
{
    struct profile *profile = make_wide(0, 5000, 64 * KIB);

    assert_int_equal(profile_total(profile).time, 15 * SECOND);
    assert_true(profile_bytes(profile) < 128 * KIB);

    struct buffer top = write_as("top", profile, 0);
    assert_non_null(strstr(buffer_borrow_text(&top), "stacks did not fit"));
    assert_non_null(strstr(buffer_borrow_text(&top), "  [other]\n"));
    buffer_free(&top);
}

/* Sends the profile through both ends, checks that it arrives whole, and returns the news. */
static Flametap__V1__Dictionary send_through(struct dictionary *dictionary,
                                             struct glossary *glossary, int first, int count)
{
    struct answer answer = {.profile = make_wide(first, count, SIZE_MAX)};
    struct profile *received = profile_create(KIND_WALL, SIZE_MAX);
    Flametap__V1__Dictionary news = FLAMETAP__V1__DICTIONARY__INIT;
    struct buffer bytes = {0};
    struct arena arena = {0};
    struct error error;
    ProtobufCMessage *message;

    reply_write(&bytes, WIRE_BINARY, "id", &answer, dictionary);
    assert_true(wire_read(&message, &flametap__v1__reply__descriptor, WIRE_BINARY, &bytes, 64 * MIB,
                          &arena, &error));

    const Flametap__V1__Reply *reply = (const Flametap__V1__Reply *)message;
    if (reply->dictionary)
        news = *reply->dictionary;
    assert_true(glossary_learn(glossary, &news, &error));
    assert_true(glossary_read_rows(glossary, reply->profile, received, &error));

    struct buffer sent = write_as("folded", answer.profile, 1);
    struct buffer arrived = write_as("folded", received, 1);
    assert_string_equal(buffer_borrow_text(&sent), buffer_borrow_text(&arrived));
    buffer_free(&sent);
    buffer_free(&arrived);
    buffer_free(&bytes);
    arena_free(&arena);
    return news;
}

TEST(a_stream_sends_each_stack_once_and_its_dictionary_is_bounded)
{
    struct dictionary dictionary = {0};
    struct glossary glossary = {0};
    int resets = 0;

    assert_int_equal(send_through(&dictionary, &glossary, 0, 10).n_frames, 11);
    assert_int_equal(send_through(&dictionary, &glossary, 0, 10).n_stacks, 0);
    assert_int_equal(send_through(&dictionary, &glossary, 5, 10).n_frames, 5);
    for (int round = 1; round <= 8; round++) {
        resets += send_through(&dictionary, &glossary, round * 10000, 10000).reset;
        assert_true(dictionary.numbers.count <= DICTIONARY_LIMIT);
    }
    assert_int_equal(resets, 2);
    dictionary_free(&dictionary);
    glossary_free(&glossary);
}

TEST(top_marks_the_kernel_and_has_only_the_innermost_of_mere_callers)
{
    static const char *const names[] = {"c0", "c1", "c2", "c3", "c4", "c5", "c6", "clear_page"};
    struct profile *profile = profile_create(KIND_CPU, SIZE_MAX);
    uint32_t stack[COUNT_OF(names)];

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct frame frame = frame_make(names[i], "", i == 7 ? FRAME_KERNEL : FRAME_NATIVE);

        stack[i] = profile_add_frame(profile, &frame);
    }
    profile_add(profile,
                (struct profile_row){.stack = profile_add_stack(profile, stack, COUNT_OF(stack)),
                                     .weight = {1, SECOND, 0}});
    profile_finish(profile, true);

    struct buffer out = write_as("top", profile, 0);
    const char *text = buffer_borrow_text(&out);
    assert_true(strstr(text, "  clear_page_[k]\n") && strstr(text, "  c6\n") &&
                strstr(text, "  c2\n"));
    assert_null(strstr(text, "  c1\n"));
    buffer_free(&out);
}

TEST(a_sample_from_before_the_zero_of_its_clock_has_a_valid_time_in_a_chunk)
{
    struct profile *profile = make_wide(0, 4, SIZE_MAX);

    profile->in_order = true;
    profile->start = -SECOND - 1;
    for (size_t i = 0; i < profile_row_count(profile); i++)
        profile_row(profile, i)->start = profile->start + (int64_t)i * 3 * MILLISECOND;

    struct buffer out = write_as("sentry-chunk", profile, MILLISECOND);
    json_t *root = json_loadb((const char *)out.data, out.size, 0, NULL);
    json_t *first = json_array_get(json_object_get(json_object_get(root, "profile"), "samples"), 0);
    assert_non_null(first);
    assert_true(json_number_value(json_object_get(first, "timestamp")) >= 0);
    json_decref(root);
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_rounds_once_and_keeps_the_total),
        cmocka_unit_test(an_awkward_name_stays_one_frame),
        cmocka_unit_test(speedscope_is_in_order_of_time_as_far_as_that_fits),
        cmocka_unit_test(top_counts_a_recursive_function_once),
        cmocka_unit_test(a_full_profile_overflows_into_other_and_says_so),
        cmocka_unit_test(a_stream_sends_each_stack_once_and_its_dictionary_is_bounded),
        cmocka_unit_test(top_marks_the_kernel_and_has_only_the_innermost_of_mere_callers),
        cmocka_unit_test(a_sample_from_before_the_zero_of_its_clock_has_a_valid_time_in_a_chunk),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
