/* A family: a process that we were given, the descendants that we follow, and their probes.
 *
 * Of a launched command we follow every descendant. Of a running process we follow its workers:
 * those that run the same program as their parent. One thread at a time may use all families. */
#ifndef SESSION_KERNEL_FAMILY_H
#define SESSION_KERNEL_FAMILY_H

#include "session/kernel/subject.h"

struct family {
    struct lineage lineage; /* first, so that a subject leads to its family */
    TAILQ_ENTRY(family) link;
    TAILQ_HEAD(subject_list, subject) members;
    struct commons *commons;
    bool starved;         /* a probe was refused for lack of descriptors */
    bool inherited;       /* how it is probed */
    bool hears_children;  /* each new child has probes, whose records tell its whole life */
    struct buffer probes; /* struct probe *: the inherited ones, which outlast their threads */

    struct follower follower;
    unsigned probed;     /* the kinds that its probes sample */
    int64_t probed_at;   /* when the earlier ones were closed */
    int64_t switched_at; /* when its kinds last changed, until the records have caught up */
    bool retuned;        /* its probes have another rate than its plan */

    uint64_t generation; /* of its probes */
    struct lone_share lone;
};

/* Samples a running process. Errors read well after "cannot sample process N: ". */
struct family *family_attach(struct commons *commons, pid_t pid, struct error *error);

/* Samples whatever the calling thread goes on to start, from when that runs its program. Then
 * family_add_first() must follow. `launch` must outlive the family. */
struct family *family_expect(struct commons *commons, const struct launch_flags *launch,
                             struct error *error);
bool family_add_first(struct family *family, pid_t pid, int64_t time, struct error *error);

void family_destroy(struct family *family, int64_t time);

/* Takes a record that is about a member or, for a fork, comes from one. */
void family_take(struct subject *member, const struct perf_record *record);

/* If no record would tell of them, finds the member's new program and its new children now. The
 * member may be gone after this. */
void family_refresh(struct subject *member);

/* Gives it new probes if its window or its rate has changed. Returns when to call again. */
int64_t family_follow_agenda(struct family *family);

/* All records up to `complete` have been taken. The family may have no members left after this. */
void family_end_round(struct family *family, int64_t complete);

#endif
