/* Up to when a session is complete, and which of its time is covered. */
#include "session/session.h"

#include "core/util.h"

/* The sampler never pauses within a window, so its silence means that the flush is late, and it is
 * waited for. After this long the target is taken to be stopped. */
#define SAMPLER_PATIENCE SECOND

void session_settle(struct session *session)
{
    struct source *samples = &session->sources[SOURCE_SAMPLES];
    struct source *bursts = &session->sources[SOURCE_BURSTS];
    struct source *spans = &session->sources[SOURCE_SPANS];
    struct source *kernel = &session->sources[SOURCE_KERNEL];

    transactions_tidy(&session->transactions);
    if (!session_is_live(session) || session->remote)
        return;
    marks_settle(session);
    if (session->unsampled)
        kernel->watermark =
            MAX(kernel->watermark, MAX(session->marks.heard_until, session->marks.last_batch));
    if (spans->decoder) {
        spans->final = spans->watermark;
        spans_advance(&session->spans, spans->final);
    }
    session->sources[SOURCE_EVENTS].final = session->sources[SOURCE_EVENTS].watermark;
    if (session->kernel_sampled) {
        kernel->final = kernel->watermark;
        samples->final = samples->watermark;
        bursts->final = bursts->watermark;
        return;
    }
    if (session_is_on_demand(session) || session->stints.told) {
        samples->final = samples->watermark;
        samples = bursts;
    }

    /* The newest tick may be only half here. */
    int64_t whole = session->history.tick_count ? session->history.tick_start : session->began;
    samples->final = MAX(samples->final,
                         MIN(samples->watermark, MAX(whole, samples->quiet_at - SAMPLER_PATIENCE)));
    cpu_estimate_advance(&session->cpu, &session->history, session->code,
                         session_final(session, NEED_SAMPLES));
}

static int64_t final_if_open(const struct source *source)
{
    return source->decoder ? source->final : TIME_LATEST;
}

int64_t session_final(const struct session *session, unsigned needs)
{
    return session_final_for(session, needs, 0);
}

int64_t session_final_for(const struct session *session, unsigned needs, uint64_t key)
{
    const struct source *sources = session->sources;
    int64_t sampled = sources[session->kernel_sampled ? SOURCE_KERNEL : SOURCE_SAMPLES].final;
    int64_t final = TIME_LATEST;

    if (session_has_ended(session))
        return session->restored;
    if (session->remote)
        return session->remote_final;
    if (needs & NEED_SAMPLES) {
        int64_t named =
            MIN(final_if_open(&sources[SOURCE_SAMPLES]), final_if_open(&sources[SOURCE_RUNDOWN]));

        final = MIN(MIN(sampled, final_if_open(&sources[SOURCE_BURSTS])), named);
        final = MIN(final, final_if_open(&sources[SOURCE_EVENTS]));

        int64_t pushed = marks_pushed_final(&session->marks, key);
        final = MIN(final, pushed);
    }
    if (needs & NEED_SPANS) {
        int64_t marked = marks_final(&session->marks);

        final = MIN(final, marked);
        if (!session->marks.has_transactions)
            final = MIN(final, final_if_open(&sources[SOURCE_SPANS]));
    }
    if (needs & NEED_CPU)
        final = MIN(final, session->kernel_sampled ? sampled : session->cpu.done);
    return final;
}

int64_t session_oldest(const struct session *session)
{
    return MAX(session->began, session->history.horizon);
}

bool session_was_crowded(const struct session *session, int64_t from)
{
    return session->transactions.dropped_until > MAX(from, session_oldest(session));
}

bool session_was_withheld(const struct session *session, int64_t from)
{
    return session->withheld_until > MAX(from, session_oldest(session));
}

bool session_was_windowed(const struct session *session, int64_t from, int64_t to)
{
    for (size_t i = 0; i < BUFFER_COUNT(&session->untraced, struct time_range); i++) {
        const struct time_range *rest = &BUFFER_ITEMS(&session->untraced, struct time_range)[i];

        if (rest->start < to && rest->end > from)
            return true;
    }
    return false;
}

bool session_was_resting(const struct session *session, int64_t from, int64_t to)
{
    const struct time_range *bursts = BUFFER_ITEMS(&session->bursts, struct time_range);
    int64_t sampled = 0;

    from = MAX(from, session->began);
    to = MIN(to, session->ended);
    if (!session_is_on_demand(session) || from >= to)
        return false;
    for (size_t i = BUFFER_COUNT(&session->bursts, struct time_range); i-- > 0;) {
        if (bursts[i].start < to && bursts[i].end > from)
            sampled += MIN(bursts[i].end, to) - MAX(bursts[i].start, from);
        if (bursts[i].start <= from)
            break;
    }
    return to - from - sampled > (to - from) / 10;
}
