/* A feed: the batches of one --fleet. Neither the server's replies nor the entries are trusted. */
#include "bridge/fleet/fleet_feed.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "bridge/fleet/fleet_stream.h"
#include "bridge/fleet/redis.h"
#include "bridge/settings/secrets.h"
#include "core/heap.h"
#include "core/limit.h"
#include "core/log.h"
#include "core/text.h"
#include "core/units.h"
#include "proto/recording.h"

#define MAX_STREAMS 64
#define MOST_ENTRIES 256                  /* of each stream in one reply */
#define GOOD_REPLY (4 * MIB)              /* fewer entries are asked for after a larger one */
#define MAX_EXPANDED LIMIT_BATCH_UNPACKED /* a batch, and all the batches of one reply */
#define BLOCK_MS "1000"
#define BLOCK_TIME SECOND

/* A replica that takes over may lag, and its clock may be behind. */
#define REREAD_MS 5000

/* A batch from further ahead would hide its target's real ones until that time came. */
#define MOST_AHEAD (60 * SECOND)

#define COMPLAINT_INTERVAL (60 * SECOND)

static _Atomic uint64_t skipped_by_all;

struct stream {
    const char *name;
    char position[48]; /* the id of the last entry that was read; "" before the first contact */
};

struct fleet_feed {
    struct url url;
    struct redis_options options;
    struct redis *redis;
    struct stream streams[MAX_STREAMS];
    size_t stream_count;
    int64_t history;
    unsigned entries;  /* to ask for; 0 while the positions have to be set */
    bool overflowed;   /* one entry alone was too large for a reply */
    bool entries_read; /* since the positions were set */
    enum feed_state state;
    uint64_t skipped;
    int64_t next_complaint;
    struct site_cache sites;
    struct arena text;
};

static bool add_stream(struct fleet_feed *feed, const char *name, struct error *error)
{
    for (size_t i = 0; i < feed->stream_count; i++) {
        if (strcmp(feed->streams[i].name, name) == 0)
            return true;
    }
    if (feed->stream_count == MAX_STREAMS)
        return error_set(error, ERROR_INVALID, "it names more than %d streams; repeat --fleet",
                         MAX_STREAMS);
    feed->streams[feed->stream_count++].name = name;
    return true;
}

static bool read_parameters(struct fleet_feed *feed, struct error *error)
{
    struct buffer parameters = {0};
    bool valid = url_read_parameters(&parameters, feed->url.parameters, &feed->text, error);

    for (size_t i = 0; valid && i < BUFFER_COUNT(&parameters, struct tag); i++) {
        struct tag next = BUFFER_ITEMS(&parameters, struct tag)[i];

        if (!next.value[0])
            valid = error_set(error, ERROR_INVALID, "%.64s: it has no value", next.key);
        else if (strcmp(next.key, "stream") == 0)
            valid = add_stream(feed, next.value, error);
        else if (strcmp(next.key, "ca") == 0)
            feed->options.authority = next.value;
        else
            valid = error_set(error, ERROR_INVALID,
                              "%.64s: a reader has no such parameter; use stream or ca", next.key);
    }
    buffer_free(&parameters);
    return valid && (feed->stream_count || add_stream(feed, FLEET_STREAM, error));
}

struct fleet_feed *fleet_feed_create(const char *url, int64_t history, struct error *error)
{
    struct fleet_feed *feed = heap_calloc(1, sizeof *feed);

    if (!feed) {
        error_no_memory(error);
        return NULL;
    }
    feed->history = history;
    feed->next_complaint = TIME_EARLIEST;
    feed->options = (struct redis_options){
        &feed->url, secret_copy_variable(REDIS_PASSWORD_VARIABLE, &feed->text),
        REDIS_PASSWORD_VARIABLE, NULL};
    if (url_read(&feed->url, url, &feed->text, error) && read_parameters(feed, error))
        feed->redis = redis_create(feed->options, error);
    if (feed->redis)
        return feed;
    fleet_feed_destroy(feed);
    return NULL;
}

