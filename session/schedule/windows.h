/* Windows, as the thread that owns history deals with them: clients' demands for a kind, and the
 * clients that are told of each change so that they can switch a sampler of their own. */
#ifndef SESSION_SCHEDULE_WINDOWS_H
#define SESSION_SCHEDULE_WINDOWS_H

#include "core/command.h"
#include "session/queries/outlet.h"
#include "session/session.h"

/* Lets history and stints age, through a rest too. Where we run no sampler, the target is taken to
 * follow its windows, and this enters them as stints. */
void windows_follow(struct session *session, int64_t now);

/* An SDK has greeted the session, which its plan may have been waiting for. */
void windows_meet_sdk(struct session *session, int64_t now);

/* The commands that wait for a change of window. Zeroed, there are none. */
struct window_watches {
    struct buffer list;
    struct buffer demands;
    int64_t due; /* when to step again; 0 before the first step */
};

void windows_free(struct window_watches *watches);

/* Takes a COMMAND_WINDOWS or a COMMAND_DEMAND, and may take over its query. */
bool windows_submit(struct window_watches *watches, const struct buffer *sessions,
                    struct command *command, int64_t now, struct error *error);
void windows_cancel(struct window_watches *watches, uint64_t ticket);

/* Gives up a demand whose samplers now run, or have had their time to start. It is the caller's to
 * answer and to free. */
bool windows_take_demand(struct window_watches *watches, const struct buffer *sessions, int64_t now,
                         struct command *command);

/* Answers each watch that is new, or whose window has changed. */
void windows_step(struct window_watches *watches, struct outlet outlet, int64_t now,
                  int64_t wall_offset);

/* Fills in a target's schedule, and its window at `now`, if we sample it. */
void windows_describe(const struct session *session, int64_t now, struct arena *arena,
                      struct target_info *info);

#endif
