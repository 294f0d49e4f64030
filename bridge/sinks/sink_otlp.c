/* The sink for OpenTelemetry: profiles by OTLP over HTTP, as protobuf. */
#include <stdlib.h>

#include "bridge/sinks/packing.h"
#include "bridge/sinks/poster.h"
#include "core/clock.h"
#include "core/deflate.h"
#include "core/util.h"
#include "proto/backends.pb-c.h"

#define PROFILES_PATH "/v1development/profiles"

/* Over HTTP the limit is 20 MiB, but a collector may pass it on by gRPC, whose limit is this. */
#define MAX_SIZE (4 * MIB)

struct otlp {
    struct packing packing;
    struct poster *poster;
    struct buffer empty_request; /* compressed */
    bool failing;                /* it has failed on a request that may not be sent again */
};

static size_t pack(void *state, const struct piece *piece, struct parcel *parcel)
{
    struct buffer request = {0};

    packing_write(&((struct otlp *)state)->packing, piece, &request);
    deflate_append(&parcel->body, request.data, request.size);
    parcel->body.failed |= request.failed;

    size_t size = request.size;
    buffer_free(&request);
    return size;
}

static void collect(void *state, struct sink *sink, const struct window *window)
{
    packing_collect(&((struct otlp *)state)->packing, state, sink, window,
                    KIND_BIT(KIND_DEFAULT) | KINDS_OF_EVENTS);
}

/* The backend does not say which profiles it rejected, so all of the parcel counts as refused. */
static struct receipt read_success(const struct otlp *otlp, const struct buffer *body)
{
    Backends__ExportResponse *response =
        backends__export_response__unpack(NULL, body->size, body->data);
    const Backends__ExportResponse__PartialSuccess *partial =
        response ? response->partial_success : NULL;
    struct receipt receipt = {.type = RECEIPT_TAKEN};

    if (partial && partial->rejected_profiles > 0)
        receipt.type = RECEIPT_REFUSED;
    if (partial && (partial->rejected_profiles > 0 || partial->error_message[0]))
        poster_explain(otlp->poster,
                       partial->error_message[0] ? partial->error_message
                                                 : "profiles were rejected",
                       &receipt.reason);
    backends__export_response__free_unpacked(response, NULL);
    return receipt;
}

static struct receipt read_failure(const struct otlp *otlp, struct reply reply)
{
    const char *type = poster_header(otlp->poster, "Content-Type", 0);
    bool is_status = type && strstr(type, "protobuf");
    Backends__Status *status =
        is_status ? backends__status__unpack(NULL, reply.body->size, reply.body->data) : NULL;
    const char *message = is_status ? "" : buffer_borrow_text(reply.body);
    struct receipt receipt = {.type = reply.status >= 500 ? RECEIPT_SPENT : RECEIPT_REFUSED,
                              .pause = reply.retry_after};

    /* The specification forbids retrying after any other answer. */
    if (!reply.status || reply.status == 429 || (reply.status >= 502 && reply.status <= 504))
        receipt.type = RECEIPT_RETRY;
    if (reply.status == 404)
        message = "a collector serves profiles only with the gate service.profilesSupport and a "
                  "pipeline for them";
    poster_explain(otlp->poster, status ? status->message : message, &receipt.reason);
    backends__status__free_unpacked(status, NULL);
    return receipt;
}

static struct receipt post(void *state, struct parcel *parcel, int interrupt)
{
    struct otlp *otlp = state;
    struct receipt receipt;

    if (otlp->failing && !poster_probe(otlp->poster, &otlp->empty_request, interrupt, &receipt))
        return receipt;

    struct reply reply = poster_post(otlp->poster, &parcel->body, interrupt);
    receipt = reply_is_good(reply) ? read_success(otlp, reply.body) : read_failure(otlp, reply);
    otlp->failing = receipt.type == RECEIPT_SPENT;
    return receipt;
}

static char *trim(char *text)
{
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text + strspn(text, " ");
}

/* NAME=VALUE,NAME=VALUE, with %XX in the values. */
static bool add_headers(struct poster *poster, const struct sink_spec *spec, struct error *error)
{
    char *copy = strdup(spec->credentials);
    bool valid = true;

    if (!copy)
        return error_no_memory(error);
    for (char *rest = copy; rest && valid;) {
        char *value = strsep(&rest, ",");
        const char *name = trim(strsep(&value, "="));

        if (value)
            value = trim(value);
        if (*name || value)
            valid = value && url_decode(value) && poster_add_header(poster, name, value, error) &&
                    poster_keep_secret(poster, value, error);
    }
    free(copy);
    return valid ||
           error_set(error, ERROR_INVALID,
                     "%s must hold headers, as in Authorization=Bearer%%20TOKEN,Name=value",
                     spec->variable);
}

static bool open_otlp(void *state, const struct sink_spec *spec, struct error *error)
{
    struct otlp *otlp = state;
    const char *path = spec->url.path;
    const char *signal = strstr(path, PROFILES_PATH);
    bool whole = signal && strcmp(signal, PROFILES_PATH) == 0;

    otlp->packing = (struct packing){.pack = pack, .max_size = MAX_SIZE};
    if (!packing_open(&otlp->packing, spec, "otlp", error))
        return false;
    deflate_append(&otlp->empty_request, "", 0);
    otlp->poster = poster_create(spec, error, "%s%s", path, whole ? "" : PROFILES_PATH);
    return otlp->poster &&
           poster_add_header(otlp->poster, "Content-Type", "application/x-protobuf", error) &&
           poster_add_header(otlp->poster, "Content-Encoding", "gzip", error) &&
           (!spec->credentials || add_headers(otlp->poster, spec, error)) &&
           (!otlp->empty_request.failed || error_no_memory(error));
}

static void close_otlp(void *state)
{
    struct otlp *otlp = state;

    packing_close(&otlp->packing);
    poster_destroy(otlp->poster);
    buffer_free(&otlp->empty_request);
}

const struct sink_kind sink_otlp = {
    .name = "otlp",
    .options = (const char *const[]){"release", "environment", "labels", "max_size", "scale", NULL},
    .variable = "OTEL_EXPORTER_OTLP_HEADERS",
    .url_variable = "OTEL_EXPORTER_OTLP_ENDPOINT",
    .interval = 10 * SECOND,
    .state_size = sizeof(struct otlp),
    .open = open_otlp,
    .collect = collect,
    .send = post,
    .close = close_otlp,
};
