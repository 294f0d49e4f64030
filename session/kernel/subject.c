/* A subject: one process that the kernel samples. */
#include "session/kernel/subject.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/heap.h"
#include "core/log.h"
#include "core/util.h"
#include "session/kernel/subject_audit.h"
#include "session/kernel/subject_runtime.h"
#include "session/kernel/subject_samples.h"
#include "session/system/descriptors.h"
#include "session/system/identity.h"
#include "session/system/paths.h"

#define SESSION_AGE (200 * MILLISECOND)
#define CHECK_INTERVAL SECOND
#define USUAL_TICK (4 * MILLISECOND)

/* No record tells of unmapping, so the mappings are read afresh when this many more have come. */
#define DEAD_MAPPINGS 1024

#define MAX_SAID 64

bool commons_is_news(struct commons *commons, const char *text)
{
    uint64_t key = hash_text(text, 0);

    return !table_get(&commons->said, key) && commons->said.count < MAX_SAID &&
           table_put(&commons->said, key, 1);
}

static void begin_program(struct subject *subject, int64_t time)
{
    subject->began = subject->seen_at = time;
    subject->next_check = time + SESSION_AGE;
    subject->root = subject->temporary = subject->working = -1;
    namer_init(&subject->namer, &subject->commons->names, &subject->process, &subject->batch);
}

struct subject *subject_create(struct commons *commons, struct lineage *lineage, pid_t pid,
                               int64_t time)
{
    struct subject *subject = heap_malloc(sizeof *subject);

    if (!subject || !table_put_pointer(&commons->subjects, (uint64_t)pid, subject)) {
        free(subject);
        return NULL;
    }
    *subject =
        (struct subject){.commons = commons,
                         .lineage = lineage,
                         .process = {.folder = -1, .pid = pid, .own_pid = pid, .user = geteuid()},
                         .gone_at = TIME_LATEST};
    begin_program(subject, time);
    return subject;
}

static int64_t started(const struct subject *subject)
{
    return subject->process.folder < 0 ? subject->began + clock_wall_offset()
                                       : process_started(&subject->process);
}

static struct jit_writer writer_of(const struct subject *subject)
{
    /* The map of the program that it ran before is not this one's. */
    int64_t since = subject->execs
                        ? subject->earliest + clock_wall_offset() + FILE_CLOCK_LAG - USUAL_TICK
                        : started(subject);
    int64_t now = clock_now();

    /* A launched command is dated from before it began. */
    return (struct jit_writer){
        .user = subject->process.user,
        .pid = subject->process.pid,
        .known = subject->is_first || process_is_alive(&subject->process) ? now : subject->began,
        .started = since,
        .clock_lead = identity_clock_lead(&subject->process)};
}

static void follow_map(struct subject *subject)
{
    struct jit_writer writer = writer_of(subject);

    /* A descriptor may have come through an exec. */
    if (!subject->execs)
        jit_channel_find_held_map(&subject->process, subject->temporary, subject->process.own_pid,
                                  &writer);
    jit_channel_add_map(&subject->namer.jit, JIT_OWN_MAP, subject->temporary,
                        subject->process.own_pid, &writer);
}

bool subject_open(const struct subject *subject, struct process *process, struct error *error)
{
    int64_t now = clock_now();

    if (!process_open(process, subject->process.pid, error))
        return false;
    /* A record is dated after the start that it tells of, and /proc rounds that down. A launched
     * command keeps its pid until we collect it. */
    if (subject->process.start_ticks
            ? process->start_ticks == subject->process.start_ticks
            : subject->is_first || now - process_age(process) <= subject->began)
        return true;
    process_close(process);
    return error_set(error, ERROR_NOT_FOUND, "it has ended, and another process has its pid");
}

