/* A session: routes each source's events to where they are kept. */
#include "session/session.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/text.h"
#include "core/util.h"
#include "decoders/eventpipe.h"
#include "session/history/counting.h"
#include "session/history/intervals.h"
#include "session/time_list.h"

/* A target's streams close at most this long before the kernel is done with it. */
#define ENDING_TIME (3 * SECOND)

struct session *session_create(struct target *target, struct demands *demands, size_t memory,
                               int64_t now)
{
    struct session *session = heap_insist(sizeof *session);
    struct codemap *code = codemap_create(memory / 2);

    session->target = *target;
    session->demands = demands;
    session->unsampled = target->sampler && strcmp(target->sampler, NO_SAMPLER) == 0;
    session->pushed_since[0] = session->pushed_since[1] = TIME_LATEST;
    session->marks.pushed = (struct pushed){.history = &session->history, .code = code};
    session->withheld_until = TIME_EARLIEST;
    session->began = now;
    session->ended = session->restored = TIME_LATEST;
    session->code = code;
    history_init(&session->history, memory / 2);
    transactions_init(&session->transactions, memory / 2);
    session->spans = (struct spans){.store = &session->transactions, .history = &session->history};
    cpu_estimate_init(&session->cpu);
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        session->sources[id] = (struct source){
            .session = session, .watermark = TIME_EARLIEST, .final = TIME_EARLIEST, .id = id};
    return session;
}

void session_drop_code(struct session *session)
{
    if (!session->remote)
        codemap_destroy(session->code);
    session->code = NULL;
    table_free(&session->types);
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
        if (session->sources[id].decoder)
            eventpipe_destroy(session->sources[id].decoder);
    }
    marks_free(&session->marks);
    spans_free(&session->spans);
    transactions_free(&session->transactions);
    cpu_estimate_free(&session->cpu);
    thread_names_free(&session->thread_names);
    session_drop_code(session);
    history_free(&session->history);
    buffer_free(&session->untraced);
    buffer_free(&session->bursts);
    stints_free(&session->stints);
    target_free(&session->target);
    demands_put(session->demands);
    free(session);
}

size_t session_bytes(const struct session *session)
{
    return history_bytes(&session->history) + table_bytes(&session->types) +
           (session->code && !session->remote ? codemap_bytes(session->code) : 0) +
           marks_bytes(&session->marks) + transactions_bytes(&session->transactions);
}

static void lose(struct session *session, enum loss kind, int64_t time)
{
    history_add_loss(&session->history, kind, 1, time, time);
}

static void take_header(struct source *source, const struct event *event)
{
    struct session *session = source->session;

    if (source->id != (session->kernel_sampled ? SOURCE_KERNEL : SOURCE_SAMPLES))
        return;
    session->has_header = true;
    session->has_intervals = event->header.intervals;
    session->waits_lack_stacks = event->header.waits_lack_stacks;
    session->history.fixed_period = session->kernel_sampled;
    if (event->header.period > 0)
        session->history.period = MIN(event->header.period, SECOND);
    if (!session_is_live(session)) {
        session->target.pid = event->header.pid;
        session->wall_offset = event->header.wall_time - event->time;
    }
}

static void take_code(struct session *session, struct event *event)
{
    /* The runtime's own stacks show such a method once as it is. */
    if (event->code.role == ROLE_REPLACEMENT && !session->kernel_sampled)
        event->code.role = ROLE_PLAIN;
    /* An entry point names what follows it only if every method that has run is known. A saved
     * trace knows that only from its rundown, which gives their sizes too. */
    if (!event->code.size && !session_is_live(session))
        return;
    if (!codemap_add_code(session->code, event->time, &event->code))
        lose(session, LOSS_NAMES, event->time);
    if (!event->code.size && !codemap_is_mapped(session->code, event->code.start))
        session->demands->mappings = true;
}

/* What our own sampler lacks then matters no more. */
static bool only_pushes(const struct session *session)
{
    return session->unsampled
               ? MIN(session->pushed_since[0], session->pushed_since[1]) != TIME_LATEST
               : MAX(session->pushed_since[0], session->pushed_since[1]) != TIME_LATEST;
}

void session_name_pusher(struct session *session, const char *sampler)
{
    struct target *target = &session->target;

    if (strcmp(target->sampler, sampler) != 0 && target->text.bytes <= TARGET_MAX_TEXT)
        target->sampler = arena_text(&target->text, sampler);
    if (only_pushes(session))
        target->hint = "";
}

void session_yield_spans(struct session *session, int64_t time)
{
    spans_close(&session->spans, time);
    session->marks.has_transactions = true;
}

