/* Keeps every thread of a family probed. */
#include "session/kernel/family_probes.h"

#include <errno.h>

#include "core/log.h"
#include "core/util.h"

static bool samples_switches(const struct family *family)
{
    return (family->probed & KIND_BIT(KIND_WALL)) && family->commons->probes.kernel;
}

static size_t count_threads(const struct family *family)
{
    const struct subject *member;
    size_t threads = 0;

    TAILQ_FOREACH (member, &family->members, link)
        threads += member->threads.by_id.count;
    return threads;
}

static bool may_inherit(const struct family *family)
{
    const struct probes *probes = &family->commons->probes;

    return probes_may_inherit(probes, count_threads(family),
                              rings_cpu_count(probes->rings) * (samples_switches(family) ? 2 : 1));
}

bool family_is_unprobed(const struct family *family)
{
    return !family->probed && !family->lineage.launch;
}

bool family_keeps_inheriting(const struct family *family)
{
    return family->inherited && may_inherit(family);
}

/* The probes go to `list`, a buffer of struct probe *. */
static int open_probes(struct family *family, pid_t id, bool from_exec, struct buffer *list)
{
    struct tuning_choice choice = family->lineage.tuning.choice;
    struct perf_wish wish = {.period = choice.period,
                             .copy = family->inherited ? choice.copy
                                                       : MIN(choice.copy, family->lone.copy),
                             .ring = family->lone.ring,
                             .switches = family->probed & KIND_BIT(KIND_WALL),
                             .resting = !family->probed,
                             .inherited = family->inherited,
                             .from_exec = from_exec};

    if (family_is_unprobed(family))
        return 0;
    for (int kind = 0; kind <= (int)samples_switches(family); kind++) {
        wish.every = kind ? choice.every : 0;

        struct probe *probe = buffer_reserve(list, sizeof(struct probe *))
                                  ? probes_open(&family->commons->probes, wish, id)
                                  : NULL;
        if (!probe)
            return errno;
        buffer_append(list, &probe, sizeof(struct probe *));
    }
    return 0;
}

/* Probes that could not be replaced go on working, in `keeper`. */
static void retire(struct family *family, struct buffer *earlier, struct buffer *keeper)
{
    if (keeper && buffer_append(keeper, earlier->data, earlier->size))
        buffer_free(earlier);
    probes_close_all(&family->commons->probes, earlier);
}

static void say_short(struct commons *commons, int cause)
{
    struct error error;

    perf_event_explain(cause, NULL, &error);
    if (commons_is_news(commons, error.text))
        log_warning("some threads are not sampled, because %s", error.text);
}

int family_probe_thread(struct family *family, struct subject_thread *thread)
{
    struct buffer earlier = thread->probes;

    if (thread->generation == family->generation)
        return 0;
    thread->generation = family->generation;
    thread->probes = (struct buffer){0};

    int cause = open_probes(family, (pid_t)thread->id, false,
                            family->inherited ? &family->probes : &thread->probes);
    cause = cause == ESRCH ? 0 : cause;
    thread->unprobed = cause && !thread->rank && !earlier.size;
    retire(family, &earlier, cause ? &thread->probes : NULL);
    /* Some of its threads are better than none, and the others' time shows as unsampled. */
    if ((cause == ENOBUFS || error_lacks_descriptor(cause)) &&
        family->commons->probes.descriptors) {
        family->starved |= error_lacks_descriptor(cause);
        say_short(family->commons, cause);
        return 0;
    }
    return cause;
}

int family_probe_member(struct family *family, struct subject *member)
{
    size_t position = 0;
    int cause = 0;

    for (struct subject_thread *thread;
         (thread = subject_threads_next(&member->threads, &position));) {
        int failure = family_probe_thread(family, thread);

        cause = cause ? cause : failure;
    }
    return cause;
}

int family_probe_all(struct family *family,
                     void (*survey)(struct family *family, struct subject *member))
{
    struct buffer earlier = family->probes;
    struct subject *member;
    bool failed = false;
    int cause = 0;

    TAILQ_FOREACH (member, &family->members, link)
        survey(family, member);
    family->probes = (struct buffer){0};
    family->starved = false;
    family->generation++;
    family->inherited = may_inherit(family);
    family->lone = probes_lone_share(&family->commons->probes, count_threads(family));
    /* The second pass is for the threads that were born of one that had no probe yet. */
    for (int pass = 0; pass < 2; pass++) {
        TAILQ_FOREACH (member, &family->members, link) {
            if (pass)
                survey(family, member);

            int failure = family_probe_member(family, member);
            if (!cause && member == TAILQ_FIRST(&family->members))
                cause = failure;
            failed |= failure != 0;
        }
    }
    retire(family, &earlier, failed ? &family->probes : NULL);
    family->probed_at = clock_now();
    family->hears_children = family->inherited && !family_is_unprobed(family) && !failed;
    return cause;
}

int family_probe_launch(struct family *family)
{
    family->inherited = family->hears_children = true;
    family->generation++;
    return open_probes(family, 0, true, &family->probes);
}

void family_close_probes(struct family *family)
{
    probes_close_all(&family->commons->probes, &family->probes);
}
