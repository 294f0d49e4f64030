/* The readers of .NET's event payloads, and the names that they share with the providers that
 * ask for those events. A reader returns false if the payload is malformed. */
#ifndef DECODERS_DOTNET_RECORDS_H
#define DECODERS_DOTNET_RECORDS_H

#include "decoders/dotnet_counts.h"
#include "decoders/nettrace.h"

#define DOTNET_SAMPLER "Microsoft-DotNETCore-SampleProfiler"
#define DOTNET_RUNTIME "Microsoft-Windows-DotNETRuntime"
#define DOTNET_RUNDOWN "Microsoft-Windows-DotNETRuntimeRundown"
#define DOTNET_TASKS "System.Threading.Tasks.TplEventSource"
#define DOTNET_DIAGNOSTICS "Microsoft-Diagnostics-DiagnosticSource"
#define DOTNET_LOGGING "Microsoft-Extensions-Logging"

/* Activity sources */
#define DOTNET_REQUESTS "Microsoft.AspNetCore"
#define DOTNET_CALLS "System.Net.Http"

/* Events of diagnostic listeners. The first two are written with ".Start" or ".Stop" after them. */
#define DOTNET_REQUEST "Microsoft.AspNetCore.Hosting.HttpRequestIn"
#define DOTNET_CALL "System.Net.Http.HttpRequestOut"
#define DOTNET_ACTION "Microsoft.AspNetCore.Mvc.BeforeAction"

#define DOTNET_ROUTING_LOGGER "Microsoft.AspNetCore.Routing.EndpointRoutingMiddleware"

/* The runtime stops walking a stack here. */
#define DOTNET_MAX_DEPTH 100

/* Type arguments come with their namespaces, so a raw name is far longer than a tidy one. */
#define DOTNET_MAX_RAW_TYPE 8192

struct dotnet_output {
    struct event_sink sink;
    uint32_t pid; /* as the target sees it, or 0 if unknown */
    uint32_t pointer_size;
    struct dotnet_counts *counts;
};

static inline bool dotnet_is_truncated(const struct nettrace_stack *stack)
{
    return stack->depth == DOTNET_MAX_DEPTH || stack->cut;
}

/* Emits `event` with the thread and time of `record`, unless its payload has failed. */
static inline bool dotnet_emit(const struct dotnet_output *output,
                               const struct nettrace_record *record, struct event *event)
{
    if (record->payload.failed)
        return false;
    event->thread = record->thread;
    event->time = record->time;
    output->sink.emit(output->sink.context, event);
    return true;
}

/* dotnet_code.c */
bool dotnet_read_method_load(const struct dotnet_output *output, struct nettrace_record *record);
bool dotnet_read_method_unload(const struct dotnet_output *output, struct nettrace_record *record);
bool dotnet_read_method_present(const struct dotnet_output *output, struct nettrace_record *record);
bool dotnet_read_entry_point(const struct dotnet_output *output, struct nettrace_record *record);
bool dotnet_read_module(const struct dotnet_output *output, struct nettrace_record *record);

/* dotnet_counts.c */
bool dotnet_read_allocation_tick(const struct dotnet_output *output,
                                 struct nettrace_record *record);
bool dotnet_read_allocation_sample(const struct dotnet_output *output,
                                   struct nettrace_record *record);
bool dotnet_read_exception(const struct dotnet_output *output, struct nettrace_record *record);
bool dotnet_read_contention_start(const struct dotnet_output *output,
                                  struct nettrace_record *record);
bool dotnet_read_contention_stop(const struct dotnet_output *output,
                                 struct nettrace_record *record);
bool dotnet_read_suspension(const struct dotnet_output *output, struct nettrace_record *record);
bool dotnet_read_restart(const struct dotnet_output *output, struct nettrace_record *record);

/* dotnet_spans.c */
bool dotnet_read_switch(const struct dotnet_output *output, struct nettrace_record *record);
bool dotnet_read_activity_start(const struct dotnet_output *output, struct nettrace_record *record);
bool dotnet_read_activity_stop(const struct dotnet_output *output, struct nettrace_record *record);
bool dotnet_read_http(const struct dotnet_output *output, struct nettrace_record *record);
bool dotnet_read_action(const struct dotnet_output *output, struct nettrace_record *record);
bool dotnet_read_log(const struct dotnet_output *output, struct nettrace_record *record);

#endif
