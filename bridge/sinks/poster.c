/* An HTTP client that posts to one URL. */
#include "bridge/sinks/poster.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

#include "bridge/sinks/libcurl.h"
#include "core/clock.h"
#include "core/heap.h"
#include "core/text.h"
#include "core/util.h"
#include "core/version.h"

#define CONNECT_SECONDS 10L
#define POST_SECONDS 30L

#define MAX_BODY (4 * KIB)
#define MAX_HEADERS (32 * KIB)
#define LONGEST_PAUSE 86400 /* seconds */
#define LONGEST_QUOTE 200

/* A message that shares this many bytes in a row with a secret is taken to give it away. */
#define TELLTALE 6

struct poster {
    const struct sink_spec *spec;
    struct libcurl curl;
    struct buffer url;
    struct curl_slist *headers;
    struct buffer secrets; /* each with its terminator */
    CURLM *multi;          /* these two are made at the first post */
    CURL *easy;

    /* Of the last post. */
    CURLcode result;
    char detail[CURL_ERROR_SIZE];
    long status;
    struct buffer reply_headers; /* each with a terminator in place of its end of line */
    struct buffer body;
};

static bool is_token(const char *name)
{
    for (const char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    }
    return *name;
}

bool poster_add_header(struct poster *poster, const char *name, const char *value,
                       struct error *error)
{
    struct buffer line = {0};

    if (!is_token(name) || strpbrk(value, "\r\n"))
        return error_set(error, ERROR_INVALID, "it does not make a valid header");
    buffer_printf(&line, "%s: %s", name, value);

    const char *text = buffer_borrow_text(&line);
    struct curl_slist *headers =
        line.failed ? NULL : poster->curl.slist_append(poster->headers, text);
    buffer_free(&line);
    if (headers)
        poster->headers = headers;
    return headers || error_no_memory(error);
}

bool poster_keep_secret(struct poster *poster, const char *secret, struct error *error)
{
    return buffer_append(&poster->secrets, secret, strlen(secret) + 1) || error_no_memory(error);
}

static bool set_up(struct poster *poster, const char *path, struct error *error)
{
    const struct sink_spec *spec = poster->spec;
    bool secure = strcmp(spec->url.scheme, "https") == 0;

    if (!secure && strcmp(spec->url.scheme, "http") != 0)
        return error_set(error, ERROR_INVALID,
                         "its URL must begin with https://HOST or http://HOST");
    if (spec->authority && !secure)
        return error_set(error, ERROR_INVALID, "ca: it has no use without https://");
    url_write_site(&poster->url, &spec->url);
    buffer_append(&poster->url, path, strlen(path) + 1);
    if (poster->url.failed ||
        (spec->credentials && !poster_keep_secret(poster, spec->credentials, error)))
        return error_no_memory(error);
    /* With no value, it removes the header with which libcurl waits a second for leave to send. */
    return libcurl_load(&poster->curl, error) && poster_add_header(poster, "Expect", "", error);
}

struct poster *poster_create(const struct sink_spec *spec, struct error *error, const char *path,
                             ...)
{
    struct poster *poster = heap_calloc(1, sizeof *poster);
    char *formatted = NULL;
    va_list arguments;

    va_start(arguments, path);
    if (!poster || vasprintf(&formatted, path, arguments) < 0) {
        va_end(arguments);
        free(poster);
        error_no_memory(error);
        return NULL;
    }
    va_end(arguments);
    poster->spec = spec;
    if (!set_up(poster, formatted, error)) {
        poster_destroy(poster);
        poster = NULL;
    }
    free(formatted);
    return poster;
}

void poster_destroy(struct poster *poster)
{
    if (!poster)
        return;
    if (poster->easy)
        poster->curl.easy_cleanup(poster->easy);
    if (poster->multi)
        (void)poster->curl.multi_cleanup(poster->multi);
    if (poster->headers)
        poster->curl.slist_free_all(poster->headers);
    buffer_free(&poster->url);
    buffer_free(&poster->secrets);
    buffer_free(&poster->reply_headers);
    buffer_free(&poster->body);
    free(poster);
}

static size_t take_body(char *bytes, size_t one, size_t size, void *context)
{
    struct poster *poster = context;

    (void)one;
    buffer_append(&poster->body, bytes, MIN(size, MAX_BODY - poster->body.size));
    return size;
}

static size_t take_header(char *line, size_t one, size_t size, void *context)
{
    struct buffer *headers = &((struct poster *)context)->reply_headers;
    size_t length = strnlen(line, size);

    (void)one;
    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    if (headers->size + length < MAX_HEADERS && buffer_reserve(headers, length + 1)) {
        buffer_append(headers, line, length);
        buffer_append_byte(headers, '\0');
    }
    return size;
}

