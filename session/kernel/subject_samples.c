/* A subject's samples and context switches. */
#include "session/kernel/subject_samples.h"

#include "core/util.h"
#include "session/kernel/peek.h"
#include "session/kernel/subject_runtime.h"
#include "session/unwind/unwind.h"

/* A young wait is peeked at only while this much is saved up, so that old ones get their turn. */
#define YOUNG_WAIT (100 * MILLISECOND)
#define PEEKING_RESERVE (PEEKING_SAVED / 2)

/* One that took longer was preempted. */
#define LONGEST_PEEK (200 * MICROSECOND)

static bool follows_waits(const struct subject *subject)
{
    return subject->lineage->kinds & KIND_BIT(KIND_WALL);
}

static struct switches_out out_for(struct subject *subject, struct subject_thread *thread,
                                   int64_t time)
{
    subject_begin_session(subject);
    if (!thread->switches.since)
        thread->switches.since =
            MAX(MAX(subject->began, subject->lineage->wall_since), subject->commons->settled);
    return (struct switches_out){
        &subject->batch, subject_thread_introduce(thread, &subject->process, time, &subject->batch),
        subject->lineage->tuning.summing};
}

/* Completes `stack` and tells its names. The result borrows from it. */
static struct event_sample take_stack(struct subject *subject, const struct perf_user_state *state,
                                      struct perf_stack *stack, int64_t time)
{
    struct tuning_counts *counts = &subject->lineage->tuning.counts;

    subject_poll_files(subject);
    namer_advance(&subject->namer, time);

    struct unwind_outcome outcome = unwind_stack(&subject->namer, state, stack);
    if (!state->only_ip_and_sp) {
        counts->stacks++;
        counts->stacks_cut += outcome.wanted_more;
        counts->copy_needed = MAX(counts->copy_needed, outcome.needed);
    }
    namer_take(&subject->namer, stack, time);
    subject->active = true;
    return (struct event_sample){
        .frames = stack->frames, .depth = stack->depth, .truncated = !outcome.whole};
}

static void switch_thread(struct subject *subject, struct subject_thread *thread,
                          enum sample_state state, int64_t time)
{
    struct switches *switches = &thread->switches;

    if (thread->peeked > time)
        switches->stands_for = 0;
    switches_take(switches, state, time, out_for(subject, thread, time));
    thread->peeked = 0;
}

void subject_sample(struct subject *subject, const struct perf_record *record)
{
    struct subject_thread *thread = subject_threads_get(&subject->threads, record->thread);
    const struct probe_facts *probe = probes_find(&subject->commons->probes, record->id);
    struct perf_stack stack;

    if (!thread || !probe || record->time <= subject->began || !subject->lineage->kinds ||
        (probe->every && !follows_waits(subject)))
        return;

    uint64_t *rank = probe->every ? &thread->switch_rank : &thread->rank;
    if (probe->rank < *rank)
        return;
    *rank = probe->rank;
    thread->listed = MAX(thread->listed, record->time);
    subject_begin_session(subject);
    perf_record_read_stack(record, &stack);
    meter_count(&subject->demands->meter, probe->every ? METERED_SWITCH_STACKS : METERED_SAMPLES,
                1);
    meter_count(&subject->demands->meter,
                probe->every ? METERED_SWITCH_BYTES : METERED_SAMPLE_BYTES,
                cursor_left(&record->sample.user.copy));

    struct event event = {
        EVENT_SAMPLE,
        subject_thread_introduce(thread, &subject->process, record->time, &subject->batch),
        record->time, .sample = take_stack(subject, &record->sample.user, &stack, record->time)};
    if (probe->every) {
        switches_set_stack(&thread->switches, &event.sample, (uint16_t)probe->every);
        return;
    }
    /* Its switch back in may have been lost. */
    if (follows_waits(subject) && thread->switches.known)
        switch_thread(subject, thread, SAMPLE_ON_CPU, record->time);
    event.sample.state = SAMPLE_ON_CPU;
    event.sample.weight = probe->period;
    cpu_audit_count(&subject->own_time, record->time, probe->period);
    batch_add(&subject->batch, &event);
}

