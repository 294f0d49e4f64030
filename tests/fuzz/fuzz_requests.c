/* What a client asks: wire requests in protobuf and JSON, and URLs, each through to its answer. */
#include <stdio.h>
#include <stdlib.h>

#include "bridge/server/conversation.h"
#include "bridge/server/routes.h"
#include "tests/fuzz/scene.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/survey.h"

/* Each message ends with a line feed. */
static const char *const requests[] = {
    "{\"id\":\"1\",\"attach\":{\"pid\":7,\"thread\":[1],\"name\":\"n\",\"tags\":{\"k\":\"v\"},"
    "\"backdate\":\"2s\",\"kind\":\"wall\"}}\n{\"id\":\"1\",\"detach\":{\"status\":\"ok\"}}\n",
    "{\"id\":\"1\",\"get\":{\"trace_id\":\"00000000000000000000000000000002\",\"in_order\":true}}"
    "\n",
    "{\"id\":\"1\",\"get\":{\"from\":\"1970-01-01T00:16:40.001Z\",\"to\":\"1000.01\",\"pid\":[7],"
    "\"focus\":\"B\",\"max_stacks\":2,\"lines\":true,\"idle\":true}}\n",
    "{\"id\":\"1\",\"get\":{\"last\":\"3s\",\"step\":\"100ms\",\"kind\":\"cpu\"}}\n",
    "{\"id\":\"1\",\"follow\":{\"query\":{\"last\":\"2s\"},\"interval\":\"1s\",\"confirm\":true}}\n"
    "{\"id\":\"1\",\"cancel\":{}}\n",
    "{\"id\":\"1\",\"watch\":{\"query\":{\"last\":\"1m\",\"status\":\"5xx\"},\"profiles\":true}}\n",
    "{\"id\":\"1\",\"list_targets\":{\"tags\":{\"service\":\"shop\"}}}\n",
    "{\"id\":\"1\",\"list_transactions\":{\"percentile\":10.5,\"max_percentile\":99,\"limit\":2,"
    "\"min_duration\":\"1ms\",\"kept\":false}}\n",
    "{\"id\":\"1\",\"export\":{\"query\":{\"name\":\"b\"},\"format\":\"sentry\","
    "\"options\":{\"rate\":\"1000\",\"release\":\"r\"}}}\n",
    "{\"id\":\"1\",\"hello\":{\"sdk\":\"c\",\"pushes\":[\"wall\"],\"push_delay\":\"1s\"}}\n",
    "{\"id\":\"1\",\"watch_windows\":{\"pid\":[7]}}\n{\"id\":\"2\",\"demand\":{\"kind\":\"wall+"
    "alloc\","
    "\"duration\":\"1s\",\"pid\":[7],\"tags\":{\"service\":\"shop\"}}}\n{\"id\":\"1\",\"cancel\":{}"
    "}\n",
    "{\"id\":\"1\",\"get\":{\"last\":\"3s\",\"step\":\"100ms\",\"kind\":\"alloc\"}}\n"
    "{\"id\":\"2\",\"get\":{\"name\":\"b\",\"kind\":\"contention\"}}\n",
    NULL};

static const struct limits limits = {.message_size = 64 * KIB, .message_rate = 1000000};

struct exchange {
    struct rig rig;
    struct mailbox answers;
    struct switchboard board;
    struct conversation *conversation;
    enum wire_encoding encoding;
    int64_t pause; /* after each request */
};

static void submit(void *context, struct command *command)
{
    struct rig *rig = context;

    hub_submit(rig->hub, command, rig->now);
    command->query = (struct query){0};
}

static bool is_behind(void *context)
{
    (void)context;
    return false;
}

static void has_reply(void *context)
{
    (void)context;
}

static void check_reply(const struct buffer *reply, enum wire_encoding encoding)
{
    struct arena arena = {0};
    ProtobufCMessage *message;

    if (encoding == WIRE_JSON)
        check_json(reply);
    else
        REQUIRE(wire_read(&message, &flametap__v1__reply__descriptor, encoding, reply, 64 * MIB,
                          &arena, &(struct error){0}));
    arena_free(&arena);
}

