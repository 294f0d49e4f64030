/* A family: the processes that we follow from one, and their probes. */
#include "session/kernel/family.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/heap.h"
#include "core/log.h"
#include "core/util.h"
#include "session/kernel/family_probes.h"
#include "session/kernel/family_windows.h"
#include "session/kernel/subject_audit.h"
#include "session/kernel/subject_runtime.h"
#include "session/kernel/subject_samples.h"
#include "session/system/descriptors.h"

#define MEND_INTERVAL SECOND
#define UNPROBED_MEND_INTERVAL (2 * SECOND)

/* The longest that a fork is taken to last. That of a large process copies many page tables. */
#define FORK_TIME (250 * MILLISECOND)

/* A thread with two probes reports its exec twice. */
#define REPEAT_TIME (100 * MICROSECOND)

static struct subject *create_member(struct family *family, pid_t pid, int64_t time,
                                     struct error *error)
{
    if (!engine_take_seat(family->commons->engine, error))
        return NULL;

    struct subject *member = subject_create(family->commons, &family->lineage, pid, time);
    if (member) {
        TAILQ_INSERT_TAIL(&family->members, member, link);
    } else {
        engine_leave_seat(family->commons->engine);
        error_no_memory(error);
    }
    return member;
}

static struct subject *add_member(struct family *family, pid_t pid, int64_t time)
{
    struct error error;
    struct subject *member = create_member(family, pid, time, &error);

    if (!member && commons_is_news(family->commons, "too many"))
        log_line("process %d is the first that is not followed: %s", pid, error.text);
    return member;
}

static void remove_member(struct family *family, struct subject *member, int64_t time)
{
    TAILQ_REMOVE(&family->members, member, link);
    subject_destroy(member, time);
    engine_leave_seat(family->commons->engine);
}

static void end_member(struct family *family, struct subject *member, int64_t time)
{
    if (member->is_first && !family->lineage.launch)
        log_line("process %d has ended", member->process.pid);
    remove_member(family, member, time);
}

/* Whether a member's child is a target too. */
static bool follows(const struct family *family, bool same_program)
{
    const struct launch_flags *launch = family->lineage.launch;

    return launch ? !launch->alone : same_program;
}

/* It is a target from now on, and has inherited nothing if the family's probes are lone ones. */
static void probe_adopted(struct family *family, struct subject *member)
{
    if (family->inherited || !family->probed_at)
        return;

    struct subject_thread *first =
        subject_threads_get(&member->threads, (uint32_t)member->process.pid);
    if (first)
        (void)family_probe_thread(family, first);
}

/* A child that has ended no longer shows its program. `heard` is whether the records will. */
static void adopt_child(struct family *family, struct subject *parent, pid_t pid, bool heard)
{
    const struct subject *known = table_get_pointer(&family->commons->subjects, (uint64_t)pid);
    struct process child = {.folder = -1};
    struct error ignored;
    bool wanted = !known && pid != getpid() && process_open(&child, pid, &ignored) &&
                  follows(family, process_program(&child) == parent->program);
    struct subject *member = wanted ? add_member(family, pid, clock_now()) : NULL;

    if (member) {
        subject_adopt(member, parent);
        probe_adopted(family, member);
        member->stale = true;
    } else if (!known && (!heard || (!process_is_exiting(&child) && process_is_alive(&child)))) {
        parent->strangers_until = TIME_LATEST;
    }
    process_close(&child);
}

/* Finds in /proc the member's threads and children that we have not heard of. */
static void survey(struct family *family, struct subject *member)
{
    struct buffer threads = {0};
    struct buffer children = {0};
    int64_t now = clock_now();
    bool heard = family->hears_children && member->strangers_until < now;

    subject_look(member);
    if (member->strangers_until == TIME_LATEST) {
        member->strangers_until = 0;
        subject_audit_stranger(member, clock_now());
    }
    (void)proc_list(member->process.folder, "task", &threads);
    for (size_t i = 0; i < BUFFER_COUNT(&threads, pid_t); i++) {
        uint32_t id = (uint32_t)BUFFER_ITEMS(&threads, pid_t)[i];
        struct subject_thread *thread = subject_threads_get(&member->threads, id);
        char *end;

        if (thread)
            thread->listed = now;
        (void)process_read_thread(&member->process, id, "children", &children);
        for (const char *at = buffer_borrow_text(&children); *at; at = end + (*end != '\0'))
            adopt_child(family, member, (pid_t)strtol(at, &end, 10), heard);
    }
    member->listed = threads.size ? now : member->listed;
    buffer_free(&threads);
    buffer_free(&children);
}

