/* A subject: one process that the kernel samples, and the session that it feeds.
 *
 * Records are handed to it in order of time, in rounds. Most forked processes are gone in a moment,
 * so one gets a session only when it is sampled or has lived a while. Running a new program ends
 * its session and begins another. One thread at a time may use all the subjects. */
#ifndef SESSION_KERNEL_SUBJECT_H
#define SESSION_KERNEL_SUBJECT_H

#include <sys/queue.h>

#include "session/kernel/cpu_audit.h"
#include "session/kernel/subject_threads.h"
#include "session/kernel/switch_rate.h"
#include "session/kernel/tuning.h"
#include "session/names/namer.h"
#include "session/runtimes/jvm.h"
#include "session/runtimes/jvm_pace.h"
#include "session/runtimes/launch_flags.h"

/* What all subjects share. */
struct commons {
    struct engine *engine;
    const struct buffer *labels; /* struct tag: the user's */
    struct probes probes;
    struct name_sources names;
    struct table subjects;   /* pid -> struct subject */
    struct table said;       /* by hash */
    struct buffer peeked;    /* scratch */
    const struct plan *plan; /* for each new family */
    int signal;              /* an eventfd that wakes the tracker */
    bool traces;             /* requests were asked for */
    bool borrows_stacks;     /* for the waits of .NET processes, from their own sampler */
    size_t sessions;         /* ever begun */

    bool lacks_descriptors; /* in this round */
    uint64_t round;
    int64_t peeking_time;     /* that may be spent */
    int64_t settled;          /* all records up to here were in earlier rounds */
    struct buffer deliveries; /* struct delivery, for the end of the round */
    struct buffer endings;    /* uint64_t: the sessions to end after those */
};

/* False if it has been asked of this text before, or of many others. */
bool commons_is_news(struct commons *commons, const char *text);

/* What a process shares with those that it descends from. */
struct lineage {
    const struct launch_flags *launch; /* NULL unless we launched it */
    struct tuning tuning;
    struct agenda *agenda;
    unsigned kinds;     /* that were sampled at the time of the record at hand */
    int64_t changed_at; /* when those began */
    int64_t wall_since;
    bool has_wall; /* it has been sampled, or is planned */
    int root;      /* for a process that was gone before we could open its own */
};

struct subject {
    TAILQ_ENTRY(subject) link;
    struct commons *commons;
    struct lineage *lineage;
    struct process process; /* its folder is -1 until it is looked at, or if it was gone by then */
    uint64_t program;
    char name[16]; /* the kernel's for its program, if it began while we watched; not clean */
    int64_t began; /* when it was forked, ran its program, or was found */
    uint32_t execs;
    bool is_first; /* of its lineage */
    bool forked;   /* it still runs its parent's program, in a copy of its memory */
    struct subject_threads threads;

    /* These belong to the program that it runs. */
    int64_t earliest; /* that it may have begun, which is before `began` if we heard of it late */
    int64_t seen_at;  /* it still ran then */
    uint64_t stack;   /* process_stack(), when it was found or last mended */
    bool looked_at;
    bool half_seen; /* descriptors ran out then */
    bool starved;   /* they have been short since its mappings were read */
    int root;
    int temporary;
    int working;
    struct namer namer;
    struct jvm *jvm;
    struct jvm_pace jvm_pace;
    const char *jvm_trouble; /* why it gives no map, or NULL */
    uint64_t polled;         /* the last round in which its files were */
    bool catching_up;        /* with a long file */
    unsigned flags;          /* of its runtime */
    uint64_t described;      /* the hash of what its session was last told of its runtime */
    bool announced;
    bool jvm_refused; /* for good */
    bool may_not_peek;
    size_t mapped;          /* ranges, when they were last read from /proc */
    bool claimed;           /* by a tap, for its names */
    struct target identity; /* only its labels, for its forks */
    uint64_t session;
    struct demands *demands;
    struct event_batch batch;

    struct switch_rate switch_rate;
    int64_t used;      /* its CPU time at the last reading */
    int64_t ran_until; /* when that was first seen */
    struct cpu_audit own_time;
    struct cpu_audit children_time;
    int64_t reaping_until;   /* a child has ended, and is likely waited for by then */
    int64_t strangers_until; /* till then, that time may include children that we did not follow */

    bool active;    /* in this round */
    bool stale;     /* news of it may have been missed */
    int64_t listed; /* when its threads were read from /proc, until the records have caught up */
    int64_t next_check;
    int64_t next_mend;
    int64_t gone_at; /* when it was found to have ended, or TIME_LATEST */
};

/* Enters a subject with no threads into the commons. NULL when out of memory. */
struct subject *subject_create(struct commons *commons, struct lineage *lineage, pid_t pid,
                               int64_t time);

/* Ends its session with this round, and clears away what we made it write. */
void subject_destroy(struct subject *subject, int64_t time);

/* One of these follows creating, for a process that is not our own child. `parent` may be NULL for
 * one that was running already; that gets its session at once. */
void subject_fork(struct subject *subject, struct subject *parent);
void subject_adopt(struct subject *subject, const struct subject *parent);

/* It ran another program at some moment of `when`. The new session begins at the end of that. */
void subject_exec(struct subject *subject, const char *name, struct time_range when);
void subject_map(struct subject *subject, const struct region *region, int64_t time);

/* Opens it in /proc, once for each program that it runs. */
void subject_look(struct subject *subject);

/* Opens its process anew. The error is ERROR_NOT_FOUND if it has ended, whoever has its pid now. */
bool subject_open(const struct subject *subject, struct process *process, struct error *error);

/* Reads from /proc what it has mapped. */
void subject_remap(struct subject *subject, int64_t time);

void subject_begin_session(struct subject *subject);

/* Tells its session, if it has one, what is sampled from `time` on, and how. */
void subject_tell_window(struct subject *subject, int64_t time);

/* All records up to `complete` have been handed over: adds its delivery to the commons. */
void subject_end_round(struct subject *subject, int64_t complete);

/* Whether it is a .NET process that still needs a tap for its names. */
bool subject_wants_tap(const struct subject *subject);

/* Whether that tap is to run .NET's own sampler too. */
bool subject_borrows_stacks(const struct subject *subject);

#endif
