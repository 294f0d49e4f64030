/* Connects to a socket on which a target listens. */
#include "session/system/own_socket.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/clock.h"
#include "session/system/paths.h"
#include "session/system/rights.h"

bool own_socket_deny(const struct process *process, const char *what, struct error *error)
{
    return error_set(error, ERROR_FAILED,
                     "permission to use its %s is denied; run as its user (uid %u) or as root",
                     what, process->user);
}

/* Only a connection shows who listens, and even that may start a service. A process that has given
 * up root may have made its socket before. */
static bool may_be_its_own(int socket_file, const struct process *process)
{
    struct stat file;

    return path_peek(socket_file, "", &file) &&
           (rights_to_write(process, &file) ||
            (file.st_uid == 0 &&
             clock_of_file(file.st_mtim) + FILE_CLOCK_LAG >= process_started(process)));
}

int own_socket_connect(int socket_file, const struct process *process, const char *what,
                       struct error *error)
{
    if (!may_be_its_own(socket_file, process)) {
        error_set(
            error, ERROR_FAILED,
            "the %s with its name is another user's; remove that socket and restart the process",
            what);
        return -1;
    }

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct ucred peer = {0};
    socklen_t size = sizeof peer;

    /* The true path may be too long for an address, and the target could swap it meanwhile. */
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", socket_file);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        if (errno == EACCES || errno == EPERM)
            own_socket_deny(process, what, error);
        else if (error_lacks_descriptor(errno))
            error_no_descriptors(error);
        else
            error_set(error, errno == ECONNREFUSED ? ERROR_GONE : ERROR_FAILED,
                      "its %s takes no connection (%s); restart the process", what,
                      strerror(errno));
    } else if (peer.pid != process->pid || !process_is_alive(process)) {
        error_set(error, ERROR_FAILED,
                  "the %s with its name belongs to process %d; remove that socket and restart the "
                  "process",
                  what, peer.pid);
    } else {
        return fd;
    }
    if (fd >= 0)
        (void)close(fd);
    return -1;
}
