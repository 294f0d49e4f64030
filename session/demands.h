/* What a session wants from the thread that talks to its target. Both hold a reference. */
#ifndef SESSION_DEMANDS_H
#define SESSION_DEMANDS_H

#include <stdatomic.h>

#include "session/dotnet/bursts.h"
#include "session/schedule/agenda.h"
#include "session/schedule/meter.h"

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
