/* The roster: all the live targets. */
#include "session/roster.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/heap.h"
#include "core/log.h"
#include "core/thread.h"
#include "core/util.h"
#include "session/matcher.h"
#include "session/runtimes/runtimes.h"
#include "session/system/descriptors.h"
#include "session/system/process.h"
#include "session/system/regions.h"
#include "session/unsampled.h"

#define SCOUT_TURN_MS 250

/* Looking through all processes takes at most a hundredth of the time. */
#define SHORTEST_MATCH_REST (500 * MILLISECOND)
#define LONGEST_MATCH_REST (3 * SECOND)
#define REST_PER_MATCH 100

struct tapped {
    struct tap *tap;
    pid_t pid;
    bool from_start;
    bool sampling; /* it has a session of its own */
};

struct roster {
    const struct roster_options *options;
    struct tracker *tracker; /* NULL if the kernel's sampler is not to be used, or is denied */
    struct error denial;     /* why not */
    const char *_Atomic pattern;
    struct matcher matcher; /* the scout's once there is a pattern */
    struct unsampled unsampled;
    pthread_t scout;
    int release; /* an eventfd */

    pthread_mutex_t lock; /* for what follows */
    struct buffer taps;   /* struct tapped */
    size_t tapped;        /* ever, with a session of their own */
};

static size_t tap_count(const struct roster *roster)
{
    return BUFFER_COUNT(&roster->taps, struct tapped);
}

static struct tapped *tap_at(const struct roster *roster, size_t index)
{
    return &BUFFER_ITEMS(&roster->taps, struct tapped)[index];
}

static bool is_tapped(struct roster *roster, pid_t pid)
{
    bool found = false;

    (void)pthread_mutex_lock(&roster->lock);
    for (size_t i = 0; i < tap_count(roster); i++)
        found |= tap_is_on(tap_at(roster, i)->tap, pid);
    (void)pthread_mutex_unlock(&roster->lock);
    return found;
}

static void remove_tap(struct roster *roster, const struct tapped *tapped)
{
    if (tapped->tap)
        tap_detach(tapped->tap);
    if (tapped->sampling)
        engine_leave_seat(roster->options->taps.engine);
}

static bool add_tap(struct roster *roster, pid_t pid, bool from_start, const struct claim *claim,
                    struct error *error)
{
    if (!claim && !engine_take_seat(roster->options->taps.engine, error))
        return error_set(error, error->code, "cannot sample process %d: %s", pid, error->text);

    struct tapped tapped = {tap_attach(&roster->options->taps, pid, from_start, claim, error), pid,
                            from_start, !claim};
    if (!tapped.tap) {
        remove_tap(roster, &tapped);
        return false;
    }
    (void)pthread_mutex_lock(&roster->lock);
    bool added = BUFFER_PUSH(&roster->taps, tapped);
    roster->tapped += added && tapped.sampling;
    (void)pthread_mutex_unlock(&roster->lock);
    if (!added)
        remove_tap(roster, &tapped);
    return added || error_no_memory(error);
}

/* The samples are worth having without names, so a failure is only told. */
static void tap_names(struct roster *roster, const struct claim *claim, bool from_start)
{
    struct error error;

    if (add_tap(roster, claim->pid, from_start, claim, &error))
        return;
    log_line("tapping %s (process %d, .NET) with the perf sampler", claim->service, claim->pid);
    log_line("hint: process %d: %s", claim->pid, error.text);
}

static bool attach_kernel(struct roster *roster, pid_t pid, bool from_start, struct error *error)
{
    struct claim claim;

    *error = roster->denial;
    /* What a runtime at the port has mapped may still be on its way to the tracker. */
    if (roster->tracker && from_start)
        tracker_flush(roster->tracker);
    if (!roster->tracker || !tracker_attach(roster->tracker, pid, error))
        return error_set(error, error->code, "cannot sample process %d: %s", pid, error->text);
    if (tracker_claim(roster->tracker, pid, &claim))
        tap_names(roster, &claim, from_start);
    return true;
}

