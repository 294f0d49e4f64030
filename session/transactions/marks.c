/* What SDKs say of a session. */
#include "session/transactions/marks.h"

#include "core/clock.h"
#include "core/limit.h"
#include "session/session.h"

/* Clients send within 50 ms, unless they are held up. */
#define DELIVERY_BOUND (150 * MILLISECOND)

/* A mark that is older than its session by this much, or this far ahead, is on another clock. */
#define OLDEST_MARK (600 * SECOND)
#define CLOCK_SLACK SECOND

/* A span's key has its client's seat in its top bits. */
#define SEAT_SHIFT 48

struct client {
    uint64_t id; /* 0 in a free seat */
    int64_t sent_until;
    int64_t pushed_until;
    int64_t push_delay; /* 0 if it pushes nothing */
};

/* One batch on its way in. */
struct reading {
    struct session *session;
    struct client *client;
    int64_t now;
    int64_t time; /* of the mark, on our clock */
    struct sdk_mark mark;
};

void marks_free(struct marks *marks)
{
    buffer_free(&marks->clients);
    pushed_free(&marks->pushed);
    tag_values_free(&marks->tags);
}

size_t marks_bytes(const struct marks *marks)
{
    return table_bytes(&marks->pushed.last_used) + tag_values_bytes(&marks->tags);
}

static size_t seat_count(const struct marks *marks)
{
    return BUFFER_COUNT(&marks->clients, struct client);
}

static struct client *seats(const struct marks *marks)
{
    return BUFFER_ITEMS(&marks->clients, struct client);
}

static struct client *find_client(const struct marks *marks, uint64_t id)
{
    for (size_t i = 0; i < seat_count(marks); i++) {
        if (seats(marks)[i].id == id)
            return &seats(marks)[i];
    }
    return NULL;
}

static uint64_t seat_of(const struct marks *marks, const struct client *client)
{
    return (uint64_t)(client - seats(marks)) + 1;
}

static struct client *seat_client(struct marks *marks, uint64_t id)
{
    if (!find_client(marks, 0) && seat_count(marks) < LIMIT_SEATS)
        BUFFER_PUSH(&marks->clients, (struct client){0});

    struct client *client = find_client(marks, 0);
    if (client)
        *client = (struct client){id, TIME_EARLIEST, TIME_EARLIEST, 0};
    return client;
}

void marks_greet(struct session *session, uint64_t id, const struct hello *hello, int64_t now)
{
    struct marks *marks = &session->marks;
    struct client *client =
        find_client(marks, id) ? find_client(marks, id) : seat_client(marks, id);

    if (!client)
        return;
    marks->most_values = hello->tag_values;
    session->target.owner = hello->owner;
    target_take_labels(&session->target, &hello->names.tags);
    for (size_t i = 0; i < COUNT_OF(hello->pushes); i++) {
        if (!hello->pushes[i])
            continue;
        client->push_delay = hello->push_delay;
        if (session->pushed_since[i] == TIME_LATEST)
            session->pushed_since[i] = session->unsampled ? TIME_EARLIEST : now;
    }
    if (client->push_delay)
        session_name_pusher(session, hello->sampler);
}

static void lose(const struct reading *reading, enum loss kind)
{
    history_add_loss(&reading->session->history, kind, 1, reading->time, reading->time);
}

static uint64_t key_of(const struct reading *reading, uint64_t given)
{
    return seat_of(&reading->session->marks, reading->client) << SEAT_SHIFT |
           hash_bytes(&given, sizeof given, reading->client->id) >> (64 - SEAT_SHIFT);
}

/* An open span in an open transaction, or nothing. */
static struct found_span find_open(const struct reading *reading, uint64_t given)
{
    struct found_span found = spans_find(&reading->session->spans, key_of(reading, given));

    return found.transaction && transaction_is_open(found.transaction) ? found
                                                                       : (struct found_span){0};
}

