/* Settings, each declared once. */
#include "bridge/settings/settings_table.h"

#include <stddef.h>
#include <stdlib.h>
#include <sys/types.h>

#include "core/text.h"
#include "core/units.h"
#include "core/util.h"
#include "session/schedule/planner.h"

static void *member_of(struct settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->member;
}

static bool read_switch(struct settings *settings, const struct setting *setting, const char *text,
                        struct error *error)
{
    return units_read_switch(text, member_of(settings, setting), error);
}

static bool read_text(struct settings *settings, const struct setting *setting, const char *text,
                      struct error *error)
{
    text = arena_text(&settings->text, text);
    if (setting->traits & REPEATS)
        buffer_append(member_of(settings, setting), &text, sizeof text);
    else
        *(const char **)member_of(settings, setting) = text;
    return *text || error_set(error, ERROR_INVALID, "it must not be empty");
}

static bool read_duration(struct settings *settings, const struct setting *setting,
                          const char *text, struct error *error)
{
    int64_t *duration = member_of(settings, setting);

    return units_read_duration(text, duration, error) &&
           (*duration > 0 || error_set(error, ERROR_INVALID, "it must be longer than 0"));
}

static bool read_rate(struct settings *settings, const struct setting *setting, const char *text,
                      struct error *error)
{
    return units_read_rate(text, member_of(settings, setting), error);
}

static bool read_count(struct settings *settings, const struct setting *setting, const char *text,
                       struct error *error)
{
    return units_read_count(text, 1, UINT32_MAX, member_of(settings, setting), error);
}

static bool read_size(struct settings *settings, const struct setting *setting, const char *text,
                      struct error *error)
{
    return units_read_size(text, member_of(settings, setting), error);
}

static bool read_limit_size(struct settings *settings, const struct setting *setting,
                            const char *text, struct error *error)
{
    uint64_t *bytes = member_of(settings, setting);

    return units_read_size(text, bytes, error) &&
           (*bytes >= KIB || error_set(error, ERROR_INVALID, "it must be at least 1KB"));
}

static bool read_keep(struct settings *settings, const struct setting *setting, const char *text,
                      struct error *error)
{
    return keep_rules_read(member_of(settings, setting), text, error);
}

static bool read_schedule(struct settings *settings, const struct setting *setting,
                          const char *text, struct error *error)
{
    return schedule_read(text, member_of(settings, setting), error);
}

static bool read_first_delay(struct settings *settings, const struct setting *setting,
                             const char *text, struct error *error)
{
    int64_t *delay = member_of(settings, setting);

    *delay = PLAN_RANDOM_DELAY;
    if (strcmp(text, "random") == 0)
        return true;
    if (!units_read_duration(text, delay, error))
        return error_set(error, error->code, "%s; or random", error->text);
    return *delay <= SCHEDULE_LONGEST ||
           error_set(error, ERROR_INVALID, "it must be at most a day");
}

static bool read_budget(struct settings *settings, const struct setting *setting, const char *text,
                        struct error *error)
{
    double *share = member_of(settings, setting);
    size_t length = strcspn(text, "% ");
    const char *unit = text + length + (text[length] == ' ');
    char number[32];
    double percent;

    *share = 0;
    if (strcmp(text, "none") == 0)
        return true;
    (void)snprintf(number, sizeof number, "%.*s", (int)length, text);
    if (length >= sizeof number || strcmp(unit, "%") != 0 ||
        !units_read_number(number, 100, &percent, error) || percent < 0.001)
        return error_set(error, ERROR_INVALID,
                         "'%.64s' is not a percentage from 0.001%% to 100%%, as in 1%%, or none",
                         text);
    *share = percent / 100;
    return true;
}

static bool read_mode(struct settings *settings, const struct setting *setting, const char *text,
                      struct error *error)
{
    unsigned long mode = strtoul(text, NULL, 8);

