/* The sink for Arc Lamp: one Redis PUBLISH for each folded line, with the entry point first. */
#include <stdlib.h>

#include "bridge/fleet/redis.h"
#include "bridge/sinks/packing.h"
#include "core/heap.h"
#include "core/links.h"
#include "core/log.h"
#include "core/units.h"
#include "core/util.h"

#define ENTRY_TAG "entry"

/* Arc Lamp looks for the script's name with a pattern whose time doubles with each slash. */
#define MAX_SLASHES 12

struct arclamp {
    const struct sink_spec *spec;
    struct packing packing;
    struct redis *redis;
    const char *entry; /* of time outside any request, or NULL */
    char channels[KIND_WALL + 1][QUERY_MAX_TEXT + sizeof "-wall"];
    bool waits; /* for a subscriber */
    bool said_no_waits;
};

struct entered_row {
    const char *entry; /* or "" */
    struct profile_row row;
};

static const char *entry_of(const struct arclamp *arclamp, const struct link *link)
{
    const char *entry = link_label(link, ENTRY_TAG);

    for (size_t i = 0; i < link->transaction.tag_count; i++) {
        if (strcmp(link->transaction.tags[i].key, ENTRY_TAG) == 0)
            entry = link->transaction.tags[i].value;
    }
    if (entry && *entry)
        return entry;
    return arclamp->entry ? arclamp->entry : "";
}

/* Arc Lamp knows an entry point only by a slash before its name. */
static void write_first_frame(struct buffer *out, const char *entry, const char *service)
{
    const char *name = *entry ? entry : service;
    const char *tail = name + strlen(name);

    for (int slashes = 0; tail > name && slashes < MAX_SLASHES;)
        slashes += *--tail == '/';
    if (*entry ? !strchr(tail, '/') : !*tail)
        buffer_append_byte(out, '/');
    for (; *tail; tail++)
        buffer_append_byte(out, (uint8_t)(*tail == ';' ? ':' : *tail));
}

/* The piece's rows all have this entry point. */
static void write_lines(const struct arclamp *arclamp, const struct piece *piece, const char *entry,
                        struct buffer *out)
{
    struct buffer folded = {0};
    size_t length = strlen(entry);

    packing_write(&arclamp->packing, piece, &folded);
    for (const char *line = NULL; (line = buffer_cut_line(&folded, line));) {
        const char *count = strrchr(line, ' ');
        /* PHP's own stacks begin with the script. */
        bool has_entry = length && strncmp(line, entry, length) == 0 &&
                         (line[length] == ';' || line + length == count);

        write_first_frame(out, entry, piece->target->service);
        buffer_printf(out, "%s%s\n", has_entry ? "" : ";", has_entry ? line + length : line);
    }
    out->failed |= folded.failed;
    buffer_free(&folded);
}

static int order_by_entry(const void *left, const void *right)
{
    return strcmp(((const struct entered_row *)left)->entry,
                  ((const struct entered_row *)right)->entry);
}

static size_t pack(void *state, const struct piece *piece, struct parcel *parcel)
{
    const struct arclamp *arclamp = state;
    size_t count = profile_row_count(piece->profile);
    struct entered_row *rows = heap_calloc(count, sizeof *rows);
    struct profile profile = *piece->profile;
    struct piece one_entry = *piece;

    if (!rows) {
        parcel->body.failed = true;
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        rows[i].row = *profile_row(&profile, i);
        rows[i].entry = entry_of(arclamp, links_at(&profile, rows[i].row.link));
    }
    qsort(rows, count, sizeof *rows, order_by_entry);

    one_entry.profile = &profile;
    profile.rows = (struct buffer){0};
    for (size_t i = 0; i < count; i++) {
        parcel->body.failed |= !BUFFER_PUSH(&profile.rows, rows[i].row);
        if (i + 1 == count || order_by_entry(&rows[i], &rows[i + 1]) != 0) {
            write_lines(arclamp, &one_entry, rows[i].entry, &parcel->body);
            buffer_clear(&profile.rows);
        }
    }
    buffer_free(&profile.rows);
    free(rows);
    buffer_append_text(&parcel->address, arclamp->channels[profile.kind]);
    return parcel->body.size;
}

/* Without its waits, a wall profile would be the CPU profile under the wrong name. */
static bool wants(void *state, const struct profile *profile)
{
    struct arclamp *arclamp = state;

    if (!(profile->flags & PROFILE_NO_WAITS) || arclamp->spec->only)
        return true;
    if (!arclamp->said_no_waits)
        log_line("sink %s: waits are not followed, so only CPU time is published; start Flametap "
                 "with --kind wall for both",
                 arclamp->spec->name);
    arclamp->said_no_waits = true;
    return false;
}

static void collect(void *state, struct sink *sink, const struct window *window)
{
    struct arclamp *arclamp = state;

    packing_collect(&arclamp->packing, state, sink, window, KINDS_OF_TIME);
}