static void begin(struct reading *reading)
{
    struct session *session = reading->session;
    const struct sdk_mark *mark = &reading->mark;
    uint64_t key = key_of(reading, mark->key);
    struct event event = {.type = EVENT_SPAN_BEGIN,
                          .time = reading->time,
                          .span = {.context = {{key}, 1},
                                   .role = mark->parent ? SPAN_CALL : SPAN_WORK,
                                   .name = mark->texts[0],
                                   .status = ""}};

    if (table_get(&session->transactions.by_key, key)) {
        lose(reading, LOSS_MALFORMED);
        return;
    }
    if (!session->marks.has_transactions)
        session_yield_spans(session, reading->time);
    if (mark->parent && find_open(reading, mark->parent).transaction)
        event.span.context.keys[event.span.context.count++] = key_of(reading, mark->parent);
    memcpy(event.span.trace_id, mark->trace_id, sizeof mark->trace_id);
    memcpy(event.span.span_id, mark->span_id, sizeof mark->span_id);

    struct found_span begun = spans_begin(&session->spans, &event);
    if (begun.transaction && !mark->parent) {
        begun.transaction->marked = true;
        begun.transaction->too_early =
            reading->time < session_oldest(session) && !session->unsampled;
        begun.transaction->sampled = (mark->flags & SDK_BEGIN_SAMPLED) != 0;
        session->transactions.sampled += begun.transaction->sampled;
    }
    /* In place of a child that did not fit, it is the span around that. */
    if (begun.transaction && (begun.child ? begun.child->key : begun.transaction->key) == key)
        transactions_index(&session->transactions, begun.transaction, mark->span_id);
    if (mark->flags & SDK_BEGIN_ENTERS)
        spans_switch(&session->spans, mark->thread, reading->time, begun);
}

static void relabel(const struct reading *reading, struct found_span found, const char *name,
                    const char *status)
{
    struct event event = {.time = reading->time,
                          .span = {.role = SPAN_WORK, .name = name, .status = status}};

    if (found.transaction && (name[0] || status[0]))
        spans_relabel(&reading->session->spans, found, &event);
}

static void end(const struct reading *reading, struct found_span found)
{
    if (!found.transaction)
        return;
    relabel(reading, found, "", reading->mark.texts[0]);
    if (!found.child)
        found.transaction->failed = (reading->mark.flags & SDK_END_FAILED) != 0;
    spans_end(&reading->session->spans, found, reading->time);
}

static void set_tag(const struct reading *reading, struct transaction *transaction)
{
    struct session *session = reading->session;
    struct tag tag = {reading->mark.texts[0], reading->mark.texts[1]};
    struct event_span span = {
        .role = SPAN_WORK, .name = "", .status = "", .tags = &tag, .tag_count = 1};

    if (!transaction || !tag.key[0] || !tag.value[0])
        return;

    enum tag_verdict verdict =
        tag_values_admit(&session->marks.tags, tag, session->marks.most_values, reading->now);
    if (verdict == TAG_TOO_MANY_VALUES)
        tag.value = TAG_OTHER;

    bool set = verdict != TAG_TOO_MANY_KEYS &&
               labels_update(&session->transactions.labels, &transaction->labels, &span);
    if (!set || verdict != TAG_FITS || reading->mark.cut)
        lose(reading, LOSS_TAGS);
}

/* Their ends may be among what is missing. */
static void abandon(struct session *session, const struct client *client, int64_t time)
{
    uint64_t seat = seat_of(&session->marks, client);

    for (struct transaction *open = TAILQ_FIRST(&session->transactions.open), *next; open;
         open = next) {
        next = TAILQ_NEXT(open, link);
        if (open->marked && open->key >> SEAT_SHIFT == seat) {
            open->incomplete = true;
            spans_end(&session->spans, (struct found_span){open, NULL}, time);
        }
    }
}

static void take_sample(struct reading *reading)
{
    struct session *session = reading->session;
    enum kind kind = reading->mark.flags & SDK_SAMPLE_WALL ? KIND_WALL : KIND_CPU;
    int64_t since = session->pushed_since[kind - KIND_CPU];

    /* Our own sampler speaks for the time before its hello. */
    if (since != TIME_LATEST && reading->time <= since)
        return;
    if (reading->time <= session->history.horizon)
        lose(reading, LOSS_LATE);
    else if (since == TIME_LATEST ||
             !pushed_add_sample(&session->marks.pushed, &reading->mark, kind, reading->time))
        lose(reading, LOSS_MALFORMED);
}

static void apply(struct reading *reading)
{
    struct session *session = reading->session;
    const struct sdk_mark *mark = &reading->mark;

    switch (mark->type) {
    case SDK_BEGIN:
        begin(reading);
        break;
    case SDK_END:
        end(reading, find_open(reading, mark->key));
        break;
    case SDK_SWITCH:
        spans_switch(&session->spans, mark->thread, reading->time, find_open(reading, mark->key));
        break;
    case SDK_NAME:
        relabel(reading, find_open(reading, mark->key), mark->texts[0], "");
        break;
    case SDK_TAG:
        set_tag(reading, find_open(reading, mark->key).transaction);
        break;
    case SDK_LOST:
        history_add_loss(&session->history, LOSS_MARKS, MIN(mark->key, UINT32_MAX), reading->time,
                         reading->now);
        abandon(session, reading->client, reading->time);
        break;
    case SDK_SAMPLE:
        take_sample(reading);
        break;
    default:
        reading->client->pushed_until = MAX(reading->client->pushed_until, reading->time);
        break;
    }
}

