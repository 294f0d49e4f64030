/* A client of the .NET diagnostics protocol. */
#include "session/dotnet/dotnet_ipc.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/cursor.h"
#include "core/text.h"
#include "core/util.h"
#include "session/dotnet/dotnet_socket.h"

#define MAGIC "DOTNET_IPC_V1"
#define HEADER_SIZE 20
#define ANSWER_TIME (5 * SECOND)
#define UNKNOWN_COMMAND 0x80131385u
#define FORMAT_NETTRACE 1

/* The command set is the high byte. */
enum command {
    STOP_TRACING = 0x0201,
    COLLECT_TRACING_2 = 0x0203,
    COLLECT_TRACING_4 = 0x0205,
    RESUME_RUNTIME = 0x0401,
    PROCESS_INFO_2 = 0x0404,
    REPLY_OK = 0xff00,
};

/* Newest first. Only CollectTracing4 can narrow the rundown, and spare events their stack walk. */
static const enum command dialects[] = {COLLECT_TRACING_4, COLLECT_TRACING_2};

struct exchange {
    int fd;
    int cancel;
    int64_t deadline;
    struct buffer bytes; /* the command's payload, and then the reply's */
    uint32_t refusal;    /* the runtime's HRESULT, or 0 */
};

static void put_number(struct buffer *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        buffer_append_byte(out, (uint8_t)(value >> 8 * i));
}

/* A count of UTF-16 units with the terminator, and the units; or a count of 0. */
static void put_text(struct buffer *out, const char *text)
{
    struct buffer units = {0};

    for (size_t left = strlen(text); left;) {
        uint32_t character;
        size_t size = text_decode(text, left, &character);

        if (character >= 0x10000)
            put_number(&units, 0xd7c0 + (character >> 10), 2);
        put_number(&units, character >= 0x10000 ? 0xdc00 | (character & 0x3ff) : character, 2);
        text += size;
        left -= size;
    }
    put_number(&units, 0, units.size ? 2 : 0);
    put_number(out, units.size / 2, 4);
    buffer_append(out, units.data, units.size);
    out->failed |= units.failed;
    buffer_free(&units);
}

static bool transfer(const struct exchange *exchange, short direction, uint8_t *bytes, size_t size,
                     struct error *error)
{
    struct pollfd waits[] = {{exchange->fd, direction, 0}, {exchange->cancel, POLLIN, 0}};

