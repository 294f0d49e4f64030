/* What to ask a .NET runtime for. */
#include "decoders/dotnet_providers.h"

#include "core/buffer.h"
#include "core/util.h"
#include "decoders/dotnet_records.h"

#define LEVEL_ERROR 2
#define LEVEL_INFORMATION 4
#define LEVEL_VERBOSE 5

/* Keywords of the runtime and of its rundown */
#define KEYWORD_GC 0x1
#define KEYWORD_LOADER 0x8
#define KEYWORD_JIT 0x10
#define KEYWORD_PRECOMPILED 0x20
#define KEYWORD_END_RUNDOWN 0x100
#define KEYWORD_CONTENTION 0x4000
#define KEYWORD_EXCEPTION 0x8000
#define KEYWORD_ENTRY_POINTS UINT64_C(0x2000000000)
#define KEYWORD_ALLOCATION_SAMPLING UINT64_C(0x80000000000)

/* Keywords of the managed providers */
#define TASKS_FLOW_ACTIVITY_IDS 0x80
#define TASKS_REPORT_ACTIVITY_IDS 0x40000
#define DIAGNOSTICS_EVENTS 0x2
#define DIAGNOSTICS_NO_SHORTCUTS 0x800
#define LOGGING_FORMATTED 0x4

/* The whole request, in UTF-16, has to fit in a message of 64 KB. */
#define MAX_FILTER 16000
#define MAX_SOURCE_NAME 256

/* A filter has one rule on each line: LISTENER/EVENT@CARRIER:-PROPERTY;PROPERTY. The dash leaves
 * out the properties that are not listed. A carrier whose name ends in Start or Stop makes the
 * runtime open or close an activity id.
 *
 * Requests and calls are followed through their diagnostic listeners. A rule for their activity
 * sources would take part in the application's sampling: by default it marks every trace as
 * sampled, and with "-Record" .NET 10 clears the mark that a request came with. */
#define REQUEST DOTNET_REQUESTS "/" DOTNET_REQUEST
#define CALL "HttpHandlerDiagnosticListener/" DOTNET_CALL
#define IDS "*Activity.TraceId;*Activity.SpanId;"

static const char *const request_rules[] = {
    /* No event has this name. Asking for it makes ASP.NET create an activity for each request. */
    REQUEST ":-",
    REQUEST ".Start@Activity1Start:-" IDS "Request.Method",
    REQUEST ".Stop@Activity1Stop:-Response.StatusCode;Path=Request.Path.Value;"
            "Values=Request.RouteValues.*Enumerate",
    DOTNET_REQUESTS "/" DOTNET_ACTION ":-ActionDescriptor.AttributeRouteInfo.Template",
    NULL,
};

static const char *const call_rules[] = {
    CALL ".Start@RecursiveActivity1Start:-" IDS
         "Request.Method.Method;Request.RequestUri.Host;Request.RequestUri.Port",
    CALL ".Stop@RecursiveActivity1Stop:-Response.IsSuccessStatusCode",
    NULL,
};

/* .NET 10 heeds only one rule for an activity source, so start and stop share theirs. */
#define SOURCE_RULE "[AS]%s/-Record:-TraceId;SpanId;DisplayName;Status\n"

static void add(struct dotnet_providers *providers, const char *name, uint64_t keywords,
                uint32_t level, const char *arguments)
{
    providers->items[providers->count++] =
        (struct dotnet_provider){name, keywords, level, arguments};
}

struct dotnet_providers dotnet_providers_burst(void)
{
    struct dotnet_providers providers = {0};

    add(&providers, DOTNET_SAMPLER, 0, LEVEL_VERBOSE, "");
    return providers;
}

struct dotnet_providers dotnet_providers_names(void)
{
    struct dotnet_providers providers = {0};

    add(&providers, DOTNET_RUNTIME, KEYWORD_LOADER | KEYWORD_JIT | KEYWORD_ENTRY_POINTS,
        LEVEL_VERBOSE, "");
    return providers;
}

