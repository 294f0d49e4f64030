/* A session: all the sources of one target, and what they have said.
 *
 * It does no I/O and reads no clock: bytes, events and times are handed to it. Only the thread
 * that owns history may touch it. */
#ifndef SESSION_SESSION_H
#define SESSION_SESSION_H

#include "core/answer.h"
#include "core/error.h"
#include "session/demands.h"
#include "session/history/codemap.h"
#include "session/history/cpu_estimate.h"
#include "session/history/history.h"
#include "session/history/thread_names.h"
#include "session/schedule/stints.h"
#include "session/target.h"
#include "session/transactions/marks.h"
#include "session/transactions/spans.h"
#include "session/transactions/transactions.h"

/* The runtime flushes every 100 ms, so a stream that is empty has said all up to this long ago. */
#define STREAM_DELIVERY_BOUND (150 * MILLISECOND)

/* Those before SOURCE_SYSTEM are a runtime's streams. A tap goes through them in this order. */
enum source_id {
    SOURCE_SAMPLES, /* a runtime's names of code as it is loaded; in a saved trace, all */
    SOURCE_RUNDOWN, /* the names of earlier code; it holds queries up until it closes */
    SOURCE_BURSTS,  /* its own samples; open while they are taken */
    SOURCE_EVENTS,  /* its allocations, waits for locks and exceptions; open in their windows */
    SOURCE_SPANS,   /* spans and switches; it may close and open again */
                    /* The rest are on our own clock. */
    SOURCE_SYSTEM,  /* what the kernel says of threads and mappings, as events */
    SOURCE_KERNEL,  /* the kernel's samples, and the names of the code in them, as events */
    SOURCE_COUNT,
};

/* What a query needs to be complete. Only that holds it up. */
enum need {
    NEED_SAMPLES = 1, /* with their names */
    NEED_SPANS = 2,
    NEED_CPU = 4,
};

struct source {
    struct session *session;
    struct eventpipe *decoder; /* NULL while it is closed, and for a source of events */
    int64_t watermark;         /* nothing older will come, as far as the source can tell */
    int64_t final;             /* the watermark that queries go by */
    int64_t quiet_at;
    enum source_id id;
    bool broken;
};

struct session {
    struct target target;
    struct demands *demands; /* NULL for a saved trace */
    int64_t wall_offset;     /* add it to a time to get Unix time */
    int64_t began;
    int64_t ended;    /* TIME_LATEST while it lasts */
    int64_t restored; /* it has ended, but history is whole only up to here; or TIME_LATEST */
    bool has_header;
    bool kernel_sampled; /* SOURCE_KERNEL has been opened */
    bool has_intervals;  /* it gives wall time too */
    bool waits_lack_stacks;
    bool unsampled;          /* SOURCE_KERNEL is open, but we run no sampler */
    int64_t pushed_since[2]; /* by kind - KIND_CPU: its own samples replace ours after this time */
    bool remote; /* it has no sources, and borrows `code`; see session/recordings/remote.h */
    int64_t remote_final;
    int64_t withheld_until; /* its own bridge did not send all transactions that ended by then */
    unsigned holders;       /* the engine's own */
    int64_t exited; /* likewise: when its process ended, while its last marks are awaited; or 0 */

    struct history history;
    struct codemap *code;
    struct table types; /* see session/history/counting.h */
    struct thread_names thread_names;
    struct transactions transactions;
    struct spans spans;
    struct marks marks;
    struct cpu_estimate cpu;
    struct buffer untraced; /* struct time_range: the rests of SOURCE_SPANS */
    struct buffer bursts;   /* struct time_range: when SOURCE_BURSTS was open */
    struct stints stints;
    int64_t followed; /* see windows_follow() */
    struct source sources[SOURCE_COUNT];
};

/* Takes over `target`, and a reference to `demands`. `memory` is in bytes. It cannot fail: see
 * heap_insist(). */
struct session *session_create(struct target *target, struct demands *demands, size_t memory,
                               int64_t now);
void session_destroy(struct session *session);
size_t session_bytes(const struct session *session);

/* Lets go of its code map. */
void session_drop_code(struct session *session);

/* A saved trace has its names at the end, no CPU times, and a clock of its own. */
static inline bool session_is_live(const struct session *session)
{
    return session->demands != NULL;
}

static inline bool session_has_ended(const struct session *session)
{
    return session->ended != TIME_LATEST;
}

/* Nothing is left of it but its target and its kept transactions. */
static inline bool session_is_stripped(const struct session *session)
{
    return !session->code;
}

/* The kind of the pushed samples that make a profile of this kind. */
static inline enum kind session_pushed_kind(const struct session *session, enum kind kind)
{
    bool only_cpu = session->pushed_since[KIND_WALL - KIND_CPU] == TIME_LATEST &&
                    session->pushed_since[0] != TIME_LATEST;

    return session->unsampled && only_cpu ? KIND_CPU : kind;
}

static inline bool session_is_on_demand(const struct session *session)
{
    return session->demands && session->demands->bursts.on_demand;
}

/* The set of those that it could be asked to sample. */
static inline unsigned session_kinds(const struct session *session)
{
    return KINDS_OF_TIME | (session->demands ? session->demands->kinds : 0) |
           (session->history.kinds & KINDS_OF_EVENTS);
}

/* The source says nothing of the time up to `time`, or nothing that a query should wait for. */
bool session_open(struct session *session, enum source_id id, int64_t time, struct error *error);

/* False if the stream is damaged. The rest of it is then ignored, and the loss counted. */
bool session_feed(struct session *session, enum source_id id, const uint8_t *bytes, size_t size,
                  struct error *error);
void session_emit(struct session *session, enum source_id id, const struct event *event);

/* The source had been read empty at `time`. */
void session_quiet(struct session *session, enum source_id id, int64_t time);

/* False if the stream was cut short. For SOURCE_SPANS this begins a rest. */
bool session_close(struct session *session, enum source_id id, int64_t time, struct error *error);

/* An SDK marks its transactions from `time` on, so those of SOURCE_SPANS would count twice. */
void session_yield_spans(struct session *session, int64_t time);

/* It pushes samples that this profiler takes. */
void session_name_pusher(struct session *session, const char *sampler);

/* Closes every source and ends every transaction. Everything is final from then on. */
void session_end(struct session *session, int64_t time);

/* The rest is in session/finality.c. */

/* Works in what has become final. Call it after feeding and before asking. */
void session_settle(struct session *session);

/* The time up to which all of `needs`, a set of enum need, are complete. */
int64_t session_final(const struct session *session, unsigned needs);

/* The same for the marked transaction with this key, which needs no other client's samples. */
int64_t session_final_for(const struct session *session, unsigned needs, uint64_t key);

/* The time after which history is whole. */
int64_t session_oldest(const struct session *session);

/* Whether transactions that ended in history, and after `from`, have made room for newer ones. */
bool session_was_crowded(const struct session *session, int64_t from);

/* Likewise for those that its own bridge did not send to the fleet. */
bool session_was_withheld(const struct session *session, int64_t from);

/* Whether transactions went untraced at some time in (from, to]. */
bool session_was_windowed(const struct session *session, int64_t from, int64_t to);

/* Whether a sampler that runs on demand was off for more than a tenth of (from, to]. */
bool session_was_resting(const struct session *session, int64_t from, int64_t to);

#endif