static void tune_for(struct family *family, const struct runtime *runtime)
{
    int64_t period = family->lineage.tuning.asked_period;

    family->lineage.tuning = tuning_make(period, runtime ? runtime->stack_copy : 0,
                                         rings_size(family->commons->probes.rings), clock_now());
}

static struct family *create(struct commons *commons, struct error *error)
{
    struct family *family = heap_malloc(sizeof *family);

    if (!family) {
        error_no_memory(error);
        return NULL;
    }
    *family = (struct family){.lineage.root = -1, .commons = commons};
    family_begin_windows(family);
    tune_for(family, NULL);
    TAILQ_INIT(&family->members);
    return family;
}

void family_destroy(struct family *family, int64_t time)
{
    /* Children go first, so that none is taken for an orphan. */
    while (!TAILQ_EMPTY(&family->members))
        remove_member(family, TAILQ_LAST(&family->members, subject_list), time);
    family_close_probes(family);
    family_end_windows(family);
    descriptor_close(&family->lineage.root);
    free(family);
}

/* So that a process that we may not sample gets no session. */
static bool may_sample(struct commons *commons, pid_t pid, struct error *error)
{
    struct perf_wish trial = {
        .period = SECOND, .kernel = commons->probes.kernel, .from_exec = true};
    struct process process;

    if (!process_open(&process, pid, error))
        return false;

    int event = perf_event_sample(&trial, pid, -1);
    bool allowed = event >= 0 || errno == ESRCH || perf_event_explain(errno, &process, error);
    if (allowed && process_is_kernel_thread(&process))
        allowed = error_set(error, ERROR_NOT_FOUND, "it is a thread of the kernel; check the pid");
    descriptor_close(&event);
    process_close(&process);
    return allowed;
}

struct family *family_attach(struct commons *commons, pid_t pid, struct error *error)
{
    struct family *family = may_sample(commons, pid, error) ? create(commons, error) : NULL;

    if (!family)
        return NULL;
    if (family_add_first(family, pid, clock_now(), error) &&
        process_open(&TAILQ_FIRST(&family->members)->process, pid, error)) {
        struct subject *first = TAILQ_FIRST(&family->members);

        subject_adopt(first, NULL);
        family->lineage.root = descriptor_copy(first->root);
        tune_for(family, first->namer.runtime);

        int cause = family_probe_all(family, survey);
        if (!cause && !first->threads.by_id.count && descriptors_are_short())
            cause = EMFILE;
        if (!cause) {
            /* It may have mapped more before its probes were there to say so. */
            subject_remap(first, first->began);
            subject_describe(first, false);
            return family;
        }
        first->announced = true;
        perf_event_explain(cause, &first->process, error);
    }
    family_destroy(family, clock_now());
    return NULL;
}

struct family *family_expect(struct commons *commons, const struct launch_flags *launch,
                             struct error *error)
{
    struct family *family = create(commons, error);

    if (!family)
        return NULL;
    tune_for(family, launch->runtime);
    family->lineage.launch = launch;
    family->lineage.root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

    int cause = family_probe_launch(family);
    if (!cause)
        return family;
    perf_event_explain(cause, NULL, error);
    family_destroy(family, 0);
    return NULL;
}

bool family_add_first(struct family *family, pid_t pid, int64_t time, struct error *error)
{
    struct subject *first = create_member(family, pid, time, error);

    if (first)
        first->is_first = true;
    return first != NULL;
}

/* A fork copies its probes as it begins, and is reported as it ends. So a thread's first after the
 * probes were opened may have missed them, and an earlier one has only those that were closed. */
static bool may_lack_probes(const struct family *family, const struct subject_thread *creator,
                            int64_t time)
{
    return time < family->probed_at ||
           (time < family->probed_at + FORK_TIME && creator && creator->forked < family->probed_at);
}