struct dotnet_providers dotnet_providers_kinds(unsigned kinds)
{
    /* The lowest level that has the event: a higher one adds an event for each catch and finally.
     * .NET 8 knows only the first keyword for allocations. */
    static const struct dotnet_provider needs[KIND_COUNT] = {
        [KIND_WALL] = {.keywords = KEYWORD_GC, .level = LEVEL_INFORMATION},
        [KIND_ALLOC] = {.keywords = KEYWORD_GC | KEYWORD_ALLOCATION_SAMPLING,
                        .level = LEVEL_VERBOSE},
        [KIND_CONTENTION] = {.keywords = KEYWORD_CONTENTION, .level = LEVEL_INFORMATION},
        [KIND_EXCEPTION] = {.keywords = KEYWORD_EXCEPTION, .level = LEVEL_ERROR},
    };
    struct dotnet_providers providers = {.stacks = kinds & KINDS_OF_EVENTS};
    uint64_t keywords = 0;
    uint32_t level = 0;

    for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++) {
        if (kinds & KIND_BIT(kind)) {
            keywords |= needs[kind].keywords;
            level = MAX(level, needs[kind].level);
        }
    }
    if (keywords)
        add(&providers, DOTNET_RUNTIME, keywords, level, "");
    return providers;
}

struct dotnet_providers dotnet_providers_rundown(void)
{
    struct dotnet_providers providers = {
        .rundown_keywords =
            KEYWORD_LOADER | KEYWORD_JIT | KEYWORD_PRECOMPILED | KEYWORD_END_RUNDOWN,
    };

    /* A session must have a provider. This one is quiet, and the lasting stream has it on. */
    add(&providers, DOTNET_RUNTIME, KEYWORD_LOADER, LEVEL_INFORMATION, "");
    return providers;
}

static bool check_source(const char *source, struct error *error)
{
    size_t length = strlen(source);

    if (!length || length > MAX_SOURCE_NAME || source[0] == ' ' || source[length - 1] == ' ')
        return error_set(error, ERROR_INVALID,
                         "cannot follow activity source '%.64s': give its exact name, of 1 to %d "
                         "bytes and with no space at either end",
                         source, MAX_SOURCE_NAME);
    for (const char *at = source; *at; at++) {
        if ((unsigned char)*at < ' ' || strchr("*/:+\"", *at))
            return error_set(error, ERROR_INVALID,
                             "cannot follow activity source '%s': the runtime's filter cannot "
                             "carry '%c'; give the exact name of a source without * / : + or \"",
                             source, *at);
    }
    return true;
}

static void append_rules(struct buffer *filter, const char *const *rules)
{
    for (; *rules; rules++)
        buffer_printf(filter, "%s\n", *rules);
}

bool dotnet_providers_spans(struct dotnet_providers *providers, bool requests,
                            const char *const *sources, size_t source_count, struct arena *arena,
                            struct error *error)
{
    struct buffer filter = {0};

    for (size_t i = 0; i < source_count; i++) {
        if (!check_source(sources[i], error))
            return false;
    }
    buffer_append_text(&filter, "FilterAndPayloadSpecs=\"");
    for (size_t i = 0; i < source_count; i++) {
        if (strcmp(sources[i], DOTNET_REQUESTS) == 0)
            requests = true;
        else if (strcmp(sources[i], DOTNET_CALLS) != 0)
            buffer_printf(&filter, SOURCE_RULE, sources[i]);
    }
    if (requests)
        append_rules(&filter, request_rules);
    append_rules(&filter, call_rules);
    buffer_append_text(&filter, "\"");

    const char *arguments = arena_text(arena, buffer_borrow_text(&filter));
    buffer_free(&filter);
    if (!*arguments)
        return error_no_memory(error);
    if (strlen(arguments) > MAX_FILTER)
        return error_set(error, ERROR_LIMIT,
                         "cannot follow %zu activity sources: their names do not fit in one "
                         "request to the runtime; name fewer",
                         source_count);

    *providers = (struct dotnet_providers){0};
    add(providers, DOTNET_TASKS, TASKS_FLOW_ACTIVITY_IDS | TASKS_REPORT_ACTIVITY_IDS, LEVEL_VERBOSE,
        "");
    add(providers, DOTNET_DIAGNOSTICS, DIAGNOSTICS_EVENTS | DIAGNOSTICS_NO_SHORTCUTS,
        LEVEL_INFORMATION, arguments);
    /* The router logs one message a request, even if later middleware turns the request away.
     * The filter applies to this provider alone, not to the application's own logs. */
    if (requests)
        add(providers, DOTNET_LOGGING, LOGGING_FORMATTED, LEVEL_VERBOSE,
            "FilterSpecs=\"" DOTNET_ROUTING_LOGGER ":Debug\"");
    return true;
}