static void take_runtime(struct session *session, const struct event_runtime *runtime)
{
    struct target *target = &session->target;

    /* A target could make its runtime change without end. */
    if (target->text.bytes > TARGET_MAX_TEXT)
        return;

    /* Its tap may have told the version already. */
    const char *version = text_after(target->runtime, runtime->name);
    if (runtime->name[0] && !(version && version[0] == ' '))
        target->runtime = arena_text(&target->text, runtime->name);
    target->hint = only_pushes(session) ? "" : arena_text(&target->text, runtime->hint);
}

static void take_loss(struct source *source, const struct event *event)
{
    struct session *session = source->session;

    history_add_loss(&session->history, event->loss.kind, event->loss.count, event->loss.since,
                     event->time);
    if (event->loss.kind != LOSS_DROPPED)
        return;
    if (source->id == SOURCE_SPANS && !session->marks.has_transactions) {
        spans_add(&session->spans, event);
    } else if (source->id == SOURCE_BURSTS) {
        history_interrupt(&session->history);
    } else if (source->id == SOURCE_SAMPLES) {
        history_interrupt(&session->history);
        if (session->demands)
            session->demands->rundown = true;
    }
}

static void take_span(struct source *source, const struct event *event)
{
    struct session *session = source->session;

    if (source->id != SOURCE_SPANS || session->marks.has_transactions)
        return;
    if (event->time < source->final)
        lose(session, LOSS_LATE, event->time);
    if (event->type == EVENT_SPAN_BEGIN && event->span.role != SPAN_CALL && session->demands)
        session->demands->transactions++;
    spans_add(&session->spans, event);
}

static void take_instant(struct source *source, const struct event *event)
{
    if (source->id != SOURCE_KERNEL)
        return;
    if (event->time < source->final)
        lose(source->session, LOSS_LATE, event->time);
    history_add_instant(&source->session->history, KIND_CPU, event->thread, event->time,
                        &event->sample);
}

static void take_counted(struct source *source, const struct event *event)
{
    struct session *session = source->session;

    if (event->time < source->final || event->time <= session->history.horizon)
        lose(session, LOSS_LATE, MAX(event->time, session->history.horizon + 1));
    counting_add(&session->history, session->code, &session->types, event);
}

static void take_other(struct source *source, const struct event *foreign)
{
    struct session *session = source->session;
    struct event event = *foreign;
    int64_t lead = source->id < SOURCE_SYSTEM ? session->target.clock_lead : 0;

    event.time -= lead;
    switch (event.type) {
    case EVENT_HEADER:
        take_header(source, &event);
        break;
    case EVENT_SAMPLE:
        take_instant(source, &event);
        break;
    case EVENT_INTERVAL:
        intervals_add(&session->history, event.thread, event.time, &event.interval);
        break;
    case EVENT_UNSAMPLED:
        history_add_unsampled(&session->history, event.time, &event.unsampled);
        break;
    case EVENT_COUNTED:
        take_counted(source, &event);
        break;
    case EVENT_PAUSE:
        event.pause.since -= lead;
        counting_add_pause(&session->history, &event);
        break;
    case EVENT_WINDOW:
        stints_switch(&session->stints, session->began, event.time, &event.window);
        break;
    case EVENT_RUNTIME:
        take_runtime(session, &event.runtime);
        break;
    case EVENT_CODE:
        take_code(session, &event);
        break;
    case EVENT_MODULE:
        (void)codemap_add_module(session->code, &event.module);
        break;
    case EVENT_MAPPING:
        (void)codemap_add_mapping(session->code, &event.mapping);
        break;
    case EVENT_THREAD_NAME:
        thread_names_set(&session->thread_names, event.thread, event.time, event.thread_name);
        cpu_estimate_forget_thread(&session->cpu, event.thread);
        break;
    case EVENT_THREAD_TIME:
    case EVENT_THREAD_POLL:
        cpu_estimate_add(&session->cpu, &event);
        break;
    case EVENT_SPAN_BEGIN:
    case EVENT_SPAN_UPDATE:
    case EVENT_SPAN_END:
    case EVENT_SWITCH:
        take_span(source, &event);
        break;
    case EVENT_LOSS:
        event.loss.since -= lead;
        take_loss(source, &event);
        break;
    case EVENT_WATERMARK:
        if (source->id != SOURCE_RUNDOWN)
            source->watermark = MAX(source->watermark, event.time);
        if (source->id == SOURCE_KERNEL)
            intervals_advance(&session->history, source->watermark);
        break;
    }
}