void subject_look(struct subject *subject)
{
    struct process process;
    struct error error = {0};

    if (subject->looked_at)
        return;
    subject->looked_at = true;
    if (subject_open(subject, &process, &error)) {
        process_close(&subject->process);
        subject->process = process;
        subject->program = process_program(&process);
        subject->root = process_open_path(&process, "/", O_DIRECTORY);
    }
    if (subject->root < 0)
        subject->root = descriptor_copy(subject->lineage->root);
    subject->namer.root = subject->root;
    if (subject->lineage->launch)
        subject->working = process_open_path(&subject->process, "", O_DIRECTORY);
    subject->temporary = path_find(&subject->process, subject->root, "/tmp", O_DIRECTORY);

    subject->half_seen =
        error.code == ERROR_LIMIT || (subject->temporary < 0 && error_lacks_descriptor(errno));
    if (subject->temporary < 0 && errno == EREMOTE && commons_is_news(subject->commons, "FUSE"))
        log_line("hint: process %d: its /tmp is on FUSE, which could stall us, so its perf map is "
                 "not read",
                 subject->process.pid);
    descriptors_keep_room(subject->temporary);
    follow_map(subject);
    subject_read_flags(subject);
}

static struct subject *forked_from(const struct subject *subject)
{
    return subject->forked
               ? table_get_pointer(&subject->commons->subjects, (uint64_t)subject->process.parent)
               : NULL;
}

void subject_tell_window(struct subject *subject, int64_t time)
{
    const struct lineage *lineage = subject->lineage;
    struct event_header header = {.period = lineage->tuning.choice.period,
                                  .intervals = lineage->has_wall,
                                  .waits_lack_stacks =
                                      lineage->has_wall && !subject->commons->probes.kernel};
    struct event_window window = {KINDS_OF_TIME, lineage->kinds, header.period};

    if (!subject->session)
        return;
    batch_add(&subject->batch, &(struct event){EVENT_HEADER, 0, subject->began, .header = header});
    batch_add(&subject->batch, &(struct event){EVENT_WINDOW, 0, time, .window = window});
}

void subject_begin_session(struct subject *subject)
{
    struct commons *commons = subject->commons;
    const struct subject *parent = forked_from(subject);
    struct target target = {
        .runtime = subject->namer.runtime->name, .sampler = "perf", .execs = subject->execs};

    if (subject->demands)
        return;
    subject->demands = demands_create();
    subject->demands->agenda = agenda_get(subject->lineage->agenda);
    subject_look(subject);
    /* A worker often overwrites its command line and its environment with a title. */
    identity_read(&target, &subject->process,
                  parent && parent->session ? &parent->identity.labels : commons->labels);
    target.started = started(subject);

    target_add_label(&target, "service", subject->name);
    target_add_labels(&subject->identity, &target.labels);
    subject->session = engine_begin_session(commons->engine, &target, demands_get(subject->demands),
                                            subject->began);
    inlet_open((struct inlet){commons->engine, subject->session, SOURCE_KERNEL}, subject->began);
    commons->sessions++;
    subject->active = true;
    subject_tell_window(subject, subject->lineage->changed_at);
}

void subject_fork(struct subject *subject, struct subject *parent)
{
    subject_look(parent);
    subject->process.parent = parent->process.pid;
    subject->process.user = parent->process.user;
    subject->program = parent->program;
    memcpy(subject->name, parent->name, sizeof subject->name);
    subject->forked = true;
    subject->flags = parent->flags;
    subject->namer.runtime = parent->namer.runtime;
    layout_copy(&subject->namer.layout, &parent->namer.layout);
    jit_channel_inherit(&subject->namer.jit, &parent->namer.jit);
}

void subject_adopt(struct subject *subject, const struct subject *parent)
{
    subject_look(subject);
    subject->stack = process_stack(&subject->process);
    subject_remap(subject, subject->began);
    if (process_is_fork(&subject->process) && parent) {
        subject->forked = true;
        subject->flags = parent->flags;
        jit_channel_inherit(&subject->namer.jit, &parent->namer.jit);
    } else if (process_is_fork(&subject->process)) {
        struct jit_writer writer;
        pid_t forebear = jit_channel_find_forebear(&subject->process, &writer);

        if (forebear && forebear != subject->process.own_pid) {
            jit_channel_find_held_map(&subject->process, subject->temporary, forebear, &writer);
            jit_channel_add_map(&subject->namer.jit, JIT_PARENT_MAP, subject->temporary, forebear,
                                &writer);
        }
    }
    subject_audit_begin(subject);
    subject_begin_session(subject);
    subject_poll_files(subject);
}

