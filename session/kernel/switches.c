/* Turns one thread's context switches into intervals. */
#include "session/kernel/switches.h"

#include "core/clock.h"
#include "core/util.h"

#define SHORT_INTERVAL MILLISECOND
#define LONGEST_SUM (20 * MILLISECOND)

static const enum sample_state states[SWITCH_STATES] = {SAMPLE_ON_CPU, SAMPLE_BLOCKED,
                                                        SAMPLE_QUEUED};

void switches_free(struct switches *switches)
{
    buffer_free(&switches->frames);
}

/* The sums reach up to the start of the interval under way. */
static void send_sums(struct switches *switches, struct switches_out out)
{
    for (size_t i = 0; switches->summed_since && i < SWITCH_STATES; i++) {
        struct event_interval sum = {.since = switches->summed_since,
                                     .sample = {.state = states[i], .weight = switches->sums[i]}};

        if (switches->sums[i])
            batch_add(out.batch, &(struct event){EVENT_INTERVAL, out.thread, switches->since,
                                                 .interval = sum});
        switches->sums[i] = 0;
    }
    switches->summed_since = 0;
}

static bool has_stack(const struct switches *switches)
{
    return switches->stands_for && switches->state != SAMPLE_ON_CPU;
}

static void send(struct switches *switches, int64_t time, bool open, struct switches_out out)
{
    struct event_interval interval = {
        .since = switches->since,
        .open = open,
        .sample = {.state = switches->state, .weight = time - switches->since}};

    if (has_stack(switches)) {
        interval.stands_for = switches->stands_for;
        interval.sample.frames = BUFFER_ITEMS(&switches->frames, uint64_t);
        interval.sample.depth = (uint32_t)BUFFER_COUNT(&switches->frames, uint64_t);
        interval.sample.truncated = switches->truncated;
    }
    send_sums(switches, out);
    batch_add(out.batch, &(struct event){EVENT_INTERVAL, out.thread, time, .interval = interval});
    switches->told = switches->open = open;
}

static void end_interval(struct switches *switches, int64_t time, struct switches_out out)
{
    int64_t length = time - switches->since;

    if (!out.summing || length >= SHORT_INTERVAL || switches->open || has_stack(switches)) {
        send(switches, time, false, out);
    } else {
        if (switches->summed_since && time - switches->summed_since > LONGEST_SUM)
            send_sums(switches, out);
        if (!switches->summed_since)
            switches->summed_since = switches->since;
        for (size_t i = 0; i < SWITCH_STATES; i++)
            switches->sums[i] += states[i] == switches->state ? length : 0;
    }
    if (switches->state != SAMPLE_ON_CPU)
        switches->stands_for = 0;
    switches->since = time;
}

void switches_take(struct switches *switches, enum sample_state state, int64_t time,
                   struct switches_out out)
{
    bool running = state == SAMPLE_ON_CPU;

    if (!switches->known)
        switches->state = running ? SAMPLE_BLOCKED : SAMPLE_ON_CPU;
    switches->known = true;
    /* A thread with two probes reports each switch twice. */
    if (running == (switches->state == SAMPLE_ON_CPU))
        return;
    /* A switch itself takes a microsecond or two, and the digits below would be much of history. */
    time = (time + MICROSECOND - 1) / MICROSECOND * MICROSECOND;
    end_interval(switches, MAX(time, switches->since), out);
    switches->state = state;
}

void switches_set_stack(struct switches *switches, const struct event_sample *sample,
                        uint16_t stands_for)
{
    buffer_clear(&switches->frames);
    switches->stands_for =
        buffer_append(&switches->frames, sample->frames, sample->depth * sizeof *sample->frames)
            ? stands_for
            : 0;
    switches->truncated = sample->truncated;
    switches->told &= switches->state == SAMPLE_ON_CPU;
}

void switches_end_round(struct switches *switches, int64_t time, struct switches_out out)
{
    /* Every wait that spans a round gets a stack, so this one no longer stands for others. */
    if (has_stack(switches))
        switches->stands_for = 1;
    if (!switches->told)
        send(switches, MAX(time, switches->since), true, out);
}

void switches_stop(struct switches *switches, int64_t time, int64_t resume, struct switches_out out)
{
    if (switches->known)
        send(switches, MAX(time, switches->since), false, out);
    if (MAX(time, switches->since) < resume) {
        struct event_interval unknown = {.since = MAX(time, switches->since),
                                         .sample.state = SAMPLE_MISSED};

        unknown.sample.weight = resume - unknown.since;
        batch_add(out.batch,
                  &(struct event){EVENT_INTERVAL, out.thread, resume, .interval = unknown});
    }
    resume = MAX(resume, switches->since);
    switches_free(switches);
    *switches = (struct switches){.since = resume};
}
