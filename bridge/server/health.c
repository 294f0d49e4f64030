/* The bridge's own health. */
#include "bridge/server/health.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "bridge/fleet/fleet_feed.h"
#include "bridge/server/allowance.h"
#include "bridge/sinks/sink.h"
#include "bridge/sinks/sinks.h"
#include "core/ceiling.h"
#include "core/heap.h"
#include "core/log.h"
#include "core/units.h"
#include "core/util.h"
#include "core/version.h"
#include "proto/json.h"
#include "session/system/process.h"

/* Idle, the owner of history takes a step each second. */
#define STUCK_AFTER (5 * SECOND)

void health_set_verdict(struct response *response, const struct server *server, int64_t now)
{
    int64_t silence = server->engine ? now - engine_vitals(server->engine).taken : 0;
    char line[120];

    (void)snprintf(line, sizeof line,
                   "stuck: the thread that owns history took its last step %s ago",
                   units_write_duration(silence).text);
    if (silence > STUCK_AFTER)
        response_set_text(response, 503, line);
    else if (server->stopping)
        response_set_text(response, 503, "stopping");
    else
        response_set_text(response, 200, "ok");
}

/* The samples of one metric follow its header. */
struct sheet {
    struct buffer *out;
    const char *name;
};

/* A counter is what ends in _total. */
static void begin(struct sheet *sheet, const char *name, const char *help)
{
    const char *ending = strrchr(name, '_');

    sheet->name = name;
    buffer_printf(sheet->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                  ending && strcmp(ending, "_total") == 0 ? "counter" : "gauge");
}

/* `labels` is names and values in turn, up to a NULL. A value is clean text, so it has no line end,
 * and is escaped as in JSON. */