/* The peer's certificate and name are verified unless libcurl is told otherwise. */
static bool make_handles(struct poster *poster)
{
    const struct libcurl *curl = &poster->curl;
    const char *authority = poster->spec->authority;

    poster->multi = poster->multi ? poster->multi : curl->multi_init();
    if (poster->easy || !poster->multi)
        return poster->easy != NULL;

    CURL *easy = poster->easy = curl->easy_init();
    if (!easy)
        return false;
    (void)curl->easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    (void)curl->easy_setopt(easy, CURLOPT_URL, poster->url.data);
    (void)curl->easy_setopt(easy, CURLOPT_USERAGENT, "flametap/" FLAMETAP_VERSION);
    (void)curl->easy_setopt(easy, CURLOPT_HTTPHEADER, poster->headers);
    (void)curl->easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    (void)curl->easy_setopt(easy, CURLOPT_TIMEOUT, POST_SECONDS);
    (void)curl->easy_setopt(easy, CURLOPT_ERRORBUFFER, poster->detail);
    (void)curl->easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    (void)curl->easy_setopt(easy, CURLOPT_WRITEDATA, poster);
    (void)curl->easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    (void)curl->easy_setopt(easy, CURLOPT_HEADERDATA, poster);
    /* A proxy's loopback is not ours. */
    if (address_is_loopback(&poster->spec->url.address))
        (void)curl->easy_setopt(easy, CURLOPT_NOPROXY, "*");
    if (authority) {
        (void)curl->easy_setopt(easy, CURLOPT_CAINFO, authority);
        (void)curl->easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    return true;
}

static CURLcode transfer(struct poster *poster, int interrupt)
{
    const struct libcurl *curl = &poster->curl;
    struct curl_waitfd stop = {interrupt, CURL_WAIT_POLLIN, 0};
    CURLMcode failure = curl->multi_add_handle(poster->multi, poster->easy);
    int left = 1;

    while (!failure && left && !stop.revents) {
        failure = curl->multi_perform(poster->multi, &left);
        if (!failure && left)
            failure = curl->multi_poll(poster->multi, &stop, 1, 1000, NULL);
    }

    const CURLMsg *done = curl->multi_info_read(poster->multi, &left);
    CURLcode result = done ? done->data.result : CURLE_OUT_OF_MEMORY;
    if (!done && stop.revents) {
        result = CURLE_ABORTED_BY_CALLBACK;
        (void)snprintf(poster->detail, sizeof poster->detail, "the sink had to stop first");
    }
    (void)curl->multi_remove_handle(poster->multi, poster->easy);
    return result;
}

struct reply poster_post(struct poster *poster, const struct buffer *body, int interrupt)
{
    const struct libcurl *curl = &poster->curl;
    curl_off_t seconds = 0;

    buffer_clear(&poster->reply_headers);
    buffer_clear(&poster->body);
    poster->detail[0] = '\0';
    poster->status = 0;
    poster->result = CURLE_OUT_OF_MEMORY;
    if (make_handles(poster)) {
        (void)curl->easy_setopt(poster->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
        (void)curl->easy_setopt(poster->easy, CURLOPT_POSTFIELDS, body->data);
        poster->result = transfer(poster, interrupt);
    }
    /* A status counts even if the rest of the reply never came. */
    if (poster->result != CURLE_OUT_OF_MEMORY && poster->reply_headers.size) {
        (void)curl->easy_getinfo(poster->easy, CURLINFO_RESPONSE_CODE, &poster->status);
        (void)curl->easy_getinfo(poster->easy, CURLINFO_RETRY_AFTER, &seconds);
    }
    if (poster->status < 200)
        poster->status = 0;
    return (struct reply){(unsigned)poster->status, MIN(MAX(seconds, 0), LONGEST_PAUSE) * SECOND,
                          &poster->body};
}

bool poster_probe(struct poster *poster, const struct buffer *probe, int interrupt,
                  struct receipt *receipt)
{
    struct reply reply = poster_post(poster, probe, interrupt);

    if (reply.status && reply.status != 429 && reply.status < 500)
        return true;
    *receipt = (struct receipt){.type = RECEIPT_RETRY, .pause = reply.retry_after};
    poster_explain(poster, "", &receipt->reason);
    return false;
}

const char *poster_header(const struct poster *poster, const char *name, size_t index)
{
    const struct buffer *headers = &poster->reply_headers;
    size_t length = strlen(name);

    for (size_t at = 0; at < headers->size; at += strlen((char *)headers->data + at) + 1) {
        const char *line = (const char *)headers->data + at;

        if (strncasecmp(line, name, length) == 0 && line[length] == ':' && index-- == 0)
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

static bool holds_secret(const struct poster *poster, const char *message)
{
    const struct buffer *secrets = &poster->secrets;

    for (size_t at = 0, length; at < secrets->size; at += length + 1) {
        const char *secret = (const char *)secrets->data + at;

        length = strlen(secret);
        for (size_t i = 0, run = MIN(length, TELLTALE); run && i + run <= length; i++) {
            if (memmem(message, strlen(message), secret + i, run))
                return true;
        }
    }
    return false;
}

void poster_explain(const struct poster *poster, const char *message, struct error *reason)
{
    long status = poster->status;
    char quote[LONGEST_QUOTE];
    size_t length = text_clean(quote, sizeof quote, message, strlen(message));

    while (length && quote[length - 1] == ' ')
        quote[--length] = '\0';
    /* libcurl quotes a proxy's URL that it cannot read, with the password. */
    if (!status && (!poster->detail[0] || strchr(poster->detail, '@')))
        error_set(reason, ERROR_FAILED, "%s", poster->curl.easy_strerror(poster->result));
    else if (!status)
        error_set(reason, ERROR_FAILED, "%s%s", poster->detail,
                  poster->result == CURLE_PEER_FAILED_VERIFICATION
                      ? "; check the host's name, or name its authority with ca="
                      : "");
    else if (status == 401 || status == 403)
        error_set(reason, ERROR_FAILED, "it answered %ld; check the credentials in %s", status,
                  poster->spec->url.user[0] ? "its URL" : poster->spec->variable);
    else if (status >= 300 && status < 400)
        error_set(reason, ERROR_FAILED, "it answered %ld, a redirect; give the final URL", status);
    else if (status == 413)
        error_set(reason, ERROR_FAILED, "it answered 413, too large; give a smaller max_size=");
    else if (!length || holds_secret(poster, message))
        error_set(reason, ERROR_FAILED, "it answered %ld", status);
    else
        error_set(reason, ERROR_FAILED, "it answered %ld: %s", status, quote);
}
