/* What to ask a .NET runtime for, so that its stream holds what decoders/eventpipe.h reads. */
#ifndef DECODERS_DOTNET_PROVIDERS_H
#define DECODERS_DOTNET_PROVIDERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/arena.h"
#include "core/error.h"
#include "core/kind.h"

#define DOTNET_MAX_PROVIDERS 4

struct dotnet_provider {
    const char *name;
    uint64_t keywords;
    uint32_t level;
    const char *arguments; /* UTF-8; "" for none */
};

struct dotnet_providers {
    struct dotnet_provider items[DOTNET_MAX_PROVIDERS];
    size_t count;
    uint64_t rundown_keywords; /* 0 for no rundown when the session stops */
    bool stacks;               /* each event has one; the sampler makes its own regardless */
};

/* The lasting stream: the names of methods as they are loaded. */
struct dotnet_providers dotnet_providers_names(void);

/* The runtime's own sampler alone, to be switched on and off beside the lasting stream. */
struct dotnet_providers dotnet_providers_burst(void);

/* The runtime's events for those of `kinds` that are in KINDS_OF_EVENTS, which need stack walks,
 * and its pauses for wall time. Its count is 0 if there are none. */
struct dotnet_providers dotnet_providers_kinds(unsigned kinds);

/* A session that is stopped at once, for the names of the methods that are loaded already. */
struct dotnet_providers dotnet_providers_rundown(void);

/* Spans and thread switches: ASP.NET's requests if `requests`, the activities of the named
 * sources, and outgoing HTTP calls. Text is allocated from `arena`. Fails, naming the cause, on a
 * source name that the runtime's filter syntax cannot carry. */
bool dotnet_providers_spans(struct dotnet_providers *providers, bool requests,
                            const char *const *sources, size_t source_count, struct arena *arena,
                            struct error *error);

#endif
