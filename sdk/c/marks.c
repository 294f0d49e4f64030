/* The calls that make marks. Each takes the lock, then reads the clock, then writes straight into
 * the queue. So marks are in the order of their times, and none is older than a batch that left. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client.h"
#include "text.h"

/* Marks gather for this long, so that the application seldom pays for waking the sender. */
#define GATHERING (10 * MILLISECOND)
#define PLENTY (QUEUE_LIMIT / 8)
#define DEPTH_LIMIT 1024

enum {
    BEGIN_RUNS = 1,
    BEGIN_SAMPLED = 2,
};

static uint32_t thread_id(void)
{
    if (!this_thread.id)
        this_thread.id = (uint32_t)syscall(SYS_gettid);
    return this_thread.id;
}

static void send_by(uint64_t time)
{
    if (!client.due || time < client.due) {
        client.due = time;
        pthread_cond_signal(&client.work);
    }
}

/* Starts `count` marks with `size` bytes besides their heads. Gives where the first one's rest
 * goes, or NULL if they are dropped. */
static uint8_t *admit(struct mark *mark, size_t count, size_t size)
{
    if (!client.open || client.phase != RUNNING)
        return NULL;
    mark->thread = thread_id();
    mark->time = clock_now();
    send_by(mark->time + (client.queue.filled < PLENTY ? GATHERING : 0));
    return queue_admit(&client.queue, count, size, mark->time) ? queue_rest(&client.queue) : NULL;
}

static uint64_t key_of(const struct flametap_span *span)
{
    return span ? span->internal[SPAN_KEY] : 0;
}

static void add_text_mark(struct mark mark, const char *text)
{
    uint8_t *at = admit(&mark, 1, text_room(text, TEXT_LIMIT));

    if (at)
        queue_add(&client.queue, &mark, text_copy(at, text, TEXT_LIMIT));
}

static void add_tag(uint64_t span, const char *key, const char *value)
{
    struct mark mark = {.type = MARK_TAG, .key = span};
    uint8_t *at = admit(&mark, 1, text_room(key, TEXT_LIMIT) + 1 + text_room(value, TEXT_LIMIT));

    if (at) {
        at = text_copy(at, key, TEXT_LIMIT);
        *at++ = 0;
        queue_add(&client.queue, &mark, text_copy(at, value, TEXT_LIMIT));
    }
}

/* SplitMix64, which gives no number twice. */
static uint64_t random_id(void)
{
    uint64_t id = 0;

    while (id == 0) {
        id = client.random += 0x9e3779b97f4a7c15;
        id = (id ^ id >> 30) * 0xbf58476d1ce4e5b9;
        id = (id ^ id >> 27) * 0x94d049bb133111eb;
        id ^= id >> 31;
    }
    return id;
}

void flametap_begin(struct flametap_span *span, const char *name,
                    const struct flametap_span_options *options)
{
    struct flametap_span_options given;
    struct mark mark = {.type = MARK_BEGIN};
    uint8_t trace_id[16], span_id[8];

    if (!span)
        return;
    options_copy(&given, sizeof given, options);
    mark.flags = (given.detached ? 0 : BEGIN_RUNS) | (given.sampled ? BEGIN_SAMPLED : 0);
    hex_read_id(trace_id, sizeof trace_id, given.trace_id);

    bool has_id = hex_read_id(span_id, sizeof span_id, given.span_id);

    client_lock();
    client_rouse();
    if (!has_id)
        put_number(span_id, random_id(), sizeof span_id);
    hex_write(span->id, span_id, sizeof span_id);

    uint64_t parent = span->internal[SPAN_PARENT] = key_of(given.parent);
    uint8_t *at = NULL;

    /* Under a parent that has ended it is nothing, and not a transaction of its own. */
    span->internal[SPAN_KEY] = mark.key = given.parent && !parent ? 0 : ++client.last_key;
    if (mark.key)
        at = admit(&mark, 1,
                   sizeof parent + sizeof trace_id + sizeof span_id + text_room(name, TEXT_LIMIT));
    if (at) {
        at = put_number(at, parent, sizeof parent);
        at = mempcpy(at, trace_id, sizeof trace_id);
        at = mempcpy(at, span_id, sizeof span_id);
        queue_add(&client.queue, &mark, text_copy(at, name, TEXT_LIMIT));
        for (const char *const *tag = given.tags; tag && tag[0] && tag[1]; tag += 2)
            add_tag(mark.key, tag[0], tag[1]);
        if (given.sampled && client.on_demand)
            send_by(mark.time);
    }
    client_unlock();
    if (mark.key && !given.detached)
        this_thread.running = mark.key;
}