    *(unsigned *)member_of(settings, setting) = (unsigned)mode;
    return (*text && !text[strspn(text, "01234567")] && mode <= 0777) ||
           error_set(error, ERROR_INVALID, "'%.64s' is not an octal mode, as in 660", text);
}

static bool read_pid(struct settings *settings, const struct setting *setting, const char *text,
                     struct error *error)
{
    uint64_t pid;

    return units_read_count(text, 1, INT32_MAX, &pid, error) &&
           buffer_append(member_of(settings, setting), &(pid_t){(pid_t)pid}, sizeof(pid_t));
}

static bool read_label(struct settings *settings, const struct setting *setting, const char *text,
                       struct error *error)
{
    char *copy = (char *)arena_text(&settings->text, text);
    char *equals = strchr(copy, '=');
    struct tag label = {setting->name, copy};

    if (setting->traits & REPEATS) {
        if (!equals || equals == copy)
            return error_set(error, ERROR_INVALID, "'%.64s' is not of the form KEY=VALUE", text);
        *equals = '\0';
        label = (struct tag){copy, equals + 1};
    }
    if (!label.value[0])
        return error_set(error, ERROR_INVALID, "its value must not be empty");
    if (strlen(label.key) >= QUERY_MAX_TEXT || strlen(label.value) >= QUERY_MAX_TEXT ||
        BUFFER_COUNT(&settings->labels, struct tag) == QUERY_MAX_TAGS - 2)
        return error_set(error, ERROR_INVALID, "there may be %d labels, of %d bytes each",
                         QUERY_MAX_TAGS - 2, QUERY_MAX_TEXT - 1);
    return BUFFER_PUSH(&settings->labels, label);
}

static bool read_format(struct settings *settings, const struct setting *setting, const char *text,
                        struct error *error)
{
    (void)setting;
    settings->format = format_find(text, error);
    return settings->format != NULL;
}

/* The setting's value in --help lists its choices, as in a|b|c. */
static bool read_choice(struct settings *settings, const struct setting *setting, const char *text,
                        struct error *error)
{
    for (const char *choice = setting->value; *choice; choice += *choice == '|') {
        size_t length = strcspn(choice, "|");

        if (strlen(text) == length && memcmp(text, choice, length) == 0)
            return read_text(settings, setting, text, error);
        choice += length;
    }
    return error_set(error, ERROR_INVALID, "'%.64s' is not one of %s", text, setting->value);
}

/* The option --min-duration is the URL's parameter min_duration: one of the query, or of the
 * format. */
static bool read_parameter(struct settings *settings, const struct setting *setting,
                           const char *text, struct error *error)
{
    char parameter[32];

    (void)snprintf(parameter, sizeof parameter, "%s", setting->name);
    if (strchr(parameter, '-'))
        *strchr(parameter, '-') = '_';
    if (!*text)
        return error_set(error, ERROR_INVALID, "it must not be empty");

    bool valid = format_options_has(parameter)
                     ? format_options_set(&settings->options, parameter, text, error)
                     : query_set(&settings->query, parameter, text, error);
    return valid || error_set(error, error->code, "%s", error->text + strlen(parameter) + 2);
}

#define WITH_CLIENTS (SERVING | PROGRAM_VIEW | PROGRAM_HELPER)
#define WITH_KEYS (WITH_CLIENTS & ~PROGRAM_DEMO) /* the demo is its own client */
#define AT(member) offsetof(struct settings, member)