bool roster_attach(struct roster *roster, pid_t pid, bool from_start, struct error *error)
{
    enum sampler_choice sampler = roster->options->sampler;
    struct error second;

    if (is_tapped(roster, pid))
        return true;
    if (sampler == SAMPLER_EVENTPIPE)
        return add_tap(roster, pid, from_start, NULL, error);
    if (attach_kernel(roster, pid, from_start, error))
        return true;
    if (sampler == SAMPLER_PERF || error->code == ERROR_NOT_FOUND)
        return false;
    if (add_tap(roster, pid, from_start, NULL, &second)) {
        log_line("fell back to .NET's own sampler, which costs the service more; %s", error->text);
        return true;
    }
    if (second.code != ERROR_NOT_FOUND && !roster->tracker)
        *error = second;
    return false;
}

void roster_ask_for_names(struct roster *roster, pid_t pid)
{
    (void)pthread_mutex_lock(&roster->lock);
    for (size_t i = 0; i < tap_count(roster); i++) {
        if (tap_is_on(tap_at(roster, i)->tap, pid))
            tap_ask_for_names(tap_at(roster, i)->tap);
    }
    (void)pthread_mutex_unlock(&roster->lock);
}

static void recognise(void *found, const struct region *region)
{
    const struct runtime **runtime = found;

    if (*runtime == runtime_native() && runtime_of_file(region->path))
        *runtime = runtime_of_file(region->path);
}

/* It becomes a target even if it cannot be sampled, for its transactions and its own samples. */
static bool take_in(struct roster *roster, const struct process *process, bool wants_sampler,
                    struct error *error)
{
    const struct runtime *runtime = runtime_native();
    struct error why = {0};

    if (unsampled_has(&roster->unsampled, process) || is_tapped(roster, process->pid))
        return true;
    (void)regions_read(process, recognise, (void *)&runtime);
    if (wants_sampler &&
        (runtime->channel == CHANNEL_EVENTPIPE ? roster_attach(roster, process->pid, false, &why)
                                               : attach_kernel(roster, process->pid, false, &why)))
        return true;
    if (why.code)
        log_line("%s", why.text);
    return unsampled_add(&roster->unsampled, process->pid, runtime->name, why.text, error);
}

static uint64_t enrol(struct roster *roster, pid_t pid)
{
    return roster->tracker ? tracker_enrol(roster->tracker, pid) : 0;
}

static bool check_owner(const struct process *process, const struct hello *hello,
                        struct error *error)
{
    return process_is_only_of(process, (uid_t)(hello->owner - 1)) ||
           error_set(error, ERROR_FAILED,
                     "process %d runs as more than one user, or has changed its user",
                     process->pid);
}

bool roster_admit(struct roster *roster, struct hello *hello, struct error *error)
{
    pid_t pid = (pid_t)hello->pid;
    struct process process;

    /* One that /proc only hides from us has not ended. */
    if (!process_open(&process, pid, error))
        return kill(pid, 0) != 0 && errno == ESRCH;

    bool admitted = check_owner(&process, hello, error);
    if (admitted) {
        /* Word that it was forked from a target may still be on its way. */
        roster_flush(roster);
        admitted = take_in(roster, &process,
                           !(hello->pushes[0] && hello->pushes[1]) || enrol(roster, pid), error);
    }
    /* It may have run a program of another user meanwhile, whose session it must not get. */
    hello->session = admitted ? enrol(roster, pid) : 0;
    admitted = admitted && check_owner(&process, hello, error);
    if (!admitted && !process_is_alive(&process)) {
        hello->session = 0;
        admitted = true;
    }
    if (hello->session)
        roster_flush(roster);
    process_close(&process);
    return admitted;
}

bool roster_match(struct roster *roster, const char *pattern, struct error *error)
{
    if (!matcher_attach(&roster->matcher, pattern, error))
        return !error->code &&
               error_set(error, ERROR_NOT_FOUND,
                         "no running %sprocess has a command line that matches '%s'; check it with "
                         "'flametap ps'",
                         roster->options->sampler == SAMPLER_EVENTPIPE ? ".NET " : "", pattern);
    if (error->code)
        log_line("%s", error->text);
    roster->pattern = pattern;
    return true;
}

void roster_set_pattern(struct roster *roster, const char *pattern)
{
    roster->pattern = pattern;
}

