/* A query: which samples. One parser serves URLs, wire messages and the command line. */
#ifndef CORE_QUERY_H
#define CORE_QUERY_H

#include <stdbool.h>
#include <stdint.h>

#include "core/arena.h"
#include "core/buffer.h"
#include "core/error.h"
#include "core/event.h"
#include "core/kind.h"
#include "core/limit.h"

#define QUERY_MAX_TEXT                                                                             \
    (LIMIT_TEXT + 1) /* bytes in a transaction's name, status, tag key or tag value */
#define QUERY_MAX_TAGS LIMIT_TAGS
#define QUERY_MAX_IDS 4096 /* pids or threads */

/* A zeroed query asks for everything. Whatever is zero, NULL or empty does not narrow it.
 * It owns all that it points to, and may be moved by assignment. */
struct query {
    enum kind kind;
    struct buffer pids;    /* uint32_t */
    struct buffer threads; /* uint32_t */
    int64_t last;
    int64_t from; /* nanoseconds since the Unix epoch */
    int64_t to;
    uint8_t trace_id[16];
    uint8_t span_id[8];
    const char *name;
    const char *status;
    int64_t min_duration;
    double percentile;
    double max_percentile;
    struct buffer tags; /* struct tag: labels of a target, or tags of a transaction */
    const char *focus;
    uint32_t limit; /* the longest list of transactions */
    bool lines;     /* a frame for each source line, where lines are known */
    bool in_order; /* the profile should keep the order of time, and a list tell each one's parts */
    bool idle;     /* idle threads of pools are shown */
    bool linked;   /* its rows should say whose time they are; see core/links.h */
    bool alone;    /* it is the only job of the program, and of all that history ever held */
    bool with_history;   /* the profile should come with a recording of the time that it covers */
    uint32_t max_stacks; /* see core/coarsen.h */
    int64_t step;        /* the profile should be a timeline with bars this wide, and no stacks */
    bool kept;      /* only the transactions that --keep chose, even those that have left history */
    uint64_t owner; /* only the targets of the user with this id plus one; no client can set it */
    struct arena text;
};

/* Applies one parameter. `pid`, `thread` and `tag` may repeat. The error names the parameter. */
bool query_set(struct query *query, const char *parameter, const char *value, struct error *error);

bool query_add_tag(struct query *query, const char *key, size_t key_size, const char *value,
                   struct error *error);

/* Refuses parameters that contradict each other. */
bool query_check(const struct query *query, struct error *error);

void query_free(struct query *query);

bool query_has_id(const struct query *query);

bool query_has_percentile(const struct query *query);

/* Whether a parameter other than `tag` speaks of transactions. */
bool query_names_transactions(const struct query *query);

bool query_wants_pid(const struct query *query, uint32_t pid);
bool query_wants_thread(const struct query *query, uint32_t thread);

/* "500" matches itself, and so does "5xx". */
bool query_wants_status(const struct query *query, const char *status);

/* Whoever asks for threads or a function wants them even if they are idle. */
bool query_hides_idle(const struct query *query);

/* A trace id or a span id of all zeros means none. */
bool id_is_set(const uint8_t *id, size_t size);

/* The value of `key` in a buffer of struct tag, or NULL. */
const char *tags_find(const struct buffer *tags, const char *key);

/* The same in whatever order they are. */
uint64_t tags_hash(const struct tag *tags, size_t count);

#endif
