/* A kind of sink: what one backend needs that the others do not. A new one is one file, and one
 * row in sink_spec.c.
 *
 * Each sink has two threads of its own, so a kind may block in either:
 *
 *   history --> collect() --> a bounded queue of parcels --> send() --> the backend
 *
 * Time is cut into windows that follow each other with no gap. collect() is called once each has
 * passed, and a last time as the sink stops. send() is called for the oldest parcel until it has
 * been taken or refused, so parcels arrive in order. The two run at once: whatever in `state` one
 * of them changes, the other must leave alone. */
#ifndef BRIDGE_SINKS_SINK_KIND_H
#define BRIDGE_SINKS_SINK_KIND_H

#include "bridge/sinks/url.h"
#include "core/answer.h"
#include "core/command.h"

struct sink;

/* What --sink KIND=URL?PARAMETERS said. It never changes, and outlives the kind's state. */
struct sink_spec {
    const struct sink_kind *kind;
    const char *name;        /* for messages: the kind and the address, with no secret */
    struct url url;          /* without the parameters */
    struct buffer filters;   /* struct tag: the parameters that make its query */
    struct buffer options;   /* struct tag: those that the kind lists; see tags_find() */
    const char *variable;    /* the environment variable that holds its credentials */
    const char *credentials; /* its value, or NULL. Never log it. */
    const char *authority;   /* ca=: a file of certificates to trust, or NULL for the system's */
    enum kind only;          /* kind=, or KIND_DEFAULT if not given */
    int64_t period;          /* rate=: the time that one sample stands for, or 0 if not given */
    int64_t interval;        /* the length of a window */
    int64_t flush_time;      /* as it stops */
    uint64_t queue_limit;    /* in bytes */
    struct arena text;
};

struct window {
    struct time_range time; /* nanoseconds since the Unix epoch */
    /* Those that the sink's query wants and that have history in this time. */
    const struct target_info *targets;
    size_t target_count;
    int64_t period; /* the sink's, or else the bridge's */
    bool last;      /* the sink is stopping */
};

/* What one send() delivers. */
struct parcel {
    struct buffer body;
    struct buffer address; /* the kind's own, such as a channel or a stream's name; may be empty */
    uint64_t samples;      /* how many it holds, for the counters */
    unsigned attempts;     /* that have failed so far; the queue sets it */
};

enum receipt_type {
    RECEIPT_TAKEN,
    RECEIPT_RETRY,   /* it stays first in the queue, and is sent again after a growing delay */
    RECEIPT_REFUSED, /* sending it again would not help: it is dropped and counted */
    RECEIPT_SPENT,   /* likewise, but the backend is at fault, so the next waits as for a retry */
};

struct receipt {
    enum receipt_type type;
    int64_t pause;       /* nothing is sent for this long, by the backend's wish; or 0 */
    struct error reason; /* why not, or a warning. It is logged, so it holds no secret. */
};

struct sink_kind {
    const char *name;
    const char *const *options; /* the names of its own parameters, ending with NULL; or NULL */
    const char *variable;       /* of its credentials, unless credentials=NAME names another */
    int64_t interval;           /* unless interval= gives another */
    int64_t longest_interval;   /* or 0 */
    const char *url_variable;   /* holds its URL if --sink names only the kind; may be NULL */
    const char *only_time;      /* why its backend takes no kind of events, or NULL if it does */
    bool takes_user;            /* its URL may have a user; none may have a password */

    size_t state_size;

    /* Checks the spec and fills in a zeroed state. It must not connect: a backend that is down is
     * no reason not to start. Called on the main thread. */
    bool (*open)(void *state, const struct sink_spec *spec, struct error *error);

    /* Turns a window into parcels, by the calls below. */
    void (*collect)(void *state, struct sink *sink, const struct window *window);

    /* It needs a timeout of its own. `interrupt` is a descriptor that becomes readable when the
     * time to flush is over. A send() that overlooks it is left behind. */
    struct receipt (*send)(void *state, struct parcel *parcel, int interrupt);

    /* Frees what the state points to, after a failed open() too. */
    void (*close)(void *state);
};

extern const struct sink_kind sink_arclamp;
extern const struct sink_kind sink_fleet;
extern const struct sink_kind sink_otlp;
extern const struct sink_kind sink_pyroscope;
extern const struct sink_kind sink_sentry;

/* The rest is for collect(). */

/* Fills a zeroed query with the sink's filters and the window's `from` and `to`. */
bool sink_query(const struct sink *sink, const struct window *window, struct query *query);

/* Takes over the query of a command that has one answer, and waits for that. The caller destroys
 * it. NULL if it failed, which has then been logged and counted, or if the sink had to stop. */
struct answer *sink_ask(struct sink *sink, struct command *command);

/* Takes over the parcel's buffers. The oldest parcels are dropped, and counted, to make room. */
void sink_post(struct sink *sink, struct parcel *parcel);

#endif
