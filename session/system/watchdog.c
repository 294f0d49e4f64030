/* The watchdog: the bridge's side, and then the aide's. */
#include "session/system/watchdog.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/buffer.h"
#include "core/clock.h"
#include "core/heap.h"
#include "core/log.h"
#include "session/system/aide.h"

/* Patience is counted in the aide's own turns, so a machine that was suspended has missed one. */
#define TURN SECOND
#define PATIENCE 2

/* The aide calls once a turn, if its last call was answered. The bridge's messages are one byte: a
 * connection, or an answer. */
struct call {
    uint64_t received; /* connections, ever */
    uint64_t held;
};

enum {
    GUARD = 'g',
    ANSWER = 'a'
};

struct watchdog {
    int epoll;
    atomic_bool lost;     /* connections that it should hold are not held */
    pthread_mutex_t lock; /* for all that follows */
    struct aide aide;
    uint64_t sent;
    bool complained;
};

struct watchdog *watchdog_create(int epoll)
{
    struct watchdog *watchdog = heap_malloc(sizeof *watchdog);

    if (watchdog)
        *watchdog =
            (struct watchdog){.epoll = epoll, .lock = PTHREAD_MUTEX_INITIALIZER, .aide.link = -1};
    return watchdog;
}

static void dismiss(struct watchdog *watchdog)
{
    if (watchdog->aide.link >= 0)
        (void)epoll_ctl(watchdog->epoll, EPOLL_CTL_DEL, watchdog->aide.link, NULL);
    aide_dismiss(&watchdog->aide);
}

void watchdog_destroy(struct watchdog *watchdog)
{
    if (watchdog)
        dismiss(watchdog);
    free(watchdog);
}

static bool start(struct watchdog *watchdog, struct error *error)
{
    watchdog->sent = 0;
    if (!aide_start(&watchdog->aide, WATCHDOG_NAME, error))
        return false;
    if (epoll_ctl(watchdog->epoll, EPOLL_CTL_ADD, watchdog->aide.link,
                  &(struct epoll_event){EPOLLIN, {.fd = -1}}) == 0)
        return true;
    dismiss(watchdog);
    return error_no_memory(error);
}

void watchdog_guard(struct watchdog *watchdog, int fd)
{
    struct error error;
    bool complain = false;

    (void)pthread_mutex_lock(&watchdog->lock);
    if (watchdog->aide.link < 0 && !watchdog->lost && !start(watchdog, &error)) {
        complain = !watchdog->complained;
        watchdog->complained = true;
    }
    if (link_send(watchdog->aide.link, &(char){GUARD}, 1, fd)) {
        watchdog->sent++;
    } else {
        dismiss(watchdog);
        watchdog->lost = true;
    }
    (void)pthread_mutex_unlock(&watchdog->lock);
    if (complain)
        log_line("%s; until it runs, a .NET target cannot exit while Flametap is stopped",
                 error.text);
}

void watchdog_answer(struct watchdog *watchdog)
{
    struct call call;

    (void)pthread_mutex_lock(&watchdog->lock);

    int link = watchdog->aide.link;
    enum link_news news = link < 0 ? LINK_QUIET : link_receive(link, &call, sizeof call, NULL);
    if (news == LINK_MESSAGE && !call.held && call.received == watchdog->sent) {
        dismiss(watchdog);
    } else if (news == LINK_CLOSED ||
               (news == LINK_MESSAGE && !link_send(link, &(char){ANSWER}, 1, -1))) {
        dismiss(watchdog);
        watchdog->lost = true;
    }
    (void)pthread_mutex_unlock(&watchdog->lock);
}

bool watchdog_revive(struct watchdog *watchdog, int64_t now)
{
    struct error ignored;

    if (!watchdog->lost)
        return false;
    (void)pthread_mutex_lock(&watchdog->lock);

    bool revived = aide_may_start(&watchdog->aide, now) && start(watchdog, &ignored);
    watchdog->lost = !revived;
    (void)pthread_mutex_unlock(&watchdog->lock);
    return revived;
}

struct vigil {
    struct buffer waits; /* struct pollfd: the link, and the connections */
    uint64_t received;
    unsigned unanswered; /* turns since it called; 0 once that is answered */
};

static struct pollfd *wait_at(const struct vigil *vigil, size_t index)
{
    return &BUFFER_ITEMS(&vigil->waits, struct pollfd)[index];
}

static size_t wait_count(const struct vigil *vigil)
{
    return BUFFER_COUNT(&vigil->waits, struct pollfd);
}

/* False once the bridge is gone, or there is no room for a connection. */
static bool hear(struct vigil *vigil)
{
    enum link_news news;
    char word;
    int fd;

    while ((news = link_receive(AIDE_LINK, &word, 1, &fd)) == LINK_MESSAGE) {
        /* A socket that has been shut down is reported unasked, and its bytes wake nobody here. */
        struct pollfd wait = {fd, 0, 0};

        vigil->received += word == GUARD;
        if (word == ANSWER)
            vigil->unanswered = 0;
        if (fd >= 0 && !BUFFER_PUSH(&vigil->waits, wait))
            return false;
    }
    return news != LINK_CLOSED;
}

static void let_go_of_ended(struct vigil *vigil)
{
    for (size_t i = wait_count(vigil); i-- > 1;) {
        if (wait_at(vigil, i)->revents) {
            (void)close(wait_at(vigil, i)->fd);
            *wait_at(vigil, i) = *wait_at(vigil, wait_count(vigil) - 1);
            vigil->waits.size -= sizeof(struct pollfd);
        }
    }
}

static void take_turn(struct vigil *vigil)
{
    struct call call = {vigil->received, wait_count(vigil) - 1};

    if (!vigil->unanswered) {
        vigil->unanswered = link_send(AIDE_LINK, &call, sizeof call, -1);
    } else if (vigil->unanswered++ >= PATIENCE) {
        for (size_t i = 1; i < wait_count(vigil); i++)
            (void)shutdown(wait_at(vigil, i)->fd, SHUT_RDWR);
    }
}

int watchdog_main(void)
{
    struct pollfd link = {AIDE_LINK, POLLIN, 0};
    struct vigil vigil = {0};
    int64_t next_turn = clock_now() + TURN;

    aide_settle(WATCHDOG_NAME);
    for (bool going = BUFFER_PUSH(&vigil.waits, link); going;) {
        (void)poll(wait_at(&vigil, 0), wait_count(&vigil), clock_timeout_ms(next_turn));
        let_go_of_ended(&vigil);
        going = hear(&vigil);
        if (going && clock_now() >= next_turn) {
            take_turn(&vigil);
            next_turn = clock_now() + TURN;
        }
    }
    buffer_free(&vigil.waits);
    return 0;
}