static void take_event(void *context, const struct event *event)
{
    static const enum metered metered[KIND_COUNT] = {[KIND_ALLOC] = METERED_ALLOCATIONS,
                                                     [KIND_CONTENTION] = METERED_LOCK_WAITS,
                                                     [KIND_EXCEPTION] = METERED_EXCEPTIONS};
    struct source *source = context;
    struct session *session = source->session;

    if (event->type == EVENT_COUNTED && session->demands)
        meter_count(&session->demands->meter, metered[event->counted.kind], 1);
    if (event->type != EVENT_SAMPLE ||
        (source->id != SOURCE_SAMPLES && source->id != SOURCE_BURSTS)) {
        take_other(source, event);
        return;
    }

    int64_t time = event->time - session->target.clock_lead;
    if (time < source->final)
        lose(session, LOSS_LATE, time);
    history_add_sample(&session->history, event->thread, time, &event->sample);
}

void session_emit(struct session *session, enum source_id id, const struct event *event)
{
    take_event(&session->sources[id], event);
}

bool session_open(struct session *session, enum source_id id, int64_t time, struct error *error)
{
    struct source *source = &session->sources[id];

    source->watermark = source->final = source->quiet_at = time;
    source->broken = false;
    if (id == SOURCE_KERNEL) {
        session->kernel_sampled = true;
        return true;
    }
    source->decoder = eventpipe_create((struct event_sink){take_event, source});
    if (id == SOURCE_SPANS)
        time_list_end(&session->untraced, time);
    if (id == SOURCE_SAMPLES || id == SOURCE_BURSTS)
        history_interrupt(&session->history);
    if (id == SOURCE_BURSTS && session_is_on_demand(session))
        time_list_begin(&session->bursts, time);
    return source->decoder || error_no_memory(error);
}

static bool decode(struct source *source, const uint8_t *bytes, size_t size, struct error *error)
{
    const struct history *history = &source->session->history;
    struct demands *demands = source->session->demands;
    uint64_t ticks = history->tick_count;
    uint64_t samples = history->samples;
    bool decoded = eventpipe_feed(source->decoder, bytes, size, error);

    if (demands && source->id == SOURCE_BURSTS) {
        meter_count(&demands->meter, METERED_SUSPENSIONS, history->tick_count - ticks);
        meter_count(&demands->meter, METERED_THREAD_SAMPLES, history->samples - samples);
    } else if (demands && source->id == SOURCE_SPANS) {
        meter_count(&demands->meter,
                    demands->meter.walks_spans ? METERED_SPAN_BYTES_WALKED : METERED_SPAN_BYTES,
                    size);
    }
    return decoded;
}

bool session_feed(struct session *session, enum source_id id, const uint8_t *bytes, size_t size,
                  struct error *error)
{
    struct source *source = &session->sources[id];

    if (!source->decoder || source->broken || decode(source, bytes, size, error))
        return true;
    source->broken = true;
    history_add_loss(&session->history, LOSS_STREAM, 1, source->watermark,
                     MAX(source->watermark, session->history.last_tick) + SECOND);
    if (session->demands)
        session->demands->damaged |= 1u << id;
    return false;
}

void session_quiet(struct session *session, enum source_id id, int64_t time)
{
    struct source *source = &session->sources[id];

    if (id != SOURCE_RUNDOWN) {
        source->watermark = MAX(source->watermark, time - STREAM_DELIVERY_BOUND);
        source->quiet_at = time;
    }
}

static bool close_source(struct source *source, int64_t time, struct error *error)
{
    if (!source->decoder)
        return true;

    bool whole = source->broken || eventpipe_finish(source->decoder, error);
    eventpipe_destroy(source->decoder);
    source->decoder = NULL;
    if (source->id == SOURCE_SPANS && !source->session->marks.has_transactions)
        spans_close(&source->session->spans, time);
    return whole;
}

bool session_close(struct session *session, enum source_id id, int64_t time, struct error *error)
{
    if (id == SOURCE_SPANS && session->sources[id].decoder && !session->marks.has_transactions)
        time_list_begin(&session->untraced, time);
    /* The sampler stops at once, and its stream only at the next flush. */
    if (id == SOURCE_BURSTS)
        time_list_end(&session->bursts, MIN(time, session->history.last_tick));
    return close_source(&session->sources[id], time, error);
}

void session_end(struct session *session, int64_t time)
{
    const struct time_range *rest = time_list_borrow_open(&session->untraced);
    struct error ignored;

    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        (void)close_source(&session->sources[id], time, &ignored);
    /* Its spans ended with the target, and that was no rest. */
    if (rest && time - rest->start < ENDING_TIME && session->kernel_sampled)
        session->untraced.size -= sizeof(struct time_range);
    marks_end(session, time);
    while (!TAILQ_EMPTY(&session->transactions.open))
        transactions_end(&session->transactions, TAILQ_FIRST(&session->transactions.open), time);
    session->ended = time;
    if (session->demands)
        session->demands->ended = true;
    session_settle(session);
}
