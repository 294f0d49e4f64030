/* The kernel's rings, and the thread that empties them. */
#include "session/kernel/rings.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/ceiling.h"
#include "core/heap.h"
#include "core/limit.h"
#include "core/thread.h"
#include "core/util.h"
#include "decoders/perf_records.h"
#include "session/kernel/perf_event.h"
#include "session/system/descriptors.h"

/* Waking up is most of what a haul costs. A ring that is half full wakes us sooner. */
#define SLOW_PACE (100 * MILLISECOND)
#define BRISK_PACE (10 * MILLISECOND)
#define LEAST_PACE (2 * MILLISECOND)

/* The longest that a record may take to be written once it has been stamped. */
#define WRITING_TIME (2 * MILLISECOND)

/* Any user may lock 516 KB for each CPU. */
#define USUAL_RING (512 * KIB)
#define ALL_SHARED_RINGS (32 * MIB)
#define SMALLEST_RING_PAGES 2

/* Records are gathered in pieces of this size. A block that grew with a burst would be copied and
 * mapped anew just when there is no time. */
#define PIECE (120 * KIB)

#define NEVER_FULL ((struct time_range){TIME_LATEST, TIME_LATEST})

struct ring {
    struct perf_event_mmap_page *control;
    size_t size; /* of the data, a power of two */
    int event;
    int cpu;
};

struct rings {
    const struct engine *engine;
    struct mailbox *hauls;
    size_t page;
    struct buffer shared;   /* struct ring; fixed once started */
    pthread_mutex_t lock;   /* for the next five */
    struct buffer own;      /* struct ring */
    struct buffer pieces;   /* struct buffer: those of the next haul */
    struct buffer spare;    /* struct buffer: empty ones, of the last */
    struct time_range full; /* for a haul, once that is complete to its start */
    int64_t complete;       /* the last haul's */
    int epoll;
    int nudge; /* an eventfd */
    atomic_int_fast64_t hurry_until;
    atomic_bool stopping;
    pthread_t thread;
};

static void free_pieces(struct buffer *pieces)
{
    for (size_t i = 0; i < BUFFER_COUNT(pieces, struct buffer); i++)
        buffer_free(&BUFFER_ITEMS(pieces, struct buffer)[i]);
    buffer_free(pieces);
}

void haul_destroy(struct haul *haul)
{
    free_pieces(&haul->pieces);
    free(haul);
}

void rings_take_back(struct rings *rings, struct haul *haul)
{
    (void)pthread_mutex_lock(&rings->lock);
    for (size_t i = 0; i < BUFFER_COUNT(&haul->pieces, struct buffer); i++) {
        struct buffer *piece = &BUFFER_ITEMS(&haul->pieces, struct buffer)[i];

        buffer_clear(piece);
        if (BUFFER_PUSH(&rings->spare, *piece))
            *piece = (struct buffer){0};
    }
    (void)pthread_mutex_unlock(&rings->lock);
    haul_destroy(haul);
}

static bool watch(const struct rings *rings, int fd, bool is_ring)
{
    /* An event whose thread has ended stays ready for ever, so only its edges count. */
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET, .data.u32 = is_ring};

    return epoll_ctl(rings->epoll, EPOLL_CTL_ADD, fd, &interest) == 0;
}

/* Takes a smaller ring if that is all that we may lock. */
static bool add_ring(const struct rings *rings, struct buffer *list, struct ring ring,
                     size_t wanted)
{
    size_t smallest = SMALLEST_RING_PAGES * rings->page;
    void *memory = MAP_FAILED;

    if (!buffer_reserve_item(list, sizeof ring) || !watch(rings, ring.event, true))
        return false;
    for (ring.size = smallest; ring.size < wanted;)
        ring.size *= 2;
    for (; ring.size >= smallest; ring.size /= 2) {
        memory =
            mmap(NULL, rings->page + ring.size, PROT_READ | PROT_WRITE, MAP_SHARED, ring.event, 0);
        if (memory != MAP_FAILED) {
            ring.control = memory;
            return BUFFER_PUSH(list, ring);
        }
    }
    errno = ENOBUFS;
    return false;
}

/* One with room for a record, or NULL when out of memory. */
static struct buffer *piece_for(struct rings *rings, size_t size)
{
    size_t count = BUFFER_COUNT(&rings->pieces, struct buffer);
    struct buffer *piece = count ? &BUFFER_ITEMS(&rings->pieces, struct buffer)[count - 1] : NULL;

    if (!piece || piece->size + size > PIECE) {
        piece = buffer_extend(&rings->pieces, sizeof *piece);
        if (!piece)
            return NULL;
        *piece = (struct buffer){0};
        if (rings->spare.size) {
            rings->spare.size -= sizeof *piece;
            memcpy(piece, rings->spare.data + rings->spare.size, sizeof *piece);
        }
    }
    return buffer_reserve(piece, PIECE - piece->size) ? piece : NULL;
}

