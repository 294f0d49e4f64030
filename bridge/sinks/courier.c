/* A courier: one sink's bounded queue of parcels, and the thread that delivers them. */
#include "bridge/sinks/courier.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "core/clock.h"
#include "core/heap.h"
#include "core/log.h"
#include "core/random.h"
#include "core/thread.h"
#include "core/units.h"
#include "core/util.h"

#define FIRST_DELAY (250 * MILLISECOND)

/* Between these, the longest delay is three windows: less traffic than a backend that is up gets.
 */
#define LEAST_CEILING SECOND
#define MOST_CEILING (30 * SECOND)

/* A backend that is down at shutdown must not cost the whole time to flush. */
#define LAST_ATTEMPTS 3

/* Each kind of message comes at most this often. The counters miss nothing. */
#define LOG_INTERVAL (60 * SECOND)

struct entry {
    STAILQ_ENTRY(entry) link;
    struct parcel parcel;
};

struct courier {
    const struct sink_spec *spec;
    void *state;
    int interrupt;
    pthread_t thread;
    _Atomic int64_t deadline; /* TIME_LATEST until it is closed; set under the lock */

    pthread_mutex_t lock; /* for all below; never held while sending or logging */
    pthread_cond_t changed;
    STAILQ_HEAD(, entry) queue; /* without the parcel that is being sent */
    uint64_t waiting_bytes;     /* of those in `queue` */
    struct courier_counts counts;
    unsigned failures;    /* in a row */
    int64_t retry_at;     /* by our own back-off */
    int64_t paused_until; /* by the backend's wish */
    int64_t overflow_logged;
    bool ended;

    /* These are the thread's own. */
    int64_t trouble_logged[RECEIPT_SPENT + 1];
    bool owes_relief; /* the log last said that the backend is down */
};

static uint64_t bytes_of(const struct entry *entry)
{
    return sizeof *entry + entry->parcel.body.size + entry->parcel.address.size;
}

static void parcel_free(struct parcel *parcel)
{
    buffer_free(&parcel->body);
    buffer_free(&parcel->address);
}

static void add(struct amount *amount, uint64_t samples)
{
    amount->parcels++;
    amount->samples += samples;
}

/* Moves an entry that is in no list from the count of the queued to `fate`, and frees it. */
static void settle(struct courier *courier, struct entry *entry, struct amount *fate)
{
    courier->counts.queued.parcels--;
    courier->counts.queued.samples -= entry->parcel.samples;
    courier->counts.queued_bytes -= bytes_of(entry);
    add(fate, entry->parcel.samples);
    parcel_free(&entry->parcel);
    free(entry);
}

static struct entry *take_first(struct courier *courier)
{
    struct entry *entry = STAILQ_FIRST(&courier->queue);

    STAILQ_REMOVE_HEAD(&courier->queue, link);
    courier->waiting_bytes -= bytes_of(entry);
    return entry;
}

static void drop_down_to(struct courier *courier, uint64_t bytes)
{
    while (!STAILQ_EMPTY(&courier->queue) && courier->waiting_bytes > bytes)
        settle(courier, take_first(courier), &courier->counts.dropped);
}

static bool is_time_to_log(int64_t *logged, int64_t now)
{
    if (*logged && now - *logged < LOG_INTERVAL)
        return false;
    *logged = now;
    return true;
}

void courier_post(struct courier *courier, struct parcel *parcel)
{
    uint64_t limit = courier->spec->queue_limit;
    struct entry *entry = heap_malloc(sizeof *entry);

    buffer_trim(&parcel->body);
    if (entry)
        entry->parcel = *parcel;
    (void)pthread_mutex_lock(&courier->lock);

    struct amount before = courier->counts.dropped;
    if (!entry || parcel->body.failed || parcel->address.failed || bytes_of(entry) > limit) {
        add(&courier->counts.dropped, parcel->samples);
        parcel_free(parcel);
        free(entry);
    } else {
        drop_down_to(courier, limit - bytes_of(entry));
        STAILQ_INSERT_TAIL(&courier->queue, entry, link);
        courier->waiting_bytes += bytes_of(entry);
        courier->counts.queued_bytes += bytes_of(entry);
        add(&courier->counts.queued, parcel->samples);
        (void)pthread_cond_broadcast(&courier->changed);
    }

    struct amount dropped = courier->counts.dropped;
    bool logs =
        dropped.parcels > before.parcels && is_time_to_log(&courier->overflow_logged, clock_now());
    (void)pthread_mutex_unlock(&courier->lock);
    *parcel = (struct parcel){0};
    if (logs)
        log_warning("sink %s: its queue is full, and %" PRIu64 " samples have been dropped so far; "
                    "a larger queue= holds more",
                    courier->spec->name, dropped.samples);
}

static void wait_until(struct courier *courier, int64_t time)
{
    (void)pthread_cond_timedwait(&courier->changed, &courier->lock,
                                 &(struct timespec){time / SECOND, time % SECOND});
}

/* Waits for a parcel and for the time to send it. NULL once there is no more to do. */
static struct entry *next_entry(struct courier *courier)
{
    for (;;) {
        bool closed = courier->deadline != TIME_LATEST;
        bool empty = STAILQ_EMPTY(&courier->queue);
        int64_t now = clock_now();
        int64_t due = MAX(MAX(courier->retry_at, courier->paused_until), now);

        if (closed && (empty || due >= courier->deadline || courier->failures >= LAST_ATTEMPTS))
            return NULL;
        if (!empty && due == now)
            return take_first(courier);
        if (empty)
            (void)pthread_cond_wait(&courier->changed, &courier->lock);
        else
            wait_until(courier, due);
    }
}

