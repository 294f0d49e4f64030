/* Marks a program's transactions for the Flametap profiler, and fetches their profiles.
 *
 * Any thread may call any function, but no signal handler may. Only those that say so ever
 * wait for the bridge. Those that give an int give 0, or an errno value made negative. Text is
 * UTF-8 and is copied; it is cut to 255 bytes, and a byte that is not UTF-8 becomes '?'.
 *
 * A structure of options begins with its own size, so that later versions can add to it. A field
 * that is 0 or NULL has its default, and NULL will do for the whole structure. A list of pairs is
 * key, value, key, value, and so on up to a NULL. */
#ifndef FLAMETAP_H
#define FLAMETAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In C: flametap_start(FLAMETAP(options, .service = "shop")) */
#define FLAMETAP(type, ...)                                                                        \
    (&(struct flametap_##type){.size = sizeof(struct flametap_##type), __VA_ARGS__})
#define FLAMETAP_PAIRS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Only the first two can be pushed. The bridge has the others for a process that hosts .NET. */
enum flametap_kind {
    FLAMETAP_CPU = 1,
    FLAMETAP_WALL = 2,
    FLAMETAP_ALLOC = 4,
    FLAMETAP_CONTENTION = 8,
    FLAMETAP_EXCEPTION = 16,
};

struct flametap_options {
    size_t size;
    const char *service;
    const char *const *labels; /* pairs */
    const char *socket;        /* in place of the variable FLAMETAP_SOCKET */
    const char *helper;        /* in place of the variable FLAMETAP_HELPER */
    const char *sampler;       /* the name of the profiler that calls flametap_push() */
    unsigned pushes;           /* the kinds that it pushes, or-ed together */
    unsigned push_delay_ms;    /* how late it may push a sample: 150 by default, 10,000 at most */
};

/* Starts a thread that finds a bridge or starts a helper, and does so again whenever it loses it.
 * It fails with EINVAL for wrong options and EALREADY if started, but not for want of a bridge.
 * A forked child stays started, and connects anew when it first needs to. */
int flametap_start(const struct flametap_options *options);

/* Sends the last marks, for 100 ms at most, and ends the thread. exit() and dlclose() call it. */
void flametap_stop(void);

struct flametap_status {
    size_t size;
    char profiler_id[40]; /* what this process's Sentry chunks carry */
    char sampler[64];     /* "none" if the bridge cannot sample this process */
    char message[512];    /* why there is no bridge, or what would give a better profile */
};

/* Waits until a bridge has welcomed this process. Fails with ENOTCONN or ETIMEDOUT. */
int flametap_wait(struct flametap_status *status, unsigned timeout_ms);

/* A transaction, or a span within one. It is yours to keep or move, and needs no freeing. */
struct flametap_span {
    uint64_t internal[2];
    char id[24]; /* the span id, as 16 hex digits */
};

struct flametap_span_options {
    size_t size;
    const struct flametap_span *parent; /* makes it a span within that one */
    const char *trace_id;               /* 32 hex digits; anything else counts as none */
    const char *span_id;                /* 16 hex digits; anything else gives a random one */
    const char *const *tags;            /* pairs */
    bool sampled;                       /* a helper that samples on demand does so for this one */
    bool detached;                      /* no thread runs it until flametap_enter() */
    bool reserved[6];
};

/* Fills in `span`, which the calling thread now runs. These four do nothing else while there is no
 * bridge, and the last three do nothing with a span that is NULL, zeroed or ended. */
void flametap_begin(struct flametap_span *span, const char *name,
                    const struct flametap_span_options *options);
void flametap_set_name(const struct flametap_span *span, const char *name);
void flametap_set_tag(const struct flametap_span *span, const char *key, const char *value);

/* Any threads that run it go on with its parent, or with nothing. `status` may be NULL. */
void flametap_end(struct flametap_span *span, const char *status, bool failed);

/* From now the calling thread runs this span, or nothing. Several threads may run one span. */
void flametap_enter(const struct flametap_span *span);
void flametap_leave(void);

struct flametap_request {
    size_t size;
    const char *format;         /* "folded" by default */
    const char *const *options; /* pairs: the format's own parameters, such as "release" */
    unsigned kind;              /* FLAMETAP_WALL by default */
    unsigned timeout_ms;        /* 5,000 by default */
};

struct flametap_result {
    char *data; /* NULL after a failure. A NUL follows it. Give it to free(). */
    size_t size;
    char message[512]; /* why there is no profile, or else the profile's notes */
};

/* Waits for the span to end, and for its profile. Fails with ENOTCONN, ETIMEDOUT, ENOENT if the
 * bridge does not know the span, ENODATA if it was not profiled because that kind was not being
 * sampled, EINVAL for a wrong request, ENOMEM, or EIO. */
int flametap_profile(const struct flametap_span *span, const struct flametap_request *request,
                     struct flametap_result *result);

/* Waits for a bridge that is on its way, runs `block` as a sampled transaction, and gives its
 * profile. The block runs even without a bridge. Each of the two waits has the whole timeout. */
int flametap_profile_block(const char *name, void (*block)(void *argument), void *argument,
                           const struct flametap_request *request, struct flametap_result *result);

/* Has the bridge sample this process from now for that long, in place of its schedule. `kind` is as
 * in "cpu" or "wall+alloc", and a duration of 0 ends the demand. It waits up to 5 s, and fails as
 * flametap_profile() does. Of the result it fills in only the message. */
int flametap_demand(const char *kind, unsigned duration_ms, struct flametap_result *result);

/* Its texts are cut to 1,023 bytes. */
struct flametap_frame {
    const char *function;
    const char *file;
    const char *module;
    uint32_t line;
    bool native;
};

struct flametap_sample {
    size_t size;
    const struct flametap_frame *frames; /* leaf first */
    size_t depth;                        /* at most 1,024 */
    uint64_t weight;                     /* the nanoseconds that it stands for */
    uint64_t time;                       /* CLOCK_MONOTONIC in nanoseconds; now by default */
    uint32_t thread;                     /* as from gettid(); the calling thread by default */
    unsigned kind;                       /* FLAMETAP_CPU by default */
};

/* Sends a sample that a profiler in this process took. Fails with EINVAL if it is too deep or its
 * kind is not in `pushes`, with ENOTCONN, or with ENOBUFS if the bridge has fallen behind. */
int flametap_push(const struct flametap_sample *sample);

/* Says that all samples up to `time`, or with 0 up to now, are pushed. Answers then come sooner. */
void flametap_pushed(uint64_t time);

#ifdef __cplusplus
}
#endif

#endif