static void note_gap(struct rings *rings, int64_t since)
{
    rings->full = (struct time_range){MIN(rings->full.start, since), clock_now()};
}

static void empty_ring(struct rings *rings, const struct ring *ring)
{
    const uint8_t *data = (const uint8_t *)ring->control + rings->page;
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t first = ring->control->data_tail;
    struct buffer *piece = NULL;
    size_t last = 0;
    size_t largest = 0;

    for (uint64_t tail = first; tail < head;) {
        size_t start = tail & (ring->size - 1);
        struct perf_event_header header;

        /* Records are aligned, so a header never wraps. */
        memcpy(&header, data + start, sizeof header);
        if (header.size < sizeof header || header.size > head - tail)
            break;
        piece = piece_for(rings, header.size);
        if (!piece) {
            note_gap(rings, rings->complete);
            break;
        }
        last = piece->size;
        largest = MAX(largest, header.size);
        if (start + header.size <= ring->size) {
            perf_record_append(piece, data + start, header.size);
        } else {
            buffer_append(piece, data + start, ring->size - start);
            buffer_append(piece, data, start + header.size - ring->size);
        }
        tail += header.size;
    }
    __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);

    /* The kernel owns up to a loss only with its next record, which may be long in coming. The ring
     * may also have filled as we copied. */
    uint64_t used = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - first;
    struct perf_record record;
    if (used + largest >= ring->size && piece && last < piece->size &&
        perf_record_read(&(struct cursor){piece->data + last, piece->data + piece->size, false},
                         &record))
        note_gap(rings, record.time);
}

static void empty_rings(struct rings *rings, const struct buffer *list)
{
    for (size_t i = 0; i < BUFFER_COUNT(list, struct ring); i++)
        empty_ring(rings, &BUFFER_ITEMS(list, struct ring)[i]);
}

static void post_haul(struct rings *rings, int64_t now)
{
    struct haul *haul =
        mailbox_is_full(rings->hauls, LIMIT_UNREAD_RECORDS) ? NULL : heap_malloc(sizeof *haul);

    if (!haul)
        return;
    (void)pthread_mutex_lock(&rings->lock);
    empty_rings(rings, &rings->shared);
    empty_rings(rings, &rings->own);
    *haul = (struct haul){.letter.bytes = sizeof *haul,
                          .complete = now - WRITING_TIME,
                          .full = NEVER_FULL,
                          .pieces = rings->pieces};
    for (size_t i = 0; i < BUFFER_COUNT(&haul->pieces, struct buffer); i++)
        haul->letter.bytes += BUFFER_ITEMS(&haul->pieces, struct buffer)[i].size + rings->page;
    if (rings->full.start < haul->complete) {
        haul->full = rings->full;
        rings->full = NEVER_FULL;
    }
    rings->complete = haul->complete;
    rings->pieces = (struct buffer){0};
    free_pieces(&rings->spare);
    (void)pthread_mutex_unlock(&rings->lock);
    mailbox_post(rings->hauls, &haul->letter);
}

static int64_t next_turn(const struct rings *rings, int64_t last)
{
    int64_t due = engine_due(rings->engine);
    int64_t complete = last - WRITING_TIME;
    int64_t hurry = rings->hurry_until;
    int64_t turn =
        hurry > complete ? MIN(last + BRISK_PACE, hurry + WRITING_TIME) : last + SLOW_PACE;

    /* An answer that has its samples waits for something else, and hides those due after it. */
    turn = MIN(turn, due > complete ? due + WRITING_TIME : last + BRISK_PACE);
    return MAX(turn, last + LEAST_PACE);
}

static void *run(void *argument)
{
    struct rings *rings = argument;
    struct epoll_event ready[16];

    ceiling_favour_thread(FAVOUR_READER);
    for (int64_t last = clock_now(); !rings->stopping;) {
        int count = epoll_wait(rings->epoll, ready, COUNT_OF(ready),
                               clock_timeout_ms(next_turn(rings, last)));
        int64_t now = clock_now();
        bool filling = false;

        for (int i = 0; i < count; i++)
            filling |= ready[i].data.u32 && (ready[i].events & EPOLLIN);
        if (filling || now >= next_turn(rings, last)) {
            post_haul(rings, now);
            last = now;
        }
    }
    return NULL;
}

size_t rings_allowance(void)
{
    size_t most = MIN(ceiling_room() / 6, ALL_SHARED_RINGS);
    struct rlimit limit = {0};

    (void)getrlimit(RLIMIT_MEMLOCK, &limit);
    return geteuid() ? MIN(limit.rlim_cur / 2, most) : most;
}

static size_t cpu_count(void)
{
    long cpus = sysconf(_SC_NPROCESSORS_CONF);

    return (size_t)MAX(cpus, 1);
}