static void pass_time(struct rig *rig, int64_t until)
{
    rig_request(rig, 2, rig->now + 1, until, (uint64_t)until, "c");
    rig_sample(rig, 1, until - MS(200), "AB");
    rig_sample(rig, 1, until, "AB");
    session_emit(rig->session, SOURCE_SYSTEM,
                 &(struct event){.type = EVENT_THREAD_POLL, .time = until});
    rig_advance(rig, until);
}

static void take_replies(struct exchange *exchange)
{
    struct buffer *answers = &exchange->rig.answers;
    struct buffer reply = {0};

    pass_time(&exchange->rig, exchange->rig.now + exchange->pause);
    for (size_t i = 0; i < BUFFER_COUNT(answers, struct answer *); i++) {
        check_answer(BUFFER_ITEMS(answers, struct answer *)[i]);
        mailbox_post(&exchange->answers, &BUFFER_ITEMS(answers, struct answer *)[i]->letter);
    }
    buffer_clear(answers);
    switchboard_route(&exchange->board);
    for (; conversation_speak(exchange->conversation, &reply); buffer_clear(&reply))
        check_reply(&reply, exchange->encoding);
    buffer_free(&reply);
}

/* Most mutations are refused, and need no history to show it. */
static bool is_request(enum wire_encoding encoding, const struct buffer *message)
{
    struct request request;
    struct error error;

    if (!request_read(&request, encoding, message, limits.message_size, &error)) {
        REQUIRE(is_explained(&error) && is_clean(request.id));
        return false;
    }
    request_free(&request);
    return true;
}

/* By `choice`, history ages meanwhile, and transactions are short of room. */
static void converse(enum wire_encoding encoding, struct cursor input, uint8_t choice,
                     bool (*next)(struct cursor *input, struct buffer *message))
{
    struct exchange exchange = {.encoding = encoding, .pause = choice & 1 ? MS(4000) : MS(300)};
    struct buffer message = {0};

    if (!next(&input, &message) || !is_request(encoding, &message)) {
        buffer_free(&message);
        return;
    }
    scene_open(&exchange.rig);
    if (choice & 2)
        exchange.rig.session->transactions.budget = choice * (size_t)64;
    REQUIRE(mailbox_open(&exchange.answers, &(struct error){0}));
    exchange.board = (struct switchboard){.backend = {submit, is_behind, &exchange.rig},
                                          .answers = &exchange.answers};
    exchange.conversation =
        conversation_create(&exchange.board, encoding,
                            (struct conversation_terms){&limits, MS(1), false}, has_reply, NULL);
    do {
        REQUIRE(conversation_hear(exchange.conversation, &message));
        take_replies(&exchange);
        buffer_clear(&message);
    } while (next(&input, &message));
    conversation_destroy(exchange.conversation);
    switchboard_close(&exchange.board);
    mailbox_close(&exchange.answers);
    rig_close(&exchange.rig);
    buffer_free(&message);
}

static bool next_line(struct cursor *input, struct buffer *message)
{
    const uint8_t *end = memchr(input->at, '\n', cursor_left(input));
    size_t size = end ? (size_t)(end - input->at) + 1 : 0;

    return end && buffer_append(message, cursor_bytes(input, size), size);
}

static void run_json(struct cursor input, uint8_t choice)
{
    converse(WIRE_JSON, input, choice, next_line);
}

static void sow_json(struct seeds *seeds)
{
    sow_texts(seeds, requests);
}

/* A step's verb, less one, is the first byte of its message. */
static bool next_protobuf(struct cursor *script, struct buffer *message)
{
    struct step step;

    return script_next(script, &step) && buffer_append_byte(message, (uint8_t)(step.verb - 1)) &&
           buffer_append(message, step.bytes.at, cursor_left(&step.bytes));
}

static void run_protobuf(struct cursor script, uint8_t choice)
{
    converse(WIRE_BINARY, script, choice, next_protobuf);
}

