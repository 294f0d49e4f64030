#include "dial.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "client.h"
#include "helper.h"

#define SHARED_SOCKET "/run/flametap/socket"

bool dial_fail(char *why, const char *action, const char *what)
{
    snprintf(why, MESSAGE_SIZE, "cannot %s %.300s: %s", action, what, strerror(errno));
    return false;
}

bool dial_is_ours(void)
{
    struct stat file;

    return client.socket >= 0 && fstat(client.socket, &file) == 0 &&
           file.st_dev == client.socket_device && file.st_ino == client.socket_inode;
}

void dial_close(void)
{
    int saved = errno;

    if (dial_is_ours())
        close(client.socket);
    client.socket = -1;
    errno = saved;
}

/* Under the lock, so that no forked child has a copy that it does not know of. */
static bool open_socket(void)
{
    struct stat file;

    client_lock();
    dial_close();

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    /* A program that has closed its standard output may still print. */
    if (fd >= 0 && fd <= STDERR_FILENO) {
        int low = fd;

        fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(low);
    }
    if (fd >= 0 && fstat(fd, &file) == 0) {
        client.socket = fd;
        client.socket_device = file.st_dev;
        client.socket_inode = file.st_ino;
    }
    client_unlock();
    return client.socket >= 0;
}

static bool connect_to(const char *name, char *why)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t size = strlen(name);

    if (size > sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return dial_fail(why, "connect to", name);
    }
    memcpy(address.sun_path, name, size);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    size += offsetof(struct sockaddr_un, sun_path);
    if (!open_socket() || connect(client.socket, (struct sockaddr *)&address, (socklen_t)size) != 0)
        return dial_fail(why, "connect to", name);
    return true;
}

/* A helper serves its process's descendants too. If it has ended, anyone can take its name. */
static bool connect_to_inherited(char *why)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    client_lock();

    bool inherited = client.helper_inherited;

    client.helper_inherited = false;
    client_unlock();
    return inherited && connect_to(client.helper_address, why) &&
           getsockopt(client.socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == client.helper_user;
}

bool dial(char *why)
{
    char address[ADDRESS_SIZE];

    if (client.config.socket)
        return connect_to(client.config.socket, why);
    if (connect_to(SHARED_SOCKET, why) || connect_to_inherited(why))
        return true;
    if (!client.config.helper) {
        snprintf(why, MESSAGE_SIZE,
                 "no bridge answers at " SHARED_SOCKET ", and there is no helper to start; "
                 "put flametap-helper on PATH, or set FLAMETAP_HELPER or FLAMETAP_SOCKET");
        return false;
    }
    if (!helper_start(address, why))
        return false;
    client_lock();
    memcpy(client.helper_address, address, sizeof address);
    client.helper_user = geteuid();
    client_unlock();
    return connect_to(address, why);
}