static void take_fork(struct family *family, struct subject *parent,
                      const struct perf_record *record)
{
    struct subject *member = table_get_pointer(&family->commons->subjects, record->pid);
    struct subject_thread *creator = subject_threads_get(&parent->threads, record->parent.thread);
    bool in_doubt = may_lack_probes(family, creator, record->time);

    if (creator)
        creator->forked = record->time;
    if (!member && (member = add_member(family, (pid_t)record->pid, record->time)))
        subject_fork(member, parent);

    struct subject_thread *thread = member && member->lineage == &family->lineage
                                        ? subject_threads_get(&member->threads, record->thread)
                                        : NULL;
    if (!thread)
        return;
    thread->listed = MAX(thread->listed, record->time);
    if (creator && !thread->name[0])
        memmove(thread->name, creator->name, sizeof thread->name);
    if (family->inherited) {
        if (in_doubt)
            (void)family_probe_thread(family, thread);
        subject_begin_switches(member, thread, record->time);
    } else {
        (void)family_probe_thread(family, thread);
        member->stale = true;
        rings_hurry(family->commons->probes.rings, record->time + SECOND);
    }
}

/* False if the member has left the family. */
static bool take_exec(struct family *family, struct subject *member, const char *name,
                      struct time_range when)
{
    uint64_t before = member->program;

    subject_exec(member, name, when);
    if (member->is_first || follows(family, member->program == before && before))
        return true;
    /* Lone probes will not tell us when it ends. */
    struct subject *parent =
        table_get_pointer(&family->commons->subjects, (uint64_t)member->process.parent);
    if (parent && !family->inherited)
        parent->strangers_until = TIME_LATEST;
    remove_member(family, member, when.end);
    return false;
}

/* The kernel takes its events off a thread that gains a privilege by exec, and calls that an exit.
 */
static bool has_only_changed_user(const struct subject *member)
{
    struct process process;
    struct error ignored;

    if (!subject_open(member, &process, &ignored))
        return false;

    bool lives = !process_is_exiting(&process) && process_is_alive(&process);
    process_close(&process);
    return lives;
}

static void probe_again(struct family *family, struct subject *member, int64_t time)
{
    struct error error;

    if (!take_exec(family, member, "", (struct time_range){time, time}))
        return;
    survey(family, member);

    int cause = family_probe_member(family, member);
    subject_remap(member, time);
    if (!cause)
        return;
    perf_event_explain(cause, &member->process, &error);
    log_error("cannot go on sampling process %d: %s", member->process.pid, error.text);
    remove_member(family, member, time);
}

static void take_exit(struct family *family, struct subject *member,
                      const struct perf_record *record)
{
    struct subject_thread *thread = table_get_pointer(&member->threads.by_id, record->thread);

    family->lineage.tuning.counts.exits++;
    /* An orphan has a new one. */
    member->process.parent = (pid_t)record->parent.pid;
    if (thread)
        subject_stop_switches(member, thread, record->time, 0);
    subject_threads_remove(&member->threads, &family->commons->probes, record->thread, record->time,
                           &member->batch);
    if (member->threads.by_id.count)
        return;
    /* If records were lost, it may have threads that we have not heard of. */
    if (record->thread == record->pid && has_only_changed_user(member))
        probe_again(family, member, record->time);
    else if (record->thread == record->pid || !process_is_alive(&member->process))
        end_member(family, member, record->time);
}

void family_take(struct subject *member, const struct perf_record *record)
{
    struct family *family = (struct family *)member->lineage;
    struct subject_thread *thread;

    family_catch_up(family, record->time);
    if (record->news == PERF_SAMPLED) {
        subject_sample(member, record);
    } else if (record->news == PERF_MAPPED) {
        subject_map(member,
                    &(struct region){record->mapping.start, record->mapping.size,
                                     record->mapping.offset, record->mapping.inode,
                                     record->mapping.path},
                    record->time);
    } else if (record->news == PERF_FORKED) {
        take_fork(family, member, record);
    } else if (record->news == PERF_SWITCHED) {
        subject_switch(member, record);
    } else if (record->news == PERF_EXITED) {
        take_exit(family, member, record);
    } else if (record->news == PERF_NAMED || record->news == PERF_EXECUTED) {
        bool is_news = record->news == PERF_EXECUTED &&
                       record->time > member->began + (member->execs ? REPEAT_TIME : 0);
        struct time_range when = {record->time, record->time};

        if ((!is_news || take_exec(family, member, record->name, when)) &&
            (thread = subject_threads_get(&member->threads, record->thread)))
            subject_thread_rename(thread, record->name, record->time, &member->batch);
    }
}

