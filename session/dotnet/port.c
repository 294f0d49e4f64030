/* A diagnostic port: the bridge's side. */
#include "session/dotnet/port.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/heap.h"
#include "core/random.h"
#include "core/thread.h"
#include "session/dotnet/port_keeper.h"
#include "session/system/aide.h"
#include "session/system/descriptors.h"
#include "session/system/process.h"

#define TURN_MS 200

struct port {
    struct sockaddr_un address;
    int listener; /* only the keeper accepts; this is for the next keeper */
    struct aide keeper;
    struct process command;
    struct port_guests guests;
    pthread_t thread;
    bool serving;
    atomic_bool stopping;
};

static bool listen_at_new_path(struct port *port, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    char *path = port->address.sun_path;
    uint64_t unguessable = 0;

    /* The runtime reads commas and semicolons as separators. */
    if (!folder || folder[0] != '/' || strlen(folder) > 64 || strpbrk(folder, ",;"))
        folder = "/tmp";
    (void)random_fill(&unguessable, sizeof unguessable);
    (void)snprintf(path, sizeof port->address.sun_path, "%s/flametap-%016" PRIx64 ".port", folder,
                   unguessable);
    port->address.sun_family = AF_UNIX;
    port->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* A command that changes its user must still get in. Only its descendants are profiled. */
    mode_t mask = umask(0111);
    bool listening =
        port->listener >= 0 &&
        bind(port->listener, (struct sockaddr *)&port->address, sizeof port->address) == 0 &&
        listen(port->listener, SOMAXCONN) == 0;
    (void)umask(mask);
    return listening ||
           error_set(error, ERROR_FAILED,
                     "cannot create a socket in %s: %s; set TMPDIR to a writable folder", folder,
                     strerror(errno));
}

static bool tell(const struct port *port, enum port_word word, pid_t pid)
{
    return link_send(port->keeper.link, &(struct port_message){word, pid},
                     sizeof(struct port_message), word == PORT_LISTENER ? port->listener : -1);
}

static bool start_keeper(struct port *port, struct error *error)
{
    if (!aide_start(&port->keeper, PORT_KEEPER_NAME, error))
        return false;
    if (tell(port, PORT_LISTENER, 0))
        return true;
    error_set(error, ERROR_FAILED, "cannot pass a socket to " PORT_KEEPER_NAME ": %s",
              strerror(errno));
    aide_dismiss(&port->keeper);
    return false;
}

struct port *port_create(struct error *error)
{
    struct port *port = heap_malloc(sizeof *port);

    if (!port) {
        error_no_memory(error);
        return NULL;
    }
    *port = (struct port){.keeper.link = -1, .command.folder = -1};
    if (listen_at_new_path(port, error) && start_keeper(port, error))
        return port;
    port_destroy(port);
    return NULL;
}

const char *port_path(const struct port *port)
{
    return port->address.sun_path;
}

static void revive_keeper(struct port *port)
{
    struct error ignored;

    if (start_keeper(port, &ignored) && process_is_alive(&port->command))
        (void)tell(port, PORT_COMMAND, port->command.pid);
}

static void hear(struct port *port)
{
    struct port_message message;
    enum link_news news = link_receive(port->keeper.link, &message, sizeof message, NULL);

    if (news == LINK_CLOSED)
        aide_dismiss(&port->keeper);
    if (news != LINK_MESSAGE)
        return;
    /* Once the command has ended, its pid may be a stranger's. */
    if (process_descends_from(message.pid, port->command.pid) && process_is_alive(&port->command))
        (message.word == PORT_HELD ? port->guests.held : port->guests.passed)(port->guests.context,
                                                                              message.pid);
    if (message.word == PORT_HELD)
        (void)tell(port, PORT_TAPPED, message.pid);
}

static void *run(void *argument)
{
    struct port *port = argument;

    while (!port->stopping) {
        if (aide_may_start(&port->keeper, clock_now()))
            revive_keeper(port);
        if (poll(&(struct pollfd){port->keeper.link, POLLIN, 0}, 1, TURN_MS) > 0)
            hear(port);
    }
    return NULL;
}

bool port_serve(struct port *port, pid_t command, struct port_guests guests, struct error *error)
{
    struct error ignored;

    port->guests = guests;
    (void)process_open(&port->command, command, &ignored);
    (void)tell(port, PORT_COMMAND, command);
    port->serving = thread_start(&port->thread, "port", run, port, error);
    return port->serving;
}

void port_leave(struct port *port)
{
    port->stopping = true;
    if (port->serving)
        (void)pthread_join(port->thread, NULL);
    port->serving = false;
    /* The keeper takes this for our end, and lets all pass. */
    if (port->keeper.link >= 0)
        (void)shutdown(port->keeper.link, SHUT_WR);
}

static bool may_be_visited(const struct port *port)
{
    struct process self;
    struct error ignored;

    (void)process_open(&self, getpid(), &ignored);
    process_close(&self);
    return port->command.pid && (process_is_alive(&port->command) ||
                                 port_is_inherited(port_path(port), self.start_ticks));
}

void port_destroy(struct port *port)
{
    if (!port)
        return;
    port_leave(port);
    if (may_be_visited(port)) {
        aide_leave(&port->keeper);
    } else {
        (void)unlink(port_path(port));
        aide_dismiss(&port->keeper);
    }
    descriptor_close(&port->listener);
    process_close(&port->command);
    free(port);
}
