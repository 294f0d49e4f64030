/* Asks a HotSpot JVM to write its perf map.
 *
 * A JVM that takes SIGQUIT while /tmp/.attach_pidN exists starts to listen on /tmp/.java_pidN.
 * Each connection carries one command, and its reply: a status, a line break and some text. */
#include "session/runtimes/jvm.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/heap.h"
#include "core/text.h"
#include "core/util.h"
#include "decoders/perf_map.h"
#include "session/runtimes/jvm_signal.h"
#include "session/system/descriptors.h"
#include "session/system/own_socket.h"
#include "session/system/paths.h"
#include "session/system/rights.h"

#define PATIENCE (5 * SECOND)
#define CHECK_EVERY (50 * MILLISECOND)
#define LISTENER_GRACE (2 * SECOND) /* for a listener that has just started to make its socket */
#define PARTING_WAIT (200 * MILLISECOND)

struct jvm {
    const struct process *process;
    int temporary;
    char socket_name[32];
    char trigger_name[32];
    char map_name[32];

    bool asking;
    int64_t deadline;
    int64_t next_check;
    int64_t listener_seen; /* when it was first found without a socket, or TIME_LATEST */
    int64_t trigger_seen;  /* when somebody else's was first found, or TIME_LATEST */
    struct error obstacle; /* why it is not listening, as far as we know */
    struct error refusal;

    int connection; /* kept past the deadline, so that commands never pile up in a hung JVM */
    bool overdue;
    char reply[256];
    size_t reply_size;

    bool signalled;
    bool owns_trigger;
    bool owns_map;
    struct stat map;    /* as our last command left it */
    struct stat stale;  /* what had the socket's name when it was signalled */
    struct stat socket; /* the one that it answered on */
};

struct jvm *jvm_create(const struct process *process, int temporary)
{
    struct jvm *jvm = heap_calloc(1, sizeof *jvm);

    if (!jvm)
        return NULL;
    jvm->process = process;
    jvm->temporary = temporary;
    jvm->connection = -1;
    jvm->listener_seen = jvm->trigger_seen = TIME_LATEST;
    (void)snprintf(jvm->socket_name, sizeof jvm->socket_name, ".java_pid%d", process->own_pid);
    (void)snprintf(jvm->trigger_name, sizeof jvm->trigger_name, ".attach_pid%d", process->own_pid);
    (void)snprintf(jvm->map_name, sizeof jvm->map_name, PERF_MAP_NAME, process->own_pid);
    return jvm;
}

static bool look(const struct jvm *jvm, const char *name, struct stat *status)
{
    return path_peek(jvm->temporary, name, status);
}

static bool is_unchanged(const struct jvm *jvm, const char *name, const struct stat *known)
{
    struct stat status;

    return look(jvm, name, &status) && status.st_ino == known->st_ino &&
           status.st_mtim.tv_sec == known->st_mtim.tv_sec &&
           status.st_mtim.tv_nsec == known->st_mtim.tv_nsec;
}

static bool is_its_own(const struct jvm *jvm, const char *name)
{
    struct stat status;

    return look(jvm, name, &status) && S_ISREG(status.st_mode) &&
           status.st_uid == jvm->process->user;
}

static void remove_trigger(struct jvm *jvm)
{
    if (jvm->owns_trigger)
        (void)unlinkat(jvm->temporary, jvm->trigger_name, 0);
    jvm->owns_trigger = false;
}

/* False if it may yet take our signal, and would then print its threads but for the trigger. */
static bool outwait_signal(const struct jvm *jvm)
{
    int64_t deadline = clock_now() + PARTING_WAIT;
    struct stat status;

    while (jvm->signalled && process_is_alive(jvm->process) &&
           (!look(jvm, jvm->socket_name, &status) ||
            is_unchanged(jvm, jvm->socket_name, &jvm->stale))) {
        if (clock_now() >= deadline)
            return false;
        (void)poll(NULL, 0, 2);
    }
    return true;
}