    while (size) {
        int ready = poll(waits, COUNT_OF(waits), clock_timeout_ms(exchange->deadline));

        if (ready == 0 || waits[1].revents)
            return error_set(error, ERROR_FAILED,
                             "its runtime does not answer; check that it is not stopped, or held "
                             "by another diagnostics tool");

        ssize_t done = direction == POLLIN
                           ? recv(exchange->fd, bytes, size, MSG_DONTWAIT)
                           : send(exchange->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (done == 0 || (done < 0 && errno != EAGAIN && errno != EINTR))
            return error_set(error, ERROR_FAILED,
                             "its runtime hung up; check that the process is still running");
        bytes += MAX(done, 0);
        size -= (size_t)MAX(done, 0);
    }
    return true;
}

static bool send_command(const struct exchange *exchange, enum command command, struct error *error)
{
    struct buffer message = {0};
    size_t size = HEADER_SIZE + exchange->bytes.size;

    if (size > UINT16_MAX)
        return error_set(error, ERROR_LIMIT, "the names of the activity sources are too long");
    buffer_append(&message, MAGIC, sizeof MAGIC);
    put_number(&message, size, 2);
    put_number(&message, command >> 8, 1);
    put_number(&message, command & 0xff, 1);
    put_number(&message, 0, 2);
    buffer_append(&message, exchange->bytes.data, exchange->bytes.size);

    bool sent = message.failed || exchange->bytes.failed
                    ? error_no_memory(error)
                    : transfer(exchange, POLLOUT, message.data, message.size, error);
    buffer_free(&message);
    return sent;
}

static bool converse(struct exchange *exchange, enum command command, struct error *error)
{
    uint8_t header[HEADER_SIZE];

    if (!send_command(exchange, command, error) ||
        !transfer(exchange, POLLIN, header, sizeof header, error))
        return false;

    struct cursor fields = cursor_over(header + sizeof MAGIC, HEADER_SIZE - sizeof MAGIC);
    size_t size = cursor_u16(&fields);
    unsigned reply = (unsigned)cursor_u8(&fields) << 8;
    reply |= cursor_u8(&fields);
    if (memcmp(header, MAGIC, sizeof MAGIC) != 0 || size < HEADER_SIZE)
        return error_set(error, ERROR_FAILED,
                         "its socket does not speak the diagnostics protocol; check the pid");

    buffer_clear(&exchange->bytes);
    if (!buffer_extend(&exchange->bytes, size - HEADER_SIZE))
        return error_no_memory(error);
    if (!transfer(exchange, POLLIN, exchange->bytes.data, exchange->bytes.size, error))
        return false;
    if (reply == REPLY_OK)
        return true;

    struct cursor payload = cursor_over(exchange->bytes.data, exchange->bytes.size);
    exchange->refusal = cursor_u32(&payload);
    return error_set(error, ERROR_FAILED,
                     "its runtime refused with error 0x%08x; it needs .NET 5 or later, and allows "
                     "64 tracing sessions at once",
                     exchange->refusal);
}

/* The watchdog has a copy, so closing ours would end nothing. */
static void hang_up(int fd)
{
    (void)shutdown(fd, SHUT_RDWR);
    (void)close(fd);
}

/* Leaves the connection open on success. The caller frees `bytes`. */
static bool call(const struct dotnet_ipc *ipc, struct exchange *exchange, enum command command,
                 struct error *error)
{
    exchange->cancel = ipc->cancel;
    exchange->fd = dotnet_socket_connect(ipc->socket_file, ipc->process, error);
    if (exchange->fd < 0)
        return false;
    watchdog_guard(ipc->watchdog, exchange->fd);
    if (converse(exchange, command, error))
        return true;
    hang_up(exchange->fd);
    return false;
}

bool dotnet_ipc_version(struct dotnet_ipc *ipc, char *version, size_t size, struct error *error)
{
    struct exchange exchange = {.deadline = clock_now() + ANSWER_TIME};
    bool answered = call(ipc, &exchange, PROCESS_INFO_2, error);

    version[0] = '\0';
    if (answered) {
        struct cursor reply = cursor_over(exchange.bytes.data, exchange.bytes.size);
        struct cursor text = reply;

        /* A pid and a cookie; then the command line, system, processor, assembly and version. */
        cursor_skip(&reply, 8 + DOTNET_COOKIE_SIZE);
        for (int i = 0; i < 5; i++)
            text = cursor_slice(&reply, 2 * (size_t)cursor_u32(&reply));
        text_from_utf16(version, size, text.at, MAX(cursor_left(&text) / 2, 1) - 1);
        version[strcspn(version, "+ ")] = '\0';
        hang_up(exchange.fd);
    }
    buffer_free(&exchange.bytes);
    return answered || exchange.refusal == UNKNOWN_COMMAND;
}

static void put_session(struct buffer *out, enum command dialect,
                        const struct dotnet_providers *providers, uint32_t buffer_mb)
{
    put_number(out, buffer_mb, 4);
    put_number(out, FORMAT_NETTRACE, 4);
    if (dialect == COLLECT_TRACING_4) {
        put_number(out, providers->rundown_keywords, 8);
        put_number(out, providers->stacks, 1);
    } else {
        put_number(out, providers->rundown_keywords != 0, 1);
    }
    put_number(out, providers->count, 4);
    for (size_t i = 0; i < providers->count; i++) {
        put_number(out, providers->items[i].keywords, 8);
        put_number(out, providers->items[i].level, 4);
        put_text(out, providers->items[i].name);
        put_text(out, providers->items[i].arguments);
    }
}

bool dotnet_ipc_start(struct dotnet_ipc *ipc, const struct dotnet_providers *providers,
                      uint32_t buffer_mb, struct dotnet_stream *stream, struct error *error)
{
    for (;; ipc->dialect++) {
        struct exchange exchange = {.deadline = clock_now() + ANSWER_TIME};

        put_session(&exchange.bytes, dialects[ipc->dialect], providers, buffer_mb);

        bool started = call(ipc, &exchange, dialects[ipc->dialect], error);
        struct cursor reply = cursor_over(exchange.bytes.data, exchange.bytes.size);
        *stream = (struct dotnet_stream){started ? exchange.fd : -1, cursor_u64(&reply)};
        buffer_free(&exchange.bytes);
        if (exchange.refusal != UNKNOWN_COMMAND || ipc->dialect + 1 == COUNT_OF(dialects))
            return started;
    }
}

bool dotnet_ipc_spares_walks(const struct dotnet_ipc *ipc)
{
    return dialects[ipc->dialect] == COLLECT_TRACING_4;
}

bool dotnet_ipc_stop(struct dotnet_ipc *ipc, const struct dotnet_stream *stream, int64_t deadline,
                     struct error *error)
{
    struct exchange exchange = {.deadline = deadline};

    put_number(&exchange.bytes, stream->id, 8);

    bool stopped = call(ipc, &exchange, STOP_TRACING, error);
    if (stopped)
        hang_up(exchange.fd);
    buffer_free(&exchange.bytes);
    return stopped;
}

bool dotnet_ipc_read_greeting(int fd, uint8_t cookie[DOTNET_COOKIE_SIZE])
{
    struct exchange exchange = {.fd = fd, .cancel = -1, .deadline = clock_now()};
    uint8_t greeting[34];
    struct error ignored;

    if (!transfer(&exchange, POLLIN, greeting, sizeof greeting, &ignored) ||
        memcmp(greeting, "ADVR_V1", 8) != 0)
        return false;
    memcpy(cookie, greeting + 8, DOTNET_COOKIE_SIZE);
    return true;
}

void dotnet_ipc_resume(int fd)
{
    struct exchange exchange = {.fd = fd, .cancel = -1, .deadline = clock_now()};
    struct error ignored;

    (void)send_command(&exchange, RESUME_RUNTIME, &ignored);
}
