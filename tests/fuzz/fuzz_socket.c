/* What an SDK sends: the frames on its socket, and its marks through a session to a profile. */
#include "bridge/server/sdk_guest.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/survey.h"
#include "tests/unit/decoders/writer.h"
#include "tests/unit/session/sdk_rig.h"

MOCK(engine_greet);
MOCK(engine_mark);
MOCK(sdk_desk_ask);

/* The mocks' engine and desk are both a buffer, in which they note what they were given. */

void __wrap_engine_greet(struct engine *engine, uint64_t client, struct hello *hello)
{
    buffer_printf((struct buffer *)engine, "hello %d %s\n", (int)client, hello->sampler);
    hello_free(hello);
}

void __wrap_engine_mark(struct engine *engine, uint64_t client, const uint8_t *bytes, size_t size)
{
    struct buffer *notes = (struct buffer *)engine;

    REQUIRE(notes->size && size <= SDK_BATCH_MAX_SIZE && bytes[0] == SDK_BATCH_BYTE);
    buffer_printf(notes, "marks %d %x\n", (int)client, (unsigned)hash_bytes(bytes, size, 0));
}

void __wrap_sdk_desk_ask(struct sdk_desk *desk, struct sdk_caller *caller,
                         enum wire_encoding encoding, struct request *request,
                         const struct error *error)
{
    (void)caller;
    REQUIRE(error ? is_explained(error) : request->command.query.owner != 0);
    buffer_printf((struct buffer *)desk, "ask %d %s %s\n", encoding, request->id,
                  error ? error->text : "");
    request_free(request);
}

static struct buffer notes_of(struct cursor stream, size_t step)
{
    struct buffer notes = {0};
    struct sdk_house house = {.engine = (struct engine *)&notes,
                              .desk = (struct sdk_desk *)&notes,
                              .labels = &(struct buffer){0},
                              .limits = &(struct limits){.message_size = 64 * KIB}};
    struct sdk_guest guest = {.house = &house, .id = 1, .encoding = WIRE_JSON};

    while (cursor_left(&stream) && guest.state != GUEST_LEAVING) {
        struct cursor piece = next_piece(&stream, step);

        sdk_guest_feed(&guest, piece.at, cursor_left(&piece));
        if (guest.state == GUEST_KNOCKING)
            sdk_guest_admit(&guest);
    }
    buffer_free(&guest.unread);
    return notes;
}

enum {
    MESSAGE = 1,
    UNFRAMED,
};

static void run_frames(struct cursor script, uint8_t choice)
{
    struct buffer stream = {0};

    for (struct step step; script_next(&script, &step);) {
        put_number(&stream, cursor_left(&step.bytes), step.verb == MESSAGE ? 4 : 0);
        buffer_append(&stream, step.bytes.at, cursor_left(&step.bytes));
    }

    struct buffer whole = notes_of(cursor_over(stream.data, stream.size), SIZE_MAX);
    struct buffer split = notes_of(cursor_over(stream.data, stream.size), 1u + choice);
    REQUIRE(is_same(&whole, &split) && is_clean_lines(&whole));
    buffer_free(&whole);
    buffer_free(&split);
    buffer_free(&stream);
}

#define ADD(script, verb, literal) script_add(script, verb, literal, sizeof(literal) - 1)

static void sow_frames(struct seeds *seeds)
{
    struct buffer script = {0};

    ADD(&script, MESSAGE,
        "{\"id\":\"h\",\"hello\":{\"sdk\":\"c\",\"labels\":{\"host\":\"x\"},\"pushes\":[\"cpu\"],"
        "\"sampler\":\"s\",\"push_delay\":\"1s\"}}");
    ADD(&script, MESSAGE, "\2\0\0\0\0\0\0\0\0");
    ADD(&script, MESSAGE, "{\"id\":\"1\",\"get\":{}}");
    sow_buffer(seeds, 0, &script);
    ADD(&script, MESSAGE, "\0\x0a\x01h\x5a\0");
    ADD(&script, UNFRAMED, "\xff\xff\0\0\2");
    sow_buffer(seeds, 2, &script);
}

/* A mark's own size is put right. */
enum {
    MARK = 1,
    RAW,
    SEND,
    CHANGE_CLIENT,
    RECONNECT,
};

#define CLIENTS 2

struct service {
    struct survey survey;
    struct session *session;
    struct buffer batch;
    int64_t now;
    uint64_t client;
};

static void greet(struct service *service, uint64_t pushes)
{
    struct hello hello = {.pushes = {pushes & 1, pushes & 2},
                          .sampler = "own",
                          .push_delay = SECOND,
                          .owner = 1,
                          .tag_values = 2};

    marks_greet(service->session, 1 + service->client, &hello, service->now);
}

