/* The sink for Pyroscope: pprof, inside a request of its push API. */
#include <ctype.h>
#include <openssl/evp.h>
#include <stdio.h>

#include "bridge/sinks/packing.h"
#include "bridge/sinks/poster.h"
#include "core/clock.h"
#include "core/cursor.h"
#include "core/text.h"
#include "core/units.h"
#include "core/util.h"
#include "proto/backends.pb-c.h"

#define PUSH_PATH "/push.v1.PusherService/Push"

/* Pyroscope's defaults. It takes profiles of 4 MiB, but its rate limiter lets no more than 2 MiB
 * through at once, and so would answer a larger one with 429 for ever. */
#define MAX_SIZE (1536 * KIB)
#define MAX_SAMPLES 16000
#define MAX_LABELS 30

/* A profile may itself be what makes the server fail, and must not hold up the rest for good. */
#define DEFAULT_PATIENCE (300 * SECOND)

struct pyroscope {
    struct packing packing;
    struct poster *poster;
    struct query extra; /* its tags are labels for every series */
    int64_t patience;
    int64_t failing_since; /* when the parcel being sent got its first 500 in a row, or 0 */
};

struct series {
    Backends__PushRequest__Label labels[MAX_LABELS];
    Backends__PushRequest__Label *list[MAX_LABELS];
    char names[MAX_LABELS][QUERY_MAX_TEXT];
    size_t count;
    bool named; /* the labels that are the server's own have all been added */
};

/* Names are those of Prometheus. The first label of a name stands. */
static void add_label(struct series *series, const char *key, const char *value)
{
    if (series->count == MAX_LABELS || !*key || !*value)
        return;

    char *name = series->names[series->count];
    (void)snprintf(name, sizeof series->names[0], "%s%s", isdigit((unsigned char)*key) ? "_" : "",
                   key);
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    /* Those that begin so are the server's own. */
    if (series->named && text_after(name, "__"))
        return;
    for (size_t i = 0; i < series->count; i++) {
        if (strcmp(series->names[i], name) == 0)
            return;
    }

    Backends__PushRequest__Label *label = &series->labels[series->count];
    backends__push_request__label__init(label);
    label->name = name;
    label->value = (char *)value;
    series->list[series->count++] = label;
}

static void name_series(struct series *series, const struct pyroscope *pyroscope,
                        const struct piece *piece)
{
    static const char *const names[KIND_COUNT] = {
        [KIND_CPU] = "process_cpu",      [KIND_WALL] = "wall",
        [KIND_ALLOC] = "memory",         [KIND_CONTENTION] = "mutex",
        [KIND_EXCEPTION] = "exceptions",
    };
    const struct target_info *target = piece->target;
    const struct buffer *extra = &pyroscope->extra.tags;

    series->count = 0;
    series->named = false;
    add_label(series, "__name__", names[piece->profile->kind]);
    /* Or the server would take them for running totals, as Go's are, and subtract the last. */
    if (kind_is_of_events(piece->profile->kind))
        add_label(series, "__delta__", "false");
    series->named = true;
    for (size_t i = 0; i < BUFFER_COUNT(extra, struct tag); i++)
        add_label(series, BUFFER_ITEMS(extra, struct tag)[i].key,
                  BUFFER_ITEMS(extra, struct tag)[i].value);
    add_label(series, "service_name", target->service[0] ? target->service : "unknown_service");
    add_label(series, "host", target->host);
    for (size_t i = 0; i < target->label_count; i++) {
        if (strcmp(target->labels[i].key, "service") != 0)
            add_label(series, target->labels[i].key, target->labels[i].value);
    }
}

static void write_request(struct buffer *out, struct series *labels, const struct buffer *pprof)
{
    Backends__PushRequest request = BACKENDS__PUSH_REQUEST__INIT;
    Backends__PushRequest__Series series = BACKENDS__PUSH_REQUEST__SERIES__INIT;
    Backends__PushRequest__Sample sample = BACKENDS__PUSH_REQUEST__SAMPLE__INIT;

    sample.pprof = (ProtobufCBinaryData){pprof->size, pprof->data};
    series.n_labels = labels->count;
    series.labels = labels->list;
    series.n_samples = request.n_series = 1;
    series.samples = (Backends__PushRequest__Sample *[]){&sample};
    request.series = (Backends__PushRequest__Series *[]){&series};

    uint8_t *room = buffer_extend(out, backends__push_request__get_packed_size(&request));
    if (room)
        (void)backends__push_request__pack(&request, room);
}

