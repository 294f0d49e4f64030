/* Sentry's sample formats: version 1 is one transaction's, and version 2 is a series of chunks. */
#include "proto/format.h"

#include <inttypes.h>

#include "core/text.h"
#include "core/util.h"
#include "core/version.h"
#include "proto/json.h"
#include "proto/sentry_payload.h"

#define CHUNK_TIME (60 * SECOND)
#define LONGEST_CHUNK (66 * SECOND)
#define CHUNK_SIZE (40 * MIB)
#define SAMPLE_SIZE 160 /* at most, with an idle one */
#define MOST_SAMPLES 1000000

#if defined(__aarch64__)
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "x86_64"
#endif

static const char *first_set(const char *text, const char *otherwise)
{
    return text && text[0] ? text : otherwise;
}

static void write_origin(struct buffer *out, const struct payload *payload)
{
    const struct format_options *options = payload->options;
    const struct link *link = payload->link;
    const char *version = link_label(link, "service.version");
    struct buffer release = {0};

    buffer_printf(&release, "%s%s%s", first_set(link_label(link, "service"), "unknown"),
                  version ? "@" : "", first_set(version, ""));
    sentry_write_member(out, "platform", first_set(options->platform, payload->platform->sentry));
    sentry_write_member(out, "release", first_set(options->release, buffer_borrow_text(&release)));
    sentry_write_member(
        out, "environment",
        first_set(options->environment, first_set(link_label(link, "deployment.environment.name"),
                                                  link_label(link, "deployment.environment"))));
    buffer_append_text(out, ",\"client_sdk\":{\"name\":\"flametap\",\"version\":\"" FLAMETAP_VERSION
                            "\"}");
    out->failed |= release.failed;
    buffer_free(&release);
}

/* An id that is the same whenever the same samples are written, so that a backend can tell a
 * repeat. */
static struct hex_id derive_id(const char *purpose, const struct payload *payload,
                               const struct buffer *samples)
{
    const struct link_target *target = payload->link->target;
    uint64_t digest = hash_text(profiler_id_of(target->host, target->pid, target->started).text,
                                payload->profile->kind);

    for (size_t i = 0; i < BUFFER_COUNT(samples, struct sentry_sample); i++) {
        const struct sentry_sample *sample = &BUFFER_ITEMS(samples, struct sentry_sample)[i];

        digest = hash_bytes(
            (uint64_t[]){(uint64_t)sample->time, payload_thread_id(payload, sample->thread)},
            2 * sizeof(uint64_t), digest);
    }
    return hex_id_derive(purpose, &digest, sizeof digest);
}

static void write_transaction(struct buffer *out, const struct payload *payload,
                              const struct buffer *samples)
{
    const struct link_transaction *transaction = &payload->link->transaction;
    const struct format_options *options = payload->options;
    struct hex_id trace = derive_id("trace", payload, samples);
    char span[2 * sizeof transaction->span_id + 1] = "";

    if (id_is_set(transaction->trace_id, sizeof transaction->trace_id))
        text_to_hex(trace.text, transaction->trace_id, sizeof transaction->trace_id);
    if (id_is_set(transaction->span_id, sizeof transaction->span_id))
        text_to_hex(span, transaction->span_id, sizeof transaction->span_id);
    buffer_printf(out, ",\"transaction\":{\"active_thread_id\":\"%" PRIu64 "\"",
                  payload_thread_id(payload, payload->active));
    sentry_write_member(
        out, "id",
        first_set(options->transaction_id.text, derive_id("transaction", payload, samples).text));
    sentry_write_member(
        out, "name",
        first_set(options->title, first_set(transaction->name, format_options_title(options))));
    sentry_write_member(out, "trace_id", trace.text);
    sentry_write_member(out, "segment_id", span);
    buffer_append_text(out, "},\"transaction_tags\":{");
    for (size_t i = 0; i < transaction->tag_count; i++) {
        buffer_append(out, ",", i > 0);
        json_write_text(out, transaction->tags[i].key);
        buffer_append_byte(out, ':');
        json_write_text(out, transaction->tags[i].value);
    }
    buffer_append_byte(out, '}');
}

/* The first transaction of a profile of transactions, else the first target. */
static uint32_t main_link(const struct profile *profile)
{
    for (uint32_t i = 1; profile->transactions && i < links_count(profile); i++) {
        if (link_has_transaction(links_at(profile, i)))
            return i;
    }
    return links_count(profile) > 1;
}

/* Fills `samples` with those that fit in a version 1 profile, and returns when it starts. */
static int64_t make_first_samples(struct buffer *samples, const struct profile *profile,
                                  const struct format_options *options, uint32_t active)
{
    sentry_samples_make(samples, profile, options, active);

    const struct sentry_sample *items = BUFFER_ITEMS(samples, struct sentry_sample);
    size_t count = BUFFER_COUNT(samples, struct sentry_sample);
    int64_t start = count ? items[0].time : 0;

    if (profile->transactions && profile_is_dated(profile) &&
        start - profile->start < SENTRY_LONGEST_PROFILE / 2)
        start = profile->start;
    start -= start % MILLISECOND;
    while (count && items[count - 1].time - start >= SENTRY_LONGEST_PROFILE)
        count--;
    samples->size = count * sizeof *items;
    return start;
}

