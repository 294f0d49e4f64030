/* A diagnostic port, and its keeper. */
#include "session/port.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/heap.h"
#include "core/thread.h"
#include "core/util.h"
#include "session/dotnet_ipc.h"

#define MAX_HELD 256
#define TURN_MS 200

struct port {
    struct sockaddr_un address;
    int lifeline; /* a pipe that the keeper reads: the command's pid, and then our end */
    pid_t keeper;
    pid_t command;
    void (*arrived)(void *context, pid_t pid);
    void *context;
    pthread_t thread;
    bool serving;
    atomic_bool stopping;

    /* After each command a runtime connects again, and does so at once if it is turned away.
     * So those that were let go are remembered, and their next connection is held. */
    struct pollfd fds[1 + MAX_HELD]; /* the listener, and the held connections */
    uint8_t passed[MAX_HELD][DOTNET_COOKIE_SIZE];
    size_t passed_count;
};

static bool has_passed(const struct port *port, const uint8_t *cookie)
{
    for (size_t i = 0; i < MIN(port->passed_count, MAX_HELD); i++) {
        if (memcmp(port->passed[i], cookie, DOTNET_COOKIE_SIZE) == 0)
            return true;
    }
    return false;
}

static bool hold(struct port *port, int fd)
{
    for (size_t i = 1; i < COUNT_OF(port->fds); i++) {
        if (port->fds[i].fd < 0) {
            port->fds[i].fd = fd;
            return true;
        }
    }
    return false;
}

static void welcome(struct port *port, int fd)
{
    uint8_t cookie[DOTNET_COOKIE_SIZE];
    struct ucred peer = {0};
    socklen_t size = sizeof peer;

    if (dotnet_ipc_read_greeting(fd, cookie)) {
        if (has_passed(port, cookie)) {
            if (hold(port, fd))
                return;
        } else {
            if (port->arrived && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
                process_descends_from(peer.pid, port->command))
                port->arrived(port->context, peer.pid);
            memcpy(port->passed[port->passed_count++ % MAX_HELD], cookie, sizeof cookie);
            dotnet_ipc_resume(fd);
        }
    }
    (void)close(fd);
}

static void take_turn(struct port *port)
{
    if (poll(port->fds, COUNT_OF(port->fds), TURN_MS) <= 0)
        return;
    for (size_t i = 1; i < COUNT_OF(port->fds); i++) {
        if (port->fds[i].revents) {
            (void)close(port->fds[i].fd);
            port->fds[i].fd = -1;
        }
    }
    if (port->fds[0].revents) {
        int fd = accept4(port->fds[0].fd, NULL, NULL, SOCK_CLOEXEC);

        if (fd >= 0)
            welcome(port, fd);
    }
}

/* Keeps nothing open that somebody may be waiting to see closed, such as a pipe of our output. */
static void close_all_but(int first, int second)
{
    DIR *open_fds = opendir("/proc/self/fd");

    for (const struct dirent *entry; open_fds && (entry = readdir(open_fds));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);

        if (fd != first && fd != second && fd != dirfd(open_fds))
            (void)close(fd);
    }
    if (open_fds)
        (void)closedir(open_fds);
}

static _Noreturn void keep(struct port *port, int lifeline)
{
    struct process command;
    struct error ignored;
    pid_t pid = 0;

    (void)setsid();
    (void)pthread_setname_np(pthread_self(), "flametap-port");
    close_all_but(lifeline, port->fds[0].fd);
    if (read(lifeline, &pid, sizeof pid) == sizeof pid && process_open(&command, pid, &ignored)) {
        while (read(lifeline, &pid, sizeof pid) < 0 && errno == EINTR)
            continue;
        while (process_is_alive(&command))
            take_turn(port);
    }
    (void)unlink(port->address.sun_path);
    _exit(0);
}

static bool listen_at_new_path(struct port *port, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    char *path = port->address.sun_path;
    uint64_t unguessable = 0;

    /* The runtime reads commas and semicolons as separators. */
    if (!folder || folder[0] != '/' || strlen(folder) > 64 || strpbrk(folder, ",;"))
        folder = "/tmp";
    (void)!getrandom(&unguessable, sizeof unguessable, 0);
    (void)snprintf(path, sizeof port->address.sun_path, "%s/flametap-%016" PRIx64 ".port", folder,
                   unguessable);
    port->address.sun_family = AF_UNIX;
    port->fds[0].fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* A command that changes its user must still get in. Only its descendants are profiled. */
    mode_t mask = umask(0111);
    bool listening =
        port->fds[0].fd >= 0 &&
        bind(port->fds[0].fd, (struct sockaddr *)&port->address, sizeof port->address) == 0 &&
        listen(port->fds[0].fd, SOMAXCONN) == 0;
    (void)umask(mask);
    return listening ||
           error_set(error, ERROR_FAILED,
                     "cannot create a socket in %s: %s; set TMPDIR to a writable folder", folder,
                     strerror(errno));
}

static bool start_keeper(struct port *port, struct error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, ERROR_FAILED, "cannot create a pipe: %s", strerror(errno));
    port->keeper = fork();
    if (port->keeper == 0)
        keep(port, ends[0]);
    port->lifeline = ends[1];
    (void)close(ends[0]);
    return port->keeper > 0 ||
           error_set(error, ERROR_FAILED, "cannot start a process: %s", strerror(errno));
}

struct port *port_create(struct error *error)
{
    struct port *port = heap_calloc(1, sizeof *port);

    if (!port) {
        error_no_memory(error);
        return NULL;
    }
    port->lifeline = -1;
    for (size_t i = 0; i < COUNT_OF(port->fds); i++)
        port->fds[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    if (listen_at_new_path(port, error) && start_keeper(port, error))
        return port;
    port_destroy(port);
    return NULL;
}

const char *port_path(const struct port *port)
{
    return port->address.sun_path;
}

static void *run(void *argument)
{
    struct port *port = argument;

    while (!port->stopping)
        take_turn(port);
    return NULL;
}

bool port_serve(struct port *port, pid_t command, void (*arrived)(void *context, pid_t pid),
                void *context, struct error *error)
{
    port->command = command;
    port->arrived = arrived;
    port->context = context;
    (void)!write(port->lifeline, &command, sizeof command);
    port->serving = thread_start(&port->thread, "port", run, port, error);
    return port->serving;
}

void port_destroy(struct port *port)
{
    struct process command;
    struct error ignored;

    port->stopping = true;
    if (port->serving)
        (void)pthread_join(port->thread, NULL);
    for (size_t i = 0; i < COUNT_OF(port->fds); i++) {
        if (port->fds[i].fd >= 0)
            (void)close(port->fds[i].fd);
    }
    if (port->lifeline >= 0)
        (void)close(port->lifeline);
    if (port->command && process_open(&command, port->command, &ignored)) {
        process_close(&command);
    } else {
        (void)unlink(port->address.sun_path);
        if (port->keeper > 0)
            (void)waitpid(port->keeper, NULL, 0);
    }
    free(port);
}