static size_t pack(void *state, const struct piece *piece, struct parcel *parcel)
{
    const struct pyroscope *pyroscope = state;
    struct profile profile = *piece->profile;
    struct piece dated = *piece;
    struct buffer pprof = {0};
    struct series series;
    uint32_t size = 0;

    /* Two profiles of one series and one millisecond would be taken for copies of each other. */
    profile.start = piece->window->time.start + (int64_t)piece->number * MILLISECOND;
    profile.end = profile.start + (piece->profile->end - piece->profile->start);
    dated.profile = &profile;
    packing_write(&pyroscope->packing, &dated, &pprof);
    parcel->body.failed = pprof.failed;
    if (!pprof.failed) {
        /* Limits are on the size before compression, with which gzip ends. */
        struct cursor trailer = cursor_over(pprof.data + pprof.size - sizeof size, sizeof size);

        size = cursor_u32(&trailer);
        name_series(&series, pyroscope, piece);
        write_request(&parcel->body, &series, &pprof);
    }
    buffer_free(&pprof);
    return size;
}

static void collect(void *state, struct sink *sink, const struct window *window)
{
    packing_collect(&((struct pyroscope *)state)->packing, state, sink, window,
                    KIND_BIT(KIND_DEFAULT) | KINDS_OF_EVENTS);
}

static struct receipt push(void *state, struct parcel *parcel, int interrupt)
{
    struct pyroscope *pyroscope = state;
    struct reply reply = poster_post(pyroscope->poster, &parcel->body, interrupt);
    struct receipt receipt = {.type = RECEIPT_REFUSED, .pause = reply.retry_after};

    if (reply.status != 500)
        pyroscope->failing_since = 0;
    else if (!parcel->attempts || !pyroscope->failing_since)
        pyroscope->failing_since = clock_now();
    if (reply_is_good(reply))
        return (struct receipt){.type = RECEIPT_TAKEN};
    if (reply.status == 500 && clock_now() - pyroscope->failing_since > pyroscope->patience)
        receipt.type = RECEIPT_SPENT;
    else if (!reply.status || reply.status == 408 || reply.status == 429 || reply.status >= 500)
        receipt.type = RECEIPT_RETRY;
    poster_explain(pyroscope->poster, buffer_borrow_text(reply.body), &receipt.reason);
    return receipt;
}

/* USER:PASSWORD, or else a token. */
static bool authorize(struct poster *poster, const char *credentials, struct error *error)
{
    size_t length = strlen(credentials);
    struct buffer value = {0};

    if (strchr(credentials, ':')) {
        buffer_append_text(&value, "Basic ");
        if (buffer_reserve(&value, length / 3 * 4 + 5))
            value.size += (size_t)EVP_EncodeBlock(value.data + value.size,
                                                  (const uint8_t *)credentials, (int)length);
    } else {
        buffer_printf(&value, "Bearer %s", credentials);
    }

    bool added = poster_add_header(poster, "Authorization", buffer_borrow_text(&value), error) &&
                 poster_keep_secret(poster, buffer_borrow_text(&value), error) &&
                 (!value.failed || error_no_memory(error));
    buffer_free(&value);
    return added;
}

static bool open_pyroscope(void *state, const struct sink_spec *spec, struct error *error)
{
    struct pyroscope *pyroscope = state;
    const char *tenant = tags_find(&spec->options, "tenant");
    const char *label = tags_find(&spec->options, "label");
    const char *patience = tags_find(&spec->options, "patience");

    /* Any label of a sample but its ids would make a series of its own, and those are limited. */
    pyroscope->packing = (struct packing){.pack = pack,
                                          .max_size = MAX_SIZE,
                                          .max_rows = MAX_SAMPLES,
                                          .scales = true,
                                          .spares_spans = true,
                                          .options.labels = LABELS_IDS};
    if (label && !query_set(&pyroscope->extra, "tag", label, error))
        return error_set(error, error->code, "label%s", strchr(error->text, ':'));
    pyroscope->patience = DEFAULT_PATIENCE;
    if (patience && !units_read_duration(patience, &pyroscope->patience, error))
        return error_set(error, error->code, "patience: %s", error->text);
    if (!packing_open(&pyroscope->packing, spec, "pprof", error))
        return false;
    pyroscope->poster = poster_create(spec, error, "%s" PUSH_PATH, spec->url.path);
    return pyroscope->poster &&
           poster_add_header(pyroscope->poster, "Content-Type", "application/proto", error) &&
           poster_add_header(pyroscope->poster, "Connect-Protocol-Version", "1", error) &&
           (!tenant || poster_add_header(pyroscope->poster, "X-Scope-OrgID", tenant, error)) &&
           (!spec->credentials || authorize(pyroscope->poster, spec->credentials, error));
}

static void close_pyroscope(void *state)
{
    struct pyroscope *pyroscope = state;

    packing_close(&pyroscope->packing);
    poster_destroy(pyroscope->poster);
    query_free(&pyroscope->extra);
}

const struct sink_kind sink_pyroscope = {
    .name = "pyroscope",
    .options = (const char *const[]){"tenant", "label", "patience", "max_size", "scale", NULL},
    .variable = "FLAMETAP_PYROSCOPE_AUTH",
    .interval = 15 * SECOND,
    .state_size = sizeof(struct pyroscope),
    .open = open_pyroscope,
    .collect = collect,
    .send = push,
    .close = close_pyroscope,
};
