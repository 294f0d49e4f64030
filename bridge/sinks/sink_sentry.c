/* The sink for Sentry: chunks of continuous profiles, each in an envelope. */
#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>

#include "bridge/sinks/packing.h"
#include "bridge/sinks/poster.h"
#include "core/clock.h"
#include "core/deflate.h"
#include "core/text.h"
#include "core/util.h"
#include "core/version.h"
#include "proto/json.h"

/* Sentry takes 50 MiB and 66 s. These stay well within that, and within our own memory. */
#define MAX_SIZE (20 * MIB)
#define MAX_SAMPLES 100000
#define MAX_DURATION (60 * SECOND)

#define CATEGORY "profile_chunk"
#define PLATFORM_KEY "\"platform\":"
#define DEFAULT_PAUSE (60 * SECOND)
#define LONGEST_PAUSE 86400.0 /* seconds */

/* What Sentry wants to be told after it has failed on an envelope. */
#define LOSS_REPORT                                                                                \
    "{}\n{\"type\":\"client_report\"}\n{\"discarded_events\":[{\"reason\":\"send_error\","         \
    "\"category\":\"" CATEGORY "\",\"quantity\":1}]}\n"

struct sentry {
    struct packing packing;
    struct poster *poster;
    struct buffer loss_report; /* compressed */
    bool owes_report;
};

static void add_item(struct buffer *envelope, const char *chunk)
{
    /* Only ids come before it. To parse the whole chunk would take many times its size. */
    const char *member = strstr(chunk, PLATFORM_KEY);
    json_t *parsed = member ? json_loads(member + strlen(PLATFORM_KEY),
                                         JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL)
                            : NULL;
    const char *platform = json_string_value(parsed);

    envelope->failed |= !platform;
    buffer_printf(envelope,
                  "{\"type\":\"profile_chunk\",\"length\":%zu,\"platform\":", strlen(chunk));
    json_write_text(envelope, platform ? platform : "");
    buffer_printf(envelope, "}\n%s\n", chunk);
    json_decref(parsed);
}

static size_t pack(void *state, const struct piece *piece, struct parcel *parcel)
{
    const struct sentry *sentry = state;
    struct buffer chunks = {0};
    struct buffer envelope = {0};

    packing_write(&sentry->packing, piece, &chunks);
    buffer_append_text(&envelope, "{}\n");
    for (char *rest = (char *)buffer_borrow_text(&chunks); rest && *rest;)
        add_item(&envelope, strsep(&rest, "\n"));
    deflate_append(&parcel->body, envelope.data, envelope.size);
    parcel->body.failed |= chunks.failed || envelope.failed;

    size_t size = envelope.size;
    buffer_free(&chunks);
    buffer_free(&envelope);
    return size;
}

static void collect(void *state, struct sink *sink, const struct window *window)
{
    packing_collect(&((struct sentry *)state)->packing, state, sink, window, KIND_BIT(KIND_WALL));
}

/* `categories` has semicolons between, and ends at a colon. An empty list is all of them. */
static bool names_ours(const char *categories)
{
    const char *end = categories + strcspn(categories, ":,");
    bool empty = true;

    for (const char *name = categories; name < end; name++) {
        name += strspn(name, " ");

        size_t length = strcspn(name, " ;:,");
        if (length == strlen(CATEGORY) && text_after(name, CATEGORY))
            return true;
        empty &= length == 0;
        name += length;
    }
    return empty;
}

/* The header is a list of SECONDS:CATEGORIES:..., and may come with any status. */
static int64_t read_limits(const char *header)
{
    double longest = 0;

    for (const char *limit = header; *limit; limit += *limit == ',') {
        char *rest;
        double seconds = strtod(limit, &rest);

        rest += strspn(rest, " ");
        if (*rest == ':' && seconds > longest && names_ours(rest + 1))
            longest = MIN(seconds, LONGEST_PAUSE);
        limit += strcspn(limit, ",");
    }
    return (int64_t)(longest * (double)SECOND);
}

static int64_t pause_of(const struct sentry *sentry, struct reply reply)
{
    int64_t pause = 0;
    size_t count = 0;

    for (const char *header;
         (header = poster_header(sentry->poster, "X-Sentry-Rate-Limits", count)); count++) {
        int64_t limit = read_limits(header);

        pause = MAX(pause, limit);
    }
    if (pause || reply.status != 429)
        return pause;
    return reply.retry_after ? reply.retry_after : DEFAULT_PAUSE;
}

