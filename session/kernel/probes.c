/* Probes: the perf events that sample a thread. */
#include "session/kernel/probes.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/heap.h"
#include "core/util.h"
#include "session/system/descriptors.h"

/* Each event also holds over a kilobyte of the kernel's memory. */
#define MOST_INHERITED 8192
#define MOST_INHERITED_AT_ONCE 2048

/* A lone probe's ring holds this much time of its samples, and at least this many. */
#define LONE_RING_TIME (160 * MILLISECOND)
#define LONE_RING_SAMPLES 16
#define LARGEST_LONE_RING (512 * KIB)
#define SMALLEST_LONE_RING (12 * KIB)
#define SAMPLE_WITHOUT_COPY 400

struct probe {
    struct probe_facts facts;
    struct probe *next_closed;
    int64_t closed;
    size_t count;
    bool lone;
    int events[];
};

void probes_init(struct probes *probes, struct rings *rings)
{
    struct perf_wish trial = {.period = SECOND, .kernel = true, .from_exec = true};
    int event = perf_event_sample(&trial, 0, -1);
    struct rlimit limit = {0};

    (void)getrlimit(RLIMIT_NOFILE, &limit);
    *probes = (struct probes){.rings = rings,
                              .budget = MIN(limit.rlim_max / 4, MOST_INHERITED),
                              .lockable = rings_allowance(),
                              .kernel = event >= 0};
    descriptor_close(&event);
}

bool probes_may_inherit(const struct probes *probes, size_t threads, size_t events)
{
    bool has_choice = threads > 1 && threads * SMALLEST_LONE_RING <= probes->lockable;

    return (!has_choice || threads * events <= MOST_INHERITED_AT_ONCE) &&
           probes->descriptors + threads * events <= probes->budget;
}

struct lone_share probes_lone_share(const struct probes *probes, size_t threads)
{
    /* A ring is rounded up to a power of two, and as many threads again may come. */
    size_t ring = probes->lockable / (4 * threads + 1);
    size_t sample = ring / LONE_RING_SAMPLES;

    /* Only root may lock more, as a high rate would have it. */
    return (struct lone_share){(uint32_t)(sample - MIN(sample, SAMPLE_WITHOUT_COPY)) & ~7u,
                               geteuid() ? MAX(ring, SMALLEST_LONE_RING) : LARGEST_LONE_RING};
}

static size_t lone_ring_size(const struct perf_wish *wish)
{
    size_t samples = (size_t)MAX(LONE_RING_TIME / wish->period, LONE_RING_SAMPLES);

    return MIN(samples * (SAMPLE_WITHOUT_COPY + wish->copy), MIN(wish->ring, LARGEST_LONE_RING));
}

static void close_probe(struct probes *probes, struct probe *probe)
{
    if (probe->lone && probe->count)
        rings_remove(probes->rings, probe->events[0]);
    for (size_t i = 0; i < probe->count; i++)
        (void)close(probe->events[i]);
    probes->descriptors -= probe->count;
    probe->closed = clock_now();
    probe->next_closed = probes->closed;
    probes->closed = probe;
}

static bool open_events(struct probes *probes, struct probe *probe, const struct perf_wish *wish,
                        pid_t thread, size_t count)
{
    struct range ids = {.value = probe};

    while (probe->count < count) {
        size_t index = probe->count;
        int event =
            perf_event_sample(wish, thread, probe->lone ? -1 : rings_cpu(probes->rings, index));

        if (event < 0)
            return false;
        probe->events[probe->count++] = event;
        probes->descriptors++;
        if (ioctl(event, PERF_EVENT_IOC_ID, index ? &ids.end : &ids.start) != 0 ||
            !(probe->lone ? rings_add(probes->rings, event, lone_ring_size(wish))
                          : rings_share(probes->rings, index, event)))
            return false;
    }
    ids.end = MAX(ids.start, ids.end) + 1;
    probe->facts = (struct probe_facts){ids.start, wish->period, wish->every};
    return ranges_insert(&probes->by_id, ids);
}

struct probe *probes_open(struct probes *probes, struct perf_wish wish, pid_t thread)
{
    size_t count = wish.inherited ? rings_cpu_count(probes->rings) : 1;
    struct probe *probe = heap_calloc(1, sizeof *probe + count * sizeof(int));

    if (!probe)
        return NULL;
    probe->lone = !wish.inherited;
    wish.kernel = probes->kernel;
    if (open_events(probes, probe, &wish, thread, count))
        return probe;

    int cause = errno;
    close_probe(probes, probe);
    errno = cause;
    return NULL;
}

void probes_close_all(struct probes *probes, struct buffer *list)
{
    for (size_t i = 0; i < BUFFER_COUNT(list, struct probe *); i++)
        close_probe(probes, BUFFER_ITEMS(list, struct probe *)[i]);
    buffer_free(list);
}

void probes_forget(struct probes *probes, int64_t time)
{
    struct probe **link = &probes->closed;

    while (*link && (*link)->closed >= time)
        link = &(*link)->next_closed;
    while (*link) {
        struct probe *probe = *link;

        *link = probe->next_closed;
        ranges_remove(&probes->by_id, probe->facts.rank);
        free(probe);
    }
    if (!probes->by_id.count)
        ranges_free(&probes->by_id, NULL);
}

const struct probe_facts *probes_find(const struct probes *probes, uint64_t id)
{
    const struct range *ids = ranges_find(&probes->by_id, id);

    return ids ? &((const struct probe *)ids->value)->facts : NULL;
}
