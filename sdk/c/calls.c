/* The calls that wait for the bridge. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"
#include "text.h"

#define DEFAULT_TIMEOUT_MS 5000

static int fail(struct flametap_result *result, int error, const char *why)
{
    snprintf(result->message, sizeof result->message, "%s", why);
    return -error;
}

static unsigned timeout_of(const struct flametap_request *request)
{
    return request->timeout_ms ? request->timeout_ms : DEFAULT_TIMEOUT_MS;
}

int flametap_wait(struct flametap_status *status, unsigned timeout_ms)
{
    uint64_t deadline = clock_now() + timeout_ms * MILLISECOND;
    int error = 0;

    client_lock();
    client_rouse();
    while (timeout_ms && client.open && !client.welcomed && client_wait(&client.answered, deadline))
        continue;
    if (!client.welcomed)
        error = client.open ? -ETIMEDOUT : -ENOTCONN;
    if (status) {
        size_t size = status->size;

        memcpy(status, &client.status, size < sizeof *status ? size : sizeof *status);
        status->size = size;
    }
    client_unlock();
    return error;
}

/* NULL if there is no such kind, and for the default. */
static const char *name_of_kind(unsigned kind)
{
    static const char *const names[] = {
        [FLAMETAP_CPU] = "cpu",
        [FLAMETAP_WALL] = "wall",
        [FLAMETAP_ALLOC] = "alloc",
        [FLAMETAP_CONTENTION] = "contention",
        [FLAMETAP_EXCEPTION] = "exception",
    };

    return kind <= FLAMETAP_EXCEPTION ? names[kind] : NULL;
}

/* The caller writes the action's members, and closes two braces. */
static struct message *open_request(struct call *call, const char *action)
{
    struct message *message = &call->request;
    char id[24];

    client_lock();
    call->id = ++client.last_id;
    client_unlock();
    snprintf(id, sizeof id, "%" PRIu64, call->id);
    json_open(message, NULL, '{');
    json_put_text(message, "id", id);
    json_open(message, action, '{');
    return message;
}

static void write_export(struct call *call, const char *span_id,
                         const struct flametap_request *request)
{
    struct message *message = open_request(call, "export");

    json_open(message, "query", '{');
    json_put_text(message, "span_id", span_id);
    json_put_text(message, "kind", name_of_kind(request->kind));
    json_close(message, '}');
    json_put_text(message, "format", request->format ? request->format : "folded");
    json_put_pairs(message, "options", request->options);
    json_close(message, '}');
    json_close(message, '}');
}

static int await_reply(struct call *call, unsigned timeout_ms, struct flametap_result *result)
{
    uint64_t deadline = clock_now() + timeout_ms * MILLISECOND;
    struct call **link = &client.calls;
    int error = 0;

    client_lock();
    client_rouse();
    call->done = !client.open;
    call->place = ++client.last_place;
    call->next = client.calls;
    client.calls = call;
    if (client.open)
        pthread_cond_signal(&client.work);
    while (!call->done && client_wait(&client.answered, deadline))
        continue;
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    if (!call->done && !call->request.data && client.abandoned_count < ABANDONED_LIMIT) {
        client.abandoned[client.abandoned_count++] = call->id;
        pthread_cond_signal(&client.work);
    }
    if (!call->done)
        error = fail(result, ETIMEDOUT, "the bridge did not answer in time");
    else if (!call->reply)
        error = fail(result, ENOTCONN, client.status.message);
    client_unlock();
    return error;
}

static int read_error(const char *error, struct flametap_result *result)
{
    char code[16];

    json_text(json_member(error, "code"), code, sizeof code);
    json_text(json_member(error, "message"), result->message, sizeof result->message);
    if (strcmp(code, "not_found") == 0 || strcmp(code, "gone") == 0)
        return -ENOENT;
    if (strcmp(code, "not_profiled") == 0)
        return -ENODATA;
    return strcmp(code, "invalid") == 0 ? -EINVAL : -EIO;
}

/* Leaves the reply, if there is one, for the caller to free. */
static int exchange(struct call *call, unsigned timeout_ms, struct flametap_result *result)
{
    int error = call->request.error;

    if (error)
        fail(result, -error, error == -ENOMEM ? "out of memory" : "the request has over 64 KiB");
    else
        error = await_reply(call, timeout_ms, result);
    free(call->request.data);
    if (!error && json_member(call->reply, "error"))
        error = read_error(json_member(call->reply, "error"), result);
    return error;
}

static void read_notes(const char *notes, struct flametap_result *result)
{
    size_t size = 0;

    for (const char *note = json_first(notes); note && size + 2 < sizeof result->message;
         note = json_next(note)) {
        if (size)
            result->message[size++] = '\n';
        json_text(note, result->message + size, sizeof result->message - size);
        size = strlen(result->message);
    }
}

/* The profile is decoded in place, and on success the result owns the reply's memory. */
static int read_reply(char *reply, struct flametap_result *result)
{
    const char *file = json_member(reply, "file");
    size_t size;

    read_notes(json_member(file, "notes"), result);
    if (!json_text(json_member(file, "data"), reply, SIZE_MAX) || !base64_decode(reply, &size))
        return fail(result, EIO, "the bridge's reply holds no profile");
    result->data = reply;
    result->size = size;
    return 0;
}

int flametap_profile(const struct flametap_span *span, const struct flametap_request *request,
                     struct flametap_result *result)
{
    struct flametap_request given;
    struct call call = {0};
    uint8_t id[8];

    if (!result)
        return -EINVAL;
    *result = (struct flametap_result){0};
    if (!span || !hex_read_id(id, sizeof id, span->id))
        return fail(result, EINVAL, "the span was never begun");
    if (!options_copy(&given, sizeof given, request) || (given.kind && !name_of_kind(given.kind)))
        return fail(result, EINVAL, "the request's size or kind is wrong");
    write_export(&call, span->id, &given);

    int error = exchange(&call, timeout_of(&given), result);

    if (!error)
        error = read_reply(call.reply, result);
    if (error)
        free(call.reply);
    return error;
}

int flametap_demand(const char *kind, unsigned duration_ms, struct flametap_result *result)
{
    struct call call = {0};
    char duration[16];

    if (!result)
        return -EINVAL;
    *result = (struct flametap_result){0};
    snprintf(duration, sizeof duration, "%ums", duration_ms);

    struct message *message = open_request(&call, "demand");

    json_put_text(message, "kind", kind);
    json_put_text(message, "duration", duration);
    json_close(message, '}');
    json_close(message, '}');

    int error = exchange(&call, DEFAULT_TIMEOUT_MS, result);

    if (!error && !json_first(json_member(call.reply, "targets")))
        error = fail(result, EIO, "the bridge's reply names no target");
    free(call.reply);
    return error;
}

int flametap_profile_block(const char *name, void (*block)(void *argument), void *argument,
                           const struct flametap_request *request, struct flametap_result *result)
{
    struct flametap_span span, outer = {.internal[SPAN_KEY] = this_thread.running};
    struct flametap_request given;

    options_copy(&given, sizeof given, request);
    flametap_wait(NULL, timeout_of(&given));
    flametap_begin(&span, name, FLAMETAP(span_options, .sampled = true));
    if (block)
        block(argument);
    flametap_end(&span, NULL, false);
    if (outer.internal[SPAN_KEY])
        flametap_enter(&outer);
    return flametap_profile(&span, request, result);
}