static void add_region(struct subject *subject, const struct region *region, bool is_new,
                       int64_t time)
{
    namer_add_region(&subject->namer, region, is_new, time);
    subject_recognise(subject, region->path);
    if (region_is_jitdump(region)) {
        subject_look(subject);

        struct jit_writer writer = writer_of(subject);
        writer.started = 0;
        jit_channel_add_dump(&subject->namer.jit, region, &subject->process, subject->root, writer);
        subject->polled = 0;
    }
}

static bool has_dead_mappings(const struct subject *subject)
{
    return subject->namer.layout.ranges.count > 2 * subject->mapped + DEAD_MAPPINGS;
}

void subject_map(struct subject *subject, const struct region *region, int64_t time)
{
    add_region(subject, region, true, time);
    if (has_dead_mappings(subject)) {
        subject_look(subject);
        subject_remap(subject, time);
    }
}

struct remapping {
    struct subject *subject;
    int64_t time;
};

static void take_region(void *context, const struct region *region)
{
    const struct remapping *remapping = context;

    add_region(remapping->subject, region, false, remapping->time);
}

void subject_remap(struct subject *subject, int64_t time)
{
    if (has_dead_mappings(subject) && process_is_alive(&subject->process))
        namer_forget_regions(&subject->namer, time);
    (void)regions_read(&subject->process, take_region, &(struct remapping){subject, time});
    subject->mapped = subject->namer.layout.ranges.count;
}

static void deliver(struct subject *subject, int64_t watermark)
{
    struct delivery delivery = {subject->session, subject->batch, watermark};

    if (subject->session && BUFFER_PUSH(&subject->commons->deliveries, delivery))
        subject->batch = (struct event_batch){0};
}

static void close_folders(struct subject *subject)
{
    descriptor_close(&subject->root);
    descriptor_close(&subject->temporary);
    descriptor_close(&subject->working);
}

/* It may have changed its user, or lost the thread through which we saw it. False if it is gone. */
static bool look_again(struct subject *subject)
{
    uid_t user = subject->process.user;
    struct process process;
    struct error error;

    if (!subject_open(subject, &process, &error))
        return error.code != ERROR_NOT_FOUND || process_is_alive(&subject->process);
    process_close(&subject->process);
    subject->process = process;
    if (subject->half_seen) {
        jvm_destroy(subject->jvm);
        subject->jvm = NULL;
        close_folders(subject);
        subject->looked_at = false;
        subject_look(subject);
    }
    if (process.user != user && !jit_channel_has_own_map(&subject->namer.jit))
        follow_map(subject);
    return true;
}

/* Any file that was wanted meanwhile may have stayed closed, so afterwards all are tried afresh. */
static void weather_shortage(struct subject *subject, int64_t complete, bool checking)
{
    struct event_loss loss = {LOSS_DESCRIPTORS, 1, subject->commons->settled};

    if (subject->commons->lacks_descriptors) {
        subject->starved = true;
    } else if (subject->starved && checking && process_is_alive(&subject->process)) {
        namer_forget_regions(&subject->namer, complete);
        subject_remap(subject, complete);
        subject->starved = false;
        subject->stale = true;
    }
    if (subject->starved)
        batch_add(&subject->batch, &(struct event){EVENT_LOSS, 0, complete, .loss = loss});
}

/* A process that began as root may have written its map as another user. */
static bool misses_map(const struct subject *subject)
{
    return subject->active && subject->process.user == 0 &&
           subject->namer.nameless_since > subject->commons->settled &&
           subject->namer.nameless_since != TIME_LATEST &&
           !jit_channel_status(&subject->namer.jit).found;
}

