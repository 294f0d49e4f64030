/* What backends answer: HTTP servers a sink, and Redis a fleet's reader. Nothing is connected. */
#include <stdarg.h>
#include <stdlib.h>

#include "bridge/fleet/fleet_feed.h"
#include "bridge/fleet/fleet_stream.h"
#include "bridge/fleet/redis_socket.h"
#include "bridge/sinks/libcurl.h"
#include "bridge/sinks/sink_spec.h"
#include "core/recording.h"
#include "tests/fuzz/script.h"

MOCK(libcurl_load);
MOCK(redis_socket_is_abandoned);
MOCK(redis_socket_open);
MOCK(redis_socket_read);
MOCK(redis_socket_write);

#define SECRET "0123456789"
#define LONGEST_PAUSE (86400 * SECOND)

/* The steps of an HTTP reply, which ends with its status. */
enum {
    HEADER = 1,
    BODY,
    RETRY_AFTER,
    STATUS,
};

/* All that the mock of libcurl knows. It is its handles too. */
static struct {
    struct cursor script;
    curl_write_callback take_header;
    curl_write_callback take_body;
    void *context;
    long status;
    curl_off_t retry_after;
} server;

static void *make_handle(void)
{
    return &server;
}

static CURLcode set_option(CURL *easy, CURLoption option, ...)
{
    va_list value;

    (void)easy;
    va_start(value, option);
    if (option == CURLOPT_HEADERFUNCTION)
        server.take_header = va_arg(value, curl_write_callback);
    else if (option == CURLOPT_WRITEFUNCTION)
        server.take_body = va_arg(value, curl_write_callback);
    else if (option == CURLOPT_WRITEDATA)
        server.context = va_arg(value, void *);
    va_end(value);
    return CURLE_OK;
}

static CURLcode get_info(CURL *easy, CURLINFO info, ...)
{
    va_list out;

    (void)easy;
    va_start(out, info);
    if (info == CURLINFO_RESPONSE_CODE)
        *va_arg(out, long *) = server.status;
    else
        *va_arg(out, curl_off_t *) = server.retry_after;
    va_end(out);
    return CURLE_OK;
}

static CURLMcode perform(CURLM *multi, int *left)
{
    (void)multi;
    server.status = server.retry_after = *left = 0;
    for (struct step step; !server.status && script_next(&server.script, &step);) {
        size_t size = cursor_left(&step.bytes);

        if (step.verb <= BODY && size)
            (step.verb == HEADER ? server.take_header : server.take_body)((char *)step.bytes.at, 1,
                                                                          size, server.context);
        else if (step.verb == RETRY_AFTER)
            server.retry_after = (curl_off_t)step.value;
        else if (step.verb == STATUS)
            server.status = (long)(step.value % 1000);
    }
    return CURLM_OK;
}

static CURLMsg *read_result(CURLM *multi, int *left)
{
    static CURLMsg done;

    (void)multi;
    *left = 0;
    done.data.result = server.status ? CURLE_OK : CURLE_GOT_NOTHING;
    return &done;
}

static CURLMcode pass_handle(CURLM *multi, CURL *easy)
{
    REQUIRE(multi && easy);
    return CURLM_OK;
}

static CURLMcode end_multi(CURLM *multi)
{
    return pass_handle(multi, multi);
}

static void end_easy(CURL *easy)
{
    REQUIRE(easy);
}

REAL(libcurl_load);

/* Its lists and its texts are the real ones. */
bool __wrap_libcurl_load(struct libcurl *curl, struct error *error)
{
    static struct libcurl real;

    REQUIRE(real.slist_append || __real_libcurl_load(&real, error));
    *curl = (struct libcurl){.slist_append = real.slist_append,
                             .slist_free_all = real.slist_free_all,
                             .easy_strerror = real.easy_strerror,
                             .easy_init = make_handle,
                             .easy_setopt = set_option,
                             .easy_getinfo = get_info,
                             .easy_cleanup = end_easy,
                             .multi_init = make_handle,
                             .multi_add_handle = pass_handle,
                             .multi_perform = perform,
                             .multi_info_read = read_result,
                             .multi_remove_handle = pass_handle,
                             .multi_cleanup = end_multi};
    return true;
}

static const char *const sinks[] = {"otlp=http://localhost", "pyroscope=http://localhost",
                                    "sentry=http://" SECRET "@localhost/1"};

