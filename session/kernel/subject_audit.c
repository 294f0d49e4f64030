/* Shows the CPU time that no sample caught. */
#include "session/kernel/subject_audit.h"

#include "core/util.h"

/* A thread holds up to a period on each CPU that it has used, until its next sample there. */
#define PERIODS_IN_FLIGHT 3

/* The kernel charges a running thread at each tick, and shows its children's time in hundredths. */
#define CHARGING_LAG (10 * MILLISECOND)

#define MOST_CREDIT (200 * MILLISECOND)
#define REAPING_TIME (2 * SECOND)

void subject_audit_begin(struct subject *subject)
{
    subject->own_time.counted = MAX(process_cpu_time(&subject->process), 0);
    subject->children_time.counted = MAX(process_children_time(&subject->process), 0);
}

/* The reading is a moment ahead of the samples. What the threads could have used in that moment is
 * left for the next round, unless they have not run since. */
static int64_t audit_own(struct subject *subject, int64_t complete, int64_t tolerance)
{
    int64_t used = process_cpu_time(&subject->process);
    size_t cpus =
        MIN(rings_cpu_count(subject->commons->probes.rings), subject->threads.by_id.count + 1);

    if (used < 0)
        return 0;
    if (used != subject->used)
        subject->ran_until = clock_now();
    subject->used = used;

    int64_t ahead = MAX(subject->ran_until - complete, 0) * (int64_t)cpus;
    cpu_audit_read(&subject->own_time, complete, used - ahead);
    return cpu_audit_settle(&subject->own_time, complete, tolerance,
                            ahead + MAX(MOST_CREDIT, tolerance));
}

/* A child brings the time of its whole life at once, so the reading waits for the records. It is
 * counted when it ends and charged when it is waited for, however much later. */
static int64_t audit_children(struct subject *subject, int64_t complete, int64_t tolerance)
{
    struct cpu_audit *audit = &subject->children_time;
    bool has_strangers = audit->read_at <= subject->strangers_until;
    int64_t missed = cpu_audit_settle(audit, complete, has_strangers ? 0 : tolerance, TIME_LATEST);

    if (!audit->read_at && complete < subject->reaping_until)
        cpu_audit_read(audit, clock_now(), process_children_time(&subject->process));
    /* The stranger may be gone by now. */
    subject->stale |= has_strangers && missed && subject->strangers_until == TIME_LATEST;
    return has_strangers ? 0 : missed;
}

static void report(struct subject *subject, int64_t missed, int64_t complete)
{
    struct event_unsampled unsampled = {MAX(subject->commons->settled, subject->began), missed};

    if (!subject->lineage->kinds)
        return;
    /* It is put into this round, because the answers for earlier ones may have gone out. */
    subject->lineage->tuning.counts.missed += missed;
    if (missed)
        batch_add(&subject->batch,
                  &(struct event){EVENT_UNSAMPLED, 0, complete, .unsampled = unsampled});
}

void subject_audit(struct subject *subject, int64_t complete)
{
    int64_t tolerance = PERIODS_IN_FLIGHT * subject->lineage->tuning.choice.period + CHARGING_LAG;

    report(subject,
           audit_own(subject, complete, tolerance) + audit_children(subject, complete, tolerance),
           complete);
}

void subject_audit_stranger(struct subject *parent, int64_t time)
{
    parent->reaping_until = time + REAPING_TIME;
    parent->strangers_until = MAX(parent->strangers_until, parent->reaping_until);
}

/* A process that has ended has no more samples to come, and no more children to wait for. */
static void audit_last(struct subject *subject, int64_t time)
{
    int64_t period = subject->lineage->tuning.choice.period;

    if (process_is_alive(&subject->process) && subject->threads.by_id.count) {
        subject_audit(subject, time);
        return;
    }
    cpu_audit_read(&subject->own_time, time, process_cpu_time(&subject->process));
    report(subject, cpu_audit_settle(&subject->own_time, time, period, TIME_LATEST), time);
    subject->children_time =
        (struct cpu_audit){.counted = cpu_audit_total(&subject->children_time)};
    cpu_audit_read(&subject->children_time, time, process_children_time(&subject->process));
    if (time > subject->strangers_until)
        report(subject, cpu_audit_settle(&subject->children_time, time, period, TIME_LATEST), time);
}

void subject_audit_end(struct subject *subject, int64_t time)
{
    struct subject *parent =
        table_get_pointer(&subject->commons->subjects, (uint64_t)subject->process.parent);

    subject->lineage->tuning.counts.unseen_processes += !cpu_audit_total(&subject->own_time);
    if (subject->session)
        audit_last(subject, time);
    if (!parent)
        return;
    if (time <= subject->strangers_until)
        subject_audit_stranger(parent, time);
    cpu_audit_count(&parent->children_time, time,
                    cpu_audit_total(&subject->own_time) + cpu_audit_total(&subject->children_time));
    parent->reaping_until = time + REAPING_TIME;
}
