/* Whether it is safe to send a JVM SIGQUIT, by /proc and by the JVM's own counters. */
#include "session/runtimes/jvm_signal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/text.h"
#include "core/util.h"
#include "decoders/jvm_counters.h"
#include "session/runtimes/runtime_table.h"
#include "session/system/descriptors.h"
#include "session/system/paths.h"

#define LARGEST_COUNTERS (256 * KIB)
#define FIRST_TO_REOPEN 14 /* an older JVM never makes its socket a second time */
#define RESTART_LISTENING "restart it with -XX:+StartAttachListener"

enum {
    THREAD_SIGNALS = 1,
    THREAD_SERVICE = 2, /* starts after the attach mechanism is set up */
    THREAD_LISTENER = 4,
};

static unsigned find_threads(const struct process *process, struct buffer *file)
{
    static const char *const names[] = {"Signal Dispatch\n", "Service Thread\n",
                                        "Attach Listener\n"};
    struct buffer ids = {0};
    unsigned found = 0;

    (void)proc_list(process->folder, "task", &ids);
    for (size_t i = 0; i < BUFFER_COUNT(&ids, pid_t); i++) {
        if (!process_read_thread(process, (uint32_t)BUFFER_ITEMS(&ids, pid_t)[i], "comm", file))
            continue;
        for (size_t j = 0; j < COUNT_OF(names); j++)
            found |= strcmp(buffer_borrow_text(file), names[j]) == 0 ? 1U << j : 0;
    }
    buffer_free(&ids);
    return found;
}

/* `stat` holds the contents of its file of that name. */
static bool catches_quit(struct buffer *stat)
{
    return strtoull(proc_stat_field(stat, STAT_CAUGHT_SIGNALS), NULL, 10) >> (SIGQUIT - 1) & 1;
}

/* Nothing shows whose handler catches a signal, and a program that embeds a JVM may well have one
 * that shuts it down. libjli.so proves nothing: a Java agent loads it into any host. */
static bool is_launcher(const struct process *process)
{
    char path[PATH_MAX] = "";

    (void)!readlinkat(process->folder, "exe", path, sizeof path - 1);

    const char *rest = text_after(text_base_name(path), "java");
    return rest && (!*rest || strcmp(rest, " (deleted)") == 0);
}

/* The folder's name holds the user's, as the JVM's own system knows it, so its maps must tell. */
static struct jvm_counters read_counters(const struct process *process, struct buffer *file)
{
    struct jvm_counters counters = {0};
    struct stat status;
    char path[320];

    (void)proc_read(process->folder, "maps", file);

    const char *folder = strstr(buffer_borrow_text(file), "/hsperfdata_");
    if (!folder)
        return counters;
    (void)snprintf(path, sizeof path, "/tmp/%.*s/%d", (int)MIN(strcspn(folder + 1, "/\n"), 255),
                   folder + 1, process->own_pid);

    int fd = path_open_plain(process_open_path(process, path, O_NOFOLLOW), &status);
    buffer_clear(file);
    if (fd >= 0 && status.st_uid == process->user && buffer_reserve(file, LARGEST_COUNTERS)) {
        ssize_t size = read(fd, file->data, LARGEST_COUNTERS);

        jvm_counters_read(&counters, cursor_over(file->data, (size_t)MAX(size, 0)));
    }
    descriptor_close(&fd);
    return counters;
}

static unsigned read_flags(const struct process *process, struct buffer *file)
{
    struct buffer environment = {0};
    bool read = proc_read(process->folder, "cmdline", file) &&
                proc_read(process->folder, "environ", &environment);
    unsigned flags = read ? runtime_read_flags(runtime_of_file("libjvm.so"), file, &environment)
                          : FLAG_ATTACH | FLAG_UNSURE;

    buffer_free(&environment);
    return flags;
}

static enum jvm_readiness say(enum jvm_readiness readiness, const char *why, struct error *error)
{
    error_set(error, ERROR_FAILED, "%s", why);
    return readiness;
}

static enum jvm_readiness check(const struct process *process, struct buffer *file,
                                struct error *error)
{
    unsigned threads = find_threads(process, file);

    /* It would take the signal when it goes on, and by then nothing may say what it is for. */
    if (!proc_read(process->folder, "stat", file) ||
        strchr("Tt", *proc_stat_field(file, STAT_STATE)))
        return say(JVM_NOT_YET, "it is stopped; let it go on", error);
    if (!(threads & THREAD_SERVICE))
        return say(JVM_NOT_YET, "it has not finished starting, or is no HotSpot JVM", error);

    bool catches = (threads & THREAD_SIGNALS) && catches_quit(file);
    struct jvm_counters counters = read_counters(process, file);
    unsigned flags = read_flags(process, file);
    if (counters.capabilities[0] ? counters.capabilities[0] != '1' : !(flags & FLAG_ATTACH))
        return say(JVM_NEVER,
                   "attaching to it is turned off; restart it without -XX:+DisableAttachMechanism",
                   error);

    if (threads & THREAD_LISTENER) {
        bool reopens = catches && is_launcher(process) &&
                       strtol(counters.version, NULL, 10) >= FIRST_TO_REOPEN;

        return say(reopens ? JVM_HAS_LISTENER : JVM_NOT_YET,
                   "its attach socket in /tmp was removed or replaced; restart it", error);
    }
    /* A listener that was asked for may have yet to name its thread. */
    if (!is_launcher(process))
        return say(flags & FLAG_LISTENS ? JVM_NOT_YET : JVM_NEVER,
                   "its program is not java, and might end on the SIGQUIT that asks a JVM to "
                   "listen; " RESTART_LISTENING,
                   error);
    if (!catches)
        return say(JVM_NOT_YET, "it does not catch SIGQUIT; " RESTART_LISTENING, error);
    if (!counters.capabilities[0] && (flags & FLAG_UNSURE))
        return say(JVM_NEVER, "nothing shows whether attaching to it is on; " RESTART_LISTENING,
                   error);
    return JVM_READY;
}

enum jvm_readiness jvm_signal_check(const struct process *process, struct error *error)
{
    struct buffer file = {0};
    enum jvm_readiness readiness = check(process, &file, error);

    buffer_free(&file);
    return readiness;
}

bool jvm_signal_send(const struct process *process, struct error *error)
{
    return process_signal(process, SIGQUIT) ||
           error_set(error, ERROR_FAILED,
                     "it cannot be signalled (%s); run as its user (uid %u) or as root",
                     strerror(errno), process->user);
}
