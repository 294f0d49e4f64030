/* The door: the thread that accepts SDKs and reads them. */
#include "bridge/server/sdk_door.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "bridge/server/allowance.h"
#include "core/ceiling.h"
#include "core/heap.h"
#include "core/log.h"
#include "core/thread.h"
#include "session/system/descriptors.h"

#define MAX_USHERS 16

/* More than a socket holds, so that one read empties it. */
#define READ_SIZE (256 * KIB)
#define MOST_REFUSED 16
#define EVENTS_PER_TURN 256
#define TURN (50 * MILLISECOND)
#define UNAWAITED_TURN SECOND
#define GATHERING (200 * MICROSECOND)
#define BEHIND_WAIT_MS 5

struct visit {
    struct letter letter; /* comes back from its usher, the thread that vets it */
    TAILQ_ENTRY(visit) link;
    struct sdk_door *door;
    struct sdk_guest guest;
    int64_t arrived;
    pthread_t usher;
    bool ushered;
};

TAILQ_HEAD(visit_list, visit);

struct sdk_door {
    struct sdk_house house;
    int listener;
    int epoll;
    struct mailbox vetted;
    pthread_t thread;
    atomic_bool closing;
    atomic_size_t count;

    /* The rest belongs to the thread. */
    struct visit_list outside; /* in order of arrival */
    struct visit_list inside;
    size_t ushers;
    uint64_t last_id;
    int64_t heard;
    int64_t resting_until; /* the listener is not watched while there are no descriptors; or 0 */
    uint8_t bytes[READ_SIZE];
};

static bool watch(const struct sdk_door *door, int fd, void *what)
{
    return epoll_ctl(door->epoll, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){.events = EPOLLIN, .data.ptr = what}) == 0;
}

static void unwatch(const struct sdk_door *door, int fd)
{
    (void)epoll_ctl(door->epoll, EPOLL_CTL_DEL, fd, NULL);
}

static void end_visit(struct sdk_door *door, struct visit_list *list, struct visit *visit)
{
    unwatch(door, visit->guest.fd);
    TAILQ_REMOVE(list, visit, link);
    sdk_guest_free(&visit->guest);
    free(visit);
    door->count--;
}

static bool has_place(const struct sdk_door *door, int fd, size_t held, struct error *error)
{
    if (held >= door->house.limits->sdk_clients) {
        mishap_add(MISHAP_CROWDED, 1);
        return error_set(error, ERROR_LIMIT,
                         "%zu clients are connected already; see --max-sdk-clients", held);
    }
    if (allowance_spares_descriptor(fd, held))
        return true;
    mishap_add(MISHAP_DESCRIPTORS, 1);
    return error_set(error, ERROR_LIMIT, ALLOWANCE_NO_DESCRIPTORS);
}

/* False if it was not let in. */
static bool begin_visit(struct sdk_door *door, int fd)
{
    struct visit *visit = heap_malloc(sizeof *visit);
    struct error error;

    if (!visit) {
        (void)close(fd);
        return false;
    }
    *visit = (struct visit){.door = door, .arrived = clock_now()};
    if (!sdk_guest_init(&visit->guest, &door->house, ++door->last_id, fd)) {
        free(visit);
        return false;
    }
    TAILQ_INSERT_TAIL(&door->outside, visit, link);
    if (has_place(door, fd, door->count++, &error) &&
        (watch(door, fd, visit) || error_no_memory(&error)))
        return true;
    log_warning("an SDK was refused: %s", error.text);
    sdk_guest_refuse(&visit->guest, &error);
    end_visit(door, &door->outside, visit);
    return false;
}

/* Those that are refused hold their descriptors until the desk has told them why. */
static void accept_guests(struct sdk_door *door)
{
    for (int i = 0; i < EVENTS_PER_TURN; i++) {
        int fd = accept4(door->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        bool must_rest = fd < 0 ? error_lacks_descriptor(errno)
                                : !begin_visit(door, fd) &&
                                      sdk_desk_count_leaving(door->house.desk) >= MOST_REFUSED;

        if (must_rest) {
            unwatch(door, door->listener);
            door->resting_until = clock_now() + UNAWAITED_TURN;
        }
        if (fd < 0 || must_rest)
            return;
    }
}

static void read_guest(struct sdk_door *door, struct visit *visit)
{
    struct sdk_guest *guest = &visit->guest;
    struct visit_list *list = guest->state == GUEST_INSIDE ? &door->inside : &door->outside;
    ssize_t size = read(guest->fd, door->bytes, sizeof door->bytes);

    if (size > 0)
        sdk_guest_feed(guest, door->bytes, (size_t)size);
    if (guest->state == GUEST_KNOCKING)
        unwatch(door, guest->fd);
    else if (guest->state == GUEST_LEAVING || !size ||
             (size < 0 && errno != EAGAIN && errno != EINTR))
        end_visit(door, list, visit);
}

static void *usher(void *argument)
{
    struct visit *visit = argument;

    sdk_guest_vet(&visit->guest);
    mailbox_post(&visit->door->vetted, &visit->letter);
    return NULL;
}

/* Two at once would both attach to it. */
static bool is_being_vetted(const struct sdk_door *door, pid_t pid)
{
    const struct visit *visit;

    TAILQ_FOREACH (visit, &door->outside, link) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that TAILQ_REMOVE moves the head */
        if (visit->ushered && visit->guest.peer.pid == pid)
            return true;
    }
    return false;
}

