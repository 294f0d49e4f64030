/* The tracker: turns the kernel's records into each target's events. */
#include "session/kernel/tracker.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "core/heap.h"
#include "core/log.h"
#include "core/thread.h"
#include "core/util.h"
#include "session/kernel/family.h"
#include "session/kernel/subject_audit.h"
#include "session/kernel/subject_runtime.h"
#include "session/kernel/subject_samples.h"
#include "session/system/descriptors.h"

#define PORT_PATIENCE (3 * SECOND)

/* A file that we hold open keeps its file system from being unmounted. */
#define PRUNE_INTERVAL SECOND
#define ENGINE_WAIT_MS 10

#define MOST_GENERATIONS 8

struct placed_record {
    int64_t time;
    size_t order; /* of arrival */
    struct cursor bytes;
    int64_t full_until; /* if not 0, it is no record, but the last moment before a ring was full */
};

struct tracker {
    struct mailbox hauls;
    struct rings *rings;
    pthread_t thread;
    atomic_bool stopping;
    atomic_size_t sessions;
    atomic_size_t running;

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t advanced;
    struct commons commons;
    TAILQ_HEAD(, family) families;
    struct buffer waiting; /* records that are newer than the last round */
    int64_t last_full;     /* since when a ring was, the last time */
    int64_t next_prune;
};