static void run_http(struct cursor script, uint8_t choice)
{
    struct sink_spec spec;
    struct parcel parcel = {0};
    struct error error;

    REQUIRE(sink_spec_read(&spec, sinks[choice % COUNT_OF(sinks)], 300 * SECOND, &error));

    void *state = calloc(1, spec.kind->state_size);
    REQUIRE(state && spec.kind->open(state, &spec, &error));
    for (server.script = script; cursor_left(&server.script) && parcel.attempts < 8;
         parcel.attempts++) {
        struct receipt receipt = spec.kind->send(state, &parcel, -1);

        REQUIRE(receipt.pause >= 0 && receipt.pause <= LONGEST_PAUSE);
        REQUIRE(receipt.type == RECEIPT_TAKEN || is_explained(&receipt.reason));
        REQUIRE(!spec.url.user[0] || !strstr(receipt.reason.text, SECRET));
    }
    spec.kind->close(state);
    free(state);
    sink_spec_free(&spec);
}

static void add_text(struct buffer *script, uint64_t verb, const char *text)
{
    script_add(script, verb, text, strlen(text));
}

static void sow_http(struct seeds *seeds)
{
    static const struct {
        unsigned status;
        const char *header;
        const char *body;
    } replies[] = {{200, "X-Sentry-Rate-Limits: 1.5:error;profile_chunk:key, 9::org\r\n",
                    "\x0a\x05\x08\x01\x12\x01m"},
                   {400, "Content-Type: application/x-protobuf\r\n", "\x08\x03\x12\x01m"},
                   {500, "HTTP/1.1 500\r\n", "the key " SECRET " is unknown "},
                   {429, "x-sentry-rate-limits:1e9:\r\n", ""}};

    for (size_t choice = 0; choice < COUNT_OF(sinks); choice++) {
        struct buffer script = {0};

        for (size_t i = 0; i < COUNT_OF(replies); i++) {
            add_text(&script, HEADER, replies[i].header);
            add_text(&script, BODY, replies[i].body);
            script_add_value(&script, RETRY_AFTER, i);
            script_add_value(&script, STATUS, replies[i].status);
        }
        sow_buffer(seeds, (uint8_t)choice, &script);
    }
}

/* What Redis has yet to say, and how much of it comes at once. */
static struct cursor unsaid;
static size_t piece_size;

bool __wrap_redis_socket_open(struct redis_socket *socket, const struct redis_peer *peer,
                              struct error *error)
{
    (void)socket, (void)peer, (void)error;
    return true;
}

bool __wrap_redis_socket_is_abandoned(const struct redis_socket *socket)
{
    (void)socket;
    return false;
}

bool __wrap_redis_socket_write(struct redis_socket *socket, const void *bytes, size_t size,
                               struct error *error)
{
    (void)socket, (void)error;
    REQUIRE(!memchr(bytes, 0, size));
    return true;
}

size_t __wrap_redis_socket_read(struct redis_socket *socket, void *bytes, size_t capacity,
                                struct error *error)
{
    size_t size = MIN(cursor_left(&unsaid), MIN(piece_size, capacity));

    (void)socket;
    if (size)
        cursor_copy(&unsaid, bytes, size);
    else
        error_set(error, ERROR_FAILED, "it hung up");
    return size;
}

static void run_redis(struct cursor input, uint8_t choice)
{
    struct error error;
    struct fleet_feed *feed =
        fleet_feed_create("redis://localhost?stream=a&stream=b", choice * SECOND, &error);
    struct buffer batches = {0};

    REQUIRE(feed);
    unsaid = input;
    piece_size = 1 + (size_t)choice;
    for (int i = 0; i < 6; i++)
        REQUIRE(fleet_feed_read(feed, &batches, -1, &error) != FEED_FAILED || is_explained(&error));
    for (size_t i = 0; i < BUFFER_COUNT(&batches, struct recording); i++)
        recording_free(&BUFFER_ITEMS(&batches, struct recording)[i]);
    buffer_free(&batches);
    fleet_feed_destroy(feed);
}

/* What is in a batch is for the target `recordings`. */
static void sow_redis(struct seeds *seeds)
{
    static const char time[] = "*2\r\n$4\r\n1000\r\n$1\r\n0\r\n";
    struct buffer said = {0};

    buffer_printf(&said,
                  "%s*1\r\n*2\r\n$1\r\nb\r\n*1\r\n*2\r\n$3\r\n5-0\r\n*2\r\n$%zu\r\n%s\r\n$8\r\n"
                  "FLAMETAP\r\n*-1\r\n:1\r\n%s",
                  time, strlen(FLEET_FIELD), FLEET_FIELD, time);
    sow(seeds, 0, said.data, said.size);
    sow_buffer(seeds, 60, &said);
}

const struct fuzz_target backends_target = {
    "backends", 5 * KIB, {{run_http, sow_http, true}, {run_redis, sow_redis, false}}};
