/* Who a session is about. A target need not be live or local. */
#ifndef SESSION_TARGET_H
#define SESSION_TARGET_H

#include <stdatomic.h>

#include "core/arena.h"
#include "core/buffer.h"
#include "core/counted.h"
#include "core/event.h"
#include "core/util.h"
#include "session/dotnet/bursts.h"
#include "session/schedule/agenda.h"
#include "session/schedule/meter.h"

#define NO_SAMPLER "none"
#define TARGET_MAX_TEXT (64 * KIB) /* past this, what a target says of itself changes no more */

/* It owns its text, and may be moved by assignment. */
struct target {
    /* These four tell it from every other process. */
    const char *host;
    uint32_t pid;
    int64_t started; /* nanoseconds since the Unix epoch, or 0 if unknown */
    uint32_t execs;

    uint64_t owner; /* its user's id plus one, or 0 if it is not a process of this machine */
    const char *runtime;
    const char *sampler;
    const char *hint;       /* what the user could do for a better profile; NULL or "" if nothing */
    struct buffer labels;   /* struct tag; "service" is one of them */
    int64_t clock_lead;     /* how far its clock is ahead of ours */
    struct counted counted; /* set only for an imported file */
    struct arena text;
};

void target_free(struct target *target);

/* Cleans and copies both. A label that is there already wins. */
void target_add_label(struct target *target, const char *key, const char *value);
void target_add_labels(struct target *target, const struct buffer *labels);

/* The same for clean labels that win over those that are there. */
void target_take_labels(struct target *target, const struct buffer *labels);

/* What a session wants from the thread that talks to its target. Both hold a reference. */
struct demands {
    atomic_int references;
    atomic_uint_fast64_t transactions; /* begun so far, by which to pace their tracing */
    atomic_bool mappings;              /* code has appeared outside the known mappings */
    atomic_bool rundown;               /* names may have been lost */
    atomic_uint damaged;  /* a bit for each source whose stream can no longer be decoded */
    atomic_bool requests; /* of ASP.NET are to be traced */
    atomic_bool ended;    /* the session has */
    struct meter meter;
    struct bursts bursts;
    struct agenda *agenda; /* with a reference, from before its session begins; or NULL */
    atomic_uint kinds;     /* those of events that its runtime can give */
};

/* With a reference. */
struct demands *demands_create(void);
struct demands *demands_get(struct demands *demands);
void demands_put(struct demands *demands);

#endif