/* Half of the delay is left to chance, so that a fleet does not come back in step. */
static void back_off(struct courier *courier, int64_t now)
{
    int64_t ceiling = MIN(MAX(3 * courier->spec->interval, LEAST_CEILING), MOST_CEILING);
    int64_t delay = MIN(FIRST_DELAY << MIN(courier->failures, 8), ceiling);

    courier->failures++;
    courier->retry_at = now + delay / 2 + (int64_t)random_below((uint64_t)delay / 2);
}

static void account(struct courier *courier, struct entry *entry, const struct receipt *receipt)
{
    struct courier_counts *counts = &courier->counts;
    int64_t now = clock_now();

    counts->trouble = receipt->reason;
    courier->paused_until = now + receipt->pause;
    if (receipt->type == RECEIPT_RETRY || receipt->type == RECEIPT_SPENT)
        back_off(courier, now);
    else
        courier->failures = 0;

    if (receipt->type == RECEIPT_TAKEN) {
        settle(courier, entry, &counts->sent);
    } else if (receipt->type == RECEIPT_RETRY) {
        /* It may take the queue past its limit, until the next is posted. */
        counts->retries++;
        entry->parcel.attempts++;
        STAILQ_INSERT_HEAD(&courier->queue, entry, link);
        courier->waiting_bytes += bytes_of(entry);
    } else {
        settle(courier, entry, &counts->refused);
    }
}

static void log_receipt(struct courier *courier, const struct receipt *receipt)
{
    static const char *const outcomes[] = {
        [RECEIPT_TAKEN] = "",
        [RECEIPT_RETRY] = "; its profiles wait in the queue",
        [RECEIPT_REFUSED] = "; that profile is dropped",
        [RECEIPT_SPENT] = "; that profile is dropped, and the rest wait in the queue",
    };
    const char *name = courier->spec->name;

    if (receipt->type == RECEIPT_TAKEN && courier->owes_relief) {
        courier->owes_relief = false;
        log_line("sink %s: it takes profiles again", name);
    }
    /* Past the deadline it was we who hung up. */
    if (!receipt->reason.code || clock_now() >= courier->deadline ||
        !is_time_to_log(&courier->trouble_logged[receipt->type], clock_now()))
        return;
    courier->owes_relief |= receipt->type == RECEIPT_RETRY || receipt->type == RECEIPT_SPENT;
    log_warning("sink %s: %s%s%s%s", name, receipt->reason.text,
                receipt->pause ? "; it asks for a pause of " : "",
                receipt->pause ? units_write_duration(receipt->pause).text : "",
                outcomes[receipt->type]);
}

static void *run(void *argument)
{
    struct courier *courier = argument;

    (void)pthread_mutex_lock(&courier->lock);
    for (struct entry *entry; (entry = next_entry(courier));) {
        (void)pthread_mutex_unlock(&courier->lock);

        struct receipt receipt =
            courier->spec->kind->send(courier->state, &entry->parcel, courier->interrupt);
        log_receipt(courier, &receipt);

        (void)pthread_mutex_lock(&courier->lock);
        account(courier, entry, &receipt);
    }
    drop_down_to(courier, 0);
    courier->ended = true;
    (void)pthread_cond_broadcast(&courier->changed);
    (void)pthread_mutex_unlock(&courier->lock);
    return NULL;
}

static void courier_free(struct courier *courier)
{
    (void)pthread_cond_destroy(&courier->changed);
    (void)pthread_mutex_destroy(&courier->lock);
    free(courier);
}

struct courier *courier_start(const struct sink_spec *spec, void *state, int interrupt,
                              struct error *error)
{
    struct courier *courier = heap_malloc(sizeof *courier);
    pthread_condattr_t attributes;

    if (!courier) {
        error_no_memory(error);
        return NULL;
    }
    *courier = (struct courier){
        .spec = spec, .state = state, .interrupt = interrupt, .deadline = TIME_LATEST};
    STAILQ_INIT(&courier->queue);
    (void)pthread_mutex_init(&courier->lock, NULL);
    (void)pthread_condattr_init(&attributes);
    (void)pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    (void)pthread_cond_init(&courier->changed, &attributes);
    (void)pthread_condattr_destroy(&attributes);
    if (thread_start(&courier->thread, "courier", run, courier, error))
        return courier;
    courier_free(courier);
    return NULL;
}

struct courier_counts courier_count(struct courier *courier)
{
    (void)pthread_mutex_lock(&courier->lock);

    struct courier_counts counts = courier->counts;
    (void)pthread_mutex_unlock(&courier->lock);
    return counts;
}

void courier_close(struct courier *courier, int64_t deadline)
{
    (void)pthread_mutex_lock(&courier->lock);
    courier->deadline = deadline;
    courier->failures = 0;
    courier->retry_at = 0;
    (void)pthread_cond_broadcast(&courier->changed);
    (void)pthread_mutex_unlock(&courier->lock);
}

bool courier_wait(struct courier *courier, int64_t deadline)
{
    (void)pthread_mutex_lock(&courier->lock);
    while (!courier->ended && clock_now() < deadline)
        wait_until(courier, deadline);

    bool ended = courier->ended;
    (void)pthread_mutex_unlock(&courier->lock);
    return ended;
}

void courier_destroy(struct courier *courier)
{
    if (!courier)
        return;
    (void)pthread_join(courier->thread, NULL);
    courier_free(courier);
}
