/* What others answer us: a bridge to `watch`, and a .NET runtime on its diagnostics socket. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/commands/client.h"
#include "bridge/commands/commands.h"
#include "proto/reply.h"
#include "session/dotnet/dotnet_ipc.h"
#include "session/dotnet/dotnet_socket.h"
#include "tests/fuzz/scene.h"
#include "tests/fuzz/script.h"
#include "tests/unit/decoders/writer.h"

MOCK(client_run);
MOCK(client_send);
MOCK(dotnet_socket_connect);
MOCK(watchdog_guard);

/* What the mocks have yet to answer: a step for each reply, or for each connection. */
static struct cursor answers;

bool __wrap_client_run(const struct client_options *options, struct error *error)
{
    bool stay = true;

    (void)error;
    for (struct step step; stay && script_next(&answers, &step);) {
        struct arena arena = {0};
        const void *reply = wire_unpack(&flametap__v1__reply__descriptor, step.bytes.at,
                                        cursor_left(&step.bytes), MIB, &arena);

        stay = reply && options->heard(options->context, NULL, reply);
        arena_free(&arena);
    }
    return true;
}

void __wrap_client_send(struct client *client, const Flametap__V1__Request *request)
{
    (void)client;
    REQUIRE(protobuf_c_message_check(&request->base));
}

/* Nothing that it prints may steer the terminal. */
static void run_watch(struct cursor script, uint8_t choice)
{
    struct settings settings = {
        .top = choice % 4 == 1, .transactions = choice % 4 == 2, .operand = "", .interval = SECOND};
    FILE *terminal = stdout;
    char *screen = NULL;
    size_t size = 0;

    answers = script;
    stdout = open_memstream(&screen, &size);
    (void)watch_run(&settings, "");
    (void)fclose(stdout);
    stdout = terminal;
    REQUIRE(is_clean_lines(&(struct buffer){(uint8_t *)screen, size, size + 2, false}));
    free(screen);
}

static void add_replies(struct buffer *script, struct rig *rig, struct command command,
                        const char *id)
{
    uint64_t ticket = rig_submit(rig, command, command.type == COMMAND_TARGETS ? "" : "last=2s");
    struct dictionary dictionary = {0};
    struct buffer reply = {0};

    rig_advance(rig, rig->now + (command.type == COMMAND_TARGETS ? 0 : SECOND));
    for (size_t i = 0; i < 2 && rig_answer(rig, ticket, i); i++) {
        reply_write(&reply, WIRE_UNCOMPRESSED, id, rig_answer(rig, ticket, i), &dictionary);
        script_add(script, 1, reply.data + 1, reply.size - 1);
        buffer_free(&reply);
    }
    dictionary_free(&dictionary);
}

static void sow_watch(struct seeds *seeds)
{
    /* A target that traces no requests. */
    static const char untraced[] = "\x0a\x07targets\x52\x05\x52\x03off";

    for (uint8_t top = 0; top < 2; top++) {
        struct command command = {.type = top ? COMMAND_FOLLOW : COMMAND_WATCH,
                                  .query.kind = KIND_WALL,
                                  .interval = SECOND,
                                  .profiles = true};
        struct buffer script = {0};
        struct rig rig;

        scene_open(&rig);
        if (top)
            script_add(&script, 1, untraced, sizeof untraced - 1);
        else
            add_replies(&script, &rig, (struct command){.type = COMMAND_TARGETS}, "targets");
        add_replies(&script, &rig, command, top ? "follow" : "watch");
        add_replies(&script, &rig, (struct command){.type = COMMAND_TARGETS}, "again");
        sow_buffer(seeds, 0, &script);
        rig_close(&rig);
    }
}

/* The other end of the last connection. */
static int runtime = -1;

int __wrap_dotnet_socket_connect(int socket_file, const struct process *process,
                                 struct error *error)
{
    struct step step = {0};
    int ends[2];

    (void)socket_file, (void)process, (void)error;
    (void)script_next(&answers, &step);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    if (runtime >= 0)
        (void)close(runtime);
    runtime = ends[1];
    REQUIRE(write(runtime, step.bytes.at, cursor_left(&step.bytes)) >= 0);
    REQUIRE(shutdown(runtime, SHUT_WR) == 0);
    return ends[0];
}

void __wrap_watchdog_guard(struct watchdog *watchdog, int fd)
{
    (void)watchdog;
    REQUIRE(fd >= 0);
}

enum {
    VERSION,
    START,
    STOP,
    GREETING,
    COMMANDS,
};

static void run_runtime(struct cursor script, uint8_t choice)
{
    struct dotnet_providers providers = dotnet_providers_rundown();
    struct dotnet_ipc ipc = {.cancel = -1};
    struct dotnet_stream stream = {.fd = -1};
    struct error error = {0};
    char version[16] = "";
    bool done = true;

    answers = script;
    if (choice % COMMANDS == VERSION) {
        done = dotnet_ipc_version(&ipc, version, sizeof version, &error);
    } else if (choice % COMMANDS == START) {
        done = dotnet_ipc_start(&ipc, &providers, 1, &stream, &error);
    } else if (choice % COMMANDS == STOP) {
        done = dotnet_ipc_stop(&ipc, &stream, clock_now() + 60 * SECOND, &error);
    } else {
        stream.fd = __wrap_dotnet_socket_connect(-1, NULL, &error);
        if (dotnet_ipc_read_greeting(stream.fd, (uint8_t[DOTNET_COOKIE_SIZE]){0}))
            dotnet_ipc_resume(stream.fd);
    }
    REQUIRE(is_clean(version) && (done || (is_explained(&error) && stream.fd < 0)));
    if (stream.fd >= 0)
        (void)close(stream.fd);
}

/* Frees the payload. */
static void put_reply(struct buffer *out, bool refusal, struct buffer *payload)
{
    buffer_append(out, "DOTNET_IPC_V1", sizeof "DOTNET_IPC_V1");
    put_number(out, 20 + payload->size, 2);
    put_number(out, refusal ? 0xffff : 0xff, 4);
    buffer_append(out, payload->data, payload->size);
    buffer_free(payload);
}

static void sow_runtime(struct seeds *seeds)
{
    for (uint8_t choice = 0; choice < (uint8_t)(2 * COMMANDS); choice++) {
        struct buffer script = {0};
        struct buffer reply = {0};
        struct buffer payload = {0};

        if (choice % COMMANDS == GREETING)
            buffer_append(&reply, (char[34]){"ADVR_V1"}, 34);
        buffer_append(&payload, (char[24]){"\x85\x13\x13\x80"}, 24);
        for (int i = 0; i < 5; i++) {
            put_number(&payload, sizeof "8.0+a", 4);
            put_utf16(&payload, "8.0+a");
        }
        put_reply(&reply, choice >= COMMANDS, &payload);
        script_add(&script, 1, reply.data, reply.size);
        script_add(&script, 1, reply.data, reply.size);
        sow_buffer(seeds, choice, &script);
        buffer_free(&reply);
    }
}

const struct fuzz_target replies_target = {
    "replies", 3 * KIB, {{run_watch, sow_watch, true}, {run_runtime, sow_runtime, true}}};