static void send_batch(struct service *service, uint64_t milliseconds)
{
    struct buffer bytes = {0};

    service->now += (int64_t)(milliseconds % 100000) * MILLISECOND;
    put_number(&bytes, SDK_BATCH_BYTE, 1);
    put_number(&bytes, (uint64_t)service->now + (milliseconds >> 32 << 32), 8);
    buffer_append(&bytes, service->batch.data, service->batch.size);
    marks_feed(service->session, 1 + service->client, bytes.data, bytes.size, service->now);
    buffer_free(&bytes);
    buffer_clear(&service->batch);
    service->session->marks.heard_until = service->now;
    survey_settle(&service->survey, service->now);
}

static void take_step(struct service *service, struct step step)
{
    size_t size = cursor_left(&step.bytes);

    if (step.verb <= RAW) {
        buffer_append(&service->batch, step.bytes.at, size);
        if (step.verb == MARK && size >= 4)
            memcpy(service->batch.data + service->batch.size - size + 2,
                   &(uint16_t){htole16((uint16_t)size)}, 2);
    } else if (step.verb == SEND) {
        send_batch(service, step.value);
    } else if (step.verb == CHANGE_CLIENT) {
        service->client ^= 1;
        greet(service, step.value);
    } else {
        marks_part(service->session, 1 + service->client, service->now);
        service->client += CLIENTS;
        greet(service, step.value);
    }
}

static void run_marks(struct cursor script, uint8_t choice)
{
    size_t memory = choice & 4 ? 16 * KIB : 16 * MIB;
    struct target target = {.host = "", .pid = 1, .runtime = "", .sampler = NO_SAMPLER};
    struct service service = {.session = session_create(&target, demands_create(), memory, 0),
                              .now = 1};

    survey_open(&service.survey, (struct hub_limits){10 * SECOND, memory});
    if (choice & 1)
        hub_set_keeping(service.survey.hub,
                        (struct keep_rules){.duration = MS(2), .percentile = 50, .failed = true},
                        memory);
    hub_set_wall_offset(service.survey.hub, RIG_EPOCH);
    hub_add_session(service.survey.hub, service.session);
    REQUIRE(session_open(service.session, SOURCE_KERNEL, 0, &(struct error){0}));
    greet(&service, choice & 8 ? 1 : 3);
    for (struct step step; script_next(&script, &step);)
        take_step(&service, step);
    send_batch(&service, 20);
    session_end(service.session, service.now);
    survey_all(&service.survey, service.now, choice);
    survey_close(&service.survey);
    buffer_free(&service.batch);
}

/* Moves the marks that have been written to the script, and sends them. */
static void add_marks(struct buffer *script, struct sdk *sdk)
{
    for (struct cursor marks = cursor_over(sdk->batch.data, sdk->batch.size);
         cursor_left(&marks);) {
        size_t size = cursor_u16(&(struct cursor){marks.at + 2, marks.end, false});

        script_add(script, MARK, cursor_bytes(&marks, size), size);
    }
    script_add_value(script, SEND, 20);
    buffer_free(&sdk->batch);
    sdk->frames = 0;
}

static void sow_marks(struct seeds *seeds)
{
    struct buffer script = {0};
    struct sdk sdk = {0};

    sdk_begin(&sdk, 1, MS(1), 1, 0, "a");
    sdk_tag(&sdk, MS(2), 1, "k", "v");
    sdk_sample(&sdk, KIND_WALL, 1, MS(3), MS(1), "AB");
    sdk_begin(&sdk, 1, MS(4), 2, 1, "child");
    sdk_sample(&sdk, KIND_CPU, 1, MS(5), MS(1), "C");
    sdk_switch(&sdk, 2, MS(6), 1);
    sdk_end(&sdk, MS(7), 2, "");
    sdk_mark(&sdk, SDK_NAME, 0, 0, MS(8), 1, "b", 1);
    sdk_end(&sdk, MS(9), 1, "500");
    add_marks(&script, &sdk);
    sow(seeds, 0, script.data, script.size);

    script_add_value(&script, CHANGE_CLIENT, 3);
    sdk_begin(&sdk, 3, MS(21), 1, 0, "open");
    sdk_mark(&sdk, SDK_LOST, 0, 3, MS(22), 5, "", 0);
    sdk_mark(&sdk, SDK_PUSHED, 0, 0, MS(23), 0, "", 0);
    add_marks(&script, &sdk);
    script_add_value(&script, RECONNECT, 0);
    sow_buffer(seeds, 2, &script);
}

const struct fuzz_target socket_target = {
    "socket", 3 * KIB, {{run_frames, sow_frames, true}, {run_marks, sow_marks, true}}};