/* Sets the reading's time, which is the present if the given one cannot be right. */
static bool take_time(struct reading *reading, uint64_t given)
{
    const struct session *session = reading->session;
    int64_t time = (int64_t)MIN(given, (uint64_t)TIME_LATEST) - session->target.clock_lead;
    bool valid = time > MAX(session->began - OLDEST_MARK, 0) && time <= reading->now + CLOCK_SLACK;

    reading->time = valid ? MIN(time, reading->now) : reading->now;
    return valid;
}

static void count_unseated(struct reading *reading, struct cursor batch)
{
    while (sdk_mark_read(&batch, &reading->mark)) {
        if (reading->mark.type == SDK_BEGIN && !reading->mark.parent)
            lose(reading, LOSS_TRANSACTIONS);
        else if (reading->mark.type == SDK_SAMPLE)
            lose(reading, LOSS_SAMPLES);
    }
}

void marks_feed(struct session *session, uint64_t id, const uint8_t *bytes, size_t size,
                int64_t now)
{
    struct cursor batch = cursor_over(bytes, size);
    uint64_t sent_until = sdk_batch_begin(&batch);
    struct reading reading = {session, find_client(&session->marks, id), now, now, {0}};
    const struct sdk_mark *mark = &reading.mark;

    if (!reading.client) {
        count_unseated(&reading, batch);
        return;
    }
    session->marks.last_batch = now;
    history_pass(&session->history, now);
    pushed_begin_batch(&session->marks.pushed);
    while (sdk_mark_read(&batch, &reading.mark)) {
        if (mark->type < SDK_BEGIN || mark->type > SDK_PUSHED)
            continue;
        if (mark->type == SDK_FRAME)
            pushed_add_frame(&session->marks.pushed, mark, now);
        else if (take_time(&reading, mark->time) && !mark->malformed)
            apply(&reading);
        else
            lose(&reading, LOSS_MALFORMED);
    }
    if (take_time(&reading, sent_until))
        reading.client->sent_until = MAX(reading.client->sent_until, reading.time);
    if (batch.failed)
        lose(&reading, LOSS_MALFORMED);
}

void marks_part(struct session *session, uint64_t id, int64_t now)
{
    struct client *client = find_client(&session->marks, id);

    if (!client)
        return;
    abandon(session, client, now);
    *client = (struct client){0};
}

bool marks_has_clients(const struct marks *marks)
{
    for (size_t i = 0; i < seat_count(marks); i++) {
        if (seats(marks)[i].id)
            return true;
    }
    return false;
}

void marks_end(struct session *session, int64_t time)
{
    for (size_t i = 0; i < seat_count(&session->marks); i++) {
        if (seats(&session->marks)[i].id)
            marks_part(session, seats(&session->marks)[i].id, time);
    }
}

void marks_settle(struct session *session)
{
    size_t sampled = session->transactions.sampled;
    struct history *history = &session->history;

    /* What a client said last must grow old too, though it says no more. */
    if (session->marks.last_batch && !session_has_ended(session) &&
        (transactions_has_ended(&session->transactions) || history->last_tick > history->horizon))
        history_pass(history, MAX(session->marks.heard_until, session->marks.last_batch));
    if (sampled != session->marks.sampled)
        bursts_count(&session->demands->bursts, (int)sampled - (int)session->marks.sampled);
    session->marks.sampled = sampled;
}

int64_t marks_final(const struct marks *marks)
{
    int64_t final = TIME_LATEST;

    for (size_t i = 0; i < seat_count(marks); i++) {
        const struct client *client = &seats(marks)[i];

        if (client->id)
            final = MIN(final, MAX(client->sent_until, marks->heard_until - DELIVERY_BOUND));
    }
    return final;
}

int64_t marks_pushed_final(const struct marks *marks, uint64_t key)
{
    int64_t final = TIME_LATEST;

    for (size_t i = 0; i < seat_count(marks); i++) {
        const struct client *client = &seats(marks)[i];

        if (client->push_delay && (!key || key >> SEAT_SHIFT == seat_of(marks, client)))
            final = MIN(final, MAX(client->pushed_until, marks->heard_until - client->push_delay));
    }
    return final;
}

void marks_prune(struct marks *marks, int64_t horizon)
{
    pushed_prune(&marks->pushed, horizon);
    tag_values_prune(&marks->tags, horizon);
}
