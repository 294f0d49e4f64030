/* Events: what a decoder makes of a source's bytes, in terms that no runtime owns.
 *
 * An event and all that it points to are borrowed for the length of one call. Its text is clean
 * (core/text.h), and but for the file of a place never NULL. Its time is in nanoseconds on the
 * source's clock, within TIME_EARLIEST / 2 and TIME_LATEST / 2. Events of one thread come in order,
 * and so do all the samples of one source. Otherwise only EVENT_WATERMARK promises any order. */
#ifndef CORE_EVENT_H
#define CORE_EVENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/frame.h"
#include "core/kind.h"
#include "core/limit.h"
#include "core/loss.h"

#define EVENT_MAX_DEPTH LIMIT_DEPTH     /* frames in a stack; a deeper one loses its root end */
#define EVENT_MAX_NAME (LIMIT_NAME + 1) /* bytes in a name, with its terminator */
#define EVENT_MAX_CONTEXT 8             /* keys in a span context */

/* A frame with this added to its address stands in for the one just before it, if the one before
 * that was entered by on-stack replacement. Otherwise it is no frame at all. */
#define EVENT_STAND_IN (UINT64_C(1) << 62)

static inline uint64_t event_plain_frame(uint64_t frame)
{
    return frame / EVENT_STAND_IN == 1 ? frame - EVENT_STAND_IN : frame;
}

enum event_type {
    EVENT_HEADER,      /* first in a stream */
    EVENT_SAMPLE,      /* the stack of `thread` */
    EVENT_INTERVAL,    /* `thread` ran, was blocked or was queued for a time */
    EVENT_UNSAMPLED,   /* the target used CPU time that no sample stands for */
    EVENT_COUNTED,     /* `thread` allocated, waited for a lock or threw */
    EVENT_PAUSE,       /* the runtime had stopped its threads to collect garbage */
    EVENT_WINDOW,      /* other kinds are sampled from now on */
    EVENT_RUNTIME,     /* more is known of the runtime */
    EVENT_CODE,        /* something is known about a range of addresses */
    EVENT_MODULE,      /* a module id has a name */
    EVENT_MAPPING,     /* a file is mapped executable */
    EVENT_THREAD_NAME, /* `thread` has a name */
    EVENT_THREAD_TIME, /* how long `thread` ran since the last EVENT_THREAD_POLL */
    EVENT_THREAD_POLL, /* ends a round of EVENT_THREAD_TIME; threads not in it did not run */
    EVENT_SPAN_BEGIN,  /* a span began, and `thread` now runs it */
    EVENT_SPAN_UPDATE, /* a span has a better name, a status or more tags */
    EVENT_SPAN_END,    /* a span ended */
    EVENT_SWITCH,      /* `thread` now runs another span, or none */
    EVENT_LOSS,        /* events are missing */
    EVENT_WATERMARK,   /* no later event of this source is older than `time` */
};

struct event_header {
    int64_t wall_time;      /* nanoseconds since the Unix epoch at the event's `time` */
    int64_t period;         /* the sampler's nominal period, or 0 if unknown */
    uint32_t pid;           /* as the target sees it, or 0 if unknown */
    bool intervals;         /* the stream has an EVENT_INTERVAL for all of every thread's time */
    bool waits_lack_stacks; /* of those, the short ones */
};

/* Over an hour: more than a sampler gives one sample, and too little to overflow a product. */
#define EVENT_HEAVIEST (INT64_C(1) << 42)

enum sample_state {
    SAMPLE_RUNNING,  /* in the runtime's own code, so it wanted a CPU */
    SAMPLE_EXTERNAL, /* in native code: blocked or busy */
    SAMPLE_ON_CPU,   /* the kernel caught it on a CPU: it stands for `weight`, at one instant */
    SAMPLE_MISSED,   /* nothing is known of this time */
    SAMPLE_BLOCKED,  /* off a CPU by its own will */
    SAMPLE_QUEUED,   /* off a CPU that it still wanted */
    SAMPLE_PUSHED,   /* the target took it itself: it stands for `weight`, at one instant */
    SAMPLE_PAUSED,   /* a garbage collection held it up; only on the way into a profile */
};

struct event_sample {
    const uint64_t *frames; /* leaf first */
    /* Nonzero. Two samples of a source with the same key have the same frames; the reverse need
     * not hold. It spares the reader from comparing them. */
    uint64_t stack_key;
    uint32_t depth;
    enum sample_state state;
    bool truncated; /* the root end is missing */
    int64_t weight; /* for any that no tick brought; those need no `stack_key` */
};

/* It lasts from `since` to the event's `time`. A thread's intervals come in order. One that is open
 * goes on until an interval with the same `since` replaces it. Several short ones may be summed in
 * one, whose weight is then less than its length. */
struct event_interval {
    struct event_sample sample; /* its state is SAMPLE_ON_CPU or a later one */
    int64_t since;
    uint16_t stands_for; /* its stack was taken for one in this many waits; 0 if it has none */
    bool open;
};