void jvm_destroy(struct jvm *jvm)
{
    if (!jvm)
        return;
    if (jvm->owns_trigger && outwait_signal(jvm))
        remove_trigger(jvm);
    /* A map written since our last command is somebody else's, as with -XX:+DumpPerfMapAtExit. */
    if (jvm->owns_map && is_its_own(jvm, jvm->map_name) &&
        (jvm->connection >= 0 || is_unchanged(jvm, jvm->map_name, &jvm->map)))
        (void)unlinkat(jvm->temporary, jvm->map_name, 0);
    /* It removes its socket itself unless it is killed. */
    if (is_unchanged(jvm, jvm->socket_name, &jvm->socket) && !process_is_alive(jvm->process))
        (void)unlinkat(jvm->temporary, jvm->socket_name, 0);
    descriptor_close(&jvm->connection);
    free(jvm);
}

/* The JVM heeds only a file of its own user's. It must not get one where it could not make one. */
static bool make_trigger(struct jvm *jvm, struct error *error)
{
    struct stat status;
    int fd = -1;

    if (look(jvm, "", &status) && rights_to_write(jvm->process, &status))
        fd = openat(jvm->temporary, jvm->trigger_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    0600);
    else
        errno = EACCES;
    jvm->owns_trigger = fd >= 0;
    if (fd < 0 && errno != EEXIST)
        return error_set(error, ERROR_FAILED,
                         "cannot create %s in its /tmp: %s; give it a /tmp that can be written",
                         jvm->trigger_name, strerror(errno));

    bool given =
        fd < 0 || geteuid() == jvm->process->user || fchown(fd, jvm->process->user, (gid_t)-1) == 0;
    descriptor_close(&fd);
    if (!given)
        return own_socket_deny(jvm->process, "attach socket", error);
    if (!is_its_own(jvm, jvm->trigger_name))
        return error_set(error, ERROR_FAILED, "%s in its /tmp is not its own; remove that file",
                         jvm->trigger_name);
    return true;
}

/* Of two signals, the later finds it listening and makes it print. An old trigger is litter. */
static bool is_asked_by_another(struct jvm *jvm, int64_t now)
{
    struct stat status;

    if (!look(jvm, jvm->trigger_name, &status))
        return false;
    jvm->trigger_seen = MIN(jvm->trigger_seen, now);
    error_set(&jvm->obstacle, ERROR_FAILED, "another tool is attaching to it; try again");
    return now - jvm->trigger_seen < LISTENER_GRACE;
}

static enum jvm_progress make_listen(struct jvm *jvm, int64_t now, bool has_socket,
                                     struct error *error)
{
    if (jvm->signalled && jvm->socket.st_ino)
        error_set(&jvm->obstacle, ERROR_FAILED, "its attach socket in /tmp is gone; restart it");
    if (jvm->signalled || now < jvm->next_check)
        return JVM_WAITING;
    jvm->next_check = now + CHECK_EVERY;

    enum jvm_readiness readiness = jvm_signal_check(jvm->process, &jvm->obstacle);
    if (readiness == JVM_NEVER) {
        *error = jvm->obstacle;
        return JVM_REFUSED;
    }
    if (readiness == JVM_HAS_LISTENER && jvm->listener_seen == TIME_LATEST)
        jvm->listener_seen = now;
    if (readiness == JVM_NOT_YET || (readiness == JVM_HAS_LISTENER &&
                                     (has_socket || now - jvm->listener_seen < LISTENER_GRACE)))
        return JVM_WAITING;
    if (is_asked_by_another(jvm, now))
        return JVM_WAITING;
    (void)look(jvm, jvm->socket_name, &jvm->stale);
    if (!make_trigger(jvm, error) || !jvm_signal_send(jvm->process, error))
        return JVM_REFUSED;
    jvm->signalled = true;
    error_set(&jvm->obstacle, ERROR_FAILED,
              "it did not open its attach socket when asked; check that it is not hung and that "
              "it can write to its /tmp");
    return JVM_WAITING;
}

/* It would follow a link, and it prints a warning if it cannot write. */
static bool claim_map(struct jvm *jvm, struct error *error)
{
    struct stat status;

    if (!look(jvm, jvm->map_name, &status)) {
        jvm->owns_map = true;
        return true;
    }
    return is_its_own(jvm, jvm->map_name) ||
           error_set(error, ERROR_FAILED, "%s in its /tmp is not its own; remove that file",
                     jvm->map_name);
}