static void put(struct sheet *sheet, const char *const *labels, double value)
{
    buffer_append_text(sheet->out, sheet->name);
    for (size_t i = 0; labels && labels[i]; i += 2) {
        buffer_printf(sheet->out, "%c%s=", i ? ',' : '{', labels[i]);
        json_write_text(sheet->out, labels[i + 1]);
    }
    buffer_printf(sheet->out, "%s %.15g\n", labels ? "}" : "", value);
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void put_one(struct sheet *sheet, const char *name, const char *help, double value)
{
    begin(sheet, name, help);
    put(sheet, NULL, value);
}

static double seconds(int64_t duration)
{
    return (double)duration / (double)SECOND;
}

static void write_history(struct sheet *sheet, struct vitals vitals, int64_t now)
{
    begin(sheet, "flametap_targets", "Targets that run, and ended ones that can still be queried.");
    put(sheet, LABELS("state", "running"), (double)vitals.running);
    put(sheet, LABELS("state", "ended"), (double)vitals.ended);
    begin(sheet, "flametap_losses_total", "What all targets have lost, those that are gone too.");
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
        put(sheet, LABELS("loss", loss_name(loss)), (double)vitals.losses.count[loss]);
    put_one(sheet, "flametap_fleet_skipped_entries_total",
            "Entries of a fleet's streams that could not be taken.",
            (double)fleet_feed_count_skipped());
    put_one(sheet, "flametap_lag_seconds",
            "How far the slowest local target's samples are from final.", seconds(vitals.lag));
    put_one(sheet, "flametap_heartbeat_age_seconds",
            "Time since the thread that owns history took a step.",
            seconds(MAX(now - vitals.taken, 0)));
    put_one(sheet, "flametap_queries", "Queries and attached transactions under way.",
            (double)vitals.consumers);
    begin(sheet, "flametap_memory_bytes", "The main uses of memory.");
    put(sheet, LABELS("use", "history"), (double)vitals.history_bytes);
    put(sheet, LABELS("use", "kept"), (double)vitals.kept_bytes);
    put(sheet, LABELS("use", "undecoded"), (double)vitals.unread_bytes);
}

static void write_clients(struct sheet *sheet, const struct server *server)
{
    const size_t *count = server->visitors.count;
    size_t streams = server->visitors.streams;

    begin(sheet, "flametap_clients", "Open connections.");
    put(sheet, LABELS("kind", "http"), (double)count[ENTRANCE_MAIN] - (double)streams);
    put(sheet, LABELS("kind", "websocket"), (double)streams);
    put(sheet, LABELS("kind", "health"), (double)count[ENTRANCE_HEALTH]);
    put(sheet, LABELS("kind", "sdk"), (double)server->sdk_clients);
    begin(sheet, "flametap_client_drops_total",
          "Connections, requests and replies that clients were refused or have lost.");
    for (enum mishap mishap = 0; mishap < MISHAP_COUNT; mishap++)
        put(sheet, LABELS("reason", mishap_label(mishap)), (double)mishap_count(mishap));
}

static void write_sinks(struct sheet *sheet, const struct sinks *sinks)
{
    static const struct {
        const char *name;
        const char *help;
    } metrics[] = {
        {"flametap_sink_sent_samples_total", "Samples that the backend took."},
        {"flametap_sink_dropped_samples_total", "Samples that did not fit in the queue."},
        {"flametap_sink_refused_samples_total", "Samples that the backend refused."},
        {"flametap_sink_retries_total", "Requests that were sent again."},
        {"flametap_sink_gaps_total", "Windows of which a part was left out."},
        {"flametap_sink_queued_bytes", "What waits to be sent."},
        {"flametap_sink_failing", "1 if the last attempt to send failed."},
    };

    for (size_t i = 0; i < COUNT_OF(metrics) && sinks->list.size; i++) {
        begin(sheet, metrics[i].name, metrics[i].help);
        for (size_t j = 0; j < BUFFER_COUNT(&sinks->list, struct sink *); j++) {
            struct sink_report report = sink_report(BUFFER_ITEMS(&sinks->list, struct sink *)[j]);
            const struct courier_counts *counts = &report.counts;
            const uint64_t values[COUNT_OF(metrics)] = {counts->sent.samples,
                                                        counts->dropped.samples,
                                                        counts->refused.samples,
                                                        counts->retries,
                                                        report.gaps,
                                                        counts->queued_bytes,
                                                        counts->trouble.code != ERROR_NONE};
            char position[24];

            /* Two sinks may have one name. */
            (void)snprintf(position, sizeof position, "%zu", j + 1);
            put(sheet, LABELS("sink", report.name, "position", position), (double)values[i]);
        }
    }
}

static void write_log(struct sheet *sheet)
{
    struct log_counts counts = log_count();

    begin(sheet, "flametap_log_lines_total", "Lines that were logged.");
    for (enum log_level level = LEVEL_DEBUG; level <= LEVEL_ERROR; level++)
        put(sheet, LABELS("level", log_level_name(level)), (double)counts.written[level]);
    begin(sheet, "flametap_log_drops_total", "Lines that were left out of the log.");
    put(sheet, LABELS("reason", "rate"), (double)counts.limited);
    put(sheet, LABELS("reason", "unread"), (double)counts.refused);
}

/* A figure that cannot be read, as for want of a descriptor, is left out. */
static void write_descriptors(struct sheet *sheet)
{
    DIR *folder = opendir("/proc/self/fd");
    struct rlimit limit;
    size_t count = 0;

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    if (folder) {
        (void)closedir(folder);
        put_one(sheet, "process_open_fds", "Open descriptors.", (double)count - 1);
    }
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        put_one(sheet, "process_max_fds", "The hard limit on descriptors.", (double)limit.rlim_max);
}

static void write_process(struct sheet *sheet)
{
    struct ceiling_report ceiling = ceiling_report();
    struct buffer sizes = {0};
    const char *resident = proc_read(AT_FDCWD, "/proc/self/statm", &sizes)
                               ? strchr(buffer_borrow_text(&sizes), ' ')
                               : NULL;

    if (resident)
        put_one(sheet, "process_resident_memory_bytes", "Resident memory.",
                strtod(resident, NULL) * getpagesize());
    buffer_free(&sizes);
    if (ceiling.limit)
        put_one(sheet, "flametap_memory_limit_bytes", "The ceiling of --memory.",
                (double)ceiling.limit);
    put_one(sheet, "flametap_allocation_failures_total",
            "Allocations that the ceiling or the system refused.", (double)heap_all_failures());
    put_one(sheet, "process_cpu_seconds_total", "CPU time of all threads.",
            seconds(clock_cpu(CLOCK_PROCESS_CPUTIME_ID)));
    write_descriptors(sheet);
}

void health_set_metrics(struct response *response, const struct server *server, int64_t now)
{
    struct sheet sheet = {.out = &response->body};

    response->status = 200;
    response->content_type = "text/plain; version=0.0.4; charset=utf-8";
    begin(&sheet, "flametap_build_info", "Always 1.");
    put(&sheet, LABELS("version", FLAMETAP_VERSION), 1);
    if (server->engine)
        write_history(&sheet, engine_vitals(server->engine), now);
    write_clients(&sheet, server);
    if (server->sinks)
        write_sinks(&sheet, server->sinks);
    write_log(&sheet);
    write_process(&sheet);
}