static void *scout(void *argument)
{
    struct roster *roster = argument;
    int64_t next_match = 0;
    struct claim claim;
    struct error error;

    while (poll(&(struct pollfd){roster->release, POLLIN, 0}, 1, SCOUT_TURN_MS) <= 0) {
        int64_t now = clock_now();

        while (roster->tracker && tracker_claim(roster->tracker, 0, &claim))
            tap_names(roster, &claim, false);

        const char *pattern = roster->pattern;
        if (!pattern || now < next_match)
            continue;

        bool found = matcher_attach(&roster->matcher, pattern, &error) > 0;
        if (error.code)
            log_line("%s", error.text);
        next_match =
            now + MIN(MAX(found ? 0 : REST_PER_MATCH * (clock_now() - now), SHORTEST_MATCH_REST),
                      LONGEST_MATCH_REST);
    }
    return NULL;
}

static void destroy(struct roster *roster)
{
    for (size_t i = 0; i < tap_count(roster); i++)
        tap_release(tap_at(roster, i)->tap);
    if (roster->tracker)
        tracker_stop(roster->tracker);
    for (size_t i = 0; i < tap_count(roster); i++)
        remove_tap(roster, tap_at(roster, i));
    unsampled_free(&roster->unsampled);
    buffer_free(&roster->taps);
    table_free(&roster->matcher.tried);
    descriptor_close(&roster->release);
    free(roster);
}

struct roster *roster_start(const struct roster_options *options, struct error *error)
{
    struct roster *roster = heap_malloc(sizeof *roster);

    if (!roster) {
        error_no_memory(error);
        return NULL;
    }
    *roster = (struct roster){.options = options,
                              .matcher = {roster, options},
                              .release = eventfd(0, EFD_CLOEXEC),
                              .unsampled = {.engine = options->taps.engine,
                                            .labels = options->taps.labels,
                                            .plan = options->taps.plan,
                                            .lock = PTHREAD_MUTEX_INITIALIZER},
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    if (options->sampler == SAMPLER_EVENTPIPE)
        error_set(&roster->denial, ERROR_FAILED, "--sampler eventpipe is only for .NET");
    else
        roster->tracker = tracker_start(options->taps.engine, options->kernel, &roster->denial);
    if (roster->release < 0)
        error_no_descriptors(error);
    else if (thread_start(&roster->scout, "scout", scout, roster, error))
        return roster;
    destroy(roster);
    return NULL;
}

void roster_stop(struct roster *roster)
{
    (void)eventfd_write(roster->release, 1);
    (void)pthread_join(roster->scout, NULL);
    destroy(roster);
}

bool roster_has_kernel(const struct roster *roster, struct error *error)
{
    *error = roster->denial;
    return roster->tracker != NULL;
}

bool roster_launch(struct roster *roster, const struct launch_flags *flags,
                   pid_t (*start)(void *context, struct error *error), void *context,
                   struct error *error)
{
    return tracker_launch(roster->tracker, flags, start, context, error);
}

void roster_flush(struct roster *roster)
{
    if (roster->tracker)
        tracker_flush(roster->tracker);
}

struct tracker_count roster_count(struct roster *roster)
{
    struct tracker_count count =
        roster->tracker ? tracker_count(roster->tracker) : (struct tracker_count){0};
    size_t unsampled = unsampled_sweep(&roster->unsampled);

    count.running += unsampled;
    count.sessions += unsampled;
    (void)pthread_mutex_lock(&roster->lock);
    for (size_t i = tap_count(roster); i-- > 0;) {
        if (!tap_has_ended(tap_at(roster, i)->tap)) {
            count.running += tap_at(roster, i)->sampling;
            continue;
        }
        remove_tap(roster, tap_at(roster, i));
        roster->taps.size -= sizeof(struct tapped);
        *tap_at(roster, i) = *tap_at(roster, tap_count(roster));
    }
    count.sessions += roster->tapped;
    (void)pthread_mutex_unlock(&roster->lock);
    return count;
}

void roster_list_launched(struct roster *roster, struct buffer *processes)
{
    if (roster->tracker)
        tracker_list_launched(roster->tracker, processes);
    (void)pthread_mutex_lock(&roster->lock);
    for (size_t i = 0; i < tap_count(roster); i++) {
        if (tap_at(roster, i)->from_start && tap_at(roster, i)->sampling)
            process_add_to(processes, tap_at(roster, i)->pid);
    }
    (void)pthread_mutex_unlock(&roster->lock);
}
