/* What the readers of allocations, waits for locks and pauses remember from event to event. */
#ifndef DECODERS_DOTNET_COUNTS_H
#define DECODERS_DOTNET_COUNTS_H

#include "core/table.h"

/* Zero it. There is one for each stream. */
struct dotnet_counts {
    struct table waits;       /* thread -> struct nettrace_stack: where its wait began */
    struct table suspensions; /* thread -> when it began to stop the others, for a collection */
    uint64_t last_tick;       /* bytes in the last allocation tick of small objects */
    bool samples_allocations; /* the stream has had a sampled allocation */
};

void dotnet_counts_free(struct dotnet_counts *counts);

#endif
