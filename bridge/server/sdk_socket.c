/* The Unix socket on which SDKs find us. */
#include "bridge/server/sdk_socket.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/random.h"
#include "core/text.h"
#include "session/system/descriptors.h"

#define LONGEST_PATH 107
#define PREFIX "@flametap-"

/* It fills the address, so it reads the same to runtimes that pad addresses with zeros. */
static bool make_name(char name[SDK_SOCKET_NAME_SIZE], struct error *error)
{
    uint8_t secret[(SDK_SOCKET_NAME_SIZE - sizeof PREFIX) / 2];

    if (!random_fill(secret, sizeof secret))
        return error_set(error, ERROR_FAILED, "cannot name a socket: %s", strerror(errno));
    memcpy(name, PREFIX, sizeof PREFIX);
    text_to_hex(name + strlen(PREFIX), secret, sizeof secret);
    return true;
}

static bool is_abandoned(const struct sockaddr_un *address)
{
    struct stat file;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool abandoned = fd >= 0 && lstat(address->sun_path, &file) == 0 && S_ISSOCK(file.st_mode) &&
                     connect(fd, (const struct sockaddr *)address, sizeof *address) != 0 &&
                     errno == ECONNREFUSED;

    descriptor_close(&fd);
    return abandoned;
}

static bool bind_to_file(struct sdk_socket *listener, const struct sockaddr_un *address,
                         mode_t mode)
{
    char folder[sizeof address->sun_path];
    struct stat file;

    memcpy(folder, address->sun_path, sizeof folder);

    const char *parent = dirname(folder);
    if (mkdir(parent, 0755) == 0)
        (void)chmod(parent, 0755);
    if (is_abandoned(address))
        (void)unlink(address->sun_path);

    /* Changing the mode afterwards could follow a link that somebody put in its place. */
    mode_t usual = umask(~mode & 0777);
    bool bound = bind(listener->fd, (const struct sockaddr *)address, sizeof *address) == 0;
    (void)umask(usual);
    if (bound && lstat(address->sun_path, &file) == 0)
        listener->file = file.st_ino;
    return bound;
}

bool sdk_socket_open(struct sdk_socket *listener, const char *name, mode_t mode,
                     struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    *listener = (struct sdk_socket){.fd = -1};
    if (name && strlen(name + (name[0] == '@')) > LONGEST_PATH)
        return error_set(error, ERROR_INVALID, "--socket: its name may have at most %d bytes",
                         LONGEST_PATH);
    if (name)
        memcpy(listener->name, name, strlen(name));
    else if (!make_name(listener->name, error))
        return false;

    size_t length = strlen(listener->name);
    bool abstract = listener->name[0] == '@';
    memcpy(address.sun_path + abstract, listener->name + abstract, length - abstract);
    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener->fd >= 0 &&
        (abstract ? bind(listener->fd, (struct sockaddr *)&address,
                         (socklen_t)(sizeof address.sun_family + length)) == 0
                  : bind_to_file(listener, &address, mode)) &&
        listen(listener->fd, SOMAXCONN) == 0)
        return true;
    error_set(error, ERROR_FAILED, "cannot listen on %s: %s", listener->name,
              errno == EADDRINUSE
                  ? "another bridge or another file is there; choose another --socket"
                  : strerror(errno));
    sdk_socket_close(listener);
    return false;
}

void sdk_socket_close(struct sdk_socket *listener)
{
    struct stat file;

    if (listener->file && lstat(listener->name, &file) == 0 && file.st_ino == listener->file)
        (void)unlink(listener->name);
    listener->file = 0;
    descriptor_close(&listener->fd);
}