const struct setting settings_table[] = {
    {"pid", "PID", TAPPING, REPEATS | LIVE, read_pid, AT(pids), NULL,
     "a process to tap, with its workers"},
    {"match", "REGEX", TAPPING, LIVE, read_text, AT(match), NULL,
     "tap the processes whose command line matches, now and later"},
    {"pid", "PID", PROGRAM_PS, REPEATS, read_pid, AT(pids), NULL, "only this process"},
    {"match", "REGEX", PROGRAM_PS, 0, read_text, AT(match), NULL,
     "only those whose command line matches"},
    {"pid", "PID", PROGRAM_HELPER, 0, read_count, AT(parent), NULL,
     "the process to serve, with its descendants, and to end with"},
    {"config", "FILE", PROGRAM_SERVE, 0, read_text, AT(config), NULL,
     "read settings and rules for targets from this file, and again on SIGHUP"},
    {"check", NULL, PROGRAM_SERVE, 0, read_switch, AT(check), NULL,
     "only say whether the settings are valid"},
    {"socket", "PATH", PROGRAM_SERVE, 0, read_text, AT(socket), NULL,
     "listen here for SDKs, whose processes become targets; they try " DEFAULT_SOCKET},
    {"socket-mode", "MODE", PROGRAM_SERVE, 0, read_mode, AT(socket_mode), "666",
     "who may connect to it; each sees only its own user's processes"},
    {"service", "NAME", SAMPLING, PER_TARGET, read_label, 0, NULL,
     "the targets' name (default: OTEL_SERVICE_NAME, or the program's)"},
    {"label", "KEY=VALUE", SAMPLING, REPEATS | PER_TARGET, read_label, 0, NULL,
     "a label for the targets"},
    {"sampler", "auto|perf|eventpipe", SAMPLING, 0, read_choice, AT(sampler), "auto",
     "the kernel's, or .NET's own"},
    {"schedule", "SCHEDULE", SAMPLING | PROGRAM_DEMO, LIVE | PER_TARGET, read_schedule,
     AT(schedule), NULL,
     "kinds in turn, as in cpu+wall:1m,alloc:1m,sleep:3m, or always, as in cpu+alloc"},
    {"schedule-delay", "DURATION|random", LISTENING_TO_SDKS, LIVE | PER_TARGET, read_first_delay,
     AT(schedule_delay), "random", "before each target's first window; random is up to one round"},
    {"schedule-delay", "DURATION|random", PROGRAM_RECORD, 0, read_first_delay, AT(schedule_delay),
     "0s", "before each target's first window; random is up to one round"},
    {"budget", "PERCENT", SAMPLING | PROGRAM_DEMO, LIVE | PER_TARGET, read_budget, AT(budget), NULL,
     "sample less, to cost at most this share of a target's CPU time, as in 1% (default: none)"},
    {"on-demand", NULL, LISTENING_TO_SDKS, 0, read_switch, AT(on_demand), NULL,
     "run .NET's own sampler only while a sampled transaction is open"},
    {"kind", "KIND", PROGRAM_HELPER, 0, read_parameter, 0, NULL,
     "cpu, or wall to follow waits too (default: wall)"},
    {"listen", "HOST:PORT", PROGRAM_HELPER, 0, read_text, AT(listen), NULL,
     "serve the viewer and the API here too, with FLAMETAP_TOKEN (default: no port)"},
    {"verbose", NULL, PROGRAM_HELPER, 0, read_switch, AT(verbose), NULL,
     "go on writing messages to standard error"},
    {"runtime", "auto|dotnet|native", PROGRAM_DEMO, 0, read_choice, AT(runtime), "auto",
     "which sample service to run"},
    {"kind", "KIND", PROGRAM_SERVE, LIVE | PER_TARGET, read_parameter, 0, NULL,
     "cpu, wall to follow waits too, alloc, contention or exception (default: wall with --requests "
     "or --socket, else cpu)"},
    {"listen", "HOST:PORT", PROGRAM_VIEW, 0, read_text, AT(listen), NULL,
     "where to listen (default: a free port of 127.0.0.1)"},
    {"listen", "HOST:PORT", SERVING, 0, read_text, AT(listen), NULL,
     "where to listen; port 0 picks a free one (default: " DEFAULT_LISTEN ")"},
    {"allow-host", "NAME", SERVING | PROGRAM_VIEW, REPEATS, read_text, AT(allowed_hosts), NULL,
     "a name, besides loopback's, by which clients may call us"},
    {"token-file", "FILE", WITH_KEYS | PROGRAM_WATCH, LIVE, read_text, AT(access.token_file), NULL,
     "holds the bridge's token, in place of FLAMETAP_TOKEN"},
    {"viewer-token-file", "FILE", WITH_CLIENTS, LIVE, read_text, AT(access.viewer_token_file), NULL,
     "holds a second token that can only read, in place of FLAMETAP_VIEWER_TOKEN"},
    {"tls-cert", "FILE", WITH_KEYS, LIVE, read_text, AT(access.certificate), NULL,
     "speak TLS, with this certificate and its chain, in PEM"},
    {"tls-key", "FILE", WITH_KEYS, LIVE, read_text, AT(access.key), NULL,
     "the certificate's key, in PEM (default: in the certificate's file)"},
    {"tls-ca", "FILE", PROGRAM_WATCH, 0, read_text, AT(access.authority), NULL,
     "for https, trust these certificates and not the system's"},
    {"allow-plaintext", NULL, WITH_CLIENTS, 0, read_switch, AT(access.plaintext), NULL,
     "listen beyond loopback without TLS, where the network can read the token"},
    {"health-listen", "HOST:PORT", PROGRAM_SERVE, 0, read_text, AT(access.health_listen), NULL,
     "serve /healthz and /metrics here too, with no token and no TLS"},
    {"log-level", "debug|info|warning|error", ~0u, LIVE, read_choice, AT(log_level), "info",
     "the least that is logged"},
    {"log-format", "text|json", ~0u, LIVE, read_choice, AT(log_format), "text",
     "how lines on standard error are written"},
    {"requests", NULL, TAPPING, LIVE | PER_TARGET, read_switch, AT(requests), NULL,
     "make every ASP.NET request a transaction"},
    {"activity-source", "NAME", TAPPING, REPEATS, read_text, AT(activity_sources), NULL,
     "make this ActivitySource's activities transactions, or spans within one"},
    {"request-limit", "N", SERVING | PROGRAM_RECORD, LIVE | PER_TARGET, read_count,
     AT(request_limit), "2000", "above N transactions a second, trace them in windows"},
    {"history", "DURATION", SERVING, LIVE, read_duration, AT(history), limit_default_history,
     "how far back queries can reach"},
    {"memory", "SIZE", SERVING, LIVE, read_size, AT(memory), limit_default_memory,
     "the most that the process holds; history shortens first"},
    {"history", "DURATION", PROGRAM_HELPER, 0, read_duration, AT(history), "1m",
     "how far back queries can reach"},
    {"memory", "SIZE", PROGRAM_HELPER, 0, read_size, AT(memory), "64MB",
     "the most that the process holds; history shortens first"},
    {"keep", "RULE", SERVING | PROGRAM_HELPER, REPEATS | LIVE, read_keep, AT(keep), "1s,p99,failed",
     "transactions that outlive history: a duration, a percentile, a share as in 1%, failed or "
     "none"},
    {"keep-memory", "SIZE", SERVING, LIVE, read_size, AT(keep_memory), limit_default_keep_memory,
     "the oldest of them give way to fit in this"},
    {"keep-memory", "SIZE", PROGRAM_HELPER, 0, read_size, AT(keep_memory), "8MB",
     "the oldest of them give way to fit in this"},
    {"max-targets", "N", SAMPLING | PROGRAM_DEMO, 0, read_count, AT(limits.targets),
     limit_default_targets, "the most live processes"},
    {"max-transactions", "N", SAMPLING | PROGRAM_DEMO, 0, read_count, AT(limits.transactions),
     limit_default_transactions, "the most open transactions of one target"},
    {"max-clients", "N", WITH_CLIENTS, 0, read_count, AT(limits.clients), limit_default_clients,
     "the most connections to the port"},
    {"max-sdk-clients", "N", SAMPLING, 0, read_count, AT(limits.sdk_clients),
     limit_default_sdk_clients, "the most connections of SDKs"},
    {"max-message", "SIZE", WITH_CLIENTS | PROGRAM_RECORD, 0, read_limit_size,
     AT(limits.message_size), limit_default_message_size, "the largest request of a client"},
    {"max-message-rate", "N", WITH_CLIENTS | PROGRAM_RECORD, 0, read_count, AT(limits.message_rate),
     limit_default_message_rate, "the most requests a second on one connection"},
    {"client-timeout", "DURATION", WITH_CLIENTS | PROGRAM_RECORD, 0, read_duration,
     AT(limits.client_timeout), limit_default_client_timeout,
     "how long a new connection may stay silent"},
    {"max-unpacked", "SIZE", READING, 0, read_limit_size, AT(limits.unpacked),
     limit_default_unpacked, "the most that a gzip or LZ4 file may unpack to"},
    {"tag-values", "N", SAMPLING, 0, read_count, AT(tag_values), "1000",
     "how many values an SDK's tag may have in history; more show as [other]"},
    {"sink", "KIND=URL", SERVING, REPEATS | LIVE, read_text, AT(sinks), NULL,
     "send profiles to sentry, pyroscope, otlp, arclamp or fleet"},
    {"fleet", "URL", PROGRAM_SERVE, REPEATS, read_text, AT(fleets), NULL,
     "serve what bridges send to this Redis with --sink fleet"},
    {"duration", "DURATION", PROGRAM_RECORD | PROGRAM_WATCH | PROGRAM_DEMO, 0, read_duration,
     AT(duration), NULL, "stop after this long"},
    {"delay", "DURATION", PROGRAM_RECORD, 0, read_duration, AT(delay), NULL,
     "leave out this much at the start, as for a JIT's warm-up"},
    {"lines", NULL, WRITING, 0, read_parameter, 0, NULL,
     "a frame for each source line, where a jitdump gives lines"},
    {"idle", NULL, WRITING, 0, read_parameter, 0, NULL,
     "keep the idle threads of pools in a wall profile"},
    {"as-is", NULL, TAPPING, 0, read_switch, AT(as_is), NULL,
     "launch the command without adding its runtime's flags"},
    {"while", "COMMAND", PROGRAM_RECORD, 0, read_text, AT(while_command), NULL,
     "run this shell command, and stop when it ends"},
    {"kind", "KIND", WRITING | PROGRAM_WATCH, 0, read_parameter, 0, NULL,
     "cpu, wall, alloc, contention or exception (default: wall for a transaction, or for a file "
     "that has it; else cpu)"},
    {"rate", "RATE", SAMPLING | PROGRAM_DEMO, LIVE | PER_TARGET, read_rate, AT(period), NULL,
     "samples a second, as in 100 or 1/60s (default: 100)"},
    {"rate", "RATE", PROGRAM_CONVERT, 0, read_rate, AT(period), NULL,
     "count time at this rate, as in 100 (default: the file's samples, or its own rate)"},
    {"event", "NAME", READING, 0, read_text, AT(event), NULL,
     "which of the file's events to read, as in cycles or alloc_space (default: its first)"},
    {"periods", NULL, READING, 0, read_switch, AT(periods), NULL,
     "weigh each sample of `perf script` by its period, to count events such as page faults"},
    {"map", "FILE", READING, REPEATS, read_text, AT(maps), NULL,
     "a perf map or a jitdump, to name bare addresses"},
    {"format", "FORMAT", WRITING, 0, read_format, 0, NULL,
     "folded, top, speedscope, svg, dot, pprof, otlp, sentry, sentry-chunk or flametap (default: "
     "by the output's name, else folded)"},
    {"output", "FILE", WRITING, 0, read_text, AT(output), NULL,
     "where to write, also -o (default: standard output)"},
    {"transactions", NULL, PROGRAM_WATCH, 0, read_switch, AT(transactions), NULL,
     "show each transaction as it ends (default if the bridge has SDKs or traces requests)"},
    {"top", NULL, PROGRAM_WATCH, 0, read_switch, AT(top), NULL,
     "show the hottest functions of each interval"},
    {"interval", "DURATION", PROGRAM_WATCH, 0, read_duration, AT(interval), "2s", "for --top"},
    {"pid", "PID", PROGRAM_CONVERT | PROGRAM_WATCH, REPEATS, read_parameter, 0, NULL,
     "only this target"},
    {"name", "NAME", WRITING | PROGRAM_WATCH, 0, read_parameter, 0, NULL,
     "only transactions of this name, as in 'GET /orders/{id}'"},
    {"status", "STATUS", WRITING | PROGRAM_WATCH, 0, read_parameter, 0, NULL,
     "only those with this status, as in 404 or 5xx"},
    {"kept", NULL, PROGRAM_CONVERT | PROGRAM_WATCH, 0, read_parameter, 0, NULL,
     "only those that the bridge's --keep chooses"},
    {"min-duration", "DURATION", WRITING | PROGRAM_WATCH, 0, read_parameter, 0, NULL,
     "only those that took this long"},
    {"tag", "KEY:VALUE", WRITING | PROGRAM_WATCH, REPEATS, read_parameter, 0, NULL,
     "only those with this tag, or targets with this label"},
    {"trace-id", "ID", WRITING, 0, read_parameter, 0, NULL, "only those of this trace"},
    {"span-id", "ID", WRITING, 0, read_parameter, 0, NULL, "only the one with this span"},
    {"percentile", "P", WRITING, 0, read_parameter, 0, NULL,
     "only those from this percentile of duration up"},
    {"max-percentile", "P", WRITING, 0, read_parameter, 0, NULL,
     "only those up to this percentile"},
    {"focus", "FUNCTION", WRITING, 0, read_parameter, 0, NULL,
     "only stacks that hold this function"},
    {"thread", "ID", WRITING, REPEATS, read_parameter, 0, NULL, "only this thread"},
    {"last", "DURATION", WRITING, 0, read_parameter, 0, NULL, "only this much at the end"},
    {"from", "TIME", WRITING, 0, read_parameter, 0, NULL,
     "only what follows, in RFC 3339 or Unix seconds"},
    {"to", "TIME", WRITING, 0, read_parameter, 0, NULL, "only what went before"},
    {"max-stacks", "N", WRITING, 0, read_parameter, 0, NULL,
     "cut the lightest stacks short, to leave this many"},
    {"title", "TEXT", WRITING, 0, read_parameter, 0, NULL, "what the profile is called"},
    {"nodes", "N", WRITING, 0, read_parameter, 0, NULL,
     "the most boxes in svg (default: 20000) or dot (default: 80)"},
    {"labels", "all|ids|none", WRITING, 0, read_parameter, 0, NULL,
     "what samples carry in pprof and otlp (default: all)"},
    {"release", "TEXT", WRITING, 0, read_parameter, 0, NULL,
     "for Sentry and otlp (default: the target's service and version)"},
    {"environment", "TEXT", WRITING, 0, read_parameter, 0, NULL, "for Sentry and otlp"},
    {"platform", "NAME", WRITING, 0, read_parameter, 0, NULL,
     "for Sentry (default: by the runtime)"},
    {"in-app", "PREFIXES", WRITING, 0, read_parameter, 0, NULL,
     "for Sentry: how the program's own functions, modules or files begin"},
    {"event-id", "ID", WRITING, 0, read_parameter, 0, NULL, "for sentry: the profile's id"},
    {"transaction-id", "ID", WRITING, 0, read_parameter, 0, NULL,
     "for sentry: the id of the transaction's event"},
    {"thread-id", "ID", WRITING, 0, read_parameter, 0, NULL,
     "for sentry: the id to give the transaction's thread"},
    {"profiler-id", "ID", WRITING, 0, read_parameter, 0, NULL,
     "for sentry-chunk (default: the target's own)"},
};

const size_t settings_count = COUNT_OF(settings_table);
_Static_assert(COUNT_OF(settings_table) <= MAX_SETTINGS, "raise MAX_SETTINGS");

bool setting_is_target(const struct setting *setting)
{
    return setting->read == read_pid || setting->member == AT(match);
}