/* Sentry forbids sending an envelope again once it has answered, whatever it said. */
static struct receipt post(void *state, struct parcel *parcel, int interrupt)
{
    struct sentry *sentry = state;
    struct receipt receipt = {.type = RECEIPT_TAKEN};

    if (sentry->owes_report &&
        !poster_probe(sentry->poster, &sentry->loss_report, interrupt, &receipt))
        return receipt;

    struct reply reply = poster_post(sentry->poster, &parcel->body, interrupt);
    sentry->owes_report = reply.status >= 500;
    receipt.pause = pause_of(sentry, reply);
    if (reply_is_good(reply))
        return receipt;
    receipt.type = reply.status == 429 || reply.status >= 500 ? RECEIPT_SPENT : RECEIPT_REFUSED;
    if (!reply.status)
        receipt.type = RECEIPT_RETRY;
    poster_explain(sentry->poster, buffer_borrow_text(reply.body), &receipt.reason);
    return receipt;
}

static bool is_key(const char *key)
{
    while (isalnum((unsigned char)*key) || *key == '-' || *key == '_')
        key++;
    return !*key;
}

static bool authorize(struct poster *poster, const struct sink_spec *spec, struct error *error)
{
    const char *key = spec->url.user[0] ? spec->url.user : spec->credentials;
    char value[256];

    if (!key)
        return error_set(error, ERROR_INVALID,
                         "its URL must be a DSN, https://KEY@HOST/PROJECT, or %s must hold the key",
                         spec->variable);
    if (!is_key(key) || strlen(key) > sizeof value / 2)
        return error_set(error, ERROR_INVALID,
                         "that is no key; the key is the part of a DSN between :// and @");
    (void)snprintf(value, sizeof value,
                   "Sentry sentry_version=7, sentry_client=flametap/%s, sentry_key=%s",
                   FLAMETAP_VERSION, key);
    return poster_add_header(poster, "X-Sentry-Auth", value, error) &&
           poster_keep_secret(poster, key, error);
}

/* As Sentry's own SDKs take them. */
static bool inherit(struct format_options *options, const char *name, const char *variable,
                    struct error *error)
{
    const char *value = getenv(variable);

    return !value || format_options_set(options, name, value, error) ||
           error_set(error, error->code, "%s%s", variable, strchr(error->text, ':'));
}

static bool open_sentry(void *state, const struct sink_spec *spec, struct error *error)
{
    struct sentry *sentry = state;
    const char *path = spec->url.path;
    const char *project = text_base_name(path);

    sentry->packing = (struct packing){.pack = pack,
                                       .max_size = MAX_SIZE,
                                       .max_samples = MAX_SAMPLES,
                                       .max_duration = MAX_DURATION,
                                       .each_target = true,
                                       .counts = true};
    if (!*project)
        return error_set(error, ERROR_INVALID,
                         "its URL lacks the project; give the whole DSN, https://KEY@HOST/PROJECT");
    if (!inherit(&sentry->packing.options, "release", "SENTRY_RELEASE", error) ||
        !inherit(&sentry->packing.options, "environment", "SENTRY_ENVIRONMENT", error) ||
        !packing_open(&sentry->packing, spec, "sentry-chunk", error))
        return false;
    deflate_append(&sentry->loss_report, LOSS_REPORT, strlen(LOSS_REPORT));
    sentry->poster =
        poster_create(spec, error, "%.*sapi/%s/envelope/", (int)(project - path), path, project);
    return sentry->poster && authorize(sentry->poster, spec, error) &&
           poster_add_header(sentry->poster, "Content-Type", "application/x-sentry-envelope",
                             error) &&
           poster_add_header(sentry->poster, "Content-Encoding", "gzip", error) &&
           (!sentry->loss_report.failed || error_no_memory(error));
}

static void close_sentry(void *state)
{
    struct sentry *sentry = state;

    packing_close(&sentry->packing);
    poster_destroy(sentry->poster);
    buffer_free(&sentry->loss_report);
}

const struct sink_kind sink_sentry = {
    .name = "sentry",
    .options =
        (const char *const[]){"release", "environment", "platform", "in_app", "max_size", NULL},
    .variable = "FLAMETAP_SENTRY_AUTH",
    .url_variable = "SENTRY_DSN",
    .interval = 10 * SECOND,
    .longest_interval = MAX_DURATION,
    .only_time = "Sentry's profiles hold only samples of CPU or wall time",
    .takes_user = true,
    .state_size = sizeof(struct sentry),
    .open = open_sentry,
    .collect = collect,
    .send = post,
    .close = close_sentry,
};
