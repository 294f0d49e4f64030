/* Finds a .NET process's diagnostics socket. */
#include "session/dotnet/dotnet_socket.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/text.h"
#include "core/util.h"
#include "session/runtimes/runtimes.h"
#include "session/system/descriptors.h"
#include "session/system/own_socket.h"
#include "session/system/paths.h"
#include "session/system/regions.h"

#define START_UP_GRACE (3 * SECOND)

/* A socket's address has 108 bytes, and the runtime's name for it takes up to 46. */
#define LONGEST_FOLDER 61

int dotnet_socket_connect(int socket_file, const struct process *process, struct error *error)
{
    return own_socket_connect(socket_file, process, "diagnostics socket", error);
}

/* -1 with `error` untouched means that no socket has this name. */
static int try_socket(const struct process *process, int folder, const char *name,
                      struct error *error)
{
    int file = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    int connection = -1;

    if (file < 0 && errno == EACCES)
        own_socket_deny(process, "temporary folder", error);
    if (file < 0 && error_lacks_descriptor(errno))
        error_no_descriptors(error);
    if (file >= 0 && path_peek(file, "", &status) && S_ISSOCK(status.st_mode))
        connection = dotnet_socket_connect(file, process, error);
    if (connection >= 0) {
        (void)close(connection);
        return file;
    }
    if (file >= 0)
        (void)close(file);
    return -1;
}

static int search_folder(const struct process *process, int folder, struct error *error)
{
    char name[96];
    int prefix = snprintf(name, sizeof name, "dotnet-diagnostic-%d-", process->own_pid);

    (void)snprintf(name + prefix, sizeof name - (size_t)prefix, "%" PRIu64 "-socket",
                   process->start_ticks);

    int file = try_socket(process, folder, name, error);
    if (file >= 0 || error->code)
        return file;

    /* In a time namespace the process knows its start by another number. */
    DIR *entries = descriptor_list(folder, ".");
    struct error stale;
    name[prefix] = '\0';
    for (const struct dirent *entry; entries && file < 0 && (entry = readdir(entries));) {
        if (text_after(entry->d_name, name))
            file = try_socket(process, folder, entry->d_name, &stale);
    }
    if (entries)
        (void)closedir(entries);
    return file;
}

const char *dotnet_socket_off_switch(struct buffer *environment)
{
    static const char *const switches[] = {
        "DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_IPC", "COMPlus_EnableDiagnostics",
        "COMPlus_EnableDiagnostics_IPC"};

    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        const char *value = proc_variable(environment, switches[i]);

        if (value && strcmp(value, "0") == 0)
            return switches[i];
    }
    return NULL;
}

static void look_for_dotnet(void *found, const struct region *region)
{
    const struct runtime *runtime = runtime_of_file(region->path);

    *(bool *)found |= runtime && runtime->channel == CHANNEL_EVENTPIPE;
}

static bool runs_dotnet(const struct process *process)
{
    bool found = false;

    return regions_read(process, look_for_dotnet, &found) && found;
}

/* Sets `error` even where waiting may help, and says whether it may. */
static int look(const struct process *process, struct buffer *environment, bool *may_come,
                struct error *error)
{
    bool readable = proc_read(process->folder, "environ", environment) || errno != EACCES;
    const char *variable = proc_variable(environment, "TMPDIR");
    const char *path = variable && *variable ? variable : "/tmp";
    const char *off = dotnet_socket_off_switch(environment);
    int folder = process_open_path(process, path, O_DIRECTORY);

    /* Without the right to trace it we cannot see its root, but it may well be ours. */
    if (folder < 0 && errno == EACCES)
        folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    error->code = ERROR_NONE;
    if (folder < 0 && error_lacks_descriptor(errno))
        error_no_descriptors(error);

    int file = folder < 0 ? -1 : search_folder(process, folder, error);
    if (folder >= 0)
        (void)close(folder);
    /* A socket refuses connections for a moment after it is made. */
    *may_come = error->code ? error->code == ERROR_GONE : readable && !off;
    if (file >= 0 || error->code)
        return file;
    if (!readable)
        own_socket_deny(process, "diagnostics socket", error);
    else if (!runs_dotnet(process))
        error_set(error, ERROR_NOT_FOUND,
                  "it does not run .NET; give the pid of the dotnet process itself");
    else if (off)
        error_set(error, ERROR_FAILED,
                  "its diagnostics are turned off by %s=0; restart it without that setting", off);
    else if (strlen(path) > LONGEST_FOLDER)
        error_set(error, ERROR_FAILED,
                  "its TMPDIR is too long for the path of a socket; restart it with one of at most "
                  "%d bytes",
                  LONGEST_FOLDER);
    else
        error_set(error, ERROR_FAILED,
                  "it has no diagnostics socket in %s; restart it with diagnostics on and a "
                  "writable TMPDIR that nothing cleans",
                  path);
    return -1;
}

int dotnet_socket_find(const struct process *process, struct error *error)
{
    struct buffer environment = {0};
    bool may_come;
    int file;

    while ((file = look(process, &environment, &may_come, error)) < 0 && may_come &&
           process_age(process) < START_UP_GRACE && process_is_alive(process))
        (void)poll(NULL, 0, 10);
    buffer_free(&environment);
    return file;
}
