/* The tracker: the thread that turns the kernel's records into each target's events.
 *
 * It reads /proc, maps and ELF files, so it may be slow at times; the rings are emptied meanwhile.
 * Any thread may call these, and waits for the round under way. */
#ifndef SESSION_KERNEL_TRACKER_H
#define SESSION_KERNEL_TRACKER_H

#include <sys/types.h>

#include "session/engine.h"
#include "session/runtimes/launch_flags.h"

struct tracker;

/* A .NET process whose names a tap is to bring. Its session is held, and waits for a rundown. */
struct claim {
    pid_t pid;
    uint64_t session;
    struct demands *demands; /* with a reference */
    bool lends_stacks; /* the tap is to run the runtime's own sampler, for the stacks of waits */
    char service[QUERY_MAX_TEXT];
};

struct tracker_count {
    size_t sessions; /* ever begun */
    size_t running;  /* processes */
};

struct tracker_options {
    const struct plan *plan; /* for each process that it is given; it must outlive the tracker */
    const struct buffer *labels; /* struct tag; it must outlive the tracker */
    bool traces;                 /* requests were asked for */
    bool may_change;             /* a rule or a demand is likely to ask for more than the plan */
    bool at_any_cost; /* if the kernel gives the stacks of waits only to others, use .NET's sampler
                       */
};

/* Errors read well after "cannot sample process N: ". */
struct tracker *tracker_start(struct engine *engine, struct tracker_options options,
                              struct error *error);

/* Ends all its sessions, with their samples up to now. */
void tracker_stop(struct tracker *tracker);

/* Samples a process and its workers, unless it does so already. Errors read as above. */
bool tracker_attach(struct tracker *tracker, pid_t pid, struct error *error);

/* Samples the process that `start` starts and returns, and all that descends from it. `start`
 * returns 0 on failure. `flags` must outlive the tracker. */
bool tracker_launch(struct tracker *tracker, const struct launch_flags *flags,
                    pid_t (*start)(void *context, struct error *error), void *context,
                    struct error *error);

/* Returns when all that has happened so far has been passed to the engine. */
void tracker_flush(struct tracker *tracker);

/* The session of a process that is being sampled, which it is given now if it has none; else 0. */
uint64_t tracker_enrol(struct tracker *tracker, pid_t pid);

/* Claims that process if it is an unclaimed .NET process; for a pid of 0, any that has been one for
 * long enough that it will not come to a diagnostic port. */
bool tracker_claim(struct tracker *tracker, pid_t pid, struct claim *claim);

struct tracker_count tracker_count(const struct tracker *tracker);

/* Appends the running descendants of a launched command, as struct process, for the caller to
 * close. */
void tracker_list_launched(struct tracker *tracker, struct buffer *processes);

#endif