/* A thread that /proc did not list, and whose exit has not come by now, ended while records were
 * being lost. */
static void remove_ghosts(struct family *family, struct subject *member, int64_t complete)
{
    size_t position = 0;

    for (struct subject_thread *thread;
         (thread = subject_threads_next(&member->threads, &position));) {
        if (thread->listed < member->listed) {
            subject_stop_switches(member, thread, family->commons->settled, 0);
            subject_threads_remove(&member->threads, &family->commons->probes, thread->id, complete,
                                   &member->batch);
            position--;
        }
    }
    member->listed = 0;
}

/* Catches up from /proc with what no record has told. False if the member has left. */
static bool mend(struct family *family, struct subject *member, int64_t complete)
{
    member->stale = false;
    member->next_mend =
        complete + (family_is_unprobed(family) ? UNPROBED_MEND_INTERVAL : MEND_INTERVAL);
    subject_look(member);

    uint64_t program = process_program(&member->process);
    uint64_t stack = process_stack(&member->process);
    bool replaced = program && (program != member->program ||
                                (stack && member->stack && stack != member->stack) ||
                                (member->forked && !process_is_fork(&member->process)));

    if (replaced && !take_exec(family, member, "", (struct time_range){member->seen_at, complete}))
        return false;
    member->stack = stack;
    member->seen_at = complete;
    survey(family, member);
    if (!family->inherited)
        (void)family_probe_member(family, member);
    subject_remap(member, complete);
    return true;
}

/* Inherited events cannot be changed, so all get new probes. */
static void retune(struct family *family, int64_t time)
{
    struct subject *member;

    (void)family_probe_all(family, survey);
    TAILQ_FOREACH (member, &family->members, link)
        subject_tell_window(member, time);
}

void family_refresh(struct subject *member)
{
    struct family *family = (struct family *)member->lineage;

    if (family_is_unprobed(family))
        (void)mend(family, member, family->commons->settled + 1);
}

int64_t family_follow_agenda(struct family *family)
{
    bool was_unprobed = family_is_unprobed(family);
    int64_t next = family_switch(family, survey);

    if (was_unprobed && !family_is_unprobed(family)) {
        for (struct subject *member = TAILQ_FIRST(&family->members), *after; member;
             member = after) {
            after = TAILQ_NEXT(member, link);
            subject_threads_doubt_names(&member->threads);
            (void)mend(family, member, family->commons->settled + 1);
        }
    }
    return next;
}

void family_end_round(struct family *family, int64_t complete)
{
    family_catch_up(family, complete);
    for (struct subject *member = TAILQ_FIRST(&family->members), *next; member; member = next) {
        next = TAILQ_NEXT(member, link);
        member->stale |= family_is_unprobed(family);
        if (!member->stale)
            member->seen_at = complete;
        if (member->listed && member->listed <= complete)
            remove_ghosts(family, member, complete);
        if (member->gone_at <= complete)
            end_member(family, member, complete);
        else if (!member->stale || complete < member->next_mend || mend(family, member, complete))
            subject_end_round(member, complete);
    }
    if (!family->probed || !family->lineage.kinds)
        return;

    bool may_recover = family->starved && !family->commons->lacks_descriptors &&
                       complete > family->probed_at + MEND_INTERVAL;
    if ((tuning_review(&family->lineage.tuning, family_keeps_inheriting(family), complete) ||
         may_recover) &&
        !TAILQ_EMPTY(&family->members))
        retune(family, complete);
    /* Few waits then have a stack, and only those that span a round can be peeked at. */
    if (family->lineage.tuning.choice.every > 1)
        rings_hurry(family->commons->probes.rings, complete + SECOND / 10);
}
