/* The diagnostics protocol, with runtimes that are older or stranger than those at hand. */
#include "session/dotnet/dotnet_ipc.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/util.h"
#include "tests/unit/core/check.h"

#define HEADER_SIZE 20
#define MAX_CALLS 4

struct reply {
    const char *bytes;
    size_t size;
};

#define REPLY(text) ((struct reply){text, sizeof(text) - 1})
#define ACCEPTED REPLY("DOTNET_IPC_V1\0\x1c\0\xff\0\0\0\x2a\0\0\0\0\0\0\0")
#define REFUSED(result) REPLY("DOTNET_IPC_V1\0\x18\0\xff\xff\0\0" result)
#define NOT_KNOWN REFUSED("\x85\x13\x13\x80")
#define SILENCE ((struct reply){NULL, 0})

/* It gives each connection the next reply. In place of one that is silence, it cancels the call. */
struct runtime {
    struct dotnet_ipc ipc;
    struct process process;
    struct sockaddr_un address;
    char folder[32];
    int listener;
    pthread_t thread;
    struct reply replies[MAX_CALLS];
    uint8_t heard[MAX_CALLS][256];
    size_t calls;
};

/* The real one would start this program again, as its aide. */
void watchdog_guard(struct watchdog *watchdog, int fd)
{
    (void)watchdog;
    assert_true(fd >= 0);
}

static void *serve(void *context)
{
    struct runtime *runtime = context;

    for (int fd; runtime->calls < MAX_CALLS && (fd = accept(runtime->listener, NULL, NULL)) >= 0;) {
        struct reply reply = runtime->replies[runtime->calls];

        (void)recv(fd, runtime->heard[runtime->calls++], sizeof runtime->heard[0], 0);
        if (reply.bytes) {
            (void)send(fd, reply.bytes, reply.size, MSG_NOSIGNAL);
        } else {
            (void)eventfd_write(runtime->ipc.cancel, 1);
            (void)recv(fd, &(char){0}, 1, 0);
        }
        (void)close(fd);
    }
    return NULL;
}

/* Set `replies` first. */
static void runtime_open(struct runtime *runtime)
{
    struct sockaddr_un *address = &runtime->address;

    (void)snprintf(runtime->folder, sizeof runtime->folder, "/tmp/flametap-ipc-XXXXXX");
    assert_non_null(mkdtemp(runtime->folder));
    address->sun_family = AF_UNIX;
    (void)snprintf(address->sun_path, sizeof address->sun_path, "%s/socket", runtime->folder);
    runtime->listener = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(runtime->listener, (struct sockaddr *)address, sizeof *address), 0);
    assert_int_equal(listen(runtime->listener, 1), 0);
    assert_true(process_open(&runtime->process, getpid(), &(struct error){0}));
    runtime->ipc = (struct dotnet_ipc){.process = &runtime->process,
                                       .socket_file = open(address->sun_path, O_PATH),
                                       .cancel = eventfd(0, 0)};
    assert_int_equal(pthread_create(&runtime->thread, NULL, serve, runtime), 0);
}

/* After this, what it heard may be read. */
static void runtime_close(struct runtime *runtime)
{
    (void)shutdown(runtime->listener, SHUT_RDWR);
    assert_int_equal(pthread_join(runtime->thread, NULL), 0);
    (void)close(runtime->listener);
    (void)close(runtime->ipc.socket_file);
    (void)close(runtime->ipc.cancel);
    (void)unlink(runtime->address.sun_path);
    (void)rmdir(runtime->folder);
    process_close(&runtime->process);
}

static bool start(struct runtime *runtime, const char *arguments, struct error *error)
{
    struct dotnet_providers providers = {.items = {{"P", 1, 5, arguments}}, .count = 1};
    struct dotnet_stream stream;
    bool started = dotnet_ipc_start(&runtime->ipc, &providers, 16, &stream, error);

    if (started) {
        assert_int_equal(stream.id, 42);
        (void)close(stream.fd);
    } else {
        assert_int_equal(stream.fd, -1);
    }
    return started;
}

TEST(an_older_runtime_is_asked_in_its_own_dialect_from_then_on)
{
    /* 16 MB, nettrace, no rundown; one provider, its keywords, level, name and arguments. */
    static const char session[] = "\x10\0\0\0\1\0\0\0\0\1\0\0\0\1\0\0\0\0\0\0\0\5\0\0\0"
                                  "\2\0\0\0P\0\0\0\4\0\0\0\xe9\0\x3d\xd8\x25\xdd\0";
    struct runtime runtime = {.replies = {NOT_KNOWN, ACCEPTED, ACCEPTED}};
    struct error error;

    runtime_open(&runtime);
    assert_true(start(&runtime, "é🔥", &error));
    assert_true(start(&runtime, "", &error));
    runtime_close(&runtime);
    assert_int_equal(runtime.calls, 3);
    assert_memory_equal(runtime.heard[0] + 16, "\2\5", 2);
    assert_memory_equal(runtime.heard[1] + 16, "\2\3", 2);
    assert_memory_equal(runtime.heard[2] + 16, "\2\3", 2);
    assert_int_equal(runtime.heard[1][14], HEADER_SIZE + sizeof session);
    assert_memory_equal(runtime.heard[1] + HEADER_SIZE, session, sizeof session);
}

TEST(each_wrong_answer_has_its_own_error)
{
    const struct {
        struct reply reply;
        size_t calls;
        const char *error;
    } cases[] = {{NOT_KNOWN, 2, "needs .NET 5"},
                 {REFUSED("\5\x40\0\x80"), 1, "refused with error 0x80004005"},
                 {REPLY("HTTP/1.1 400 Bad Request"), 1, "does not speak the diagnostics protocol"},
                 {REPLY("DOTNET_IPC_V1\0\x13\0\xff\0\0\0"), 1, "does not speak"},
                 {REPLY("DOTNET_IPC_V1\0\x1c\0\xff\0\0\0\x2a"), 1, "hung up"},
                 {REPLY(""), 1, "hung up"},
                 {SILENCE, 1, "does not answer"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct runtime runtime = {.replies = {cases[i].reply, cases[i].reply}};
        struct error error;

        runtime_open(&runtime);
        assert_false(start(&runtime, "", &error));
        runtime_close(&runtime);
        assert_non_null(strstr(error.text, cases[i].error));
        assert_int_equal(runtime.calls, cases[i].calls);
    }
}

TEST(a_command_too_long_for_its_size_field_is_not_sent)
{
    static char arguments[40000];
    struct runtime runtime = {.replies = {REPLY("")}};
    struct error error;

    memset(arguments, 'a', sizeof arguments - 1);
    runtime_open(&runtime);
    assert_false(start(&runtime, arguments, &error));
    runtime_close(&runtime);
    assert_int_equal(error.code, ERROR_LIMIT);
    assert_int_equal(runtime.heard[0][0], 0);
}

TEST(a_runtime_that_does_not_tell_its_version_has_none)
{
    struct runtime runtime = {.replies = {NOT_KNOWN, ACCEPTED}};

    runtime_open(&runtime);
    for (int i = 0; i < 2; i++) {
        char version[16] = "stale";

        assert_true(dotnet_ipc_version(&runtime.ipc, version, sizeof version, &(struct error){0}));
        assert_string_equal(version, "");
    }
    runtime_close(&runtime);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_older_runtime_is_asked_in_its_own_dialect_from_then_on),
        cmocka_unit_test(each_wrong_answer_has_its_own_error),
        cmocka_unit_test(a_command_too_long_for_its_size_field_is_not_sent),
        cmocka_unit_test(a_runtime_that_does_not_tell_its_version_has_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