/* Where waits are followed, each switch is a record, and is counted as one. */
static void meter_timer_switches(struct subject *subject, int64_t complete)
{
    struct meter *meter = &subject->demands->meter;
    int64_t since = MAX(subject->commons->settled, subject->lineage->changed_at);

    if (!meter->on)
        return;
    switch_rate_update(&subject->switch_rate, &subject->process, complete);
    if (subject->lineage->kinds == KIND_BIT(KIND_CPU) && complete > since)
        meter_count(meter, METERED_TIMER_SWITCHES,
                    (uint64_t)(subject->switch_rate.rate * (double)(complete - since)));
}

void subject_end_round(struct subject *subject, int64_t complete)
{
    bool checking = complete >= subject->next_check;

    if (checking || (subject->is_first && subject->execs))
        subject_begin_session(subject);
    if (!subject->session)
        return;
    if (checking)
        subject->next_check = complete + CHECK_INTERVAL;
    if ((checking || misses_map(subject)) && !look_again(subject))
        subject->gone_at = MIN(subject->gone_at, clock_now());
    weather_shortage(subject, complete, checking);

    int64_t stacked = subject_send_switches(subject, complete);
    if (checking || subject->active || subject->catching_up) {
        subject_poll_files(subject);
        subject_describe(subject, false);
    }
    if (checking)
        namer_prune(&subject->namer, complete);
    subject_audit(subject, complete);
    meter_timer_switches(subject, complete);

    int64_t named = subject_chase_names(subject, complete);
    subject->stale |= subject->namer.lost;
    subject->active = subject->namer.lost = false;
    deliver(subject, MIN(named, stacked));
}

static void end_program(struct subject *subject, int64_t time, bool for_good)
{
    subject_stop_switches(subject, NULL, time, time);
    /* Its last names may have been written as it ended, and its forks may still need them. */
    if (subject->looked_at) {
        subject_poll_files(subject);
        (void)namer_review(&subject->namer, time);
    }
    if (subject->session) {
        subject_describe(subject, for_good);
        deliver(subject, time);
        if (!BUFFER_PUSH(&subject->commons->endings, subject->session))
            engine_end_session(subject->commons->engine, subject->session);
    }
    if (subject->lineage->launch && subject->looked_at &&
        subject->namer.runtime != runtime_native())
        launch_flags_sweep(subject->lineage->launch, subject->namer.runtime, &subject->process,
                           subject->temporary, subject->working);
    jvm_destroy(subject->jvm);
    namer_free(&subject->namer);
    batch_free(&subject->batch);
    target_free(&subject->identity);
    demands_put(subject->demands);
    close_folders(subject);
}

void subject_exec(struct subject *subject, const char *name, struct time_range when)
{
    int64_t time = when.end;
    size_t position = 0;

    end_program(subject, time, false);
    *subject = (struct subject){.link = subject->link,
                                .commons = subject->commons,
                                .lineage = subject->lineage,
                                .process = subject->process,
                                .execs = subject->execs + 1,
                                .is_first = subject->is_first,
                                .threads = subject->threads,
                                .earliest = when.start,
                                .own_time = subject->own_time,
                                .children_time = subject->children_time,
                                .reaping_until = subject->reaping_until,
                                .strangers_until = subject->strangers_until,
                                .gone_at = subject->gone_at};
    for (struct subject_thread *thread;
         (thread = subject_threads_next(&subject->threads, &position));) {
        thread->own_id = 0;
        /* Whichever thread it was now has the process's id, and the others are gone. */
        if (thread->id != (uint32_t)subject->process.pid) {
            subject_threads_remove(&subject->threads, &subject->commons->probes, thread->id, time,
                                   &subject->batch);
            subject->stale = true;
            position--;
        }
    }
    (void)snprintf(subject->name, sizeof subject->name, "%s", name);
    begin_program(subject, time);
    subject_look(subject);
}

void subject_destroy(struct subject *subject, int64_t time)
{
    if (subject->is_first && subject->execs)
        subject_begin_session(subject);
    subject_audit_end(subject, time);
    end_program(subject, time, true);
    subject_threads_free(&subject->threads, &subject->commons->probes);
    table_remove(&subject->commons->subjects, (uint64_t)subject->process.pid);
    process_close(&subject->process);
    free(subject);
}