static void attend_outside(struct sdk_door *door, int64_t now)
{
    struct error error;

    for (struct visit *visit = TAILQ_FIRST(&door->outside), *next; visit; visit = next) {
        struct sdk_guest *guest = &visit->guest;

        next = TAILQ_NEXT(visit, link);
        if (visit->ushered)
            continue;
        if (guest->state == GUEST_NEW &&
            now - visit->arrived > door->house.limits->client_timeout) {
            mishap_add(MISHAP_TIMEOUT, 1);
            error_set(&error, ERROR_INVALID, "no hello came");
        } else if (guest->state == GUEST_NEW || door->ushers == MAX_USHERS ||
                   is_being_vetted(door, guest->peer.pid)) {
            continue;
        } else if (thread_start(&visit->usher, "sdk-usher", usher, visit, &error)) {
            visit->ushered = true;
            door->ushers++;
            continue;
        }
        sdk_guest_refuse(guest, &error);
        end_visit(door, &door->outside, visit);
    }
}

static void admit_vetted(struct sdk_door *door)
{
    for (struct letter *letter = mailbox_take(&door->vetted), *next; letter; letter = next) {
        struct visit *visit = (struct visit *)letter;

        next = letter->next;
        (void)pthread_join(visit->usher, NULL);
        door->ushers--;
        TAILQ_REMOVE(&door->outside, visit, link);
        TAILQ_INSERT_TAIL(&door->inside, visit, link);
        sdk_guest_admit(&visit->guest);
        if (visit->guest.state == GUEST_LEAVING || !watch(door, visit->guest.fd, visit))
            end_visit(door, &door->inside, visit);
    }
}

static void take_turn(struct sdk_door *door)
{
    struct epoll_event events[EVENTS_PER_TURN];
    int64_t now = clock_now();
    int count = epoll_wait(door->epoll, events, EVENTS_PER_TURN, 0);

    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr == &door->listener)
            accept_guests(door);
        else if (events[i].data.ptr == &door->vetted)
            admit_vetted(door);
        else
            read_guest(door, events[i].data.ptr);
    }
    if (door->last_id && count < EVENTS_PER_TURN && now - door->heard >= TURN) {
        engine_heard(door->house.engine, now);
        door->heard = now;
    }
    if (door->resting_until && now >= door->resting_until &&
        watch(door, door->listener, &door->listener))
        door->resting_until = 0;
}

static void *run(void *argument)
{
    struct sdk_door *door = argument;

    ceiling_favour_thread(FAVOUR_READER);
    while (!door->closing) {
        int64_t brisk = door->last_id ? TURN : UNAWAITED_TURN;
        int64_t paused = clock_now();

        (void)engine_pause(door->house.engine, brisk, UNAWAITED_TURN, door->epoll);
        /* A client pays for waking us, so when messages come thick and fast they are let gather. */
        if (clock_now() - paused < GATHERING)
            (void)nanosleep(&(struct timespec){.tv_nsec = GATHERING}, NULL);
        /* Marks then wait in their clients, which count what they have to drop. */
        if (engine_is_behind(door->house.engine) || sdk_desk_is_behind(door->house.desk)) {
            (void)poll(NULL, 0, BEHIND_WAIT_MS);
            continue;
        }
        take_turn(door);
        attend_outside(door, clock_now());
    }
    while (door->ushers) {
        (void)poll(&(struct pollfd){door->vetted.fd, POLLIN, 0}, 1, -1);
        admit_vetted(door);
    }
    take_turn(door);
    return NULL;
}

static void destroy(struct sdk_door *door)
{
    for (struct visit *visit = TAILQ_FIRST(&door->outside), *next; visit; visit = next) {
        next = TAILQ_NEXT(visit, link);
        end_visit(door, &door->outside, visit);
    }
    for (struct visit *visit = TAILQ_FIRST(&door->inside), *next; visit; visit = next) {
        next = TAILQ_NEXT(visit, link);
        end_visit(door, &door->inside, visit);
    }
    if (door->house.desk)
        sdk_desk_stop(door->house.desk);
    mailbox_close(&door->vetted);
    descriptor_close(&door->epoll);
    free(door);
}

struct sdk_door *sdk_door_open(int listener, struct sdk_house house, int64_t period,
                               struct error *error)
{
    struct sdk_door *door = heap_calloc(1, sizeof *door);

    if (!door || !mailbox_open(&door->vetted, error)) {
        if (!door)
            error_no_memory(error);
        free(door);
        return NULL;
    }
    door->house = house;
    door->listener = listener;
    door->epoll = epoll_create1(EPOLL_CLOEXEC);
    TAILQ_INIT(&door->outside);
    TAILQ_INIT(&door->inside);
    if (!watch(door, listener, &door->listener) || !watch(door, door->vetted.fd, &door->vetted))
        error_no_descriptors(error);
    else if ((door->house.desk = sdk_desk_start(house.engine, period, house.limits, error)) &&
             thread_start(&door->thread, "sdk-door", run, door, error))
        return door;
    destroy(door);
    return NULL;
}

void sdk_door_close(struct sdk_door *door)
{
    if (!door)
        return;
    door->closing = true;
    (void)eventfd_write(door->vetted.fd, 1);
    (void)pthread_join(door->thread, NULL);
    destroy(door);
}

size_t sdk_door_count(const struct sdk_door *door)
{
    return door->count;
}

void sdk_door_set_period(struct sdk_door *door, int64_t period)
{
    sdk_desk_set_period(door->house.desk, period);
}