static void sow_protobuf(struct seeds *seeds)
{
    static const char compressed[] = "\5\0\0\0\x50\x0a\x01z\x22\0";
    struct buffer script = {0};
    struct buffer bytes = {0};
    struct arena arena = {0};
    ProtobufCMessage *message;

    for (size_t i = 0; requests[i]; i++) {
        struct cursor lines = cursor_over(requests[i], strlen(requests[i]));

        for (; next_line(&lines, &bytes); buffer_clear(&bytes)) {
            REQUIRE(wire_read(&message, &flametap__v1__request__descriptor, WIRE_JSON, &bytes, MIB,
                              &arena, &(struct error){0}));
            buffer_clear(&bytes);
            wire_write(&bytes, WIRE_UNCOMPRESSED, message);
            script_add(&script, 1, bytes.data + 1, bytes.size - 1);
        }
        sow_buffer(seeds, 0, &script);
    }
    script_add(&script, 2, compressed, sizeof compressed - 1);
    sow_buffer(seeds, 0, &script);
    buffer_free(&bytes);
    arena_free(&arena);
}

static void answer_url(struct route_request *request)
{
    struct response response = {0};
    struct rig rig;

    scene_open(&rig);
    request->command.ticket = 1;
    hub_submit(rig.hub, &request->command, rig.now);
    request->command.query = (struct query){0};
    rig_advance(&rig, rig.now + 2 * SECOND);

    const struct answer *answer = rig_answer(&rig, 1, 0);
    if (answer) {
        check_answer(answer);
        response_set_answer(&response, request, answer);
        REQUIRE(response.status >= 200 && is_clean(buffer_borrow_text(&response.notes)));
        if (strcmp(response.content_type, "application/json") == 0)
            check_json(&response.body);
    }
    buffer_free(&response.notes);
    buffer_free(&response.body);
    rig_close(&rig);
}

/* The server has taken the escapes out of each argument by now. */
static void run_url(struct cursor input, uint8_t choice)
{
    static const char *const paths[] = {"/v1/profile", "/debug/pprof/profile", "/v1/targets",
                                        "/v1/transactions", "/v1/demand"};
    struct route_request request = {0};
    struct error error;
    char *text = text_of(input);
    bool valid = true;

    route_begin(&request, route_find(paths[choice % COUNT_OF(paths)]));
    for (char *rest = text; valid && rest;)
        valid = route_apply(&request, strsep(&rest, "&"), &error);
    if (valid && route_complete(&request, RIG_EPOCH, &error))
        answer_url(&request);
    else
        REQUIRE(is_explained(&error));
    query_free(&request.command.query);
    free(text);
}

static void sow_urls(struct seeds *seeds)
{
    static const char demand[] = "kind=cpu alloc&duration=2s&pid=7&tag=service:shop";
    char url[64];

    SOW_TEXTS(seeds, "kind=wall&from=1970-01-01T01:16:40+01:00&to=1000.5&thread=1&rate=1/60s",
              "seconds=1&labels=ids", "tag=service:shop&pid=7",
              "last=1m30s&percentile=50&max_percentile=99.9&limit=1&in_order=true&status=5xx",
              "format=svg&title=t&nodes=3&focus=B&max_stacks=2&lines=1&idle=0&min_duration=1.5ms",
              ("format=sentry&name=b&release=r&environment=e&platform=p&in_app=A,B&thread_id=2&"
               "event_id=4bf92f3577b34da6a3ce929d0e0e4736"));
    sow(seeds, 4, demand, strlen(demand));
    for (size_t i = 0; format_at(i); i++) {
        for (enum kind kind = KIND_WALL; kind < KIND_COUNT; kind++)
            sow(seeds, 0, url,
                (size_t)snprintf(url, sizeof url, "name=b&kind=%s&format=%s", kind_name(kind),
                                 format_at(i)->name));
    }
}

const struct fuzz_target requests_target = {
    "requests",
    KIB,
    {{run_json, sow_json, false}, {run_protobuf, sow_protobuf, true}, {run_url, sow_urls, false}}};
