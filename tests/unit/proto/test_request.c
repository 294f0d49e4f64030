/* A client's messages, right and wrong. */
#include "proto/request.h"

#include "core/clock.h"
#include "tests/unit/core/check.h"

static bool read_bytes(struct request *request, enum wire_encoding encoding, const void *bytes,
                       size_t size, struct error *error)
{
    struct buffer message = {0};

    buffer_append(&message, bytes, size);
    buffer_trim(&message);

    bool valid = request_read(request, encoding, &message, 64 * KIB, error);
    buffer_free(&message);
    return valid;
}

TEST(json_becomes_a_command)
{
    static const char text[] = "{\"id\": 7, \"attach\": {\"thread\": 30, \"backdate\": \"2s\", "
                               "\"name\": \"a\\u001b[2J\", \"tags\": {\"a:b\": \"c\", \"n\": 5}}}";
    struct request request;
    struct error error;

    assert_true(read_bytes(&request, WIRE_JSON, text, strlen(text), &error));
    assert_string_equal(request.id, "7");
    assert_int_equal(request.command.type, COMMAND_ATTACH);
    assert_int_equal(request.command.query.last, 2 * SECOND);
    assert_false(query_wants_thread(&request.command.query, 31));
    assert_string_equal(request.command.query.name, "a\xef\xbf\xbd[2J");
    assert_string_equal(tags_find(&request.command.query.tags, "a:b"), "c");
    assert_string_equal(tags_find(&request.command.query.tags, "n"), "5");
    query_free(&request.command.query);
}

TEST(a_wrong_request_is_refused_by_name_under_its_id)
{
    static const char *const cases[][3] = {
        {"{", "", "not JSON"},
        {"[]", "", "must be a JSON object"},
        {"{\"get\": {}}", "", "needs an id"},
        {"{\"id\": \"a\"}", "a", "needs an action"},
        {"{\"get\": {\"lats\": \"1s\"}, \"id\": \"a\"}", "a", "get: there is no field 'lats'"},
        {"{\"id\": \"a\", \"get\": {\"last\": \"soon\"}}", "a", "last: 'soon' is not a duration"},
        {"{\"id\": \"a\", \"get\": {\"pid\": [-1]}}", "a", "pid: it must be a whole number"},
        {"{\"id\": \"a\", \"get\": {\"tags\": []}}", "a", "tags: it must be an object"},
        {"{\"id\": \"a\", \"get\": {\"percentile\": 101}}", "a", "from 0 to 100"},
        {"{\"id\": \"a\", \"get\": {}, \"cancel\": {}}", "a", "only one action"},
        {"{\"id\": \"a\", \"follow\": {\"interval\": \"1ms\"}}", "a", "at least 10"},
        {"{\"id\": \"a\", \"get\": 5}", "a", "get: it must be an object"},
        {"{\"id\": \"a\", \"get\": {\"lines\": \"yes\"}}", "a", "lines: it must be true or false"},
        {"{\"id\": \"a\", \"get\": {\"tags\": {\"k\": []}}}", "a", "tags: k: it must be a string"},
        {"{\"id\": \"a\", \"follow\": {\"interval\": \"often\"}}", "a", "interval: 'often'"},
        {"{\"id\": \"a\", \"attach\": {\"backdate\": \"long\"}}", "a", "backdate: 'long'"},
        {"{\"id\": \"a\", \"export\": {\"format\": \"gif\"}}", "a", "format: "},
        {"{\"id\": \"a\", \"export\": {\"options\": {\"rate\": \"x\"}}}", "a", "options: "},
        {"{\"id\": \"a\", \"export\": {\"query\": {\"step\": \"1s\"}}}", "a",
         "no format holds a timeline"},
        {"{\"id\": \"a\", \"hello\": {\"labels\": {\"\": \"v\"}}}", "a", "labels: "},
        {"{\"id\": \"a\", \"hello\": {\"pushes\": [\"heat\"]}}", "a", "pushes: "},
        {"{\"id\": \"a\", \"hello\": {\"pushes\": [\"alloc\"]}}", "a", "can push cpu or wall"},
        {"{\"id\": \"a\", \"hello\": {\"push_delay\": \"x\"}}", "a", "push_delay: 'x'"},
        {"{\"id\": \"a\", \"hello\": {\"push_delay\": \"1h\"}}", "a",
         "push_delay: it must be above 0"},
    };
    struct request request;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(read_bytes(&request, WIRE_JSON, cases[i][0], strlen(cases[i][0]), &error));
        assert_string_equal(request.id, cases[i][1]);
        if (!strstr(error.text, cases[i][2]))
            fail_msg("%s: %s", cases[i][0], error.text);
    }
}

TEST(lz4_may_not_expand_past_the_limit)
{
    struct request request;
    struct error error;

    assert_false(read_bytes(&request, WIRE_BINARY, "\x01\xff\xff\xff\x7f\x00", 6, &error));
    assert_int_equal(error.code, ERROR_LIMIT);
}

TEST(a_filter_survives_both_encodings_and_their_damage)
{
    Flametap__V1__Request message = FLAMETAP__V1__REQUEST__INIT;
    struct query query = {0};
    struct arena arena = {0};
    struct request request;
    struct error error;
    uint64_t seed = 3;

    assert_true(query_set(&query, "min_duration", "1.5s", &error));
    assert_true(query_set(&query, "tag", "url:http://x", &error));
    message.id = "id";
    message.action_case = FLAMETAP__V1__REQUEST__ACTION_GET;
    message.get = request_make_filter(&query, &arena);
    for (enum wire_encoding encoding = WIRE_BINARY; encoding <= WIRE_JSON; encoding++) {
        int refused = 0;

        for (int round = 0; round < 3000; round++) {
            struct buffer bytes = {0};

            wire_write(&bytes, encoding, &message.base);
            if (round)
                bytes.data[next_random(&seed) % bytes.size] = (uint8_t)next_random(&seed);
            refused += !read_bytes(&request, encoding, bytes.data, bytes.size, &error);
            if (!round) {
                assert_int_equal(request.command.query.min_duration, 1500 * MILLISECOND);
                assert_string_equal(tags_find(&request.command.query.tags, "url"), "http://x");
            }
            query_free(&request.command.query);
            buffer_free(&bytes);
        }
        assert_true(refused > 1000);
    }
    query_free(&query);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_becomes_a_command),
        cmocka_unit_test(a_wrong_request_is_refused_by_name_under_its_id),
        cmocka_unit_test(lz4_may_not_expand_past_the_limit),
        cmocka_unit_test(a_filter_survives_both_encodings_and_their_damage),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
