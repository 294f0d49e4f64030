/* A tap: all our dealings with one live .NET process, and the thread that conducts them.
 *
 * It holds one lasting stream of names, takes the rundown beside it, opens and rests
 * the stream of spans, and polls the threads. Where the kernel samples the process, the tap joins
 * that session and brings only names and spans. Consumers never reach it.
 *
 * The runtime's sampler has a stream of its own, and so have its events. Each is open only in its
 * windows, or on demand in bursts, while the lasting one keeps the names current. */
#ifndef SESSION_DOTNET_TAP_H
#define SESSION_DOTNET_TAP_H

#include <sys/types.h>

#include "decoders/dotnet_providers.h"
#include "session/dotnet/drain.h"
#include "session/kernel/tracker.h"

/* It and all that it points to must outlive the taps. */
struct tap_options {
    struct engine *engine;
    struct drain *drain;
    struct dotnet_providers spans[2]; /* without requests, and with; none if `count` is 0 */
    const struct plan *plan;          /* for each session of its own */
    const struct buffer *labels;      /* struct tag */
    bool on_demand;                   /* run the runtime's sampler only for sampled transactions */
};

struct tap;

/* Returns once samples flow, or can be demanded. `from_start` says that the runtime is held before
 * its first method, so that it needs no rundown. It takes over `claim`, also on failure; if that is
 * NULL, it begins a session of its own. */
struct tap *tap_attach(const struct tap_options *options, pid_t pid, bool from_start,
                       const struct claim *claim, struct error *error);

/* Whether the target, or its stream, has ended. */
bool tap_has_ended(const struct tap *tap);

/* Whether it taps the process that has this pid now. */
bool tap_is_on(const struct tap *tap, pid_t pid);

/* Has it take a rundown. */
void tap_ask_for_names(struct tap *tap);

/* Asks the thread to leave the target. It lets several taps leave at once. */
void tap_release(struct tap *tap);

/* Leaves the target as it was found, ends the session and frees the tap. */
void tap_detach(struct tap *tap);

#endif