void sentry_write(struct buffer *out, const struct profile *profile,
                  const struct format_options *options)
{
    struct payload payload = payload_make(profile, options, main_link(profile));
    struct buffer samples = {0};

    payload.active = sentry_samples_busiest(profile);

    int64_t start = make_first_samples(&samples, profile, options, payload.active);
    sentry_samples_end_profile(&samples, start + SENTRY_LONGEST_PROFILE);
    buffer_append_text(out, "{\"version\":\"1\"");
    sentry_write_member(
        out, "event_id",
        first_set(options->event_id.text, derive_id("event", &payload, &samples).text));
    sentry_write_member(out, "timestamp", units_write_time(start).text);
    write_origin(out, &payload);
    buffer_append_text(out, ",\"device\":{\"architecture\":\"" ARCHITECTURE
                            "\"},\"os\":{\"name\":\"Linux\",\"version\":\"unknown\"}");
    write_transaction(out, &payload, &samples);
    payload_write_samples(out, &payload, &samples, start);
    buffer_free(&samples);
    payload_free(&payload);
}

/* How many of the samples go into the next chunk. It takes a last one that would be left alone. */
static size_t fill_chunk(struct payload *payload, const struct sentry_sample *samples, size_t count)
{
    size_t taken = 0;

    for (; taken < count && samples[taken].owner == samples[0].owner; taken++) {
        int64_t elapsed = samples[taken].time - samples[0].time;
        bool last = taken + 1 == count || samples[taken + 1].owner != samples[0].owner;

        if (elapsed >= (last ? LONGEST_CHUNK - SECOND : CHUNK_TIME) ||
            (!last &&
             taken * SAMPLE_SIZE + payload->stacks.size + payload->frames.size > CHUNK_SIZE))
            break;
        (void)payload_use_stack(payload, samples[taken].stack);
    }
    return taken;
}

/* Writes a chunk of the first of the samples, and returns how many it took. */
static size_t write_chunk(struct buffer *out, const struct profile *profile,
                          const struct format_options *options, const struct sentry_sample *first,
                          size_t count)
{
    struct payload payload = payload_make(profile, options, first->owner);
    const struct link_target *target = payload.link->target;
    struct buffer samples = {0};

    count = fill_chunk(&payload, first, count);
    buffer_append(&samples, first, count * sizeof *first);
    sentry_samples_end_chunk(&samples, first->time + LONGEST_CHUNK - MILLISECOND);
    buffer_append_text(out, "{\"version\":\"2\"");
    sentry_write_member(out, "profiler_id",
                        first_set(options->profiler_id.text,
                                  profiler_id_of(target->host, target->pid, target->started).text));
    sentry_write_member(out, "chunk_id", derive_id("chunk", &payload, &samples).text);
    write_origin(out, &payload);
    payload_write_samples(out, &payload, &samples, -1);
    buffer_free(&samples);
    payload_free(&payload);
    return count;
}

void sentry_chunk_write(struct buffer *out, const struct profile *profile,
                        const struct format_options *options)
{
    struct buffer samples = {0};

    sentry_samples_make(&samples, profile, options, SENTRY_NOBODY);
    out->failed |= samples.failed;

    size_t count = BUFFER_COUNT(&samples, struct sentry_sample);
    for (size_t done = 0; done < count && !out->failed;)
        done += write_chunk(out, profile, options,
                            BUFFER_ITEMS(&samples, struct sentry_sample) + done, count - done);
    buffer_free(&samples);
}

bool sentry_chunk_check(const struct profile *profile, const struct format_options *options,
                        struct buffer *notes, struct error *error)
{
    uint64_t count = sentry_samples_count(profile, options);

    (void)notes;
    if (kind_is_of_events(profile->kind))
        return error_set(error, ERROR_INVALID,
                         "Sentry's formats hold samples of time, and not the kind %s; use pprof "
                         "or otlp",
                         kind_name(profile->kind));
    if (!profile_is_of_time(profile))
        return error_set(
            error, ERROR_INVALID,
            "Sentry's formats hold time, and this profile counts %s; use pprof or otlp",
            profile_measure(profile));
    if (!count)
        return error_set(
            error, ERROR_NOT_FOUND, "Sentry takes no profile without samples, and this one %s",
            profile_total(profile).time ? "is too short for one; raise the rate" : "is empty");
    if (count > MOST_SAMPLES)
        return error_set(
            error, ERROR_LIMIT,
            "that makes %" PRIu64
            " samples, and at most %d are written for Sentry; lower the rate, or ask for less time",
            count, MOST_SAMPLES);
    return true;
}

bool sentry_check(const struct profile *profile, const struct format_options *options,
                  struct buffer *notes, struct error *error)
{
    struct buffer samples = {0};

    if (!sentry_chunk_check(profile, options, notes, error))
        return false;
    (void)make_first_samples(&samples, profile, options, sentry_samples_busiest(profile));

    uint64_t left_out =
        sentry_samples_count(profile, options) - BUFFER_COUNT(&samples, struct sentry_sample);
    if (left_out)
        buffer_printf(notes,
                      "%" PRIu64 " samples after the first 30s are left out, as Sentry takes no "
                      "longer profile; sentry-chunk has no such limit\n",
                      left_out);
    buffer_free(&samples);
    return true;
}
