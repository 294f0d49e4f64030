/* What tap.c, which conducts a tap, shares with tap_streams.c, which works its streams, and
 * tap_windows.c, which switches its samplers. */
#ifndef SESSION_DOTNET_TAP_INTERNAL_H
#define SESSION_DOTNET_TAP_INTERNAL_H

#include <pthread.h>

#include "core/clock.h"
#include "session/dotnet/dotnet_ipc.h"
#include "session/dotnet/pacing.h"
#include "session/dotnet/tap.h"
#include "session/system/thread_poller.h"

#define TAP_STOP_TIME (2 * SECOND)
#define TAP_TURN (100 * MILLISECOND)
#define TAP_RETRY (5 * SECOND)

/* A stream that is open only in windows. */
struct switched {
    unsigned kinds; /* that it was opened for; 0 while it is closed */
    int64_t next_try;
};

struct tap {
    const struct tap_options *options;
    struct process process;
    struct dotnet_ipc ipc;
    struct thread_poller threads;
    struct table mappings;
    struct demands *demands;
    uint64_t session;
    struct dotnet_stream streams[SOURCE_COUNT]; /* fd is -1 while closed */
    struct pacing pacing;
    const struct dotnet_providers *spans; /* that their stream was opened for */
    int64_t next_poll;
    int64_t next_window;
    struct follower follower;
    struct switched switched[SOURCE_COUNT];
    int64_t next_switch;
    int64_t next_rundown;
    int64_t last_turn;
    struct time_range stall; /* the last turn that took far too long */
    bool from_start;
    bool unnamed;   /* the first rundown follows the first burst's start, which it would hold up */
    bool sampling;  /* by the runtime's own sampler, in a session of our own */
    bool lending;   /* its stacks to the kernel's waits */
    bool on_demand; /* either of those, only in bursts */
    bool may_burst; /* in this window */
    bool following; /* its agenda */
    bool attached;  /* its thread runs */
    bool said_windows;

    pthread_t thread;
    int release; /* an eventfd */
    int wake;    /* another, unless that of the bursts serves */
    atomic_bool ended;
};

static inline struct inlet tap_inlet(const struct tap *tap, enum source_id source)
{
    return (struct inlet){tap->options->engine, tap->session, source};
}

void tap_report_loss(const struct tap *tap, int64_t since);

/* The source's inlet must be open. */
bool tap_start_stream(struct tap *tap, enum source_id source,
                      const struct dotnet_providers *providers, struct error *error);
bool tap_is_flowing(const struct tap *tap, enum source_id source);

/* Waits a moment to see whether the target is on its way out. */
bool tap_is_being_left(const struct tap *tap);

/* Asks the runtime to stop the stream, so that it sends all that it holds. If it does not by the
 * deadline, closing the socket stops it too. */
bool tap_stop_stream(struct tap *tap, enum source_id source, int64_t deadline, struct error *error);

static inline bool tap_is_bursting(const struct tap *tap)
{
    return tap->streams[SOURCE_BURSTS].fd >= 0;
}

void tap_poll_system(struct tap *tap);

bool tap_is_released(const struct tap *tap);

/* The lasting stream already reports new methods, so none can fall between the two.
 * The rundown's inlet must be open. */
void tap_take_rundown(struct tap *tap);

/* Does nothing while no spans are wanted. */
bool tap_open_window(struct tap *tap, struct error *error);

bool tap_take_damage(struct tap *tap, enum source_id source);

void tap_pace_requests(struct tap *tap);

/* Joins the agenda of its demands, and leaves it again if it did. */
void tap_begin_windows(struct tap *tap);
void tap_end_windows(struct tap *tap);

/* Gives its samplers new streams, after a stall. */
void tap_reopen_windows(struct tap *tap);

/* Stops and starts samplers as the window says. False if one would not start.
 *
 * A burst outlasts its transactions by a turn or two. Stopping it keeps the runtime from starting
 * another for up to a turn, so a busy service would otherwise be mostly unsampled. */
bool tap_follow_agenda(struct tap *tap, struct error *error);

bool tap_start_lasting_stream(struct tap *tap, struct error *error);

/* While we are frozen, the SDK cuts the streams that are full, or its process could not exit. */
bool tap_resume_after_stall(struct tap *tap);

#endif
