/* What a request may say about how its profile is written. One reader serves URLs, the command line
 * and the SDK socket. A format passes over the options that it has no use for. */
#ifndef PROTO_FORMAT_OPTIONS_H
#define PROTO_FORMAT_OPTIONS_H

#include "core/profiler_id.h"
#include "core/query.h"

enum format_labels {
    LABELS_ALL,
    LABELS_IDS, /* a sample has only its trace id and span id */
    LABELS_NONE,
};

/* Zeroed, all are at their defaults. It owns nothing, and may be copied by assignment. */
struct format_options {
    int64_t period;     /* the time that one count stands for; 0 to count the recorded samples */
    const char *source; /* clean text that says where the profile is from, or NULL */
    int64_t now;        /* since the Unix epoch; dates a profile that has no times of its own */
    enum format_labels labels;
    uint64_t nodes; /* the most boxes in a picture */
    uint64_t thread_id;
    struct hex_id event_id;
    struct hex_id transaction_id;
    struct hex_id profiler_id;
    char title[QUERY_MAX_TEXT];
    char release[QUERY_MAX_TEXT];
    char environment[QUERY_MAX_TEXT];
    char platform[QUERY_MAX_TEXT];
    char in_app[QUERY_MAX_TEXT]; /* prefixes, with commas between */
};

bool format_options_has(const char *name);

/* Applies one option. The error begins with its name and a colon. */
bool format_options_set(struct format_options *options, const char *name, const char *value,
                        struct error *error);

const char *format_options_title(const struct format_options *options);

#endif