static enum jvm_progress hung_up(struct jvm *jvm, struct error *error)
{
    descriptor_close(&jvm->connection);
    error_set(error, ERROR_FAILED,
              "it closed its attach socket without a reply; unless it is ending, run with its user "
              "(uid %u) and group",
              jvm->process->user);
    return JVM_FAILED;
}

static enum jvm_progress ask(struct jvm *jvm, int64_t now, struct error *error)
{
    /* The protocol's version, the command and three arguments, each with a terminator. */
    static const char request[] = "1\0jcmd\0Compiler.perfmap\0\0";
    int file = path_find(jvm->process, jvm->temporary, jvm->socket_name, O_NOFOLLOW);
    struct stat status = {0};
    bool has_file = file >= 0 && fstat(file, &status) == 0;
    bool has_socket = has_file && S_ISSOCK(status.st_mode);

    if (has_socket)
        jvm->connection = own_socket_connect(file, jvm->process, "attach socket", error);
    descriptor_close(&file);
    if (jvm->connection < 0)
        return has_socket && error->code != ERROR_GONE ? JVM_FAILED
                                                       : make_listen(jvm, now, has_file, error);
    remove_trigger(jvm);
    jvm->socket = status;
    jvm->listener_seen = TIME_LATEST;
    jvm->reply_size = 0;
    if (!claim_map(jvm, error))
        return JVM_REFUSED;
    if (send(jvm->connection, request, sizeof request, MSG_NOSIGNAL) != (ssize_t)sizeof request)
        return hung_up(jvm, error);
    error_set(&jvm->obstacle, ERROR_FAILED,
              "it did not answer on its attach socket; check that it is not stopped or hung");
    return JVM_WAITING;
}

static enum jvm_progress judge_reply(struct jvm *jvm, struct error *error)
{
    bool has_map = look(jvm, jvm->map_name, &jvm->map);

    jvm->reply[jvm->reply_size] = '\0';
    if (!jvm->reply_size)
        return hung_up(jvm, error);
    if (strstr(jvm->reply, "Unknown diagnostic command")) {
        error_set(error, ERROR_FAILED,
                  "it is too old to write a perf map; run it on JDK 17 or later");
        return JVM_REFUSED;
    }
    if (!text_after(jvm->reply, "0\n")) {
        error_set(error, ERROR_FAILED, "it answered Compiler.perfmap with: %s", jvm->reply);
        return JVM_FAILED;
    }
    if (!has_map) {
        error_set(error, ERROR_FAILED, "it could not write %s; check that its /tmp has room",
                  jvm->map_name);
        return JVM_FAILED;
    }
    return JVM_WROTE;
}

static enum jvm_progress hear(struct jvm *jvm, struct error *error)
{
    ssize_t size = 0;

    while (jvm->reply_size < sizeof jvm->reply - 1 &&
           (size = read(jvm->connection, jvm->reply + jvm->reply_size,
                        sizeof jvm->reply - 1 - jvm->reply_size)) > 0)
        jvm->reply_size += (size_t)size;
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return JVM_WAITING;
    descriptor_close(&jvm->connection);

    enum jvm_progress progress = judge_reply(jvm, error);
    /* The map of an overdue command may be long out of date. */
    if (progress == JVM_WROTE && jvm->overdue)
        progress = JVM_WAITING;
    jvm->overdue = false;
    return progress;
}

enum jvm_progress jvm_step(struct jvm *jvm, int64_t now, struct error *error)
{
    if (jvm->refusal.code) {
        *error = jvm->refusal;
        return JVM_REFUSED;
    }
    if (!jvm->asking) {
        jvm->deadline = now + PATIENCE;
        jvm->next_check = now;
    }

    enum jvm_progress progress = jvm->connection >= 0 ? hear(jvm, error) : ask(jvm, now, error);
    if (progress != JVM_WROTE && !process_is_alive(jvm->process)) {
        error_set(error, ERROR_GONE, "it has ended");
        progress = JVM_REFUSED;
    } else if (progress == JVM_WAITING && now >= jvm->deadline) {
        /* The trigger stays: without it, a JVM that takes the signal late would print. */
        *error = jvm->obstacle;
        jvm->overdue = jvm->connection >= 0;
        progress = JVM_FAILED;
    }
    if (progress == JVM_REFUSED) {
        jvm->refusal = *error;
        remove_trigger(jvm);
    }
    jvm->asking = progress == JVM_WAITING;
    return progress;
}