size_t rings_least_bytes(void)
{
    return MIN(USUAL_RING * cpu_count(), ALL_SHARED_RINGS);
}

static size_t shared_size(size_t wanted, size_t cpus)
{
    size_t all = rings_allowance();
    size_t size = USUAL_RING;

    while (size < wanted && 2 * size * cpus <= all)
        size *= 2;
    while (size * cpus > ALL_SHARED_RINGS)
        size /= 2;
    return size;
}

static bool add_shared_rings(struct rings *rings, size_t wanted, struct error *error)
{
    int cpus = (int)cpu_count();

    for (int cpu = 0; cpu < cpus; cpu++) {
        struct ring ring = {.event = perf_event_anchor(cpu), .cpu = cpu};

        /* A CPU may be offline. */
        if (ring.event < 0 && errno == ENODEV && (rings->shared.size || cpu + 1 < cpus))
            continue;
        if (ring.event < 0 ||
            !add_ring(rings, &rings->shared, ring, shared_size(wanted, (size_t)cpus))) {
            descriptor_close(&ring.event);
            return perf_event_explain(errno, NULL, error);
        }
    }
    return true;
}

static void destroy(struct rings *rings)
{
    for (size_t i = 0; i < rings_cpu_count(rings); i++) {
        struct ring *ring = &BUFFER_ITEMS(&rings->shared, struct ring)[i];

        (void)munmap(ring->control, rings->page + ring->size);
        descriptor_close(&ring->event);
    }
    descriptor_close(&rings->epoll);
    descriptor_close(&rings->nudge);
    buffer_free(&rings->shared);
    buffer_free(&rings->own);
    free_pieces(&rings->pieces);
    free_pieces(&rings->spare);
    free(rings);
}

struct rings *rings_start(const struct engine *engine, struct mailbox *hauls, size_t ring_size,
                          struct error *error)
{
    struct rings *rings = heap_malloc(sizeof *rings);

    if (!rings) {
        error_no_memory(error);
        return NULL;
    }
    *rings = (struct rings){.engine = engine,
                            .hauls = hauls,
                            .full = NEVER_FULL,
                            .complete = clock_now(),
                            .page = (size_t)sysconf(_SC_PAGESIZE),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .epoll = epoll_create1(EPOLL_CLOEXEC),
                            .nudge = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (!watch(rings, rings->nudge, false) || !watch(rings, engine_due_signal(engine), false))
        error_no_descriptors(error);
    else if (add_shared_rings(rings, ring_size, error) &&
             thread_start(&rings->thread, "rings", run, rings, error))
        return rings;
    destroy(rings);
    return NULL;
}

void rings_stop(struct rings *rings)
{
    rings->stopping = true;
    (void)eventfd_write(rings->nudge, 1);
    (void)pthread_join(rings->thread, NULL);
    destroy(rings);
}

size_t rings_size(const struct rings *rings)
{
    size_t size = SIZE_MAX;

    for (size_t i = 0; i < rings_cpu_count(rings); i++)
        size = MIN(size, BUFFER_ITEMS(&rings->shared, struct ring)[i].size);
    return size;
}

size_t rings_cpu_count(const struct rings *rings)
{
    return BUFFER_COUNT(&rings->shared, struct ring);
}

int rings_cpu(const struct rings *rings, size_t index)
{
    return BUFFER_ITEMS(&rings->shared, struct ring)[index].cpu;
}

bool rings_share(const struct rings *rings, size_t index, int event)
{
    return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT,
                 BUFFER_ITEMS(&rings->shared, struct ring)[index].event) == 0;
}

bool rings_add(struct rings *rings, int event, size_t size)
{
    (void)pthread_mutex_lock(&rings->lock);
    bool added = add_ring(rings, &rings->own, (struct ring){.event = event, .cpu = -1}, size);
    (void)pthread_mutex_unlock(&rings->lock);
    return added;
}

void rings_remove(struct rings *rings, int event)
{
    (void)pthread_mutex_lock(&rings->lock);

    struct ring *own = BUFFER_ITEMS(&rings->own, struct ring);
    for (size_t i = BUFFER_COUNT(&rings->own, struct ring); i-- > 0;) {
        if (own[i].event != event)
            continue;
        empty_ring(rings, &own[i]);
        (void)munmap(own[i].control, rings->page + own[i].size);
        rings->own.size -= sizeof *own;
        own[i] = own[BUFFER_COUNT(&rings->own, struct ring)];
        break;
    }
    (void)pthread_mutex_unlock(&rings->lock);
}

void rings_hurry(struct rings *rings, int64_t until)
{
    int64_t before = rings->hurry_until;

    while (before < until && !atomic_compare_exchange_weak(&rings->hurry_until, &before, until))
        continue;
    /* A hurry that outlasts the next turn has set that turn already. */
    if (before < until && before < clock_now() + BRISK_PACE)
        (void)eventfd_write(rings->nudge, 1);
}
