/* Probes: the perf events that sample a thread, and the descriptors that they may use.
 *
 * An *inherited* probe has an event for each CPU, writes into the shared rings, and covers all
 * later threads and processes from their first instruction. With many threads and many CPUs that
 * takes too many descriptors. A *lone* probe then serves: one event and a small ring for just one
 * thread, so that each new thread needs a probe once we have heard of it.
 *
 * One thread at a time may use these. */
#ifndef SESSION_KERNEL_PROBES_H
#define SESSION_KERNEL_PROBES_H

#include "core/ranges.h"
#include "session/kernel/perf_event.h"
#include "session/kernel/rings.h"

struct probe;

/* A thread that was born while its parent was being probed, or whose probes are being replaced, has
 * two of a kind. The later one is whole, and has the greater rank. */
struct probe_facts {
    uint64_t rank;
    int64_t period;
    uint32_t every; /* as in struct perf_wish */
};

struct probes {
    struct rings *rings;
    struct probe *closed; /* those whose last records may still be on their way */
    struct ranges by_id;  /* the ids of its events -> struct probe */
    size_t descriptors;   /* in use */
    size_t lockable;      /* for the rings of lone probes */
    size_t budget;        /* for inherited probes */
    bool kernel;          /* we may sample the kernel */
};

void probes_init(struct probes *probes, struct rings *rings);

/* Forgets the probes that were closed before `time`. With none open, TIME_LATEST frees all. */
void probes_forget(struct probes *probes, int64_t time);

/* Whether that many threads should get inherited probes, of that many events each. */
bool probes_may_inherit(const struct probes *probes, size_t threads, size_t events);

/* The most bytes of stack, and of ring, that the lone probe of each of so many threads has. */
struct lone_share {
    uint32_t copy;
    size_t ring;
};

struct lone_share probes_lone_share(const struct probes *probes, size_t threads);

/* `wish->kernel` is ignored. NULL, and errno, on failure. */
struct probe *probes_open(struct probes *probes, struct perf_wish wish, pid_t thread);

/* Closes and frees a buffer of struct probe *. That stops all that inherited them too. */
void probes_close_all(struct probes *probes, struct buffer *list);

/* The probe of the event with this id, or NULL. */
const struct probe_facts *probes_find(const struct probes *probes, uint64_t id);

#endif