void fleet_feed_destroy(struct fleet_feed *feed)
{
    redis_destroy(feed->redis);
    site_cache_free(&feed->sites);
    arena_free(&feed->text);
    free(feed);
}

static bool is_list(const redisReply *reply, size_t count)
{
    return reply->type == REDIS_REPLY_ARRAY && reply->elements == count;
}

static bool is_text(const redisReply *reply, const char *text)
{
    return reply->type == REDIS_REPLY_STRING && (!text || strcmp(reply->str, text) == 0);
}

static bool refuse_reply(const char *command, struct error *error)
{
    return error_set(error, ERROR_FAILED,
                     "cannot read the fleet: its server's reply to %s is not "
                     "that of Redis 5 or later",
                     command);
}

/* An entry's id begins with the milliseconds of the server's clock. */
static bool set_positions(struct fleet_feed *feed, int interrupt, struct error *error)
{
    redis_queue(feed->redis, "TIME");

    redisReply *reply = redis_reply(feed->redis, clock_now() + REDIS_PATIENCE, interrupt, error);
    uint64_t seconds = 0;
    if (!reply)
        return false;

    bool valid = is_list(reply, 2) && is_text(reply->element[0], NULL) &&
                 units_read_count(reply->element[0]->str, 0, UINT32_MAX, &seconds, error);
    freeReplyObject(reply);
    for (size_t i = 0; valid && i < feed->stream_count; i++) {
        struct stream *stream = &feed->streams[i];
        int64_t now = (int64_t)seconds * 1000;
        int64_t from = now - feed->history / MILLISECOND;

        if (feed->overflowed)
            from = now + 1000;
        else if (stream->position[0])
            from = MAX(from, (int64_t)MIN(strtoull(stream->position, NULL, 10), (uint64_t)now) -
                                 (feed->entries_read ? REREAD_MS : 0));
        (void)snprintf(stream->position, sizeof stream->position, "%" PRId64 "-0", MAX(from, 0));
    }
    feed->entries = valid;
    feed->entries_read = feed->overflowed = false;
    return valid || refuse_reply("TIME", error);
}

static bool read_batch(struct fleet_feed *feed, struct recording *batch, const redisReply *fields,
                       struct error *error)
{
    const redisReply *value = NULL;

    for (size_t i = 0; fields->type == REDIS_REPLY_ARRAY && i + 1 < fields->elements; i += 2) {
        if (is_text(fields->element[i], FLEET_FIELD) && is_text(fields->element[i + 1], NULL))
            value = fields->element[i + 1];
    }
    if (!value)
        return error_set(error, ERROR_INVALID, "it has no field named " FLEET_FIELD);
    if (value->len > FLEET_MAX_BATCH)
        return error_set(error, ERROR_LIMIT, "it takes more than %zu MB", FLEET_MAX_BATCH / MIB);
    if (!recording_read_batch(batch,
                              &(struct buffer){.data = (uint8_t *)value->str, .size = value->len},
                              MAX_EXPANDED, &feed->sites, error))
        return false;

    int64_t lead = batch->batch.time.end - (clock_now() + clock_wall_offset());
    return lead <= MOST_AHEAD ||
           error_set(error, ERROR_INVALID, "the clock of %s is %s ahead of ours",
                     recording_count(batch) ? recording_target(batch, 0)->info.host : "its host",
                     units_write_duration(lead).text);
}

/* Returns the bytes that it added to `batches`. */
static size_t take_entry(struct fleet_feed *feed, const struct stream *stream,
                         const redisReply *fields, struct buffer *batches)
{
    struct recording batch = {0};
    struct error error;

    if (read_batch(feed, &batch, fields, &error) &&
        (BUFFER_PUSH(batches, batch) || error_no_memory(&error)))
        return recording_bytes(&batch);
    recording_free(&batch);
    feed->skipped++;
    skipped_by_all++;
    if (clock_now() >= feed->next_complaint) {
        feed->next_complaint = clock_now() + COMPLAINT_INTERVAL;
        log_warning("skipped entry %s of the stream %s (%" PRIu64 " so far): %s", stream->position,
                    stream->name, feed->skipped, error.text);
    }
    return 0;
}