struct event_unsampled {
    int64_t since; /* it lies between this and the event's `time` */
    int64_t weight;
};

/* A wait is told at its end. */
struct event_counted {
    struct event_sample sample; /* its weight is in the kind's unit; it has no state and no key */
    enum kind kind;
    const char *type; /* of the object or the exception; "" for a wait */
};

/* It lasts from `since` to the event's `time`. Its `thread` is the one that collected. */
struct event_pause {
    int64_t since;
};

/* Both are sets of kinds. */
struct event_window {
    unsigned about;   /* it says nothing of the others */
    unsigned sampled; /* of those */
    int64_t period;   /* as in struct stint */
};

/* An empty name leaves the runtime's as it was. */
struct event_runtime {
    const char *name;
    const char *hint; /* what the user could do for a better profile, or "" */
};

enum code_change {
    CODE_LOADED,   /* there from `time` on */
    CODE_PRESENT,  /* there at `time`, and since nobody knows when */
    CODE_UNLOADED, /* there until `time` */
    CODE_MOVED,    /* there from `time` on, and no longer at `moved_from`; it has no name */
};

/* What it means to find a function in a stack. */
enum code_role {
    ROLE_PLAIN,
    ROLE_SAFEPOINT, /* the sampler parked a thread here, or it is plumbing: fold it into its caller
                     */
    ROLE_WAIT,      /* it blocks: a sleep, a lock, a poll */
    ROLE_REPLACEMENT, /* it is entered by on-stack replacement; see EVENT_STAND_IN */
};

/* The source line of the code from `offset` up to the next line's. */
struct code_line {
    uint32_t offset;
    struct place place;
};

struct event_code {
    uint64_t start;
    uint64_t size;   /* 0 if only the entry point is known */
    uint64_t module; /* an id from EVENT_MODULE, which may come later; 0 if unknown */
    const char *name;
    enum code_change change;
    enum code_role role;
    enum frame_kind kind;
    uint32_t line_count;
    const struct code_line *lines; /* in order of offset */
    struct place place;            /* where the function begins */
    uint64_t moved_from;
    const uint8_t
        *unwinding; /* an .eh_frame for this code alone, unchecked; only for the sampler */
    uint32_t unwinding_size;
};

struct event_module {
    uint64_t id;
    const char *name; /* no folder, no extension */
};

struct event_mapping {
    uint64_t start;
    uint64_t size;
    const char *name; /* no folder */
};

struct event_thread_time {
    int64_t running; /* on a CPU */
    int64_t queued;  /* waiting for one */
};

/* Where a thread is in a tree of nested work: nonzero keys, the innermost first, then those that
 * enclose it. Keys that no EVENT_SPAN_BEGIN announced are passed over. Empty means no work. */
struct span_context {
    uint64_t keys[EVENT_MAX_CONTEXT];
    uint32_t count;
};

enum span_role {
    SPAN_REQUEST, /* always a transaction of its own */
    SPAN_WORK,    /* a transaction, unless it begins inside one */
    SPAN_CALL,    /* only ever a child span; ignored outside a transaction */
};

/* An update replaces a name, or a tag of the same key, only if its rank is no lower.
 * The first exact tag stays, so that a request keeps its route when it is sent to an error page. */
enum name_rank {
    RANK_DEFAULT,
    RANK_INFERRED,
    RANK_EXACT,
};

struct tag {
    const char *key;
    const char *value;
};

/* BEGIN and END speak of the span with the context's first key. UPDATE speaks of the innermost
 * known span of the given role in the context. Empty text leaves a field as it was. */
struct event_span {
    struct span_context context;
    enum span_role role;
    enum name_rank rank;
    uint8_t trace_id[16]; /* BEGIN only; zeros if unknown */
    uint8_t span_id[8];
    const char *name;
    const char *status;
    /* A request has no `name`. It is named "METHOD ROUTE" after these two of its tags. */
    const struct tag *tags;
    size_t tag_count;
};

#define TAG_METHOD "http.method"
#define TAG_ROUTE "http.route"

struct event_loss {
    enum loss kind;
    uint64_t count;
    int64_t since; /* the missing events lie between this and the event's `time` */
};

struct event {
    enum event_type type;
    uint32_t thread; /* as the target sees it; for a loss, the thread that wrote the events */
    int64_t time;
    union {
        struct event_header header;
        struct event_sample sample;
        struct event_interval interval;
        struct event_unsampled unsampled;
        struct event_counted counted;
        struct event_pause pause;
        struct event_window window;
        struct event_runtime runtime;
        struct event_code code;
        struct event_module module;
        struct event_mapping mapping;
        const char *thread_name;
        struct event_thread_time thread_time;
        struct event_span span;
        struct span_context context; /* EVENT_SWITCH */
        struct event_loss loss;
    };
};

struct event_sink {
    void (*emit)(void *context, const struct event *event);
    void *context;
};

#endif
