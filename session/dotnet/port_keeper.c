/* The keeper of a diagnostic port. */
#include "session/dotnet/port_keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/limit.h"
#include "core/util.h"
#include "session/dotnet/dotnet_ipc.h"
#include "session/system/aide.h"
#include "session/system/paths.h"

#define OTHER_DESCRIPTORS 16
#define TURN_MS 200
#define GLANCE_MS 20

/* The longest that a runtime waits for a bridge that is not known to be stopped. */
#define PATIENCE (5 * SECOND)

enum {
    LINK,
    LISTENER,
    FIRST_HELD
};

struct keeper {
    struct sockaddr_un address;
    struct process bridge;
    struct process heir; /* the command, and later some process that has inherited the port */
    unsigned unanswered;

    /* After each command a runtime connects again, and does so at once if it is turned away.
     * So those that were let go are remembered, and their next connection is held. */
    struct pollfd fds[FIRST_HELD + LIMIT_PORT_RUNTIMES]; /* the oldest first */
    bool greeted[FIRST_HELD + LIMIT_PORT_RUNTIMES];
    size_t count;
    size_t capacity; /* poll() refuses more entries than we may have descriptors */
    uint8_t passed[LIMIT_PORT_RUNTIMES][DOTNET_COOKIE_SIZE];
    size_t passed_count;
};

static bool find_heir_once(const char *path, uint64_t since, struct process *heir)
{
    struct buffer pids = {0};
    struct buffer environment = {0};
    struct error ignored;

    (void)proc_list(AT_FDCWD, "/proc", &pids);
    for (size_t i = BUFFER_COUNT(&pids, pid_t); i-- > 0 && heir->folder < 0;) {
        if (!process_open(heir, BUFFER_ITEMS(&pids, pid_t)[i], &ignored))
            continue;
        buffer_clear(&environment);
        if (heir->start_ticks >= since)
            (void)proc_read(heir->folder, "environ", &environment);

        const char *ports = proc_variable(&environment, "DOTNET_DiagnosticPorts");
        if (!ports || !strstr(ports, path))
            process_close(heir);
    }
    buffer_free(&pids);
    buffer_free(&environment);
    return heir->folder >= 0;
}

/* One that forks and ends, or is in the middle of an exec, slips through a single search. */
static bool find_heir(const char *path, uint64_t since, struct process *heir)
{
    process_close(heir);
    for (int search = 0; search < 2 && path[0]; search++) {
        if (find_heir_once(path, since, heir))
            return true;
    }
    return false;
}

bool port_is_inherited(const char *path, uint64_t since)
{
    struct process heir = {.folder = -1};
    bool found = find_heir(path, since, &heir);

    process_close(&heir);
    return found;
}

static bool has_bridge(const struct keeper *keeper)
{
    return keeper->fds[LINK].fd >= 0;
}

static void hear(struct keeper *keeper)
{
    struct port_message message;
    struct error ignored;
    enum link_news news;
    int fd;

    while ((news = link_receive(AIDE_LINK, &message, sizeof message, &fd)) == LINK_MESSAGE) {
        if (message.word == PORT_LISTENER) {
            keeper->fds[LISTENER].fd = fd;
            (void)getsockname(fd, (struct sockaddr *)&keeper->address,
                              &(socklen_t){sizeof keeper->address - 1});
        } else if (message.word == PORT_COMMAND) {
            (void)process_open(&keeper->heir, message.pid, &ignored);
        } else {
            keeper->unanswered--;
        }
    }
    if (news == LINK_CLOSED)
        keeper->fds[LINK].fd = -1;
}

static bool tell(enum port_word word, pid_t pid)
{
    return link_send(AIDE_LINK, &(struct port_message){word, pid}, sizeof(struct port_message), -1);
}

