/* Settings, each declared once: the command line, the environment and --help all read one table. */
#ifndef BRIDGE_SETTINGS_SETTINGS_H
#define BRIDGE_SETTINGS_SETTINGS_H

#include <stdio.h>

#include "bridge/settings/config_file.h"
#include "core/keep_rules.h"
#include "core/limit.h"
#include "core/query.h"
#include "core/schedule.h"
#include "proto/format.h"

/* The commands, as bits, so that a setting can name those that take it. */
enum program {
    PROGRAM_SERVE = 1,
    PROGRAM_RECORD = 2,
    PROGRAM_CONVERT = 4,
    PROGRAM_WATCH = 8,
    PROGRAM_DEMO = 16,
    PROGRAM_PS = 32,
    PROGRAM_VIEW = 64,
    PROGRAM_HELPER = 128,
};

/* Who may connect, and how. Text is NULL if it was not given. */
struct access_settings {
    const char *token_file;
    const char *viewer_token_file;
    const char *certificate;
    const char *key;
    const char *authority; /* that `watch` trusts */
    const char *health_listen;
    bool plaintext; /* is allowed beyond loopback */
};

/* What a setting was given as. */
struct setting_value {
    const struct setting *setting;
    const char *text;
    uint64_t line; /* of the configuration file, or 0 */
};

struct settings {
    char **words;              /* that they were read from */
    struct buffer values;      /* struct setting_value: all but the defaults */
    const char *config;        /* the file's path, or NULL */
    const struct rules *rules; /* the file's, once it has been read */

    struct buffer pids; /* pid_t */
    const char *match;
    char **launch; /* the words after "--", or NULL */

    const char *sampler;
    const char *runtime;            /* of the demo */
    struct buffer labels;           /* struct tag */
    int64_t period;                 /* from --rate; 0 if it was not given */
    const char *listen;             /* NULL if it was not given */
    struct buffer allowed_hosts;    /* const char * */
    struct buffer activity_sources; /* const char * */
    struct schedule schedule;
    int64_t schedule_delay; /* or PLAN_RANDOM_DELAY */
    uint64_t request_limit;
    double budget; /* a share, or 0 for none */
    int64_t history;
    uint64_t memory;
    struct limits limits;
    struct access_settings access;
    const char *log_level;
    const char *log_format;
    struct keep_rules keep;
    uint64_t keep_memory;
    uint64_t tag_values;
    const char *socket;
    uint64_t parent;      /* of a helper */
    struct buffer fleets; /* const char *, for bridge/fleet/fleet_reader.h */
    struct buffer sinks;  /* const char *, for bridge/sinks/sink_spec.h */
    int64_t delay;
    int64_t duration;
    const char *while_command;
    const struct format *format;
    struct format_options options; /* but for the rate */
    const char *output;
    struct buffer maps; /* const char * */
    const char *event;
    struct query query;
    int64_t interval;
    const char *token;   /* FLAMETAP_TOKEN, or NULL */
    const char *operand; /* the one word that is no option, or NULL */
    struct arena text;
    unsigned socket_mode;

    bool as_is;
    bool check;
    bool reloads; /* on SIGHUP */
    bool alone;   /* the programs that `launch` starts are no targets; for the demo */
    bool requests;
    bool on_demand;
    bool verbose;
    bool periods;
    bool top;
    bool transactions;
    bool help;
};

#define DEFAULT_LISTEN "127.0.0.1:7117"
#define DEFAULT_SOCKET "/run/flametap/socket"
#define DEFAULT_PERIOD (10 * MILLISECOND)

/* Between samples, whether a rate was given or not. */
static inline int64_t settings_period(const struct settings *settings)
{
    return settings->period ? settings->period : DEFAULT_PERIOD;
}

/* Reads the words after the command's name, and the environment for what they leave out.
 * Free the settings after a failure too. */
bool settings_read(struct settings *settings, enum program program, char **words,
                   struct error *error);
void settings_free(struct settings *settings);

/* The same, with the general part of `file` for what both leave out. It must outlive them. */
bool settings_read_with(struct settings *settings, enum program program, char **words,
                        const struct config_file *file, struct error *error);

/* Reads one line of a configuration file. The error does not say where that is. */
bool settings_take_entry(struct settings *settings, const struct config_entry *entry,
                         struct error *error);

/* Fails if the entry at `index` may not repeat, and one before it has its name. */
bool settings_check_once(const struct config_entry *entries, size_t index, struct error *error);

bool settings_have_targets(const struct settings *settings);

void settings_write_help(FILE *out, enum program program);

#endif