/* How many of the numbers in the next reply are above 0, or -1. */
static long count_listened(struct arclamp *arclamp, int interrupt, struct error *error)
{
    redisReply *reply = redis_reply(arclamp->redis, clock_now() + REDIS_PATIENCE, interrupt, error);

    if (!reply)
        return -1;

    long count = reply->type == REDIS_REPLY_INTEGER && reply->integer > 0;
    for (size_t i = 0; reply->type == REDIS_REPLY_ARRAY && i < reply->elements; i++)
        count += reply->element[i]->type == REDIS_REPLY_INTEGER && reply->element[i]->integer > 0;
    freeReplyObject(reply);
    return count;
}

/* Redis keeps no message. After it restarts, we may be back before Arc Lamp is. */
static bool has_subscriber(struct arclamp *arclamp, int interrupt, struct error *error)
{
    redis_queue(arclamp->redis, "PUBSUB NUMSUB %s %s", arclamp->channels[KIND_CPU],
                arclamp->channels[KIND_WALL]);
    redis_queue(arclamp->redis, "PUBSUB NUMPAT");

    long named = count_listened(arclamp, interrupt, error);
    long patterns = named < 0 ? -1 : count_listened(arclamp, interrupt, error);
    return patterns >= 0 &&
           (named + patterns > 0 ||
            error_set(error, ERROR_FAILED,
                      "nobody subscribes to %s or %s there; start Arc Lamp, or add wait=false",
                      arclamp->channels[KIND_CPU], arclamp->channels[KIND_WALL]));
}

/* As one transaction, so that a connection that breaks half way has published nothing. */
static struct receipt publish(void *state, struct parcel *parcel, int interrupt)
{
    struct arclamp *arclamp = state;
    const struct buffer *channel = &parcel->address;
    const uint8_t *end = parcel->body.data + parcel->body.size;
    struct receipt receipt = {.type = RECEIPT_RETRY};
    size_t replies = 2;
    long heard = 0;

    if (arclamp->waits && !has_subscriber(arclamp, interrupt, &receipt.reason))
        return receipt;
    redis_queue(arclamp->redis, "MULTI");
    for (const uint8_t *line = parcel->body.data; line < end; replies++) {
        size_t length = (size_t)((const uint8_t *)memchr(line, '\n', (size_t)(end - line)) - line);

        redis_queue(arclamp->redis, "PUBLISH %b %b", channel->data, channel->size, line, length);
        line += length + 1;
    }
    redis_queue(arclamp->redis, "EXEC");
    while (replies-- && heard >= 0)
        heard = count_listened(arclamp, interrupt, &receipt.reason);
    if (heard < 0)
        return receipt;
    receipt.type = heard || !arclamp->waits ? RECEIPT_TAKEN : RECEIPT_REFUSED;
    if (receipt.type == RECEIPT_REFUSED)
        error_set(&receipt.reason, ERROR_FAILED,
                  "nobody subscribes to %.*s; kind= chooses one of the two channels",
                  (int)channel->size, channel->data);
    return receipt;
}

static bool read_options(struct arclamp *arclamp, const struct sink_spec *spec, struct error *error)
{
    const char *channel = tags_find(&spec->options, "channel");
    const char *wait = tags_find(&spec->options, "wait");

    channel = channel ? channel : "arclamp";
    if (strlen(channel) >= QUERY_MAX_TEXT)
        return error_set(error, ERROR_INVALID, "channel: it is longer than %d bytes",
                         QUERY_MAX_TEXT - 1);
    (void)snprintf(arclamp->channels[KIND_CPU], sizeof arclamp->channels[0], "%s", channel);
    (void)snprintf(arclamp->channels[KIND_WALL], sizeof arclamp->channels[0], "%s-wall", channel);
    arclamp->entry = tags_find(&spec->options, "entry");
    return !wait || units_read_switch(wait, &arclamp->waits, error) ||
           error_set(error, error->code, "wait: %s", error->text);
}

static bool open_arclamp(void *state, const struct sink_spec *spec, struct error *error)
{
    struct arclamp *arclamp = state;

    *arclamp = (struct arclamp){.spec = spec,
                                .packing = {.pack = pack,
                                            .wants = wants,
                                            .max_size = MIB,
                                            .counts = true,
                                            .linked = true,
                                            .scales = true},
                                .waits = true};
    if (read_options(arclamp, spec, error) &&
        packing_open(&arclamp->packing, spec, "folded", error))
        arclamp->redis = redis_create(
            (struct redis_options){&spec->url, spec->credentials, spec->variable, spec->authority},
            error);
    return arclamp->redis != NULL;
}

static void close_arclamp(void *state)
{
    struct arclamp *arclamp = state;

    packing_close(&arclamp->packing);
    if (arclamp->redis)
        redis_destroy(arclamp->redis);
}

const struct sink_kind sink_arclamp = {
    .name = "arclamp",
    .options = (const char *const[]){"channel", "entry", "wait", "scale", NULL},
    .variable = REDIS_PASSWORD_VARIABLE,
    .interval = 10 * SECOND,
    .only_time = "Arc Lamp counts only samples of CPU or wall time",
    .takes_user = true,
    .state_size = sizeof(struct arclamp),
    .open = open_arclamp,
    .collect = collect,
    .send = publish,
    .close = close_arclamp,
};
