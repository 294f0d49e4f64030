/* The sink `fleet`: each window of history as one entry of a capped Redis Stream. */
#include "bridge/fleet/fleet_stream.h"
#include "bridge/fleet/redis.h"
#include "bridge/sinks/sink_kind.h"
#include "core/random.h"
#include "core/units.h"
#include "proto/recording.h"

#define DEFAULT_LENGTH 20000

struct fleet_sink {
    const struct sink_spec *spec;
    struct redis *redis;
    const char *stream;
    uint64_t length;
    uint64_t sender;
    bool all_transactions;
};

/* A batch is history itself, of which readers ask their own questions. */
static bool check_filters(const struct sink_spec *spec, struct error *error)
{
    static const char *const taken[] = {"pid", "tag", "name", "status", "min_duration"};

    if (spec->period)
        return error_set(error, ERROR_INVALID,
                         "rate: a fleet gets every sample; give the bridge a lower --rate");
    for (size_t i = 0; i < BUFFER_COUNT(&spec->filters, struct tag); i++) {
        const char *name = BUFFER_ITEMS(&spec->filters, struct tag)[i].key;
        size_t at = 0;

        while (at < COUNT_OF(taken) && strcmp(taken[at], name) != 0)
            at++;
        if (at == COUNT_OF(taken))
            return error_set(error, ERROR_INVALID,
                             "%s: a fleet gets whole targets; ask its reader for that, and here "
                             "use pid, tag, name, status or min_duration",
                             name);
    }
    return true;
}

static bool read_options(struct fleet_sink *fleet, const struct buffer *options,
                         struct error *error)
{
    const char *length = tags_find(options, "maxlen");
    const char *transactions = tags_find(options, "transactions");

    if (tags_find(options, "stream"))
        fleet->stream = tags_find(options, "stream");
    if (length && !units_read_count(length, 1, INT32_MAX, &fleet->length, error))
        return error_set(error, error->code, "maxlen: %s", error->text);
    fleet->all_transactions = transactions && strcmp(transactions, "all") == 0;
    if (transactions && !fleet->all_transactions && strcmp(transactions, "kept") != 0)
        return error_set(error, ERROR_INVALID, "transactions: it must be kept or all");
    return true;
}

static bool open_fleet(void *state, const struct sink_spec *spec, struct error *error)
{
    struct fleet_sink *fleet = state;

    *fleet = (struct fleet_sink){.spec = spec, .stream = FLEET_STREAM, .length = DEFAULT_LENGTH};
    if (!check_filters(spec, error) || !read_options(fleet, &spec->options, error))
        return false;
    if (!random_fill(&fleet->sender, sizeof fleet->sender))
        return error_set(error, ERROR_FAILED, "the kernel gave no random number to name it by");
    fleet->redis = redis_create(
        (struct redis_options){&spec->url, spec->credentials, spec->variable, spec->authority},
        error);
    return fleet->redis != NULL;
}

static uint64_t count_samples(const struct recording *recording)
{
    uint64_t count = 0;

    for (size_t i = 0; i < recording_count(recording); i++)
        count += BUFFER_COUNT(&recording_target(recording, i)->samples, struct recorded_sample);
    return count;
}

/* A batch with no target is sent too: it tells readers that none began. */
static void collect(void *state, struct sink *sink, const struct window *window)
{
    const struct fleet_sink *fleet = state;
    struct command command = {.type = COMMAND_BATCH};

    if (!sink_query(sink, window, &command.query)) {
        query_free(&command.query);
        return;
    }
    command.query.kept = !fleet->all_transactions;

    struct answer *answer = sink_ask(sink, &command);
    if (!answer)
        return;

    struct recording *recording = answer->profile->recording;
    struct parcel parcel = {.samples = count_samples(recording)};
    recording->batch =
        (struct batch_head){fleet->sender, window->time, fleet->spec->interval, window->last};
    recording_write_file(&parcel.body, recording);
    answer_destroy(answer);
    sink_post(sink, &parcel);
}

/* A batch whose reply was lost is added again. Readers take it in once. */
static struct receipt send_batch(void *state, struct parcel *parcel, int interrupt)
{
    const struct fleet_sink *fleet = state;
    struct receipt receipt = {.type = RECEIPT_REFUSED};

    if (parcel->body.size > FLEET_MAX_BATCH) {
        error_set(&receipt.reason, ERROR_LIMIT,
                  "a batch takes more than %zu MB; give a shorter interval", FLEET_MAX_BATCH / MIB);
        return receipt;
    }
    redis_queue(fleet->redis, "XADD %s MAXLEN ~ %u * " FLEET_FIELD " %b", fleet->stream,
                (unsigned)fleet->length, parcel->body.data, parcel->body.size);

    /* Even a refusal may pass: the server is loading, is full, or is a replica for now. */
    redisReply *reply =
        redis_reply(fleet->redis, clock_now() + REDIS_PATIENCE, interrupt, &receipt.reason);
    receipt.type = reply ? RECEIPT_TAKEN : RECEIPT_RETRY;
    if (reply)
        freeReplyObject(reply);
    return receipt;
}

static void close_fleet(void *state)
{
    redis_destroy(((struct fleet_sink *)state)->redis);
}

const struct sink_kind sink_fleet = {
    .name = "fleet",
    .options = (const char *const[]){"stream", "maxlen", "transactions", NULL},
    .variable = REDIS_PASSWORD_VARIABLE,
    .interval = 500 * MILLISECOND,
    .longest_interval = BATCH_LONGEST_INTERVAL,
    .takes_user = true,
    .state_size = sizeof(struct fleet_sink),
    .open = open_fleet,
    .collect = collect,
    .send = send_batch,
    .close = close_fleet,
};