static bool read_position(struct stream *stream, const redisReply *id)
{
    if (!is_text(id, NULL) || !id->len || id->len >= sizeof stream->position ||
        strspn(id->str, "0123456789-") != id->len)
        return false;
    memcpy(stream->position, id->str, id->len + 1);
    return true;
}

static struct stream *find_stream(struct fleet_feed *feed, const redisReply *name)
{
    for (size_t i = 0; i < feed->stream_count; i++) {
        if (is_text(name, feed->streams[i].name))
            return &feed->streams[i];
    }
    return NULL;
}

/* The reply lists [NAME, [[ID, [FIELD, VALUE...]]...]] for each stream that has something. */
static enum feed_state take_reply(struct fleet_feed *feed, const redisReply *reply,
                                  struct buffer *batches)
{
    bool behind = false;
    size_t bytes = 0;

    if (reply->type != REDIS_REPLY_ARRAY)
        return reply->type == REDIS_REPLY_NIL ? FEED_LEVEL : FEED_FAILED;
    for (size_t i = 0; i < reply->elements; i++) {
        const redisReply *pair = reply->element[i];
        struct stream *stream = is_list(pair, 2) ? find_stream(feed, pair->element[0]) : NULL;

        if (!stream || pair->element[1]->type != REDIS_REPLY_ARRAY)
            return FEED_FAILED;

        const redisReply *entries = pair->element[1];
        for (size_t j = 0; j < entries->elements && bytes < MAX_EXPANDED; j++) {
            if (!is_list(entries->element[j], 2) ||
                !read_position(stream, entries->element[j]->element[0]))
                return FEED_FAILED;
            bytes += take_entry(feed, stream, entries->element[j]->element[1], batches);
            feed->entries_read = true;
        }
        behind |= entries->elements >= feed->entries || bytes >= MAX_EXPANDED;
    }
    if (bytes > GOOD_REPLY)
        feed->entries = MAX(feed->entries / 2, 1);
    else if (behind)
        feed->entries = MIN(feed->entries * 2, MOST_ENTRIES);
    return behind ? FEED_BEHIND : FEED_LEVEL;
}

static void ask_for_entries(struct fleet_feed *feed, bool wait)
{
    const char *words[6 + 2 * MAX_STREAMS] = {"XREAD", "COUNT"};
    size_t count = 2;
    char entries[16];

    (void)snprintf(entries, sizeof entries, "%u", feed->entries);
    words[count++] = entries;
    if (wait) {
        words[count++] = "BLOCK";
        words[count++] = BLOCK_MS;
    }
    words[count++] = "STREAMS";
    for (size_t i = 0; i < feed->stream_count; i++) {
        words[count + i] = feed->streams[i].name;
        words[count + feed->stream_count + i] = feed->streams[i].position;
    }
    redis_queue_words(feed->redis, count + 2 * feed->stream_count, words);
}

enum feed_state fleet_feed_read(struct fleet_feed *feed, struct buffer *batches, int interrupt,
                                struct error *error)
{
    if (!feed->entries && !set_positions(feed, interrupt, error))
        return feed->state = FEED_FAILED;
    ask_for_entries(feed, feed->state == FEED_LEVEL);

    redisReply *reply =
        redis_reply(feed->redis, clock_now() + BLOCK_TIME + REDIS_PATIENCE, interrupt, error);
    feed->state = reply ? take_reply(feed, reply, batches) : FEED_FAILED;
    if (feed->state == FEED_FAILED) {
        if (reply)
            refuse_reply("XREAD", error);
        feed->overflowed = error->code == ERROR_LIMIT && feed->entries == 1;
        /* Going back, as after other failures, would meet a large entry among others again. */
        feed->entries = error->code == ERROR_LIMIT && !feed->overflowed;
    }
    if (reply)
        freeReplyObject(reply);
    return feed->state;
}

uint64_t fleet_feed_count_skipped(void)
{
    return skipped_by_all;
}
