/* What the owner of history sends back for a command. An answer owns all that it points to. */
#ifndef CORE_ANSWER_H
#define CORE_ANSWER_H

#include <stdbool.h>
#include <stdint.h>

#include "core/arena.h"
#include "core/budget_report.h"
#include "core/buffer.h"
#include "core/error.h"
#include "core/mailbox.h"
#include "core/profile.h"

/* A part of a transaction: a slice, which has a thread, or a child span, which has a name. */
struct part {
    int64_t offset; /* from the transaction's start */
    int64_t duration;
    uint32_t thread;
    const char *name;
    uint8_t span_id[8]; /* a child span's, or zeros */
    uint32_t within;    /* the position plus one of the child span that it is in, or 0 */
};

/* Times here are nanoseconds since the Unix epoch. */
struct transaction_info {
    uint32_t pid;
    const char *host; /* these two are its target's; NULL in a recording */
    const char *service;
    uint8_t trace_id[16];
    uint8_t span_id[8];
    const char *name;
    const char *status;
    int64_t start;
    int64_t duration; /* so far, if it is open */
    bool open;
    bool incomplete;
    bool failed;
    bool kept;         /* by --keep */
    bool not_profiled; /* nothing was being sampled while it ran */
    const struct tag *tags;
    size_t tag_count;
    const struct part *slices; /* these and the spans only if they were asked for */
    size_t slice_count;
    const struct part *spans;
    size_t span_count;
};

struct target_info {
    uint32_t pid;
    const char *host;
    const char *service;
    const char *runtime;
    const char *sampler;
    const char *hint;
    const char *state;    /* "running" or "ended" */
    const char *requests; /* "off", "all", "windows" or "some" */
    int64_t started;
    struct time_range history;
    const struct time_range *untraced; /* the rests between windows of request tracing */
    size_t untraced_count;
    uint64_t samples;
    uint64_t transactions;
    uint64_t memory;
    const struct tag *labels;
    size_t label_count;
    struct losses losses;
    const struct stint *stints; /* within `history` */
    size_t stint_count;
    struct plan_window window; /* zeroed unless we sample it now */
    const char *schedule;      /* may be NULL */
    struct counted counted;
    unsigned kinds;                     /* the set of those that it has */
    const struct budget_report *budget; /* NULL if it has none */
    bool on_demand;                     /* it is sampled only while a sampled transaction is open */
    bool has_stints;                    /* if not, all of its time counts as sampled */
};

struct answer {
    struct letter letter;
    uint64_t ticket;  /* that of the command */
    bool last;        /* no more answers will have this ticket */
    bool update;      /* one of a series, which a slow reader may lose */
    bool list;        /* of targets or transactions, however short */
    uint64_t dropped; /* updates with this ticket that were lost just before this answer */
    enum error_code failure;
    const char *message;        /* why it failed, or why a series ended; may be NULL */
    struct profile *profile;    /* may be NULL */
    struct buffer transactions; /* struct transaction_info */
    struct buffer targets;      /* struct target_info */
    struct plan_window window;  /* zeroed but for COMMAND_WINDOWS */
    struct arena arena;
};

/* It cannot fail: see heap_insist(). */
struct answer *answer_create(uint64_t ticket);
void answer_destroy(struct answer *answer);
size_t answer_bytes(const struct answer *answer);

/* Makes it a last answer that says only this. */
void answer_fail(struct answer *answer, const struct error *error);

/* Whether memory ran out while it was filled in. */
bool answer_is_damaged(const struct answer *answer);

#endif