void flametap_set_name(const struct flametap_span *span, const char *name)
{
    client_lock();
    if (key_of(span))
        add_text_mark((struct mark){.type = MARK_NAME, .key = key_of(span)}, name);
    client_unlock();
}

void flametap_set_tag(const struct flametap_span *span, const char *key, const char *value)
{
    client_lock();
    if (key_of(span) && key)
        add_tag(key_of(span), key, value);
    client_unlock();
}

void flametap_end(struct flametap_span *span, const char *status, bool failed)
{
    client_lock();
    if (key_of(span)) {
        add_text_mark((struct mark){.type = MARK_END, .flags = failed, .key = key_of(span)},
                      status);
        if (this_thread.running == key_of(span))
            this_thread.running = span->internal[SPAN_PARENT];
        span->internal[SPAN_KEY] = 0;
    }
    client_unlock();
}

void flametap_enter(const struct flametap_span *span)
{
    client_lock();
    this_thread.running = key_of(span);
    add_text_mark((struct mark){.type = MARK_SWITCH, .key = key_of(span)}, NULL);
    client_unlock();
}

void flametap_leave(void)
{
    flametap_enter(NULL);
}

/* Its texts, the bytes between them, and its number in the sample. */
static size_t frame_room(const struct flametap_frame *frame)
{
    return text_room(frame->function, FRAME_TEXT_LIMIT) + text_room(frame->file, FRAME_TEXT_LIMIT) +
           text_room(frame->module, FRAME_TEXT_LIMIT) + 2 + sizeof(uint16_t);
}

static void add_frame(const struct flametap_frame *frame)
{
    struct mark mark = {.type = MARK_FRAME, .flags = frame->native, .key = frame->line};
    uint8_t *at = text_copy(queue_rest(&client.queue), frame->function, FRAME_TEXT_LIMIT);

    *at++ = 0;
    at = text_copy(at, frame->file, FRAME_TEXT_LIMIT);
    *at++ = 0;
    queue_add(&client.queue, &mark, text_copy(at, frame->module, FRAME_TEXT_LIMIT));
}

static int add_sample(const struct flametap_sample *sample, size_t room)
{
    struct mark mark = {
        .type = MARK_SAMPLE, .flags = sample->kind == FLAMETAP_WALL, .key = sample->weight};
    size_t first = client.queue.frames;

    if (!client.open)
        return -ENOTCONN;
    if (!(client.config.pushes & sample->kind))
        return -EINVAL;
    if (!admit(&mark, sample->depth + 1, room))
        return -ENOBUFS;
    for (size_t i = 0; i < sample->depth; i++)
        add_frame(&sample->frames[i]);

    uint8_t *at = queue_rest(&client.queue);

    for (size_t i = 0; i < sample->depth; i++)
        at = put_number(at, first + i, sizeof(uint16_t));
    if (sample->thread)
        mark.thread = sample->thread;
    if (sample->time)
        mark.time = sample->time;
    queue_add(&client.queue, &mark, at);
    return 0;
}

int flametap_push(const struct flametap_sample *sample)
{
    struct flametap_sample given;
    size_t room = 0;

    if (!sample || !options_copy(&given, sizeof given, sample) || given.depth > DEPTH_LIMIT ||
        (given.depth && !given.frames) || given.kind > FLAMETAP_WALL)
        return -EINVAL;
    if (!given.kind)
        given.kind = FLAMETAP_CPU;
    for (size_t i = 0; i < given.depth; i++)
        room += frame_room(&given.frames[i]);
    client_lock();
    client_rouse();

    int error = add_sample(&given, room);

    client_unlock();
    return error;
}

void flametap_pushed(uint64_t time)
{
    struct mark mark = {.type = MARK_PUSHED};

    client_lock();

    uint8_t *at = admit(&mark, 1, 0);

    if (at) {
        mark.time = time && time < mark.time ? time : mark.time;
        queue_add(&client.queue, &mark, at);
    }
    client_unlock();
}