static int order_records(const void *left, const void *right)
{
    const struct placed_record *a = left;
    const struct placed_record *b = right;

    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

static struct subject *find_subject(const struct tracker *tracker, uint32_t pid)
{
    return table_get_pointer(&tracker->commons.subjects, pid);
}

static struct subject *next_subject(const struct tracker *tracker, size_t *position)
{
    const struct table_slot *slot = table_next(&tracker->commons.subjects, position);

    return slot ? table_pointer(slot->value) : NULL;
}

/* A ring is shared, so the lost records may be anybody's. They are counted once, for the process
 * that wrote next; take_full_ring() has marked the gap for all. */
static void take_loss(struct tracker *tracker, const struct perf_record *record)
{
    struct subject *writer = find_subject(tracker, record->pid);
    struct event_loss loss = {LOSS_THROTTLED, 1, record->time};
    size_t position = 0;

    if (record->news == PERF_LOST) {
        loss = (struct event_loss){LOSS_RECORDS, record->lost,
                                   MIN(tracker->last_full, tracker->commons.settled)};
        for (struct subject *subject; (subject = next_subject(tracker, &position));) {
            subject->stale = true;

            if (!writer || (!writer->session && subject->session))
                writer = subject;
        }
    }
    if (writer)
        batch_add(&writer->batch, &(struct event){EVENT_LOSS, 0, record->time, .loss = loss});
}

/* What any thread did from `since` to `until` may be missing, and must not be made up. */
static void take_full_ring(struct tracker *tracker, int64_t since, int64_t until)
{
    struct event gap = {EVENT_LOSS, 0, until, .loss = {LOSS_RING, 1, since}};
    size_t position = 0;

    tracker->last_full = since;
    for (struct subject *subject; (subject = next_subject(tracker, &position));) {
        if (subject->lineage->kinds)
            batch_add(&subject->batch, &gap);
        subject->lineage->tuning.counts.lost = true;
        subject_stop_switches(subject, NULL, MAX(since, tracker->commons.settled), until);
    }
}

static void take_record(struct tracker *tracker, const struct perf_record *record)
{
    struct subject *subject =
        find_subject(tracker, record->news == PERF_FORKED ? record->parent.pid : record->pid);

    if (record->news == PERF_LOST || record->news == PERF_THROTTLED)
        take_loss(tracker, record);
    else if (subject)
        family_take(subject, record);
    else if (record->news == PERF_EXITED && (subject = find_subject(tracker, record->parent.pid)))
        subject_audit_stranger(subject, record->time);
}

/* Adds the records up to `complete` to `due`, and copies the rest to wait for the next round. */
static void place_records(struct tracker *tracker, const struct buffer *bytes, int64_t complete,
                          struct buffer *due)
{
    struct cursor cursor = cursor_over(bytes->data, bytes->size);
    struct perf_record record;

    for (const uint8_t *start = cursor.at; perf_record_read(&cursor, &record); start = cursor.at) {
        struct placed_record placed = {record.time, due->size, {start, cursor.at, false}, 0};

        if (record.news != PERF_OTHER && record.time > complete)
            buffer_append(&tracker->waiting, start, cursor_left(&placed.bytes));
        else if (record.news != PERF_OTHER)
            BUFFER_PUSH(due, placed);
    }
}

static void take_records(struct tracker *tracker, const struct letter *hauls, int64_t complete)
{
    struct buffer waited = tracker->waiting;
    struct buffer due = {0};
    struct perf_record record;

    tracker->waiting = (struct buffer){0};
    place_records(tracker, &waited, complete, &due);
    for (const struct letter *letter = hauls; letter; letter = letter->next) {
        const struct haul *haul = (const struct haul *)letter;
        struct placed_record full = {haul->full.start, SIZE_MAX, {0}, haul->full.end};

        for (size_t i = 0; i < BUFFER_COUNT(&haul->pieces, struct buffer); i++)
            place_records(tracker, &BUFFER_ITEMS(&haul->pieces, struct buffer)[i], complete, &due);
        if (full.time < haul->complete)
            BUFFER_PUSH(&due, full);
    }
    buffer_sort(&due, sizeof(struct placed_record), order_records);
    for (size_t i = 0; i < BUFFER_COUNT(&due, struct placed_record); i++) {
        struct placed_record *placed = &BUFFER_ITEMS(&due, struct placed_record)[i];

        if (placed->full_until)
            take_full_ring(tracker, placed->time, placed->full_until);
        else if (perf_record_read(&placed->bytes, &record))
            take_record(tracker, &record);
    }
    buffer_free(&due);
    buffer_free(&waited);
}

static void pass_on(struct tracker *tracker)
{
    struct commons *commons = &tracker->commons;

    engine_deliver(commons->engine, &commons->deliveries);
    for (size_t i = 0; i < BUFFER_COUNT(&commons->endings, uint64_t); i++)
        engine_end_session(commons->engine, BUFFER_ITEMS(&commons->endings, uint64_t)[i]);
    buffer_clear(&commons->endings);
    tracker->sessions = commons->sessions;
    tracker->running = commons->subjects.count;
}

static void run_round(struct tracker *tracker, const struct letter *hauls, int64_t complete)
{
    struct commons *commons = &tracker->commons;

    commons->round++;
    take_records(tracker, hauls, complete);
    commons->lacks_descriptors = !TAILQ_EMPTY(&tracker->families) && descriptors_are_short();
    if (commons->lacks_descriptors && commons_is_news(commons, "descriptors"))
        log_warning(
            "descriptors have run out, so names and threads may be missing; raise ulimit -n");
    commons->peeking_time =
        MIN(commons->peeking_time + (complete - commons->settled) / PEEKING_SHARE, PEEKING_SAVED);
    for (struct family *family = TAILQ_FIRST(&tracker->families), *next; family; family = next) {
        next = TAILQ_NEXT(family, link);
        family_end_round(family, complete);
        if (TAILQ_EMPTY(&family->members)) {
            TAILQ_REMOVE(&tracker->families, family, link);
            family_destroy(family, complete);
        }
    }
    pass_on(tracker);
    commons->settled = complete;
    probes_forget(&commons->probes, complete);
    if (complete >= tracker->next_prune) {
        tracker->next_prune = complete + PRUNE_INTERVAL;
        binaries_prune(&commons->names.binaries);
    }
}

/* Hauls that have piled up make one round, because /proc can only be read as it is now. */
static void take_hauls(struct tracker *tracker)
{
    (void)pthread_mutex_lock(&tracker->lock);

    struct letter *hauls = mailbox_take(&tracker->hauls);
    int64_t complete = tracker->commons.settled;
    for (const struct letter *letter = hauls; letter; letter = letter->next)
        complete = MAX(complete, ((const struct haul *)letter)->complete);
    if (hauls)
        run_round(tracker, hauls, complete);
    (void)pthread_cond_broadcast(&tracker->advanced);
    (void)pthread_mutex_unlock(&tracker->lock);
    for (struct letter *next; hauls; hauls = next) {
        next = hauls->next;
        rings_take_back(tracker->rings, (struct haul *)hauls);
    }
}

/* Returns when to call again. */
static int64_t follow_agendas(struct tracker *tracker)
{
    int64_t next = TIME_LATEST;
    struct family *family;

    (void)pthread_mutex_lock(&tracker->lock);
    TAILQ_FOREACH (family, &tracker->families, link) {
        int64_t its_next = family_follow_agenda(family);

        next = MIN(next, its_next);
    }
    (void)pthread_mutex_unlock(&tracker->lock);
    return next;
}

static void *run(void *argument)
{
    struct tracker *tracker = argument;

    while (!tracker->stopping) {
        int64_t next = follow_agendas(tracker);

        (void)poll(&(struct pollfd){tracker->hauls.fd, POLLIN, 0}, 1, clock_timeout_ms(next));
        if (engine_is_behind(tracker->commons.engine))
            (void)poll(NULL, 0, ENGINE_WAIT_MS);
        else
            take_hauls(tracker);
    }
    return NULL;
}

static void destroy(struct tracker *tracker)
{
    struct commons *commons = &tracker->commons;

    if (tracker->rings)
        rings_stop(tracker->rings);
    for (struct letter *letter = mailbox_take(&tracker->hauls), *next; letter; letter = next) {
        next = letter->next;
        haul_destroy((struct haul *)letter);
    }
    mailbox_close(&tracker->hauls);
    kernel_symbols_destroy(commons->names.kernel);
    binaries_free(&commons->names.binaries);
    jit_files_free(&commons->names.files);
    write_watch_destroy(commons->names.files.watch);
    table_free(&commons->subjects);
    table_free(&commons->said);
    buffer_free(&commons->endings);
    buffer_free(&commons->peeked);
    probes_forget(&commons->probes, TIME_LATEST);
    buffer_free(&tracker->waiting);
    free(tracker);
}

struct tracker *tracker_start(struct engine *engine, struct tracker_options options,
                              struct error *error)
{
    struct tracker *tracker = heap_calloc(1, sizeof *tracker);

    if (!tracker || !mailbox_open(&tracker->hauls, error)) {
        if (!tracker)
            error_no_memory(error);
        free(tracker);
        return NULL;
    }

    struct commons *commons = &tracker->commons;
    int64_t period = MAX(options.plan->period, TUNING_SHORTEST_PERIOD);
    bool wall =
        options.may_change || (schedule_kinds(&options.plan->schedule) & KIND_BIT(KIND_WALL));
    tracker->last_full = TIME_LATEST;
    if (period != options.plan->period)
        log_warning("the perf sampler takes at most %d samples a second",
                    (int)(SECOND / TUNING_SHORTEST_PERIOD));
    (void)pthread_mutex_init(&tracker->lock, NULL);
    (void)pthread_cond_init(&tracker->advanced, NULL);
    TAILQ_INIT(&tracker->families);
    commons->engine = engine;
    commons->labels = options.labels;
    commons->plan = options.plan;
    commons->signal = tracker->hauls.fd;
    commons->traces = options.traces;
    commons->round = 1;
    commons->peeking_time = PEEKING_SAVED;
    commons->settled = clock_now();
    commons->names.kernel = kernel_symbols_create("/proc/kallsyms");
    commons->names.files.watch = write_watch_create();
    if (!commons->names.kernel || !commons->names.files.watch) {
        error_no_memory(error);
    } else if (!proc_is_ours()) {
        error_set(error, ERROR_FAILED,
                  "/proc shows another PID namespace than ours; mount a new one");
    } else if ((tracker->rings =
                    rings_start(engine, &tracker->hauls, tuning_ring_size(period, wall), error))) {
        probes_init(&commons->probes, tracker->rings);
        commons->borrows_stacks = options.at_any_cost && !commons->probes.kernel;
        if (thread_start(&tracker->thread, "tracker", run, tracker, error))
            return tracker;
    }
    destroy(tracker);
    return NULL;
}

void tracker_flush(struct tracker *tracker)
{
    int64_t now = clock_now();

    rings_hurry(tracker->rings, now);
    (void)pthread_mutex_lock(&tracker->lock);
    while (tracker->commons.settled < now)
        (void)pthread_cond_wait(&tracker->advanced, &tracker->lock);
    (void)pthread_mutex_unlock(&tracker->lock);
}

void tracker_stop(struct tracker *tracker)
{
    tracker_flush(tracker);
    tracker->stopping = true;
    (void)eventfd_write(tracker->hauls.fd, 1);
    (void)pthread_join(tracker->thread, NULL);
    tracker->commons.round++;
    for (struct family *family = TAILQ_FIRST(&tracker->families), *next; family; family = next) {
        next = TAILQ_NEXT(family, link);
        family_destroy(family, tracker->commons.settled);
    }
    pass_on(tracker);
    destroy(tracker);
}

static pid_t parent_of(pid_t pid)
{
    struct process process;
    struct error ignored;

    if (!process_open(&process, pid, &ignored))
        return 0;

    pid_t parent = process.parent;
    process_close(&process);
    return parent;
}

/* A resting family hears late of its workers and programs. A worker must not be taken for a
 * stranger meanwhile, nor a program for the one before it. */
static struct subject *find_afresh(struct tracker *tracker, pid_t pid)
{
    pid_t line[MOST_GENERATIONS] = {pid};
    size_t count = 1;

    while (count < MOST_GENERATIONS && !find_subject(tracker, (uint32_t)line[count - 1]) &&
           (line[count] = parent_of(line[count - 1])))
        count++;
    for (struct subject *subject;
         count && (subject = find_subject(tracker, (uint32_t)line[--count]));)
        family_refresh(subject);
    return find_subject(tracker, (uint32_t)pid);
}

bool tracker_attach(struct tracker *tracker, pid_t pid, struct error *error)
{
    (void)pthread_mutex_lock(&tracker->lock);

    bool known = find_afresh(tracker, pid) != NULL;
    struct family *family = known ? NULL : family_attach(&tracker->commons, pid, error);
    if (family)
        TAILQ_INSERT_TAIL(&tracker->families, family, link);
    pass_on(tracker);
    (void)pthread_mutex_unlock(&tracker->lock);
    return known || family;
}

bool tracker_launch(struct tracker *tracker, const struct launch_flags *flags,
                    pid_t (*start)(void *context, struct error *error), void *context,
                    struct error *error)
{
    (void)pthread_mutex_lock(&tracker->lock);

    struct family *family = family_expect(&tracker->commons, flags, error);
    int64_t now = clock_now();
    pid_t pid = family ? start(context, error) : 0;
    bool launched = pid && family_add_first(family, pid, now, error);
    if (family)
        TAILQ_INSERT_TAIL(&tracker->families, family, link);
    pass_on(tracker);
    (void)pthread_mutex_unlock(&tracker->lock);
    /* A command's first moments are full of processes that can be looked at only briefly. */
    rings_hurry(tracker->rings, now + SECOND);
    return launched;
}

uint64_t tracker_enrol(struct tracker *tracker, pid_t pid)
{
    (void)pthread_mutex_lock(&tracker->lock);

    struct subject *subject = find_afresh(tracker, pid);
    if (subject)
        subject_begin_session(subject);

    uint64_t session = subject ? subject->session : 0;
    (void)pthread_mutex_unlock(&tracker->lock);
    return session;
}

static struct subject *find_unclaimed(const struct tracker *tracker)
{
    size_t position = 0;

    for (struct subject *subject; (subject = next_subject(tracker, &position));) {
        if (subject_wants_tap(subject) &&
            (!subject->lineage->launch || clock_now() - subject->began > PORT_PATIENCE))
            return subject;
    }
    return NULL;
}

bool tracker_claim(struct tracker *tracker, pid_t pid, struct claim *claim)
{
    struct engine *engine = tracker->commons.engine;

    (void)pthread_mutex_lock(&tracker->lock);

    struct subject *subject = pid ? find_subject(tracker, (uint32_t)pid) : find_unclaimed(tracker);
    bool wanted = subject && subject_wants_tap(subject);
    if (wanted) {
        subject->claimed = true;
        subject_begin_session(subject);
        engine_hold_session(engine, subject->session);
        *claim = (struct claim){subject->process.pid, subject->session,
                                demands_get(subject->demands), subject_borrows_stacks(subject)};
        (void)snprintf(claim->service, sizeof claim->service, "%s", subject_service(subject));
        inlet_open((struct inlet){engine, subject->session, SOURCE_RUNDOWN}, TIME_EARLIEST);
    }
    (void)pthread_mutex_unlock(&tracker->lock);
    return wanted;
}

struct tracker_count tracker_count(const struct tracker *tracker)
{
    return (struct tracker_count){tracker->sessions, tracker->running};
}

void tracker_list_launched(struct tracker *tracker, struct buffer *processes)
{
    size_t position = 0;

    tracker_flush(tracker);
    (void)pthread_mutex_lock(&tracker->lock);
    for (const struct subject *subject; (subject = next_subject(tracker, &position));) {
        if (subject->lineage->launch)
            process_add_to(processes, subject->process.pid);
    }
    (void)pthread_mutex_unlock(&tracker->lock);
}
