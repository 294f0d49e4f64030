/* The roster: all the live targets, and the choice of a sampler for each.
 *
 * A thread of its own looks for new matches, and taps the .NET processes that the kernel's records
 * turn up. Any thread may call these, until it is stopped. */
#ifndef SESSION_ROSTER_H
#define SESSION_ROSTER_H

#include "session/dotnet/tap.h"
#include "session/system/process.h"

enum sampler_choice {
    SAMPLER_CHEAPEST, /* the kernel's, or where that is denied, .NET's own */
    SAMPLER_PERF,
    SAMPLER_EVENTPIPE,
};

/* It and all that it points to must outlive the roster. */
struct roster_options {
    struct tap_options taps;
    struct tracker_options kernel;
    enum sampler_choice sampler;
    bool (*allows)(void *context, const struct process *process); /* a match to be tapped */
    void *context;
};

struct roster;

struct roster *roster_start(const struct roster_options *options, struct error *error);

/* Leaves every target as it was found, which ends its session. */
void roster_stop(struct roster *roster);

/* `from_start` says that a .NET runtime is held before its first method. */
bool roster_attach(struct roster *roster, pid_t pid, bool from_start, struct error *error);

/* For a runtime that was attached `from_start`, and had not been held after all. */
void roster_ask_for_names(struct roster *roster, pid_t pid);

/* Makes the process of an SDK a target, unless it is one, and sets the hello's `session` if it can.
 * It is refused if it is not its owner's alone. One that has ended is admitted, for the sake of its
 * marks. No two calls for one process may overlap. */
bool roster_admit(struct roster *roster, struct hello *hello, struct error *error);

/* Attaches to the processes whose command line matches, and goes on doing so. It fails if there are
 * none now. `pattern` must outlive the roster. */
bool roster_match(struct roster *roster, const char *pattern, struct error *error);

/* Goes on with this pattern instead, or with none. It looks in a moment, and never fails. */
void roster_set_pattern(struct roster *roster, const char *pattern);

/* Whether the kernel samples for us. If not, only .NET processes can be profiled, and `error` says
 * why; it reads well after "cannot sample it: ". */
bool roster_has_kernel(const struct roster *roster, struct error *error);

/* See tracker_launch(). Only if roster_has_kernel(). */
bool roster_launch(struct roster *roster, const struct launch_flags *flags,
                   pid_t (*start)(void *context, struct error *error), void *context,
                   struct error *error);

/* Returns when every process that has been started so far has its session. */
void roster_flush(struct roster *roster);

/* Frees what is left of the targets that have ended, and counts. */
struct tracker_count roster_count(struct roster *roster);

/* Appends the running processes of a launched command that have been targets, as struct process,
 * for the caller to close. */
void roster_list_launched(struct roster *roster, struct buffer *processes);

#endif