/* Gives the bridge its chance to tap a runtime. One that still owes an answer is not waited for. */
static void announce(struct keeper *keeper, pid_t pid)
{
    int64_t deadline = keeper->unanswered ? TIME_EARLIEST : clock_now() + PATIENCE;

    if (!has_bridge(keeper) || !tell(PORT_HELD, pid))
        return;
    keeper->unanswered++;
    while (keeper->unanswered && has_bridge(keeper) && clock_now() < deadline &&
           !process_is_stopped(&keeper->bridge)) {
        (void)poll(&keeper->fds[LINK], 1, GLANCE_MS);
        hear(keeper);
    }
    if (keeper->unanswered)
        (void)tell(PORT_PASSED, pid);
}

static bool has_passed(const struct keeper *keeper, const uint8_t *cookie)
{
    for (size_t i = 0; i < MIN(keeper->passed_count, LIMIT_PORT_RUNTIMES); i++) {
        if (memcmp(keeper->passed[i], cookie, DOTNET_COOKIE_SIZE) == 0)
            return true;
    }
    return false;
}

static void drop(struct keeper *keeper, size_t index)
{
    size_t later = --keeper->count - index;

    (void)close(keeper->fds[index].fd);
    memmove(&keeper->fds[index], &keeper->fds[index + 1], later * sizeof *keeper->fds);
    memmove(&keeper->greeted[index], &keeper->greeted[index + 1], later * sizeof *keeper->greeted);
}

/* False if the caller is no runtime. */
static bool welcome(struct keeper *keeper, int fd)
{
    uint8_t cookie[DOTNET_COOKIE_SIZE];
    struct ucred peer = {0};

    if (!dotnet_ipc_read_greeting(fd, cookie))
        return false;
    if (has_passed(keeper, cookie))
        return true;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0)
        announce(keeper, peer.pid);
    memcpy(keeper->passed[keeper->passed_count++ % LIMIT_PORT_RUNTIMES], cookie, sizeof cookie);
    dotnet_ipc_resume(fd);
    return true;
}

/* Any user can call, so the oldest connection gives way. A runtime then simply calls again. */
static void take_call(struct keeper *keeper)
{
    if (keeper->count == keeper->capacity)
        drop(keeper, FIRST_HELD);

    int fd = accept4(keeper->fds[LISTENER].fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return;
    keeper->greeted[keeper->count] = false;
    keeper->fds[keeper->count++] = (struct pollfd){fd, POLLIN, 0};
}

static void take_turn(struct keeper *keeper)
{
    if (poll(keeper->fds, keeper->count, has_bridge(keeper) ? -1 : TURN_MS) <= 0)
        return;
    if (keeper->fds[LINK].revents)
        hear(keeper);
    for (size_t i = keeper->count; i-- > FIRST_HELD;) {
        if (!keeper->fds[i].revents)
            continue;
        if (!keeper->greeted[i] && welcome(keeper, keeper->fds[i].fd))
            keeper->greeted[i] = true;
        else
            drop(keeper, i);
    }
    if (keeper->fds[LISTENER].revents)
        take_call(keeper);
}

static size_t find_capacity(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    (void)getrlimit(RLIMIT_NOFILE, &limit);
    return FIRST_HELD +
           MIN(MAX(limit.rlim_cur, OTHER_DESCRIPTORS + 1) - OTHER_DESCRIPTORS, LIMIT_PORT_RUNTIMES);
}

/* A bridge that has found no heir removes the socket, and waits for us. */
static bool is_needed(struct keeper *keeper)
{
    const char *path = keeper->address.sun_path;

    return has_bridge(keeper) || (access(path, F_OK) == 0 &&
                                  (process_is_alive(&keeper->heir) ||
                                   find_heir(path, keeper->bridge.start_ticks, &keeper->heir)));
}

int port_keeper_main(void)
{
    struct keeper keeper = {.heir.folder = -1,
                            .fds = {[LINK] = {AIDE_LINK, POLLIN, 0}, [LISTENER] = {-1, POLLIN, 0}},
                            .count = FIRST_HELD};
    struct error ignored;

    aide_settle(PORT_KEEPER_NAME);
    (void)process_open(&keeper.bridge, getppid(), &ignored);
    keeper.capacity = find_capacity();
    while (is_needed(&keeper))
        take_turn(&keeper);
    (void)unlink(keeper.address.sun_path);
    return 0;
}
