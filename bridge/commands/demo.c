/* flametap demo: a sample service under `serve`, and a `watch` of it on a thread beside. */
#include "bridge/commands/commands.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "bridge/server/address.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/text.h"
#include "core/thread.h"
#include "core/util.h"

/* Its requests are short, and nobody minds what profiling costs it. */
#define DEMO_PERIOD (2 * MILLISECOND)
#define TOP_INTERVAL (2 * SECOND)

struct demo {
    struct settings watching;
    const char *subject;
    char link[sizeof(struct address_text) + 64];
    pthread_t thread;
    bool started;
};

static bool find_self(char path[PATH_MAX], struct error *error)
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);

    path[MAX(length, 0)] = '\0';
    return length > 0 ||
           error_set(error, ERROR_FAILED, "cannot read /proc/self/exe: %s", strerror(errno));
}

static bool is_on_path(const char *program)
{
    char path[PATH_MAX];

    for (const char *folder = getenv("PATH"); folder && *folder;) {
        int length = (int)strcspn(folder, ":");

        (void)snprintf(path, sizeof path, "%.*s/%s", length, folder, program);
        if (access(path, X_OK) == 0)
            return true;
        folder += length + (folder[length] == ':');
    }
    return false;
}

static bool find_shop(char path[PATH_MAX], const char *self, struct error *error)
{
    (void)snprintf(path, PATH_MAX, "%.*sdemo/Shop.dll", (int)(text_base_name(self) - self), self);
    if (access(path, R_OK) != 0)
        return error_set(error, ERROR_FAILED, "the .NET shop is not at %s; 'make demo' builds it",
                         path);
    return is_on_path("dotnet") ||
           error_set(error, ERROR_FAILED,
                     "the .NET shop needs dotnet on PATH; 'make demo' finds or installs it");
}

static void *watch(void *argument)
{
    struct demo *demo = argument;

    /* Without a reader of our output, as after `| head`, the demo has no purpose. */
    (void)watch_run(&demo->watching, demo->link);
    if (ferror(stdout))
        (void)kill(getpid(), SIGTERM);
    return NULL;
}

static void listening(void *context, const char *link)
{
    struct demo *demo = context;
    struct error error;

    (void)snprintf(demo->link, sizeof demo->link, "%s", link);
    log_line("starting a sample %s under load; Ctrl-C stops it", demo->subject);
    demo->started = thread_start(&demo->thread, "watch", watch, demo, &error);
    if (!demo->started)
        log_warning("%s; open the link to see the profile", error.text);
}

/* A demo should run even beside a bridge that has the usual port. */
static void choose_port(struct settings *settings)
{
    struct address usual;
    struct error ignored;
    int probe = address_read(&usual, DEFAULT_LISTEN)
                    ? address_listen(&usual, "--listen", NULL, &ignored)
                    : -1;

    if (probe >= 0)
        (void)close(probe);
    else
        settings->listen = "127.0.0.1:0";
}

/* The shop's requests are traced and shown one by one. The native service has none to show. */
static int run(struct settings *settings, char **command, bool is_shop)
{
    struct demo demo = {.watching = {.transactions = is_shop,
                                     .requests = is_shop,
                                     .top = !is_shop,
                                     .interval = TOP_INTERVAL,
                                     .token = settings->token},
                        .subject = is_shop ? "shop" : "photo library"};

    if (!settings->listen)
        choose_port(settings);
    if (!settings->period)
        settings->period = DEMO_PERIOD;
    settings->launch = command;
    settings->alone = true;

    settings->requests = is_shop;

    int status = serve_run(settings, listening, &demo);
    if (demo.started)
        (void)pthread_join(demo.thread, NULL);
    settings->launch = NULL;
    return status;
}

int demo_main(struct settings *settings)
{
    struct error error;
    char self[PATH_MAX];
    char shop[PATH_MAX];
    char pid[16];

    if (!find_self(self, &error))
        return command_fail(&error);
    if (strcmp(settings->runtime, "native") != 0) {
        (void)snprintf(pid, sizeof pid, "%d", getpid());
        if (find_shop(shop, self, &error))
            return run(settings, (char *[]){"dotnet", shop, "beside", pid, NULL}, true);
        if (strcmp(settings->runtime, "dotnet") == 0)
            return command_fail(&error);
        log_line("using the built-in native service, because %s", error.text);
    }
    return run(settings, (char *[]){self, "demo-service", NULL}, false);
}