void subject_switch(struct subject *subject, const struct perf_record *record)
{
    struct subject_thread *thread = subject_threads_get(&subject->threads, record->thread);

    subject->lineage->tuning.counts.switches += record->state != SAMPLE_ON_CPU;
    if (!thread || record->time <= subject->began || !follows_waits(subject))
        return;
    thread->listed = MAX(thread->listed, record->time);
    switch_thread(subject, thread, record->state, record->time);
    meter_count(&subject->demands->meter, METERED_SWITCHES, record->state != SAMPLE_ON_CPU);
}

void subject_begin_switches(struct subject *subject, struct subject_thread *thread, int64_t time)
{
    if (follows_waits(subject) && !thread->switches.known)
        thread->switches = (struct switches){.since = time, .state = SAMPLE_QUEUED, .known = true};
}

static void stop_switches(struct subject *subject, struct subject_thread *thread, int64_t time,
                          int64_t resume)
{
    if (thread->peeked > time)
        thread->switches.stands_for = 0;
    thread->peeked = 0;
    if (subject->session)
        switches_stop(&thread->switches, time, resume, out_for(subject, thread, time));
}

void subject_stop_switches(struct subject *subject, struct subject_thread *thread, int64_t time,
                           int64_t resume)
{
    size_t position = 0;

    if (!follows_waits(subject))
        return;
    if (thread) {
        stop_switches(subject, thread, time, resume);
        return;
    }
    while ((thread = subject_threads_next(&subject->threads, &position)))
        stop_switches(subject, thread, time, resume);
}

void subject_forget_switches(struct subject *subject)
{
    size_t position = 0;

    for (struct subject_thread *thread;
         (thread = subject_threads_next(&subject->threads, &position));) {
        switches_free(&thread->switches);
        thread->switches = (struct switches){0};
        thread->peeked = 0;
    }
}

static void peek(struct subject *subject, struct subject_thread *thread, int64_t complete)
{
    struct perf_user_state state;
    struct perf_stack stack;
    int64_t began = clock_now();
    enum peek_result result =
        peek_at_stack(&subject->process, thread->id, &subject->commons->peeked, &state);

    thread->peeked = clock_now();
    /* Unwinding takes about as long again. */
    subject->commons->peeking_time -= MIN(2 * (thread->peeked - began), LONGEST_PEEK);
    subject->may_not_peek = result == PEEK_DENIED;
    if (result != PEEK_SLEEPING)
        return;
    stack.depth = stack.kernel_depth = 0;

    struct event_sample sample = take_stack(subject, &state, &stack, complete);
    if (!sample.truncated || !thread->switches.stands_for)
        switches_set_stack(&thread->switches, &sample, 1);
}

int64_t subject_send_switches(struct subject *subject, int64_t complete)
{
    bool may_peek = !subject->may_not_peek && !subject_borrows_stacks(subject);
    int64_t stacked = complete;
    size_t position = 0;

    for (struct subject_thread *thread;
         follows_waits(subject) && (thread = subject_threads_next(&subject->threads, &position));) {
        struct switches *switches = &thread->switches;
        struct switches_out out = out_for(subject, thread, complete);

        /* A switch may have come since `complete`, but then the next round puts it right. */
        if (!switches->known && thread->unprobed)
            switches->state = SAMPLE_MISSED;
        else if (!switches->known)
            switches->state =
                peek_is_running(&subject->process, thread->id) ? SAMPLE_ON_CPU : SAMPLE_BLOCKED;
        switches->known = true;

        bool lacks_stack = may_peek && switches->state == SAMPLE_BLOCKED &&
                           (!switches->stands_for || switches->truncated) && !thread->peeked;
        int64_t reserve = complete - switches->since < YOUNG_WAIT ? PEEKING_RESERVE : 0;
        if (lacks_stack && subject->commons->peeking_time > reserve)
            peek(subject, thread, complete);
        /* What was seen is sent once it is known to be of this wait, before the answers go. */
        if (thread->peeked > complete)
            stacked = MIN(stacked, switches->since);
        else
            switches_end_round(switches, complete, out);
    }
    return stacked;
}
